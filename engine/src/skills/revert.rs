//! The `revert` command, which proposes to undo one past change and to keep those that came after.
//!
//! It is a merge: what the change made is the base, and what was there before it is the draft.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use evoledger_projections::{Outcome, Skill};
use evoledger_schemas::payload::{Change, Origin};
use evoledger_schemas::{CandidateId, RelPath, Seq, VersionHash};

use super::drafts::{Draft, Proposals};
use super::merge::Merged;
use super::propose::bare_draft;
use crate::error::{Error, ErrorCode, Refusal, Result};
use crate::project::{Content, Project, Snapshot, skill_label};
use crate::transaction::{Plan, Receipt, subject, write_one};
use crate::views::{Cause, Checkout, Step, check_out, imported_steps, steps_of, text_in};

/// How many words a line needs for a copy of it to be no accident.
const TELLING_WORDS: usize = 3;

/// A change that was made in the past.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum PastChange {
    /// The promotion of a candidate.
    Candidate(CandidateId),
    /// Whatever a record changed, such as a hand edit that was put on record.
    Record(Seq),
    /// An imported commit, by the start of its id.
    Commit(String),
}

impl fmt::Display for PastChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Candidate(id) => id.fmt(f),
            Self::Record(seq) => write!(f, "seq:{seq}"),
            Self::Commit(start) => write!(f, "git:{start}"),
        }
    }
}

impl Project {
    /// Proposes to undo `change`, with a candidate for each skill that it changed, or for `skill` alone.
    pub fn revert(
        &self,
        change: &PastChange,
        skill: Option<&str>,
        rationale: Option<&str>,
    ) -> Result<Receipt> {
        write_one(self, &subject("revert", [change]), |snapshot| {
            let words = format!("Reverts {change}. {}", rationale.unwrap_or_default());
            let rationale = Some(snapshot.content.add_prose("rationale", words.trim_end())?);
            let mut proposals = Proposals::new(snapshot.state);
            let mut warnings = Vec::new();
            for (skill, merged) in undoings(snapshot, change, skill)? {
                warnings.extend(merged.warnings());
                if !merged.conflicts.is_empty() {
                    let what = format!("the undoing of {change}");
                    let command = format!("revert {change}");
                    return Err(Refusal::Conflict { what, command, paths: merged.conflicts }.into());
                }
                let versions = (skill.version, merged.version);
                let bare =
                    bare_draft(snapshot, Some(skill.id), &merged.place, versions, Origin::Cli)?;
                let draft = Draft { rationale, ..bare };
                if let Some(twin) = proposals.twin_of(&draft) {
                    let refusal = Refusal::NoChange(skill_label(snapshot.state, &skill.place));
                    return Err(
                        Error::from(refusal).with_hint(format!("{twin} proposes it already"))
                    );
                }
                proposals.add(&draft)?;
            }
            Ok(Plan { warnings, ..Plan::of_all(proposals.events) })
        })
    }

    /// Writes what [`Self::revert`] would propose into an empty directory, with any conflict markers,
    /// and records nothing.
    pub fn revert_to(
        &self,
        change: &PastChange,
        skill: Option<&str>,
        dir: &Path,
    ) -> Result<Checkout> {
        self.read(|snapshot| {
            let merges = undoings(snapshot, change, skill)?;
            let merges = || merges.iter().map(|(_, merged)| merged);
            let skills: Vec<_> = merges().filter_map(|it| Some((&it.place, it.version?))).collect();
            let written = check_out(snapshot, &skills, snapshot.state.roots().count() > 1, dir)?;
            Ok(Checkout { warnings: merges().flat_map(Merged::warnings).collect(), ..written })
        })
    }
}

/// Returns each skill that still has some of `change`, with what it would be without that.
fn undoings<'a>(
    snapshot: &Snapshot<'a>,
    change: &PastChange,
    only: Option<&str>,
) -> Result<Vec<(&'a Skill, Merged)>> {
    let only = snapshot.optional_skill(only)?;
    let mut merges = Vec::new();
    let mut steps = steps_made_by(snapshot, change)?;
    steps.retain(|step| only.is_none() || only == step.skill(snapshot.state).map(|it| it.id));
    if let Some(name) = snapshot.skill_name(only).filter(|_| steps.is_empty()) {
        let message = format!("{change} did not change {name}");
        return Err(Error::input(ErrorCode::NotFound, message, "leave out --skill"));
    }
    for step in steps {
        let Some(skill) = step.skill(snapshot.state) else { continue };
        let is_live = skill.version.is_some();
        if !is_live && step.after.is_some() {
            continue;
        }
        // A rename is undone too, unless the skill has moved on again.
        let former = step.former_place.filter(|_| *step.place == skill.place);
        let place = former.unwrap_or(&skill.place).clone();
        let undoing = Change { skill: skill.id, place, base: step.after, version: step.before };
        let mut merged = Merged::of(&snapshot.content, undoing, skill)?;
        if merged.version.is_none() && skill.version != step.after {
            let name = skill_label(snapshot.state, &skill.place);
            let message = format!("{change} added {name}, and later changes rest on that");
            let hint = "to remove it with those, run `evoledger propose SKILL --remove`";
            return Err(Error::refused(ErrorCode::Conflict, message, hint));
        } else if merged.version.is_none() {
            merged.place = skill.place.clone();
        }
        if merged.conflicts.is_empty()
            && merged.version == skill.version
            && let Some((file, line)) = surviving_line(&snapshot.content, &step, merged.version)?
        {
            let message = format!(
                "a later change moved what {change} added, and it is still at {file}:{line}"
            );
            let hint = "take it out of a copy from `evoledger checkout`, and propose that";
            return Err(Error::refused(ErrorCode::Conflict, message, hint));
        }
        if merged.version != skill.version
            || merged.place != skill.place
            || !merged.conflicts.is_empty()
        {
            merges.push((skill, merged));
        }
    }
    if merges.is_empty() {
        return Err(Refusal::UndoneAlready(change.to_string()).into());
    }
    Ok(merges)
}

/// Finds a line that `step` was the first to bring in, and that the version `undone` still has.
fn surviving_line(
    content: &Content<'_>,
    step: &Step<'_>,
    undone: Option<VersionHash>,
) -> Result<Option<(RelPath, usize)>> {
    let lines_of = |version: Option<VersionHash>| {
        let mut lines = BTreeMap::new();
        for (path, blob) in content.manifest(version)?.blobs() {
            let text = text_in(content, path, blob)?.unwrap_or_default();
            let numbered = text.lines().map(str::trim).zip(1..);
            // A heading, a fence or a short phrase may well have come again by itself.
            let telling = numbered.filter(|(line, _)| {
                !line.starts_with('#') && line.split_whitespace().count() >= TELLING_WORDS
            });
            lines.extend(telling.map(|(line, number)| (line.to_owned(), (path.clone(), number))));
        }
        Ok::<_, Error>(lines)
    };
    let (before, after) = (lines_of(step.before)?, lines_of(step.after)?);
    let mut left = lines_of(undone)?.into_iter();
    Ok(left
        .find(|(line, _)| after.contains_key(line) && !before.contains_key(line))
        .map(|(_, at)| at))
}

/// Returns what `change` did to each skill. Fails if it did nothing to any.
fn steps_made_by<'a>(snapshot: &Snapshot<'a>, change: &PastChange) -> Result<Vec<Step<'a>>> {
    let state = snapshot.state;
    let in_record = |seq: Seq, skill: &Skill| {
        steps_of(state, skill.id, seq.previous()).next().filter(|step| step.cause.seq() == seq)
    };
    let steps: Vec<_> = match change {
        PastChange::Candidate(id) => {
            let candidate = snapshot.candidate(*id)?;
            let Some((Outcome::Promoted, seq)) = candidate.outcome else {
                return Err(
                    Refusal::NotPromoted { id: *id, status: state.status(candidate) }.into()
                );
            };
            in_record(seq, snapshot.skill(candidate.change.skill)?).into_iter().collect()
        }
        PastChange::Record(seq) => {
            state.skills().iter().filter_map(|it| in_record(*seq, it)).collect()
        }
        PastChange::Commit(start) => {
            let is_it = |id: &str| start.len() >= 4 && id.starts_with(&start.to_lowercase());
            let steps = imported_steps(state).into_iter();
            steps.filter(|step| step.cause.commit().is_some_and(|id| is_it(id.as_str()))).collect()
        }
    };
    let is_one = |[first, second]: &[Step<'_>; 2]| first.cause.commit() == second.cause.commit();
    if !steps.array_windows().all(is_one) {
        let message = format!("several commits start with {change}");
        return Err(Error::input(ErrorCode::Ambiguous, message, "give more of its id"));
    } else if steps
        .iter()
        .all(|step| matches!(step.cause, Cause::Decision(_, it) if it.is_tracking()))
    {
        let message = format!("{change} changed no skill's files");
        return Err(Error::input(
            ErrorCode::NotFound,
            message,
            "if a line is older than the ledger, `evoledger import git` lets `blame` find its commit",
        ));
    }
    Ok(steps)
}

//! The `blame` command: the decision or the imported commit behind each line of a skill's file.
//!
//! It walks back from the version asked about, and hands each line on to the version before for as
//! long as that has it. A change that was rolled back is passed over, since it left no line.

use evoledger_formats::skill::{kept_lines, shown_path};
use evoledger_projections::{Action, Period, State};
use evoledger_schemas::{Node, RelPath, SkillId};
use serde::Serialize;

use super::files::file_named;
use super::history::{Cause, Provenance, Step, imported_steps, renamed_from, steps_of, text_in};
use super::past::{names, past_at};
use super::when::When;
use super::why::original_period;
use super::withholding::withhold_from_agent;
use crate::error::{Error, ErrorCode, Refusal, Result};
use crate::project::{Project, Snapshot, at_most_one};

/// Where each line of one file comes from.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Blame {
    /// The file's path in the skill.
    pub file: String,
    /// Its lines.
    pub lines: Vec<BlamedLine>,
    /// What else the user should know.
    pub warnings: Vec<String>,
}

/// One line, and the change that brought it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct BlamedLine {
    /// Its number, from 1.
    pub line: usize,
    /// Its text.
    pub text: String,
    /// The change.
    #[serde(flatten)]
    pub provenance: Provenance,
}

/// A file as one step left it.
struct Version<'a> {
    step: Step<'a>,
    path: RelPath,
    text: String,
}

struct Walk<'a, 'b> {
    snapshot: &'b Snapshot<'a>,
    imported: Vec<Step<'a>>,
    warnings: Vec<String>,
}

impl Project {
    /// Says where each line of a skill's file comes from, now or at a past moment. By default, the
    /// file is its `SKILL.md`.
    pub fn blame(&self, skill: &str, file: Option<&str>, at: Option<When>) -> Result<Blame> {
        self.read(|snapshot| {
            withhold_from_agent(snapshot, None)?;
            let imported = imported_steps(snapshot.state);
            let mut walk = Walk { snapshot, imported, warnings: Vec::new() };
            let step = walk.start(skill, at)?;
            let manifest = snapshot.content.require_manifest(step.after)?;
            let (path, node) = file_named(&manifest, step.place, skill, file)?;
            let file = shown_path(step.place, path).to_owned();
            let text = walk.text_of(path, Some(node))?.ok_or_else(|| {
                let message = format!("{file} is binary, a link, or erased");
                Error::input(
                    ErrorCode::InvalidInput,
                    message,
                    "see its changes with `evoledger audit --skill SKILL`",
                )
            })?;
            let lines = walk.trace(Version { step, path: path.clone(), text })?;
            Ok(Blame { file, lines, warnings: walk.warnings })
        })
    }
}

impl<'a> Walk<'a, '_> {
    /// Returns the step that gave a skill the version that it had at a moment.
    fn start(&self, selector: &str, at: Option<When>) -> Result<Step<'a>> {
        let snapshot = self.snapshot;
        let past = past_at(snapshot, at)?;
        let named = past.skills().into_iter().filter(|(place, _)| names(snapshot, selector, place));
        if let Some((place, (_, fact))) = at_most_one(selector, named.collect(), |it| it.0)? {
            let is_it = |step: &&Step<'_>| {
                step.place == place && step.cause.is_same_as(Cause::Commit(fact))
            };
            return self.imported.iter().find(is_it).copied().ok_or_else(Error::inconsistent);
        }
        let skill = snapshot.find_skill_at(selector, past.moment.seq)?;
        let period = snapshot.state.period_at(skill.id, past.moment.seq);
        let period = period.filter(|period| period.version.is_some()).ok_or_else(|| match at {
            Some(_) => Refusal::WasNotLive(selector.into()),
            None => Refusal::NotLive(selector.into()),
        })?;
        Ok(self.decided(skill.id, period))
    }

    /// Returns the step of the decision that first made `period`'s version live.
    fn decided(&self, skill: SkillId, period: &'a Period) -> Step<'a> {
        let period = original_period(self.snapshot, skill, period);
        Step {
            cause: Cause::Decision(skill, period),
            place: &period.place,
            former_place: None,
            before: change_under(self.snapshot.state, skill, period).and_then(|it| it.version),
            after: period.version,
        }
    }

    /// Returns the step that made the version which `step` changed, if it changed one.
    fn before(&self, step: &Step<'a>) -> Option<Step<'a>> {
        let earlier = match step.cause {
            Cause::Decision(skill, period) => {
                match change_under(self.snapshot.state, skill, period) {
                    Some(under) => return under.version.map(|_| self.decided(skill, under)),
                    None if period.action == Action::Adopt => &self.imported[..],
                    None => return None,
                }
            }
            Cause::Commit(_) => {
                let own = self
                    .imported
                    .iter()
                    .position(|it| it.cause.is_same_as(step.cause) && it.place == step.place);
                &self.imported[..own?]
            }
        };
        earlier.iter().rfind(|it| it.place == step.place).filter(|it| it.after.is_some()).copied()
    }

    /// Returns the steps of the same record or commit as `step`, that one among them.
    fn beside(&self, step: &Step<'a>) -> Vec<Step<'a>> {
        let state = self.snapshot.state;
        let mut steps = match step.cause {
            Cause::Commit(_) => self.imported.clone(),
            Cause::Decision(own, period) => {
                let others = state.skills().iter().filter(|skill| skill.id != own);
                let steps =
                    others.filter_map(|it| steps_of(state, it.id, period.seq.previous()).next());
                steps.chain([*step]).collect()
            }
        };
        steps.retain(|other| other.cause.is_same_as(step.cause));
        steps
    }

    fn text_of(&self, path: &RelPath, node: Option<&Node>) -> Result<Option<String>> {
        match node {
            Some(Node::File { blob, .. }) => text_in(&self.snapshot.content, path, *blob),
            _ => Ok(None),
        }
    }

    /// Returns the version of the file that `version` was made from: the one at its path, or else
    /// one that went in the same change and is mostly the same.
    fn source_of(&mut self, version: &Version<'a>) -> Result<Option<Version<'a>>> {
        let content = &self.snapshot.content;
        if let Some(step) = self.before(&version.step)
            && let Some(node) = content.manifest(step.after)?.entries().get(&version.path)
        {
            if matches!(node, Node::File { blob, .. } if content.is_gone(*blob)) {
                self.warnings.push(format!(
                    "the version before seq {} is erased or lost, so lines that are put down to that \
                     record may be older",
                    version.step.cause.seq()
                ));
            }
            let text = self.text_of(&version.path, Some(node))?;
            return Ok(text.map(|text| Version { step, path: version.path.clone(), text }));
        }
        let mut gone = Vec::new();
        for other in self.beside(&version.step) {
            let Some(step) = self.before(&other) else { continue };
            let after = content.manifest(other.after)?;
            for (path, node) in content.manifest(step.after)?.entries() {
                if !after.entries().contains_key(path) {
                    let text = self.text_of(path, Some(node))?;
                    gone.extend(text.map(|text| Version { step, path: path.clone(), text }));
                }
            }
        }
        let index = renamed_from(&version.text, gone.iter().map(|it| it.text.as_str()));
        Ok(index.map(|index| gone.swap_remove(index)))
    }

    fn trace(&mut self, mut version: Version<'a>) -> Result<Vec<BlamedLine>> {
        let texts: Vec<_> = version.text.lines().map(str::to_owned).collect();
        let mut lines = Vec::new();
        // Each line that is still unexplained: its index in the file, and its index in `version`.
        let mut open: Vec<_> = (0..texts.len()).map(|index| (index, index)).collect();
        while !open.is_empty() {
            let source = self.source_of(&version)?;
            let kept = kept_lines(source.as_ref().map_or("", |it| &it.text), &version.text);
            let new: Vec<_> =
                open.extract_if(.., |(_, at)| kept[*at].map(|old| *at = old).is_none()).collect();
            if !new.is_empty() {
                let provenance = version.step.cause.provenance(self.snapshot)?;
                lines.extend(new.into_iter().map(|(index, _)| BlamedLine {
                    line: index + 1,
                    text: texts[index].clone(),
                    provenance: provenance.clone(),
                }));
            }
            let Some(source) = source else { break };
            version = source;
        }
        lines.sort_by_key(|line| line.line);
        Ok(lines)
    }
}

/// Returns the period whose version `period`'s change was made to. A skill whose root was removed and
/// added again goes on from where it was.
fn change_under<'a>(state: &'a State, skill: SkillId, period: &'a Period) -> Option<&'a Period> {
    let mut under = std::iter::successors(state.below(skill, period), |it| state.below(skill, it));
    under.find(|it| it.action != Action::Release)
}

//! The `propose` command, which puts a draft in the inbox as a candidate.
//!
//! `source` finds the skill and builds the drafted version. This file checks that version and plans
//! the record. `remit` ties the draft to an episode, if it has one.

pub(super) mod remit;
pub(super) mod source;

use std::collections::BTreeMap;
use std::path::PathBuf;

use evoledger_projections::{Candidate, Skill, Status};
use evoledger_schemas::payload::{DriftObserved, Origin};
use evoledger_schemas::{CandidateId, EpisodeId, Place, Seq, SkillId, VersionHash};

use self::remit::remit_for;
use self::source::{Target, drafted_version, find_target};
use super::drafts::Draft;
use super::merge::unsettled;
use crate::error::{Error, ErrorCode, Refusal, Result};
use crate::project::{Project, Snapshot, skill_label};
use crate::transaction::{Attachments, Plan, Receipt, attach_evidence, subject, write_one};
use crate::views::{GrowthCounts, When, defect_of, lint_warnings, moment_at};
use crate::worktree::{InstallStep, Worktree};

/// A proposed version, rename or removal.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Proposal {
    /// The draft: a folder, or one Markdown file, which replaces only the skill's `SKILL.md`. It may
    /// be the skill itself, edited in place. A rename or a removal needs none.
    pub path: Option<PathBuf>,
    /// An alternative to `path`, which needs `skill`: the files to write over the base version.
    /// Each has its text, or `None` to delete it.
    pub files: BTreeMap<String, Option<String>>,
    /// The skill to change. By default, the one that the draft's folder, file or front matter
    /// names.
    pub skill: Option<String>,
    /// The root to look in, and to put a new skill in. By default, the first shared one.
    pub root: Option<String>,
    /// Selects the root by the personality that it belongs to, in place of `root`.
    pub personality: Option<String>,
    /// Where the proposal came from.
    pub origin: Origin,
    /// Why the author wants the change.
    pub rationale: Option<String>,
    /// The files and notes that the change was drafted from.
    pub evidence: Attachments,
    /// The episode that calls for the change.
    pub episode: Option<EpisodeId>,
    /// What its changes are for: `defect-1`, `target` or `invariant-2` for all of them, or
    /// `WHERE=defect-1` for a file or a section.
    pub addresses: Vec<String>,
    /// The start of the hash of the version that it was drafted on. By default, the live version.
    pub base: Option<String>,
    /// Selects the base version by a moment when it was live, in place of `base`.
    pub base_at: Option<When>,
    /// A new name for the skill, or a new path in its root.
    pub rename: Option<String>,
    /// Whether the skill should be removed.
    pub remove: bool,
    /// For an edit made in place: whether to put the approved version back on disk.
    pub restore: bool,
    /// The stale candidate that this was merged from by hand.
    pub rebased_from: Option<CandidateId>,
}

impl Proposal {
    /// A proposal of the draft at `path`, with default settings.
    pub fn of(path: impl Into<PathBuf>) -> Self {
        Self { path: Some(path.into()), ..Self::default() }
    }
}

impl Project {
    /// Puts a candidate in the inbox. A draft that is not a valid skill is kept too, as `invalid`.
    pub fn propose(&self, proposal: &Proposal) -> Result<Receipt> {
        let about = [
            format!("{:?}", proposal.path),
            format!("{:?}", (&proposal.skill, &proposal.rename, proposal.remove)),
        ];
        write_one(self, &subject("propose", about), |snapshot| plan_proposal(snapshot, proposal))
    }
}

/// Plans the record that [`Project::propose`] would write.
pub(crate) fn plan_proposal(snapshot: &Snapshot<'_>, proposal: &Proposal) -> Result<Plan> {
    plan_draft(snapshot, proposal, None)
}

/// Plans a proposal. `captured_at` is the place where `capture` found the edit, or `None` if
/// someone submitted the draft.
pub(super) fn plan_draft(
    snapshot: &Snapshot<'_>,
    proposal: &Proposal,
    captured_at: Option<&Place>,
) -> Result<Plan> {
    let worktree = Worktree::new(snapshot);
    let mut warnings = Vec::new();
    let target = find_target(snapshot, proposal, &mut warnings)?;
    let Target { skill, in_place, .. } = target;
    let base = base_version(snapshot, proposal, skill)?;
    let (place, version) = drafted_version(snapshot, proposal, &target, base, &mut warnings)?;
    let nested = proposal.files.keys().filter(|path| path.ends_with("/SKILL.md"));
    warnings.extend(
        nested
            .map(|path| format!("{path} is a file inside {}, and not its SKILL.md", place.name())),
    );
    let live = skill.filter(|skill| skill.version.is_some());

    let mut steps = Vec::new();
    if let Some(skill) = skill.filter(|_| in_place)
        && worktree.behind(skill).is_some()
    {
        return Err(Refusal::behind(skill_label(snapshot.state, &skill.place)).into());
    } else if proposal.restore {
        if !in_place {
            let message = "only an edit made in place can be moved to the inbox";
            return Err(Error::input(ErrorCode::InvalidInput, message, "leave out --restore"));
        }
        let id = skill.map_or(SkillId::from_index(snapshot.state.skills().len()), |s| s.id);
        // After a rename by hand the old place is empty, unless the skill was copied.
        let back = live.filter(|skill| skill.place == place || worktree.holds(&skill.place, None));
        let back = back.and_then(|skill| Some((&skill.place, skill.version?)));
        steps = InstallStep::between(id, Some(&place), back, |at| version.filter(|_| *at == place));
    }

    let since = skill
        .and_then(|skill| snapshot.state.period(skill.id))
        .map_or(Seq::FIRST, |period| period.seq);
    let is_same = |c: &&Candidate| {
        Some(c.change.skill) == skill.map(|s| s.id)
            && (c.change.base, c.change.version, &c.change.place) == (base, version, &place)
    };
    let mut earlier =
        snapshot.state.candidates_from(since).take_while(|_| proposal.restore).filter(is_same);
    if let Some(rejected) = earlier.find(|c| snapshot.state.status(c) == Status::Rejected) {
        warnings.push(format!(
            "{} was this edit, and was rejected, so it is only taken off the disk",
            rejected.id
        ));
        return Ok(Plan {
            steps,
            warnings,
            ..Plan::of(DriftObserved { change: rejected.change.clone() })
        });
    }

    let mut found = None;
    if let Some(version) = version {
        let manifest = snapshot.content.manifest(version)?;
        if let Some(path) = unsettled(&snapshot.content, &manifest)? {
            let message = format!("{path} still has the conflict markers of a rebase");
            return Err(Error::input(
                ErrorCode::InvalidInput,
                message,
                "settle the conflict, and remove them",
            ));
        }
        found = defect_of(&snapshot.content, &manifest, place.form)?;
        if found.is_none() {
            warnings.extend(lint_warnings(snapshot, &place, version)?);
        }
    }
    let same = snapshot.state.undecided().find(is_same);
    warnings.extend(same.map(|candidate| format!("{} proposes the same change", candidate.id)));

    let mut draft = Draft {
        skill: skill.map(|skill| skill.id),
        // A captured edit is proposed as it lies, even if it has changed between a file and a folder.
        place: captured_at.cloned().unwrap_or(place),
        base,
        version,
        in_place: in_place || captured_at.is_some(),
        author_unknown: captured_at.is_some(),
        origin: proposal.origin,
        rationale: proposal
            .rationale
            .as_ref()
            .map(|text| snapshot.content.add_prose("rationale", text))
            .transpose()?,
        evidence: attach_evidence(snapshot, &proposal.evidence)?,
        remit: None,
        growth: GrowthCounts::measure(&snapshot.content, base, version)?,
        defect: found,
        rebased_from: proposal.rebased_from,
    };
    let carried = proposal.rebased_from.and_then(|id| snapshot.state.candidate(id)?.remit.as_ref());
    if let Some(id) = proposal.episode.or(carried.map(|remit| remit.episode)) {
        let (remit, breaches) =
            remit_for(snapshot, snapshot.episode(id)?, &draft, &proposal.addresses, carried)?;
        draft.remit = Some(remit);
        warnings.extend(breaches);
    } else if !proposal.addresses.is_empty() {
        return Err(Error::input(
            ErrorCode::InvalidInput,
            "only an episode has defects to address",
            "add --episode ID",
        ));
    } else if snapshot.state.policy(&draft.place).require_contract {
        warnings.push(
            "policy requires a contract for this skill, so this can go live only by override"
                .into(),
        );
    }
    Ok(Plan { steps, warnings, ..draft.plan(snapshot.state)? })
}

/// Returns a draft from versions that are stored already, with no rationale or evidence yet.
pub(crate) fn bare_draft(
    snapshot: &Snapshot<'_>,
    skill: Option<SkillId>,
    place: &Place,
    (base, version): (Option<VersionHash>, Option<VersionHash>),
    origin: Origin,
) -> Result<Draft> {
    snapshot.content.require_version_not_erased(version)?;
    let found = version.map(|version| {
        defect_of(&snapshot.content, &snapshot.content.manifest(version)?, place.form)
    });
    Ok(Draft {
        skill,
        place: place.clone(),
        base,
        version,
        in_place: false,
        author_unknown: false,
        origin,
        rationale: None,
        evidence: Vec::new(),
        growth: GrowthCounts::measure(&snapshot.content, base, version)?,
        defect: found.transpose()?.flatten(),
        rebased_from: None,
        remit: None,
    })
}

/// Returns the version that the proposal was drafted on: the one that it names, or else the live
/// one.
fn base_version(
    snapshot: &Snapshot<'_>,
    proposal: &Proposal,
    skill: Option<&Skill>,
) -> Result<Option<VersionHash>> {
    match (skill, &proposal.base, proposal.base_at) {
        (Some(skill), Some(prefix), _) => Ok(snapshot.find_version(skill, prefix)?.version),
        (Some(skill), None, at @ Some(_)) => Ok(snapshot
            .state
            .period_at(skill.id, moment_at(snapshot, at)?.seq)
            .and_then(|period| period.version)),
        (None, Some(_), _) => {
            let hint = "name the skill with --skill, or leave out --base";
            Err(Error::input(
                ErrorCode::NotFound,
                "a new skill has no version to be drafted on",
                hint,
            ))
        }
        _ => Ok(skill.and_then(|skill| skill.version)),
    }
}

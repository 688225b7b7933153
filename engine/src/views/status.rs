//! The `status` survey, which compares the disk with the live versions, and with what agents load.

use super::left_out::{newly_left_out, stored_credentials};
use super::loading::{Loading, untracked_plugins};
use super::lock::lock_warnings;
use super::machines::hook_warnings;
use crate::project::Project;
use crate::worktree::{Install, is_flat_skill};
use evoledger_formats::agents::Agent;
use evoledger_formats::message::quoted;
use evoledger_schemas::Form;
use std::collections::BTreeSet;

use super::SkillRef;
use super::version::diff_files;
use crate::error::Result;
use crate::worktree::DiskState;
use crate::worktree::SurveyEntry;
use crate::worktree::Worktree;
use evoledger_formats::skill::FileDiff;
use evoledger_schemas::VersionHash;
use serde::Serialize;

/// A comparison of the skills on disk with their live versions.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Survey {
    /// The skills, by name.
    pub skills: Vec<SkillStatus>,
    /// Whether an install was interrupted, and waits for the next write or `sync`.
    pub unfinished: bool,
    /// Whether the ledger is in git's directory, and has been neither shared nor copied.
    #[serde(skip)]
    pub only_here: bool,
    /// What else the user should know.
    pub warnings: Vec<String>,
}

/// A comparison of one skill on disk with its live version.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SkillStatus {
    /// The skill's name and place.
    #[serde(flatten)]
    pub skill: SkillRef,
    /// How the disk compares with the live version.
    pub state: DiskState,
    /// The version on record.
    pub hash: Option<VersionHash>,
    /// The version on disk.
    pub disk_hash: Option<VersionHash>,
    /// For an edited skill, the files that differ.
    pub files: Vec<FileDiff>,
    /// Why it could not be read, what shadows it, or why it is not on record.
    pub problem: Option<String>,
    /// The agents that load it from where it lies, of those whose way of loading is known.
    pub agents: BTreeSet<Agent>,
}

impl Project {
    /// Compares the disk with the live versions: for the named skills, or for all.
    pub fn status(&self, selectors: &[String]) -> Result<Survey> {
        self.read(|snapshot| {
            let worktree = Worktree::new(snapshot);
            let (mut surveyed, mut warnings) = worktree.survey()?;
            let loading = Loading::of(&worktree, &surveyed)?;
            worktree.narrow(&mut surveyed, selectors)?;
            let mut skills = Vec::new();
            for entry in &surveyed {
                let mut status = skill_status(&worktree, entry)?;
                loading.describe(entry, &mut status, &mut warnings);
                warnings.extend(explain_state(&worktree, entry)?);
                skills.push(status);
            }
            if selectors.is_empty() {
                skills.extend(loading.strays(&mut warnings)?);
                warnings.extend(loading.untracked_folders(|_| true));
                warnings.extend(untracked_plugins(&worktree)?);
            }
            let unjoined = self.require_not_shared_by_another().err();
            warnings.extend(unjoined.iter().map(|error| format!("{error}; {}", error.hint())));
            warnings.extend(newly_left_out(snapshot, &surveyed));
            warnings.extend(stored_credentials(&worktree, &surveyed)?);
            warnings.extend(lock_warnings(snapshot, &surveyed, selectors.is_empty())?);
            warnings.extend(hook_warnings(snapshot));
            let unfinished = Install::is_unfinished(&worktree);
            let only_here = self.is_only_here() && unjoined.is_none();
            Ok(Survey { skills, unfinished, only_here, warnings })
        })
    }
}

/// Returns why a skill is in its state and what to do, if nobody need have edited it: a link has taken
/// its place, or its record is from a release that saw less of what agents load.
fn explain_state(worktree: &Worktree<'_>, entry: &SurveyEntry<'_>) -> Result<Option<String>> {
    let place = &entry.place;
    let is_old_root =
        worktree.snapshot.state.root(&place.root).is_some_and(|root| root.format == 1);
    let was_seen = place.path.folders().next().is_none() && is_flat_skill(place.path.as_str());
    let why = match entry.state {
        _ if let Some(twin) = &entry.alias_of => {
            format!(
                "is now a link to {twin}, so they are one skill; keep the link, and that one's record alone"
            )
        }
        DiskState::LiveEdited if entry.has_unrecorded_text => {
            "has a link for its SKILL.md, and the text behind it is newly seen; adopt it".into()
        }
        DiskState::Untracked if is_old_root && place.form.may_hold_skills() => {
            "is newly seen, as a plugin's hooks, commands and settings are now tracked; adopt it"
                .into()
        }
        DiskState::Untracked if is_old_root && place.form == Form::File && !was_seen => {
            "is newly seen, as Claude Code loads it; adopt it".into()
        }
        DiskState::Missing if let Some(why) = worktree.hidden_because(place)? => {
            format!("does not count as a skill: {why}; take it off the record")
        }
        _ => return Ok(None),
    };
    Ok(Some(format!("{place} {why} with `evoledger record {} --reason REASON`", quoted(place))))
}

/// Returns the state to show for a skill on disk. An edit that belongs to the current git branch is
/// shown as `OnBranch`, although decisions treat it like any other edit.
pub(crate) fn shown_state(worktree: &Worktree<'_>, entry: &SurveyEntry<'_>) -> DiskState {
    match (entry.state, &entry.seen) {
        (DiskState::LiveEdited | DiskState::Missing | DiskState::Untracked, Ok(seen))
            if worktree.is_own_to_branch(&entry.place, *seen) =>
        {
            DiskState::OnBranch
        }
        (state, _) => state,
    }
}

pub(crate) fn skill_status(
    worktree: &Worktree<'_>,
    entry: &SurveyEntry<'_>,
) -> Result<SkillStatus> {
    let snapshot = worktree.snapshot;
    let disk_hash = entry.seen.clone().ok().flatten();
    let mut files = Vec::new();
    if entry.state == DiskState::LiveEdited && disk_hash.is_some() {
        let recorded =
            worktree.visible(snapshot.content.manifest(entry.on_record())?, &entry.place)?;
        files = diff_files(
            &snapshot.content,
            &entry.place,
            &recorded,
            &snapshot.content.manifest(disk_hash)?,
        )?;
    }
    Ok(SkillStatus {
        skill: SkillRef::new(entry.skill.map(|skill| skill.id), &entry.place),
        state: shown_state(worktree, entry),
        hash: entry.on_record(),
        disk_hash,
        files,
        agents: BTreeSet::new(),
        problem: entry
            .seen
            .as_ref()
            .err()
            .map(|error| format!("{error}; {}", error.hint().lines().next().unwrap_or_default())),
    })
}

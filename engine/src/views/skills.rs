//! Two views of the skills: the *live set*, which is the versions that the ledger says agents
//! should load at some moment, and the `status` survey, which compares the disk with those
//! versions.

use evoledger_formats::skill::FileDiff;
use evoledger_projections::{Action, Drift, Skill};
use evoledger_schemas::{Place, Seq, Timestamp, VersionHash};
use serde::Serialize;

use super::SkillRef;
use super::audit::actor;
use super::left_out::{newly_left_out, stored_credentials};
use super::past::{imported_entries, past_at};
use super::version::diff_files;
use super::when::{Moment, When, moment_at};
use crate::error::Result;
use crate::project::{Project, Snapshot};
use crate::worktree::{DiskState, Install, SurveyEntry, Worktree};

/// The live set at one moment.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct LiveSet {
    /// The moment.
    pub moment: Moment,
    /// The skills, by name.
    pub skills: Vec<SkillEntry>,
    /// For a past moment: when any of these versions is known to have differed on disk.
    pub drift: Vec<DriftReport>,
}

/// One live skill.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SkillEntry {
    /// The skill's name and place.
    #[serde(flatten)]
    pub skill: SkillRef,
    /// The personality that its root belongs to, unless that is shared.
    pub personality: Option<String>,
    /// Its version.
    pub hash: VersionHash,
    /// The record that made that version live.
    pub seq: Seq,
    /// When that version was made live.
    pub at: Timestamp,
    /// Who made it live.
    pub actor: String,
    /// How it was made live, such as by a promotion or a rollback.
    pub action: Action,
    /// Whether it has a change to roll back.
    pub can_roll_back: bool,
    /// The version that a rollback would bring back; none if it would remove the skill.
    pub rollback_to: Option<VersionHash>,
}

/// A report that a skill changed on disk, outside the ledger, at some time between two records.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DriftReport {
    /// The skill's name.
    pub skill: String,
    /// The last record that had said what was on disk.
    pub after: Moment,
    /// The record that reported other content.
    pub seen: Moment,
    /// The version that was found on disk; `None` if the skill was gone.
    pub hash: Option<VersionHash>,
}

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
    /// Why it could not be read, if it could not.
    pub problem: Option<String>,
}

impl Project {
    /// The live set, now or at a past moment.
    pub fn skills(&self, at: Option<When>) -> Result<LiveSet> {
        self.read(|snapshot| live_set_at(snapshot, at))
    }

    /// Compares the disk with the live versions: for the named skills, or for all.
    pub fn status(&self, skills: &[String]) -> Result<Survey> {
        self.read(|snapshot| {
            let worktree = Worktree::new(snapshot);
            let (mut surveyed, mut warnings) = worktree.survey()?;
            worktree.narrow(&mut surveyed, skills)?;
            let skills =
                surveyed.iter().map(|s| skill_status(&worktree, s)).collect::<Result<_>>()?;
            let unjoined = self.require_not_shared_by_another().err();
            warnings.extend(unjoined.iter().map(|error| format!("{error}; {}", error.hint())));
            warnings.extend(newly_left_out(snapshot, &surveyed));
            warnings.extend(stored_credentials(&worktree, &surveyed)?);
            let unfinished = Install::is_unfinished(&worktree);
            let only_here = self.is_only_here() && unjoined.is_none();
            Ok(Survey { skills, unfinished, only_here, warnings })
        })
    }
}

pub(super) fn live_set_at(snapshot: &Snapshot<'_>, at: Option<When>) -> Result<LiveSet> {
    let past = past_at(snapshot, at)?;
    let moment = past.moment;
    let mut skills = imported_entries(snapshot, &past)?;
    let mut drift = Vec::new();
    for skill in snapshot.state.skills() {
        skills.extend(skill_entry(snapshot, skill, moment.seq)?);
        if at.is_some() && moment.seq >= Seq::FIRST {
            let period = snapshot.state.period_at(skill.id, moment.seq);
            let (place, seen) =
                period.map_or((&skill.place, &skill.early_drift), |p| (&p.place, &p.drift));
            drift.extend(drift_reports(snapshot, place, seen)?);
        }
    }
    skills.sort_by_cached_key(|SkillEntry { skill, .. }| {
        (skill.name.clone(), skill.root.clone(), skill.path.clone())
    });
    Ok(LiveSet { moment, skills, drift })
}

/// Returns a skill as it was after record `seq`, or `None` if it was not live then.
pub(crate) fn skill_entry(
    snapshot: &Snapshot<'_>,
    skill: &Skill,
    seq: Seq,
) -> Result<Option<SkillEntry>> {
    let period = snapshot.state.period_at(skill.id, seq);
    let Some((period, hash)) = period.and_then(|period| Some((period, period.version?))) else {
        return Ok(None);
    };
    let (mark, member) = snapshot.record_info(period.seq)?;
    let root = snapshot.state.roots_at(seq).find(|root| root.name == period.place.root);
    let rollback = snapshot.state.rollback_target_in(skill.id, period);
    Ok(Some(SkillEntry {
        skill: SkillRef::new(skill.id, &period.place),
        personality: root.and_then(|root| Some(root.personality.as_ref()?.to_string())),
        hash,
        seq: period.seq,
        at: mark.at,
        actor: actor(period.action, member),
        action: period.action,
        can_roll_back: rollback.is_some(),
        rollback_to: rollback.and_then(|target| target.change.version),
    }))
}

pub(super) fn drift_reports(
    snapshot: &Snapshot<'_>,
    place: &Place,
    seen: &[Drift],
) -> Result<Vec<DriftReport>> {
    let moment = |seq: Seq| moment_at(snapshot, Some(seq.into()));
    let reports = seen.iter().map(|drift| {
        let (after, seen) = (moment(drift.after)?, moment(drift.seen)?);
        Ok(DriftReport { skill: place.name().to_owned(), after, seen, hash: drift.version })
    });
    reports.collect()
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
        problem: entry
            .seen
            .as_ref()
            .err()
            .map(|error| format!("{error}; {}", error.hint().lines().next().unwrap_or_default())),
    })
}

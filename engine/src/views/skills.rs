//! The live set at any moment, and the disk against it.

use evoledger_projections::{Action, Drift, Skill};
use evoledger_schemas::{Place, Seq, Timestamp, VersionHash};
use serde::Serialize;

use super::SkillRef;
use crate::context::Context;
use crate::disk::{Install, Standing};
use crate::skill::diff_files;
use crate::{DiskState, FileDiff, Moment, Project, Result, When};

/// The live set at one moment.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Snapshot {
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
    /// Which.
    #[serde(flatten)]
    pub skill: SkillRef,
    /// The personality that its root belongs to, unless that is shared.
    pub personality: Option<String>,
    /// Its version.
    pub hash: VersionHash,
    /// The record that made that version live.
    pub seq: Seq,
    /// When.
    pub at: Timestamp,
    /// Who.
    pub actor: String,
    /// How.
    pub action: Action,
    /// Whether it has a change to roll back.
    pub can_roll_back: bool,
    /// The version that a rollback would bring back; none if it would remove the skill.
    pub rollback_to: Option<VersionHash>,
}

/// A skill changed outside the ledger, at some time between two records.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DriftReport {
    /// The skill's name.
    pub skill: String,
    /// The last record that had said what was on disk.
    pub after: Moment,
    /// The record that reported other content.
    pub seen: Moment,
    /// That content; none if the skill was gone.
    pub hash: Option<VersionHash>,
}

/// The disk against the record.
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

/// One skill on disk against the record.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SkillStatus {
    /// Which.
    #[serde(flatten)]
    pub skill: SkillRef,
    /// How they compare.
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
    pub fn skills(&self, at: Option<When>) -> Result<Snapshot> {
        self.read(|context| context.snapshot(at))
    }

    /// The disk against the record: for the named skills, or for all.
    pub fn status(&self, skills: &[String]) -> Result<Survey> {
        self.read(|context| {
            let (mut standings, mut warnings) = context.survey()?;
            context.narrow(&mut standings, skills)?;
            let skills =
                standings.iter().map(|s| context.skill_status(s)).collect::<Result<_>>()?;
            let unjoined = self.require_not_shared_by_another().err();
            warnings.extend(unjoined.iter().map(|error| format!("{error}; {}", error.hint())));
            warnings.extend(context.newly_left_out(&standings));
            warnings.extend(context.stored_credentials(&standings)?);
            let (unfinished, only_here) =
                (Install::is_unfinished(context), self.is_only_here() && unjoined.is_none());
            Ok(Survey { skills, unfinished, only_here, warnings })
        })
    }
}

impl Context<'_> {
    pub(super) fn snapshot(&self, at: Option<When>) -> Result<Snapshot> {
        let past = self.past(at)?;
        let (moment, mut skills, mut drift) =
            (past.moment, self.imported_entries(&past)?, Vec::new());
        for skill in self.state.skills() {
            skills.extend(self.skill_entry(skill, moment.seq)?);
            if at.is_some() && moment.seq >= Seq::FIRST {
                let period = self.state.period_at(skill.id, moment.seq);
                let (place, seen) =
                    period.map_or((&skill.place, &skill.early_drift), |p| (&p.place, &p.drift));
                drift.extend(self.drift(place, seen)?);
            }
        }
        skills.sort_by_cached_key(|SkillEntry { skill, .. }| {
            (skill.name.clone(), skill.root.clone(), skill.path.clone())
        });
        Ok(Snapshot { moment, skills, drift })
    }

    /// A skill as it was after a record, if it was live.
    pub(crate) fn skill_entry(&self, skill: &Skill, seq: Seq) -> Result<Option<SkillEntry>> {
        let period = self.state.period_at(skill.id, seq);
        let Some((period, hash)) = period.and_then(|period| Some((period, period.version?))) else {
            return Ok(None);
        };
        let (mark, member) = self.mark(period.seq)?;
        let root = self.state.roots_at(seq).find(|root| root.name == period.place.root);
        let rollback = self.state.rollback_target_in(skill.id, period);
        Ok(Some(SkillEntry {
            skill: SkillRef::new(skill.id, &period.place),
            personality: root.and_then(|root| Some(root.personality.as_ref()?.to_string())),
            hash,
            seq: period.seq,
            at: mark.at,
            actor: super::audit::actor(period.action, member),
            action: period.action,
            can_roll_back: rollback.is_some(),
            rollback_to: rollback.and_then(|target| target.change.version),
        }))
    }

    pub(super) fn drift(&self, place: &Place, seen: &[Drift]) -> Result<Vec<DriftReport>> {
        let moment = |seq: Seq| self.moment(Some(seq.into()));
        let reports = seen.iter().map(|drift| {
            let (after, seen) = (moment(drift.after)?, moment(drift.seen)?);
            Ok(DriftReport { skill: place.name().to_owned(), after, seen, hash: drift.version })
        });
        reports.collect()
    }

    /// For deciding, a branch's own change is an edit like any other. People are told which it is.
    pub(crate) fn shown_state(&self, standing: &Standing<'_>) -> DiskState {
        match (standing.state, &standing.seen) {
            (DiskState::LiveEdited | DiskState::Missing | DiskState::Untracked, Ok(seen))
                if self.is_own_to_branch(&standing.place, *seen) =>
            {
                DiskState::OnBranch
            }
            (state, _) => state,
        }
    }

    pub(crate) fn skill_status(&self, standing: &Standing<'_>) -> Result<SkillStatus> {
        let disk_hash = standing.seen.clone().ok().flatten();
        let mut files = Vec::new();
        if standing.state == DiskState::LiveEdited && disk_hash.is_some() {
            let recorded =
                self.visible(self.content.manifest(standing.on_record())?, &standing.place)?;
            files = diff_files(
                &self.content,
                &standing.place,
                &recorded,
                &self.content.manifest(disk_hash)?,
            )?;
        }
        Ok(SkillStatus {
            skill: SkillRef::new(standing.skill.map(|skill| skill.id), &standing.place),
            state: self.shown_state(standing),
            hash: standing.on_record(),
            disk_hash,
            files,
            problem: standing.seen.as_ref().err().map(|error| {
                format!("{error}; {}", error.hint().lines().next().unwrap_or_default())
            }),
        })
    }
}

//! The *live set*: the versions that the ledger says agents should load at some moment.

use evoledger_projections::{Action, Drift, Skill, Use};
use evoledger_schemas::{Place, Seq, Timestamp, VersionHash};
use serde::Serialize;

use super::SkillRef;
use super::audit::actor;
use super::past::{imported_entries, past_at};
use super::usage::Uses;
use super::when::{Moment, When, moment_at};
use crate::error::Result;
use crate::project::{Project, Snapshot};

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
    /// For an imported version, who is said to have written its commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    /// How it was made live, such as by a promotion or a rollback.
    pub action: Action,
    /// Whether it has a change to roll back.
    pub can_roll_back: bool,
    /// The version that a rollback would bring back; none if it would remove the skill.
    pub rollback_to: Option<VersionHash>,
    /// How much it has been used up to now, in any version. A past moment does not say.
    #[serde(flatten)]
    pub used: Option<Use>,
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

impl Project {
    /// The live set, now or at a past moment.
    pub fn skills(&self, at: Option<When>) -> Result<LiveSet> {
        self.read(|snapshot| live_set_at(snapshot, at))
    }
}

pub(super) fn live_set_at(snapshot: &Snapshot<'_>, at: Option<When>) -> Result<LiveSet> {
    let past = past_at(snapshot, at)?;
    let moment = past.moment;
    let mut skills =
        Vec::from_iter(imported_entries(snapshot, &past)?.into_iter().map(|(_, it)| it));
    let mut drift = Vec::new();
    let uses = at.is_none().then(|| Uses::of(snapshot)).transpose()?;
    for skill in snapshot.state.skills() {
        let used = uses.as_ref().map(|uses| uses.get(skill.id));
        skills
            .extend(skill_entry(snapshot, skill, moment.seq)?.map(|it| SkillEntry { used, ..it }));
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
        author: None,
        action: period.action,
        can_roll_back: rollback.is_some(),
        rollback_to: rollback.and_then(|target| target.change.version),
        used: None,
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

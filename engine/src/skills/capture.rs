//! The `capture` command, which turns edits made directly in the skill folders into candidates.
//!
//! A hook may run it after each of an agent's turns. An edit that is not proposed is still recorded
//! as *drift*: a note that the disk differed from the live version, with the content.

use std::cell::Cell;
use std::time::Duration;

use evoledger_projections::{Candidate, Skill};
use evoledger_schemas::payload::{Change, DriftObserved, Origin};
use evoledger_schemas::{Place, Seq, SkillId, VersionHash};
use serde::Serialize;

use super::propose::{Proposal, plan_draft};
use crate::error::{ErrorCode, ErrorKind, Result};
use crate::project::{Project, Snapshot};
use crate::transaction::{Plan, redacted_version, screen_version, write_one};
use crate::views::{AuditEntry, CandidateSummary};
use crate::worktree::{DiskState, SurveyEntry, Worktree, find_moves};

/// The conditions under which an edit on disk becomes a candidate. Until then it is kept as drift.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Capture {
    /// How long after this agent's last candidate for a skill it may make another.
    pub cooldown: Duration,
    /// How many successful tool calls a turn must have made.
    pub min_tool_calls: u32,
    /// How many successful tool calls the turn made. `None` means that the capture does not follow
    /// a turn, or that the calls could not be counted; `min_tool_calls` then does not apply.
    pub tool_calls: Option<u32>,
    /// Where the candidates are said to come from.
    pub origin: Origin,
}

impl Default for Capture {
    fn default() -> Self {
        Self {
            cooldown: Duration::from_secs(3_600),
            min_tool_calls: 5,
            tool_calls: None,
            origin: Origin::Nightly,
        }
    }
}

/// What a capture put on record.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Captured {
    /// The last record that the capture wrote, if it wrote any.
    pub seq: Option<Seq>,
    /// The new candidates.
    pub candidates: Vec<CandidateSummary>,
    /// The edits that were kept, but must wait to become candidates.
    pub held: Vec<AuditEntry>,
    /// Each skill whose edit could not be kept, with why and what to do.
    pub failed: Vec<String>,
    /// What else the user should know.
    pub warnings: Vec<String>,
}

impl Project {
    /// Records each skill that differs on disk, and proposes it. No file is changed, and nothing
    /// that is on record already is repeated.
    pub fn capture(&self, how: &Capture) -> Result<Captured> {
        // Each skill has a record of its own, which one request id could not stand for.
        let project = &self.without_request_id();
        let (places, warnings) = self.read(|snapshot| {
            self.signing_identity(snapshot.state)?;
            let (surveyed, warnings) = Worktree::new(snapshot).survey()?;
            Ok((
                surveyed
                    .into_iter()
                    .filter(SurveyEntry::is_edit)
                    .map(|entry| entry.place)
                    .collect::<Vec<_>>(),
                warnings,
            ))
        })?;
        let mut captured = Captured { warnings, ..Captured::default() };
        for place in places {
            // An edit that cannot be proposed is still worth keeping.
            let unproposed = Cell::new(None);
            let written = write_one(project, "capture", |snapshot| {
                plan_capture(snapshot, &place, how, &unproposed)
            });
            match written {
                Ok(receipt) if receipt.recorded => {
                    captured.seq = Some(receipt.seq);
                    captured.held.extend(
                        receipt.entries.into_iter().filter(|_| receipt.candidates.is_empty()),
                    );
                    captured.candidates.extend(receipt.candidates);
                    captured.warnings.extend(receipt.warnings.into_iter().chain(unproposed.take()));
                }
                Ok(_) => {}
                Err(error)
                    if error.kind() == ErrorKind::Integrity || error.is(ErrorCode::HeadChanged) =>
                {
                    return Err(error);
                }
                // A private skill is only a warning; otherwise a hook would fail at every turn.
                Err(error) if error.is(ErrorCode::NotShared) => {
                    captured.warnings.push(format!("{place} was not captured: {error}"));
                }
                Err(error) => captured
                    .failed
                    .push(format!("{place} was not captured: {error}; {}", error.hint())),
            }
        }
        Ok(captured)
    }
}

/// Plans a candidate for the edit at `place` if one is due, or else a drift record, or nothing if
/// that drift is on record already. If proposing fails, the warning is put in `unproposed`.
fn plan_capture(
    snapshot: &Snapshot<'_>,
    place: &Place,
    how: &Capture,
    unproposed: &Cell<Option<String>>,
) -> Result<Plan> {
    let worktree = Worktree::new(snapshot);
    let state = snapshot.state;
    let surveyed = worktree.survey()?.0;
    let mut moves = find_moves(snapshot, &surveyed)?;
    moves.retain(|to, id| state.skill(*id).is_some_and(|skill| skill.place.root == to.root));
    // A move is captured where the skill arrived.
    let has_left = |entry: &SurveyEntry<'_>| {
        entry.skill.is_some_and(|skill| moves.values().any(|id| *id == skill.id))
    };
    let Some(entry) = surveyed.iter().find(|s| s.place == *place && s.is_edit() && !has_left(s))
    else {
        return Ok(Plan::default());
    };
    // A new clone or working tree lacks the skills that git does not have. Nobody removed those.
    if entry.state == DiskState::Missing
        && entry.skill.is_some_and(|it| worktree.installed().get(it.id).is_none())
    {
        return Ok(Plan::default());
    }
    let moved = moves.get(place).and_then(|id| state.skill(*id));
    let skill = moved.or(entry.skill).or(state.skill_for(place));
    let version = entry.seen.clone()?;
    let id = skill.map_or(SkillId::from_index(state.skills().len()), |skill| skill.id);
    let base = skill.and_then(|skill| skill.version);
    let mut change = Change { skill: id, place: place.clone(), base, version };
    if let Some(seen) = version
        && let Err(secret) = screen_version(snapshot, place, seen, base)
    {
        change.version = Some(redacted_version(snapshot, seen, base)?);
        unproposed
            .set(Some(format!("{place} is kept without a token, and was not proposed: {secret}")));
    }

    let since = state.period(id).map_or(Seq::FIRST, |period| period.seq);
    let is_proposed = state.candidates_from(since).any(|Candidate { change: other, .. }| {
        (other.skill, &other.place, other.version) == (id, place, version)
    });
    let is_due = how.tool_calls.is_none_or(|calls| calls >= how.min_tool_calls)
        && !is_in_cooldown(snapshot, id, how.cooldown);
    if is_due && !is_proposed && change.version == version {
        let mut proposal =
            Proposal { origin: how.origin, remove: version.is_none(), ..Proposal::default() };
        proposal.path = snapshot.path_of(place).ok().filter(|_| version.is_some());
        proposal.skill = skill
            .filter(|_| moved.is_some() || version.is_none())
            .map(|skill| skill.id.to_string());
        proposal.rename = moved.map(|_| place.path.to_string());
        // On a machine that was behind, the edit was made to the version that it had.
        let had = worktree.installed().get(id).map(|(_, version)| *version);
        proposal.base = had
            .filter(|had| {
                was_live(snapshot, id, *had) && change.base.is_some_and(|live| live != *had)
            })
            .map(|had| had.to_string());
        proposal.rationale =
            Some("Captured from an edit made in place; who made the edit is not known.".into());
        match plan_draft(snapshot, &proposal, Some(place)) {
            Ok(mut plan) => {
                plan.warnings.retain(|_| moved.is_none());
                return Ok(plan);
            }
            Err(error) => {
                unproposed.set(Some(format!("{place} is kept, but was not proposed: {error}")))
            }
        }
    }
    let is_kept = skill.is_some_and(|skill| last_drift_is(snapshot, skill, &change));
    Ok(if is_kept { Plan::default() } else { Plan::of(DriftObserved { change }) })
}

fn was_live(snapshot: &Snapshot<'_>, skill: SkillId, version: VersionHash) -> bool {
    snapshot.state.periods(skill).any(|period| period.version == Some(version))
}

/// Whether the skill's latest drift record already has the version in `change`.
fn last_drift_is(snapshot: &Snapshot<'_>, skill: &Skill, change: &Change) -> bool {
    let drift = snapshot.state.period(skill.id).map_or(&skill.early_drift, |period| &period.drift);
    drift.last().is_some_and(|last| last.version == change.version)
}

/// Whether the signer has proposed a valid candidate for this skill within the last `cooldown`.
fn is_in_cooldown(snapshot: &Snapshot<'_>, skill: SkillId, cooldown: Duration) -> bool {
    let state = snapshot.state;
    let cutoff = snapshot.project.ago(cooldown);
    let is_own = |candidate: &Candidate| {
        state.record_info(candidate.proposed).is_some_and(|(mark, member)| {
            mark.at > cutoff && Some(&member.name) == snapshot.signer.as_ref()
        })
    };
    state
        .candidates_from(state.seq_at(cutoff).next())
        .filter(|candidate| candidate.change.skill == skill && candidate.defect.is_none())
        .any(is_own)
}

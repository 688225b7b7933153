//! Judging the change between two commits by the ledger's policy.
//!
//! [`ChangedSkills`] finds the skills that differ, reads their eval results, submits them as
//! candidates, and judges each. `check` does this in a dry run, and `merge` records the outcome.

use super::outcome::{MergeEffect, ReviewedSkill};

use evoledger_formats::evals::{CandidateKind, EvalFiles};
use evoledger_formats::skill::describe_defect;
use evoledger_projections::{Candidate, MergeApprovers, RollbackTarget, State};
use evoledger_schemas::outside::CommitId;
use evoledger_schemas::payload::{CandidatePromoted, Change, ChangeRolledBack, Origin};
use evoledger_schemas::{CandidateId, Event, Place, ProseHash, SkillId, VersionHash};

use super::results::{Measurement, read_measurements};
use crate::error::{ErrorKind, Result};
use crate::project::Snapshot;
use crate::skills::{Proposals, bare_draft};
use crate::transaction::{Plan, Transaction, redacted_version, screen_version};
use crate::views::{
    broken_limits, findings_event, findings_of, limit_broken_on_remeasure, lint_version,
    pool_scorecards, skill_diff,
};
use crate::worktree::{DiskState, Repo, SurveyEntry, Worktree, find_moves};
use evoledger_formats::findings::Finding;

/// One skill on its way through a review.
pub(super) struct ChangedSkill {
    skill: Option<SkillId>,
    place: Place,
    /// The skill's version in git before the change.
    before: Option<VersionHash>,
    version: Option<VersionHash>,
    effect: MergeEffect,
    candidate: Option<CandidateId>,
    objection: Option<String>,
    /// A policy limit that the waiting candidate meets by its recorded measurements, but exceeds
    /// when it is measured again now.
    understated: Option<String>,
    measurements: Vec<Measurement>,
}

/// The skills that differ between two commits, with their bytes.
pub(super) struct ChangedSkills {
    all: Vec<ChangedSkill>,
    blobs: Vec<Vec<u8>>,
    pub(super) warnings: Vec<String>,
}

/// The objection to a change whose starting version is not the live version on record.
const UNRECORDED: &str = "its base is not the version on record: if the main branch is behind, run \
                          `evoledger sync` there and commit; then update this branch. Or revert or \
                          decide what `evoledger audit --against-git` lists there";

/// The objection to a change with a high finding, whose risk no job can accept.
const RISKY: &str = "it has a high finding; a person can accept the risk on this branch, with \
                     `evoledger propose --all` and `evoledger approve ID --accept-risk REASON`";

impl ChangedSkills {
    /// Finds the skills that differ between `base` and `commit`, and classifies each change. A
    /// skill that was moved counts once, at its new place.
    pub(super) fn between(
        snapshot: &Snapshot<'_>,
        repo: &Repo,
        base: Option<&CommitId>,
        commit: &CommitId,
    ) -> Result<Self> {
        let worktree = Worktree::new(snapshot);
        let state = snapshot.state;
        let roots = worktree.required_roots_in(repo)?;
        let old = worktree.list_commit(repo, base, &roots)?;
        let new = worktree.list_commit(repo, Some(commit), &roots)?;
        let mut surveyed = Vec::new();
        let mut befores = Vec::new();
        for place in old.differences(&new) {
            let before = worktree.version_in(repo, &old, place)?;
            let version = worktree.version_in(repo, &new, place)?;
            let skill = state.skill_for(place);
            let state = match (skill.and_then(|skill| skill.version), version) {
                _ if before == version => continue,
                (Some(_), None) => DiskState::Missing,
                (None, Some(_)) => DiskState::Untracked,
                _ => DiskState::LiveEdited,
            };
            surveyed.push(SurveyEntry::new(skill, place.clone(), state, Ok(version)));
            befores.push(before);
        }
        let moves = find_moves(snapshot, &surveyed)?;
        let mut all = Vec::new();
        let mut blobs = Vec::new();
        let left = |id: SkillId| {
            surveyed.iter().position(|s| {
                s.state == DiskState::Missing && s.skill.is_some_and(|skill| skill.id == id)
            })
        };
        for (index, SurveyEntry { skill, place, seen, .. }) in surveyed.iter().enumerate() {
            let moved = moves.get(place).copied();
            let version = seen.clone()?;
            if moves.values().any(|id| left(*id) == Some(index)) {
                continue;
            }
            let skill = moved.or(skill.map(|skill| skill.id));
            let before = befores[moved.and_then(left).unwrap_or(index)];
            let mut edit = ChangedSkill {
                skill,
                place: place.clone(),
                before,
                version,
                effect: MergeEffect::Promotion,
                candidate: None,
                objection: None,
                understated: None,
                measurements: Vec::new(),
            };
            edit.classify(state);
            let base = edit.live(state);
            if let Some(version) = version
                && let Err(secret) = screen_version(snapshot, place, version, base)
            {
                edit.version = Some(redacted_version(snapshot, version, base)?);
                edit.objection = Some(format!(
                    "{secret}; if it is none, a person can first propose these files with --not-secret"
                ));
            }
            for version in [before, edit.version].into_iter().flatten() {
                let manifest = snapshot.content.manifest(version)?;
                manifest.blobs().try_for_each(|(_, blob)| {
                    snapshot.content.blob_or_nothing(blob).map(|bytes| blobs.push(bytes))
                })?;
                blobs.push(manifest.to_bytes());
            }
            all.push(edit);
        }
        let warnings = new
            .passed_over
            .iter()
            .map(|(path, why)| format!("{path} was not looked at: {why}"))
            .collect();
        Ok(Self { all, blobs, warnings })
    }

    /// Drops, with a warning, each skill for which a later merge is on record. A merge that is
    /// recorded late must not undo one that came after it.
    pub(super) fn drop_superseded(&mut self, state: &State, is_later: impl Fn(&CommitId) -> bool) {
        let last_merge = |edit: &ChangedSkill| {
            state.periods(edit.skill?).rev().find_map(|period| state.merge(period.seq))
        };
        let overtaken = self.all.extract_if(.., |edit| {
            last_merge(edit).is_some_and(|merge| is_later(&merge.claim.commit))
        });
        self.warnings.extend(overtaken.map(|edit| {
            format!("{} is left out, as a later merge of it is on record", edit.place.name())
        }));
    }

    /// Gives each changed skill its eval results and scans. This is done before anything is recorded.
    pub(super) fn read_evidence(
        &mut self,
        snapshot: &Snapshot<'_>,
        evidence: &EvalFiles,
    ) -> Result<()> {
        let kind = |edit: &ChangedSkill| match (edit.before, edit.version) {
            (None, _) => CandidateKind::New,
            (_, None) => CandidateKind::Removal,
            _ => CandidateKind::Rewrite,
        };
        let changed: Vec<_> = self.all.iter().map(|edit| (&edit.place, kind(edit))).collect();
        for (index, measurement) in
            read_measurements(snapshot, evidence, &changed, &mut self.warnings)?
        {
            self.all[index].measurements.push(measurement);
        }
        Ok(())
    }

    /// Proposes each new version as a candidate, unless the same one is waiting, and records its
    /// scorecards and scans.
    pub(super) fn submit(
        &mut self,
        transaction: &mut Transaction<'_>,
        rationale: &str,
    ) -> Result<()> {
        let plan = {
            let snapshot = &transaction.snapshot();
            self.show(snapshot);
            let mut proposals = Proposals::new(snapshot.state);
            for edit in self.all.iter_mut().filter(|edit| edit.effect == MergeEffect::Promotion) {
                let base = edit.live(snapshot.state);
                let is_same = |c: &&Candidate| {
                    Some(c.change.skill) == edit.skill
                        && snapshot.state.promotion(c) == edit.change(snapshot.state)
                };
                let waiting = snapshot.state.undecided().filter(is_same).last();
                edit.candidate = Some(match waiting {
                    Some(candidate) => {
                        snapshot.content.require_change_not_lost(&candidate.change)?;
                        edit.understated = limit_broken_on_remeasure(snapshot, candidate)?;
                        candidate.id
                    }
                    None => {
                        let mut draft = bare_draft(
                            snapshot,
                            edit.skill,
                            &edit.place,
                            (base, edit.version),
                            Origin::PullRequest,
                        )?;
                        draft.rationale = Some(snapshot.content.add_prose("rationale", rationale)?);
                        proposals.add(&draft)?
                    }
                });
            }
            Plan::of_all(proposals.events)
        };
        transaction.append(plan)?;
        for edit in &mut self.all {
            let Some(id) = edit.candidate else { continue };
            edit.skill = Some(transaction.snapshot().candidate(id)?.change.skill);
            // Results against another base say nothing of the step from the one on record.
            for measurement in edit.measurements.iter().filter(|_| edit.objection.is_none()) {
                let plan = {
                    let snapshot = transaction.snapshot();
                    measurement.plan(&snapshot, snapshot.candidate(id)?)
                };
                let scored = plan.and_then(|plan| transaction.append(plan));
                match scored {
                    Err(error) if error.kind() == ErrorKind::Refused => self.warnings.push(
                        format!("the results for {} do not count: {error}", edit.place.name()),
                    ),
                    other => drop(other?),
                }
            }
        }
        Ok(())
    }

    /// Returns the promotion and rollback events that the merge would record, and each skill's
    /// review with any objection to it. Nothing is appended.
    pub(super) fn judge(
        &self,
        snapshot: &Snapshot<'_>,
        approvers: MergeApprovers,
        reason: ProseHash,
    ) -> Result<(Vec<Event>, Vec<ReviewedSkill>)> {
        self.show(snapshot);
        let state = snapshot.state;
        let mut events = Vec::new();
        let mut skills = Vec::new();
        for edit in &self.all {
            let change = edit.change(state);
            let candidate = edit.candidate.map(|id| snapshot.candidate(id)).transpose()?;
            // A risk that was accepted on the branch is still shown to those who merge it.
            let accepted = edit.skill.and_then(|id| state.promoted_as(id)).filter(|it| {
                edit.effect == MergeEffect::OnRecord
                    && it.change.version == edit.version
                    && it.risk_accepted.is_some()
            });
            let findings =
                candidate.or(accepted).map_or(Ok(Vec::new()), |it| findings_of(snapshot, it))?;
            let decision = edit.decide(state, candidate, &findings, reason);
            let event = decision.as_ref().ok().and_then(Option::as_ref);
            let unmet = event
                .and_then(|event| state.merge_consent(approvers, event).err())
                .map(|why| why.to_string());
            let was = edit
                .skill
                .and_then(|id| state.skill(id))
                .filter(|skill| skill.version.is_some())
                .map_or(&edit.place, |skill| &skill.place);
            let base = if edit.effect == MergeEffect::OnRecord { edit.before } else { change.base };
            let problems =
                edit.version.filter(|_| edit.effect == MergeEffect::Promotion).map(|version| {
                    lint_version(
                        &snapshot.content,
                        &snapshot.content.manifest(version)?,
                        &edit.place,
                    )
                });
            skills.push(ReviewedSkill {
                diff: skill_diff(snapshot, edit.skill, (was, base), (&edit.place, edit.version))?,
                effect: edit.effect,
                rule: candidate
                    .map_or_else(|| state.policy(&edit.place), |c| state.frozen_policy(c))
                    .rule,
                verdict: candidate
                    .and_then(|c| state.verdict_of(c))
                    .map(|standing| standing.reason.verdict()),
                reported: candidate
                    .and_then(|c| state.verdict_of(c))
                    .is_some_and(|it| it.is_reported),
                scorecards: candidate
                    .map(|c| pool_scorecards(snapshot, c))
                    .transpose()?
                    .unwrap_or_default(),
                approvals_needed: match (edit.effect, event) {
                    (MergeEffect::OnRecord, _) => 0,
                    (MergeEffect::Rollback, Some(event)) => {
                        state.need(std::slice::from_ref(event)).people
                    }
                    _ => state.safeguards(&change).approvals,
                },
                findings: findings.clone(),
                risk_accepted: snapshot
                    .content
                    .optional_prose(accepted.and_then(|it| it.risk_accepted))?,
                broken_limits: candidate.map_or(Ok(Vec::new()), |it| {
                    broken_limits(snapshot, it, &state.policy_for(it))
                })?,
                objection: decision.as_ref().err().cloned().or(unmet),
                warnings: problems.transpose()?.unwrap_or_default(),
            });
            events.extend(event.cloned());
            if let Some(candidate) = candidate.filter(|_| event.is_some()) {
                events
                    .extend(findings_event(snapshot, candidate, &findings, None)?.map(Event::from));
            }
        }
        Ok((events, skills))
    }

    /// Adds the changed skills' blobs to `snapshot`. Each new snapshot needs this, since the blobs
    /// may not be stored yet.
    pub(super) fn show(&self, snapshot: &Snapshot<'_>) {
        for bytes in &self.blobs {
            snapshot.content.add_bytes(bytes.clone());
        }
    }

    /// Returns the changes that are not on record yet.
    pub(super) fn changes(&self, state: &State) -> Vec<Change> {
        self.all
            .iter()
            .filter(|edit| edit.effect != MergeEffect::OnRecord)
            .map(|edit| edit.change(state))
            .collect()
    }
}

impl ChangedSkill {
    /// Returns the skill's live version on record.
    fn live(&self, state: &State) -> Option<VersionHash> {
        state.skill(self.skill?)?.version
    }

    /// Returns the change from the live version on record to the version in git.
    fn change(&self, state: &State) -> Change {
        let skill = self.skill.unwrap_or(SkillId::from_index(state.skills().len()));
        Change { skill, place: self.place.clone(), base: self.live(state), version: self.version }
    }

    /// Returns the event that would make the change live, if it needs one, or the objection to it.
    fn decide(
        &self,
        state: &State,
        candidate: Option<&Candidate>,
        findings: &[Finding],
        reason: ProseHash,
    ) -> Result<Option<Event>, String> {
        let reason = Some(reason);
        if let Some(objection) = self.objection.as_ref().or(self.understated.as_ref()) {
            return Err(objection.clone());
        }
        let Some(candidate) = candidate else {
            let target = state.rollback_target(self.change(state).skill);
            let target = target.filter(|_| self.effect == MergeEffect::Rollback);
            return Ok(target.map(|RollbackTarget { undoes, change }| {
                ChangeRolledBack { undoes: undoes.seq, change, reason }.into()
            }));
        };
        if let Some(defect) = candidate.defect {
            return Err(describe_defect(defect).into());
        } else if findings.iter().any(Finding::is_high) {
            return Err(RISKY.into());
        } else if state.lacks_scan(candidate) {
            return Err("policy wants a scan of it; give a scanner's SARIF report".into());
        }
        let basis = state.merge_basis(candidate).map_err(|why| why.to_string())?;
        let change = state.promotion(candidate);
        Ok(Some(CandidatePromoted { candidate: candidate.id, change, basis, reason }.into()))
    }

    /// Sets `effect` if the change is on record already or is a rollback, and sets `objection` if
    /// it does not start from the version on record.
    fn classify(&mut self, state: &State) {
        let change = self.change(state);
        let stays = state.skill(change.skill).is_none_or(|skill| skill.place == self.place);
        let steps = || state.periods(change.skill).zip(state.periods(change.skill).skip(1));
        // A job may run late, when a change that was decided at the ledger has a successor.
        let was_decided = || {
            steps().any(|(old, new)| {
                (old.version, new.version, &new.place) == (self.before, self.version, &self.place)
            })
        };
        if (stays && change.base == change.version) || (self.before != change.base && was_decided())
        {
            self.effect = MergeEffect::OnRecord;
        } else if self.before != change.base {
            // Otherwise a reviewed merge would carry in whatever was pushed round the gate before it.
            self.objection = Some(UNRECORDED.into());
        } else if state.rollback_target(change.skill).is_some_and(|target| target.change == change)
        {
            self.effect = MergeEffect::Rollback;
        }
    }
}

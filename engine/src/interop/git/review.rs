//! Judging the change between two commits by the ledger's policy.
//!
//! [`ChangedSkills`] finds the skills that differ, reads their eval results, submits them as
//! candidates, and judges each. `check` does this in a dry run, and `merge` records the outcome.

use std::ffi::OsStr;
use std::path::Path;

use evoledger_formats::evals::{CandidateKind, EvalFiles, Paired};
use evoledger_formats::message::listed;
use evoledger_formats::skill::describe_defect;
use evoledger_projections::{Candidate, MergeApprovers, State};
use evoledger_schemas::evidence::Verdict;
use evoledger_schemas::outside::CommitId;
use evoledger_schemas::payload::{CandidatePromoted, Change, ChangeRolledBack, Origin};
use evoledger_schemas::{CandidateId, Event, Place, ProseHash, Rule, SkillId, VersionHash};
use serde::Serialize;

use crate::error::{ErrorKind, Result};
use crate::evidence::{judge_submission, read_runs, submission_for};
use crate::project::Snapshot;
use crate::skills::{Proposals, bare_draft};
use crate::transaction::{Plan, Transaction, redacted_version, screen_version};
use crate::views::{
    Scorecard, SkillDiff, limit_broken_on_remeasure, lint_version, pool_scorecards, skill_diff,
};
use crate::worktree::{DiskState, Repo, SurveyEntry, Worktree, find_moves};

/// A change in git, as the ledger judges it.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Review {
    /// The commit before it.
    pub base: Option<String>,
    /// The commit after it.
    pub commit: String,
    /// Whether it may go live. It does so whole, or not at all.
    pub allowed: bool,
    /// What stands against it as a whole.
    pub objections: Vec<String>,
    /// Each skill that it changes.
    pub skills: Vec<ReviewedSkill>,
}

/// What a merge is to one skill.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MergeEffect {
    /// A new version, which its rule judges.
    Promotion,
    /// The undoing of the change in force, which needs no evidence.
    Rollback,
    /// Something that has been decided already.
    OnRecord,
}

/// One skill in a [`Review`].
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ReviewedSkill {
    /// Its difference from the version on record.
    #[serde(flatten)]
    pub diff: SkillDiff,
    /// Whether the change is a promotion, a rollback, or on record already.
    pub effect: MergeEffect,
    /// The rule that it is under.
    pub rule: Rule,
    /// What its evidence says.
    pub verdict: Option<Verdict>,
    /// Whether that verdict rests only on an agent's own report.
    pub reported: bool,
    /// The scorecards behind the verdict.
    pub scorecards: Vec<Scorecard>,
    /// How many people must approve.
    pub approvals_needed: u32,
    /// Why it may not go live.
    pub objection: Option<String>,
    /// What may keep an agent from loading it.
    pub warnings: Vec<String>,
}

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
    /// The skill's eval runs, each with whether it was declared a separate run.
    runs: Vec<(Paired, bool)>,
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
                runs: Vec::new(),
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

    /// Reads each file of eval results, and gives its runs to the changed skill that it is named
    /// for. This is done before anything is recorded.
    pub(super) fn read_evidence(
        &mut self,
        snapshot: &Snapshot<'_>,
        evidence: &EvalFiles,
    ) -> Result<()> {
        let cwd = &snapshot.project.env.cwd;
        for (file, mut files) in evidence.one_by_one() {
            let given = file
                .to_str()
                .filter(|_| !cwd.join(&file).exists())
                .and_then(|text| text.split_once('='));
            let names: Vec<&OsStr> = match given {
                Some((skill, path)) => {
                    files
                        .files
                        .iter_mut()
                        .chain(&mut files.candidate)
                        .for_each(|file| *file = path.into());
                    vec![skill.as_ref()]
                }
                None => {
                    [file.file_stem(), file.file_prefix(), file.parent().and_then(Path::file_name)]
                        .into_iter()
                        .flatten()
                        .collect()
                }
            };
            let is_called = |edit: &ChangedSkill, name: &OsStr| {
                *name == *edit.place.name() || *name == *edit.place.to_string()
            };
            let named = names
                .iter()
                .find_map(|name| self.all.iter().position(|edit| is_called(edit, name)));
            let is_anothers = snapshot
                .state
                .live()
                .any(|skill| names.iter().any(|name| **name == *skill.place.name()));
            let only = (self.all.len() == 1 && given.is_none() && !is_anothers).then_some(0);
            let Some(edit) = named.or(only).and_then(|index| self.all.get_mut(index)) else {
                let changed = listed(self.all.iter().map(|edit| edit.place.name()));
                self.warnings.extend((!changed.is_empty()).then(|| {
                    format!(
                        "{} was not used, as it is named for none of {changed}; give it as \
                         SKILL=FILE",
                        file.display()
                    )
                }));
                continue;
            };
            let kind = match (edit.before, edit.version) {
                (None, _) => CandidateKind::New,
                (_, None) => CandidateKind::Removal,
                _ => CandidateKind::Rewrite,
            };
            edit.runs.extend(
                read_runs(cwd, &files, Some(kind))?
                    .into_iter()
                    .map(|run| (run, files.separate_run)),
            );
        }
        Ok(())
    }

    /// Proposes each new version as a candidate, unless the same one is waiting, and records its
    /// scorecards.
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
            for (run, separate) in
                edit.runs.iter().filter(|_| edit.objection.is_none()).collect::<Vec<_>>()
            {
                let scored = plan_scorecard(&transaction.snapshot(), id, run, *separate)
                    .and_then(|plan| transaction.append(plan));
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
            let reason = Some(reason);
            let candidate = edit.candidate.map(|id| snapshot.candidate(id)).transpose()?;
            let decision: Result<Option<Event>, String> =
                match (candidate, state.rollback_target(change.skill)) {
                    _ if let Some(objection) =
                        edit.objection.as_ref().or(edit.understated.as_ref()) =>
                    {
                        Err(objection.clone())
                    }
                    (Some(Candidate { defect: Some(defect), .. }), _) => {
                        Err(describe_defect(*defect).into())
                    }
                    (Some(candidate), _) => {
                        state.merge_basis(candidate).map_err(|why| why.to_string()).map(|basis| {
                            Some(
                                CandidatePromoted {
                                    candidate: candidate.id,
                                    change: state.promotion(candidate),
                                    basis,
                                    reason,
                                }
                                .into(),
                            )
                        })
                    }
                    (None, Some(target)) if edit.effect == MergeEffect::Rollback => Ok(Some(
                        ChangeRolledBack {
                            undoes: target.undoes.seq,
                            change: target.change,
                            reason,
                        }
                        .into(),
                    )),
                    _ => Ok(None),
                };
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
                objection: decision.as_ref().err().cloned().or(unmet),
                warnings: problems.transpose()?.unwrap_or_default(),
            });
            events.extend(event.cloned());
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

impl Review {
    pub(super) fn new(
        base: Option<&CommitId>,
        commit: &CommitId,
        objections: Vec<String>,
        skills: Vec<ReviewedSkill>,
    ) -> Self {
        let allowed = objections.is_empty() && skills.iter().all(|skill| skill.objection.is_none());
        Self {
            base: base.map(ToString::to_string),
            commit: commit.to_string(),
            allowed,
            objections,
            skills,
        }
    }

    /// Returns all the objections to the change, in one line.
    pub fn why_not(&self) -> String {
        let own = self.skills.iter().filter_map(|skill| {
            Some(format!("{}: {}", skill.diff.skill.name, skill.objection.as_ref()?))
        });
        self.objections.iter().cloned().chain(own).collect::<Vec<_>>().join("; ")
    }
}

/// Plans the scorecard of one run, unless that is on record. Nothing is promoted automatically here,
/// since the candidate goes live with its merge or not at all.
fn plan_scorecard(
    snapshot: &Snapshot<'_>,
    id: CandidateId,
    run: &Paired,
    is_separate: bool,
) -> Result<Plan> {
    match submission_for(snapshot, snapshot.candidate(id)?, run, None, is_separate)? {
        Ok(submission) => Ok(Plan::of(judge_submission(snapshot.state, &submission)?)),
        Err(_on_record) => Ok(Plan::default()),
    }
}

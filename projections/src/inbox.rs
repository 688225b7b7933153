//! Candidates, their status and their timelines.

use evoledger_schemas::episode::Remit;
use evoledger_schemas::payload::{CandidateReplaced, Change, Defect, Evidence, Origin};
use evoledger_schemas::{CandidateId, Form, Place, Policy, ProseHash, Rule, Seq, SkillId};
use serde::{Deserialize, Serialize};

use crate::safeguards::Approval;
use crate::{Labels, Rules, Skill, State};

/// A proposed version, rename or removal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    /// The candidate's id.
    pub id: CandidateId,
    /// The record that proposed it.
    pub proposed: Seq,
    /// What the candidate would do, as it was proposed.
    pub change: Change,
    /// Whether the candidate would move a live skill to `change.place`.
    pub moves: bool,
    /// Where the draft came from.
    pub origin: Origin,
    /// Why the author wants the change.
    pub rationale: Option<ProseHash>,
    /// The evidence that the draft was made from.
    pub evidence: Vec<Evidence>,
    /// How many more tokens the draft's `SKILL.md` has than its base's.
    pub token_growth: i64,
    /// How many tools the draft newly allows or requires.
    pub new_tools: u64,
    /// Why the draft can never go live, if it cannot.
    pub defect: Option<Defect>,
    /// The stale candidate that this one carries forward.
    pub rebased_from: Option<CandidateId>,
    /// The candidate's place in an episode, if it has one.
    pub remit: Option<Remit>,
    /// What a study says of the candidate.
    pub labels: Labels,
    /// What was decided, and the record in which the candidate left the inbox.
    pub outcome: Option<(Outcome, Seq)>,
    /// The findings that came with the latest decision on the candidate, if it had any.
    pub shown: Option<ProseHash>,
    /// That decision's reason for going on despite the high ones.
    pub risk_accepted: Option<ProseHash>,
    pub(crate) steps: Vec<TimelineStep>,
    pub(crate) approvals: Vec<Approval>,
    /// The index of the candidate's comparison among its skill's comparisons.
    pub(crate) comparison: usize,
}

/// How a candidate left the inbox.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// The candidate went live.
    Promoted,
    /// The candidate was turned down.
    Rejected,
    /// The candidate went live and was undone.
    RolledBack,
    /// The candidate was stale, and another carries it forward.
    Replaced,
}

/// Where a candidate stands, by the record alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// The candidate's rule wants evidence, and there is none yet.
    PendingReplay,
    /// The candidate waits for a person.
    PendingReview,
    /// The candidate went live.
    Promoted,
    /// The candidate was turned down.
    Rejected,
    /// The candidate went live and was undone.
    RolledBack,
    /// The live version is not the one that it was drafted on.
    Stale,
    /// The draft is not a skill.
    Invalid,
    /// It was stale, and another candidate carries it forward.
    Replaced,
}

impl Status {
    /// Whether a candidate with this status could be approved as it is.
    pub fn is_pending(self) -> bool {
        matches!(self, Self::PendingReplay | Self::PendingReview)
    }
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::PendingReplay | Self::PendingReview => "pending",
            Self::Promoted => "promoted",
            Self::Rejected => "rejected",
            Self::RolledBack => "rolled back",
            Self::Stale => "stale",
            Self::Invalid => "invalid",
            Self::Replaced => "replaced",
        })
    }
}

/// One entry of a candidate's timeline.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TimelineStep {
    /// The record.
    pub seq: Seq,
    /// What the record meant for the candidate.
    pub kind: TimelineStepKind,
    /// The reason given.
    pub reason: Option<ProseHash>,
    /// The other candidate that was involved.
    pub other: Option<CandidateId>,
}

/// What happened to a candidate.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TimelineStepKind {
    /// The candidate entered the inbox.
    Proposed,
    /// The live version moved away from the candidate's base.
    WentStale,
    /// The candidate's base became the live version again.
    Revived,
    /// Another candidate carried this one forward.
    Rebased,
    /// Evidence was added.
    Scored,
    /// A person set incomplete cases aside.
    Excluded,
    /// A person withdrew evidence.
    Voided,
    /// Someone said whether the candidate's contract's invariants hold.
    Attested,
    /// The candidate's contract was replaced, and its evidence no longer counts.
    ContractAmended,
    /// A person approved the candidate, and more people must do so.
    Seconded,
    /// The candidate went live by itself, as policy allows.
    AutoPromoted,
    /// The candidate went live as its rule allows.
    Approved,
    /// The candidate went live with its pull request.
    Merged,
    /// The candidate went live against its rule.
    Overridden,
    /// The candidate was turned down.
    Rejected,
    /// The candidate's promotion was undone.
    RolledBack,
}

impl State {
    /// The candidate with this id.
    pub fn candidate(&self, id: CandidateId) -> Option<&Candidate> {
        self.candidates.get(id.index())
    }

    /// The id that the next candidate will have.
    pub fn next_candidate(&self) -> CandidateId {
        CandidateId::from_index(self.candidates.len())
    }

    /// The candidates proposed at or after a record, oldest first.
    pub fn candidates_from(&self, seq: Seq) -> impl Iterator<Item = &Candidate> {
        self.candidates.iter_from(self.candidates.partition_point(|c| c.proposed < seq))
    }

    /// Every candidate, the newest first.
    pub fn latest_candidates(&self) -> impl Iterator<Item = &Candidate> {
        self.candidates.iter_from(0).rev()
    }

    /// A skill's candidates, oldest first.
    pub fn candidates_for(&self, skill: SkillId) -> impl DoubleEndedIterator<Item = &Candidate> {
        let ids =
            self.files.get(skill.index()).into_iter().flat_map(|file| file.candidates.iter_from(0));
        ids.filter_map(|id| self.candidate(*id))
    }

    /// The pending and the stale candidates, oldest first.
    pub fn undecided(&self) -> impl Iterator<Item = &Candidate> {
        self.undecided.iter().filter_map(|id| self.candidate(*id))
    }

    /// The stale candidates that a record replaced.
    pub fn replaced_in(&self, seq: Seq) -> impl Iterator<Item = &CandidateReplaced> {
        let from = self.replacements.iter_from(self.replacements.partition_point(|it| it.0 < seq));
        from.take_while(move |it| it.0 == seq).map(|(_, replaced)| replaced)
    }

    /// What promoting a candidate would do. Unless it moves the skill, it follows the skill.
    pub fn promotion(&self, candidate: &Candidate) -> Change {
        let mut change = candidate.change.clone();
        let live = self.skill(change.skill).filter(|skill| skill.version.is_some());
        // A folder's files do not fit in a skill that has since been flattened.
        let fits = |skill: &&Skill| {
            skill.place.form != Form::File
                || change.place.form == Form::File
                || change.version.is_none()
        };
        if let Some(skill) = live.filter(|_| !candidate.moves).filter(fits) {
            change.place = skill.place.clone();
        }
        change
    }

    /// The policy in force for a candidate, as its contract tightens it.
    pub fn policy_for(&self, candidate: &Candidate) -> Policy {
        let gate = self.contract_of(candidate).map(|contract| contract.terms.gate);
        gate.unwrap_or_default().over(self.place_policy(candidate))
    }

    /// The policy for a candidate, before any contract tightens it. A move is under the policy of
    /// the place that it leaves, so that a rename cannot reach a looser one. It is under the review
    /// rule only if both places are.
    pub(crate) fn place_policy(&self, candidate: &Candidate) -> Policy {
        let to = self.policy_on_arrival(&self.promotion(candidate));
        let live = self.skill(candidate.change.skill).filter(|skill| skill.version.is_some());
        live.map(|skill| self.policy(&skill.place))
            .filter(|from| from.rule != Rule::Review || to.rule == Rule::Review)
            .unwrap_or(to)
    }

    /// The policy of the place that a change leads to, tightened by that of each skill whose name
    /// it takes.
    pub(crate) fn policy_on_arrival(&self, change: &Change) -> Policy {
        let others = self.places_sharing_policy(change).map(|place| self.policy(place));
        others.fold(self.policy(&change.place), |own, other| own.tightened_by(&other))
    }

    /// The places of the skills whose name a change takes, if the ledger's format holds the change
    /// to their policies. Every later record is in that format or a newer one.
    pub(crate) fn places_sharing_policy(&self, change: &Change) -> impl Iterator<Item = &Place> {
        let applies = Rules::of(self.format).is_some_and(|rules| rules.namesakes_share_policy);
        let arrives = applies && !self.policies.is_empty() && self.is_arrival(change);
        let namesakes = arrives.then(|| self.namesakes(change, change.place.name()));
        namesakes.into_iter().flatten().map(|skill| &skill.place)
    }

    /// Whether a change brings a skill to a place where it is not live now.
    pub fn is_arrival(&self, change: &Change) -> bool {
        let is_there = |skill: &Skill| skill.version.is_some() && skill.place == change.place;
        change.version.is_some() && !self.skill(change.skill).is_some_and(is_there)
    }

    /// The other live skills called `name` that one agent could have beside the skill of `change`.
    /// Two personalities never meet, and a plugin may be named after a skill in it. A root's top may
    /// be a skill, so it meets those in agents' own folders, such as `.claude/skills`.
    pub fn namesakes(&self, change: &Change, name: &str) -> Vec<&Skill> {
        let personality = |place: &Place| self.root(&place.root)?.personality.as_ref();
        let is_in_agents_folder = |place: &Place| {
            let path = self.root(&place.root).map_or("", |root| root.path.as_str());
            !place.form.may_hold_skills() && path != "." && path.starts_with(['.', '~'])
        };
        let can_meet = |other: &Place| {
            let is_beside_top = [(other, &change.place), (&change.place, other)]
                .into_iter()
                .any(|(top, skill)| top.form == Form::Top && is_in_agents_folder(skill));
            let personalities = personality(other).zip(personality(&change.place));
            (is_beside_top || other.form.may_hold_skills() == change.place.form.may_hold_skills())
                && personalities.is_none_or(|(theirs, own)| theirs == own)
        };
        let others = self.live_called(name).filter(|skill| skill.id != change.skill);
        others.filter(|skill| can_meet(&skill.place)).collect()
    }

    /// The latest candidate with the version of `change` that was rejected or rolled back.
    pub fn turned_down_before(&self, change: &Change) -> Option<&Candidate> {
        let mut all = self.files.get(change.skill.index())?.turned_down.iter_from(0).rev();
        self.candidate(all.find(|(version, _)| Some(*version) == change.version)?.1)
    }

    /// Where a candidate stands.
    pub fn status(&self, candidate: &Candidate) -> Status {
        let live = self.skill(candidate.change.skill).and_then(|skill| skill.version);
        match candidate.outcome {
            Some((Outcome::Promoted, _)) => Status::Promoted,
            Some((Outcome::Rejected, _)) => Status::Rejected,
            Some((Outcome::RolledBack, _)) => Status::RolledBack,
            Some((Outcome::Replaced, _)) => Status::Replaced,
            None if candidate.defect.is_some() => Status::Invalid,
            None if live != candidate.change.base => Status::Stale,
            None if self.verdict_of(candidate).is_some()
                || self.policy_for(candidate).rule == Rule::Review =>
            {
                Status::PendingReview
            }
            None => Status::PendingReplay,
        }
    }

    /// Everything that happened to a candidate, oldest first.
    ///
    /// Going stale is read from the skill's history, so that a change to a skill never has to visit
    /// every draft of it.
    pub fn timeline(&self, candidate: &Candidate) -> Vec<TimelineStep> {
        let Change { skill, base, .. } = candidate.change;
        let mut steps = candidate.steps.clone();
        let mut stale = self.period_at(skill, candidate.proposed).and_then(|p| p.version) != base;
        let undecided = |seq| candidate.outcome.is_none_or(|(_, decided)| seq < decided);
        for period in self.periods_after(skill, candidate.proposed) {
            if candidate.defect.is_some() || !undecided(period.seq) {
                break;
            } else if stale != (period.version != base) {
                stale = !stale;
                let kind =
                    if stale { TimelineStepKind::WentStale } else { TimelineStepKind::Revived };
                steps.push(TimelineStep {
                    seq: period.seq,
                    kind,
                    reason: None,
                    other: period.candidate,
                });
            }
        }
        steps.sort_by_key(|step| step.seq);
        steps
    }
}

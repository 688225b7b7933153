//! What policy asks of the people who decide, and whose agreement counts towards that.

use std::collections::BTreeSet;

use evoledger_schemas::payload::{Basis, Change};
use evoledger_schemas::{Channel, Name, Place, Policy, Seq};
use serde::{Deserialize, Serialize};

use crate::{Candidate, CurrentVerdict, Rules, State};

/// The strictest safeguards of some policies. Unlike a rule, a safeguard is not lifted by a more
/// specific pattern, or by moving a skill.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Safeguards {
    /// How many people must approve.
    pub approvals: u32,
    /// Whether whoever is behind a change may not approve it.
    pub independent: bool,
    /// Whether decisions must come from a terminal or the web page.
    pub interactive: bool,
    /// Whether overrides, and changes that bypass the gate, are forbidden.
    pub no_override: bool,
    /// Whether a candidate needs another tool's scan.
    pub require_scan: bool,
    /// If any policy requires evaluators, the members whom every such policy names.
    pub evaluators: Option<BTreeSet<String>>,
}

/// A person's approval of a candidate that still waits for others.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Approval {
    pub(crate) seq: Seq,
    pub(crate) terms: ApprovalTerms,
}

/// What an approver saw. The approval lapses when any of this changes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ApprovalTerms {
    change: Change,
    basis: Basis,
    pub(crate) verdict: Option<CurrentVerdict>,
    /// The record that confirmed the candidate's contract.
    contract: Option<Seq>,
}

/// Whether a person was present to give a command that arrived by this channel.
pub(crate) fn is_interactive(channel: Channel) -> bool {
    matches!(channel, Channel::Terminal | Channel::Web)
}

impl Safeguards {
    /// The strictest of what some policies ask.
    pub fn of<'a>(policies: impl Iterator<Item = &'a Policy>) -> Self {
        policies.fold(Self { approvals: 1, ..Self::default() }, |all, policy| {
            let is_named = |name: &&String| {
                all.evaluators.as_ref().is_none_or(|others| others.contains(*name))
            };
            let named = policy
                .require_evaluator
                .then(|| policy.evaluators.iter().filter(is_named).cloned().collect());
            Self {
                approvals: all.approvals.max(policy.approvals),
                independent: all.independent || policy.independent,
                interactive: all.interactive || policy.interactive,
                no_override: all.no_override || policy.no_override,
                require_scan: all.require_scan || policy.require_scan,
                evaluators: named.or(all.evaluators),
            }
        })
    }

    /// The fewest people with whom members and settings can be changed, and so the fewest that a
    /// ledger may be left with. [`State::quorum`] says how many a change needs now, which can be
    /// one more.
    pub fn quorum(&self) -> u32 {
        self.approvals.max(1 + u32::from(self.independent))
    }

    /// How many people a change to a skill needs, including whoever is behind it.
    pub fn people_with_author(&self) -> u32 {
        self.approvals + u32::from(self.independent)
    }

    /// Whether a decision may arrive by this channel.
    pub fn allows(&self, channel: Channel) -> bool {
        !self.interactive || is_interactive(channel)
    }

    /// Whether a member's evidence counts.
    pub fn trusts(&self, name: &Name) -> bool {
        self.evaluators.as_ref().is_none_or(|named| named.contains(name.as_str()))
    }
}

impl State {
    /// The safeguards on the ledger's own settings: those of every policy together.
    pub fn all_safeguards(&self) -> Safeguards {
        Safeguards::of(self.policies.iter().map(|(_, policy)| policy))
    }

    /// The safeguards on a change: those of the place that it leaves, of where it arrives, and of
    /// any skill whose name it takes.
    pub fn safeguards(&self, change: &Change) -> Safeguards {
        let places: Vec<&Place> = self
            .skill(change.skill)
            .map(|skill| &skill.place)
            .into_iter()
            .chain([&change.place])
            .chain(self.places_sharing_policy(change))
            .collect();
        let matching = self
            .policies
            .iter()
            .filter(|(pattern, _)| places.iter().any(|place| pattern.matches(place)));
        Safeguards::of(matching.map(|(_, policy)| policy))
    }

    /// The safeguards on promoting a candidate.
    pub fn safeguards_of(&self, candidate: &Candidate) -> Safeguards {
        self.safeguards(&self.promotion(candidate))
    }

    /// The records among these whose agreement still counts, each with its person. A person counts
    /// once, and not if they have lost the right to decide or signed with a key that may have been
    /// taken.
    pub(crate) fn consenting(
        &self,
        records: impl Iterator<Item = Seq>,
        safeguards: &Safeguards,
    ) -> Vec<(Seq, &Name)> {
        let mut seen = BTreeSet::new();
        let consent = |seq| {
            let (info, signer) = self.record_info(seq)?;
            let now = self
                .member(signer.name.as_str())
                .filter(|now| now.is_person() && now.person() == signer.person())?;
            (safeguards.allows(info.channel) && !self.is_compromised(seq))
                .then_some((seq, now.person()))
        };
        records.filter_map(consent).filter(|(_, person)| seen.insert(*person)).collect()
    }

    pub(crate) fn approval_terms(
        &self,
        rules: Rules,
        candidate: &Candidate,
        basis: Basis,
    ) -> ApprovalTerms {
        ApprovalTerms {
            change: self.promotion(candidate),
            basis,
            verdict: self.verdict_under(rules, candidate),
            contract: self.contract_of(candidate).map(|contract| contract.seq),
        }
    }

    /// The grounds on which a candidate would be approved now.
    pub fn basis(&self, candidate: &Candidate) -> Basis {
        if self.is_accepted(Rules::CURRENT, candidate) {
            Basis::Evidence
        } else if self.is_reviewable(Rules::CURRENT, candidate) {
            Basis::Review
        } else {
            Basis::Override
        }
    }

    /// The approvals that a candidate has on this basis and its present evidence, each with its
    /// record and its person.
    pub fn approvals(&self, candidate: &Candidate, basis: Basis) -> Vec<(Seq, &Name)> {
        self.approvals_under(Rules::CURRENT, candidate, basis)
    }

    pub(crate) fn approvals_under(
        &self,
        rules: Rules,
        candidate: &Candidate,
        basis: Basis,
    ) -> Vec<(Seq, &Name)> {
        if candidate.approvals.is_empty() {
            return Vec::new();
        }
        let terms = self.approval_terms(rules, candidate, basis);
        let safeguards = self.safeguards(&terms.change);
        let given = candidate
            .approvals
            .iter()
            .filter(|approval| approval.terms == terms)
            .map(|approval| approval.seq);
        let mut approvals = self.consenting(given, &safeguards);
        approvals
            .retain(|(_, person)| !(safeguards.independent && self.is_author(candidate, person)));
        approvals
    }

    /// How many people must approve a candidate at the ledger. A merge counts its own approvers.
    pub fn approvals_needed(&self, candidate: &Candidate) -> u32 {
        self.approvals_needed_under(Rules::CURRENT, candidate)
    }

    pub(crate) fn approvals_needed_under(&self, rules: Rules, candidate: &Candidate) -> u32 {
        let safeguards = self.safeguards_of(candidate);
        let may_include_author = rules.unknown_author_needs_extra_approver
            && safeguards.independent
            && self.is_author_unknown(candidate);
        safeguards.approvals + u32::from(may_include_author)
    }

    /// How many approvals a candidate would have with `person`'s.
    pub(crate) fn approvals_with(
        &self,
        rules: Rules,
        candidate: &Candidate,
        basis: Basis,
        person: &Name,
    ) -> u32 {
        let approvals = self.approvals_under(rules, candidate, basis);
        approvals.iter().filter(|(_, other)| *other != person).count() as u32 + 1
    }

    /// How many more people a candidate would need after `person`'s approval.
    pub fn approvals_wanting(&self, candidate: &Candidate, basis: Basis, person: &Name) -> u32 {
        self.approvals_needed(candidate).saturating_sub(self.approvals_with(
            Rules::CURRENT,
            candidate,
            basis,
            person,
        ))
    }
}

//! Comparisons: what all candidates with the same two versions have in common.

use std::collections::BTreeSet;

use evoledger_schemas::evidence::PoolKey;
use evoledger_schemas::payload::Change;
use evoledger_schemas::{CaseId, Name, Policy, Seq, SkillId, VersionHash};
use serde::{Deserialize, Serialize};

use crate::state::SkillFile;
use crate::{Candidate, Gate, Pool, State};

/// One version against one base, under one contract or none. All candidates with those three share
/// the comparison, so proposing the same bytes again resets nothing.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    /// Every member who has proposed the version, or a draft that it was rebased from.
    pub authors: BTreeSet<Name>,
    /// The people who answer for those members.
    people: BTreeSet<Name>,
    /// Whether someone else may have written any of those proposals.
    author_unknown: bool,
    /// The record that confirmed the contract.
    pub contract: Option<Seq>,
    /// The policy at the first evidence that still stands.
    pub policy: Option<Policy>,
    /// The gate that the results in `pools` are by.
    pub gate: Option<Gate>,
    /// The evidence that stands, as it was last judged on record. [`State::pools`] has it as it counts now.
    pub pools: Vec<Pool>,
    /// What replays have cost, withdrawn runs included, apart from agents' own.
    pub replay_cost: f64,
    /// What agents say that their own replays have cost.
    pub reported_cost: f64,
    /// The locked sets that the comparison has been run on.
    pub audits: BTreeSet<Name>,
    base: Option<VersionHash>,
    version: Option<VersionHash>,
    /// The cases that have had a result here, so that each counts this comparison as one try.
    pub(super) scored_cases: BTreeSet<CaseId>,
}

/// Who is behind a proposal. A rebase or an amended contract carries this to the new comparison.
#[derive(Default)]
pub(crate) struct Authorship {
    pub(crate) members: BTreeSet<Name>,
    /// The people who answer for those members.
    pub(crate) people: BTreeSet<Name>,
    /// Whether someone who is not among them may have written the proposal.
    pub(crate) is_unknown: bool,
}

impl Comparison {
    pub(crate) fn authorship(&self) -> Authorship {
        Authorship {
            members: self.authors.clone(),
            people: self.people.clone(),
            is_unknown: self.author_unknown,
        }
    }

    /// The pool with this key.
    pub fn pool(&self, key: &PoolKey) -> Option<&Pool> {
        self.pools.iter().find(|pool| pool.key == *key)
    }
}

/// A few bytes of a change's two versions, by which its comparisons are found without loading all.
fn fingerprint(change: &Change) -> u32 {
    let start = |version: Option<VersionHash>| {
        version
            .and_then(|version| version.as_bytes().first_chunk().copied())
            .map_or(0, u32::from_le_bytes)
    };
    start(change.base).rotate_left(1) ^ start(change.version)
}

impl SkillFile {
    /// The comparisons of a change's two versions, each with its index.
    fn comparisons_of<'a>(
        &'a self,
        change: &'a Change,
    ) -> impl Iterator<Item = (usize, &'a Comparison)> {
        let wanted = fingerprint(change);
        let alike = self.fingerprints.enumerate().filter(move |(_, other)| **other == wanted);
        alike
            .filter_map(|(index, _)| Some((index, self.comparisons.get(index)?)))
            .filter(|(_, it)| it.base == change.base && it.version == change.version)
    }
}

impl State {
    /// The comparison that a candidate is part of.
    pub fn comparison(&self, candidate: &Candidate) -> Option<&Comparison> {
        self.files.get(candidate.change.skill.index())?.comparisons.get(candidate.comparison)
    }

    /// All of a skill's comparisons, the newest first.
    pub fn recent_comparisons(&self, skill: SkillId) -> impl Iterator<Item = &Comparison> {
        self.files
            .get(skill.index())
            .into_iter()
            .flat_map(|file| file.comparisons.iter_from(0).rev())
    }

    /// The comparisons of a candidate's two versions under other contracts, or under none.
    pub fn other_comparisons<'a>(
        &'a self,
        candidate: &'a Candidate,
    ) -> impl Iterator<Item = &'a Comparison> {
        let own = self.comparison(candidate).and_then(|own| own.contract);
        self.all_comparisons(candidate).filter(move |other| other.contract != own)
    }

    /// The comparisons of a candidate's two versions under any contract, its own included.
    fn all_comparisons<'a>(
        &'a self,
        candidate: &'a Candidate,
    ) -> impl Iterator<Item = &'a Comparison> {
        let file = self.files.get(candidate.change.skill.index()).into_iter();
        file.flat_map(|file| file.comparisons_of(&candidate.change))
            .map(|(_, comparison)| comparison)
    }

    /// Whether a person proposed a candidate's change, or owns a member who did.
    pub fn is_author(&self, candidate: &Candidate, person: &Name) -> bool {
        self.all_comparisons(candidate).any(|comparison| comparison.people.contains(person))
    }

    /// Whether someone other than its proposers may have written a candidate's change.
    pub fn is_author_unknown(&self, candidate: &Candidate) -> bool {
        self.all_comparisons(candidate).any(|comparison| comparison.author_unknown)
    }

    /// The policy that a candidate's evidence is judged by.
    pub fn frozen_policy(&self, candidate: &Candidate) -> Policy {
        let frozen = self.comparison(candidate).and_then(|comparison| comparison.policy.clone());
        frozen.unwrap_or_else(|| self.policy_for(candidate))
    }

    /// Finds or starts the comparison for a change, adds its authors, and returns its index.
    pub(crate) fn join_comparison(
        &mut self,
        change: &Change,
        contract: Option<Seq>,
        authorship: Authorship,
    ) -> Option<usize> {
        let file = self.files.get_mut(change.skill.index())?;
        let known = file.comparisons_of(change).find(|(_, it)| it.contract == contract);
        let index = known.map_or(file.comparisons.len(), |(index, _)| index);
        if index == file.comparisons.len() {
            let Change { base, version, .. } = *change;
            file.comparisons.push(Comparison { contract, base, version, ..Comparison::default() });
            file.fingerprints.push(fingerprint(change));
        }
        let comparison = file.comparisons.get_mut(index)?;
        comparison.authors.extend(authorship.members);
        comparison.people.extend(authorship.people);
        comparison.author_unknown |= authorship.is_unknown;
        Some(index)
    }

    pub(super) fn comparison_mut(
        &mut self,
        skill: SkillId,
        index: usize,
    ) -> Option<&mut Comparison> {
        self.files.get_mut(skill.index())?.comparisons.get_mut(index)
    }
}

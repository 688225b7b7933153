//! A candidate's pools of evidence, read from the ledger.

use evoledger_projections::Candidate;
use evoledger_schemas::evidence::{Addition, PoolKey, ScorecardRecorded, sum};
use evoledger_schemas::{Policy, ProseHash};

use crate::context::Context;
use crate::error::listed;
use crate::pooling::Notes;
use crate::{Error, EvidenceItem, InvariantResult, Result, RunEntry, Scorecard};

/// The limits on growth that a candidate passes.
fn growth_limits(candidate: &Candidate, policy: &Policy) -> Vec<String> {
    let tokens = policy
        .max_token_growth
        .filter(|limit| i128::from(candidate.token_growth) > i128::from(*limit));
    let tools = policy.max_new_tools.filter(|limit| candidate.new_tools > *limit);
    let tokens = tokens.map(|limit| {
        format!("SKILL.md grows by {} tokens, and the limit is {limit}", candidate.token_growth)
    });
    tokens
        .into_iter()
        .chain(
            tools.map(|limit| {
                format!("new tools: {}, and the limit is {limit}", candidate.new_tools)
            }),
        )
        .collect()
}

impl Context<'_> {
    /// The limits that a candidate passes, whatever its evidence.
    pub(crate) fn broken_limits(
        &self,
        candidate: &Candidate,
        policy: &Policy,
    ) -> Result<Vec<String>> {
        Ok([growth_limits(candidate, policy), self.breaches_of(candidate)?].concat())
    }

    pub(crate) fn notes(&self, notes: Option<ProseHash>) -> Result<Notes> {
        notes.map_or(Ok(Notes::default()), |notes| self.content.document(notes))
    }

    /// One of a candidate's pools as it stands.
    pub(crate) fn scorecard(&self, candidate: &Candidate, key: &PoolKey) -> Result<Scorecard> {
        self.lay_out(candidate, key, None)
    }

    /// A pool as it would stand with one more scorecard.
    pub(crate) fn scorecard_with(
        &self,
        candidate: &Candidate,
        card: &ScorecardRecorded,
    ) -> Result<Scorecard> {
        self.lay_out(candidate, &card.pool, Some(card))
    }

    /// All of a candidate's pools.
    pub(crate) fn scorecards(&self, candidate: &Candidate) -> Result<Vec<Scorecard>> {
        let pools =
            self.state.comparison(candidate).into_iter().flat_map(|comparison| &comparison.pools);
        pools.map(|pool| self.scorecard(candidate, &pool.key)).collect()
    }

    fn lay_out(
        &self,
        candidate: &Candidate,
        key: &PoolKey,
        more: Option<&ScorecardRecorded>,
    ) -> Result<Scorecard> {
        let (state, skill) = (self.state, candidate.change.skill);
        let comparison = state.comparison(candidate).ok_or_else(Error::inconsistent)?;
        let (pool, policy) = (comparison.pool(key), state.frozen_policy(candidate));
        let result =
            more.map(|card| card.result).or(pool.map(|pool| pool.result)).ok_or_else(|| {
                Error::input(
                    "not_found",
                    "that evidence has been withdrawn",
                    format!("see `evoledger show {}`", candidate.id),
                )
            })?;
        let tally =
            state.tally(candidate, key, more.map(|card| (&card.addition, card.new_cases.as_ref())));
        let mut labels = self.labels(skill)?;
        if let Some(new) = more.and_then(|card| card.new_cases.as_ref()) {
            labels.extend(self.content.document::<Vec<String>>(new.labels)?);
        }

        let recorded: Vec<_> = pool.into_iter().flat_map(|pool| state.scorecards(pool)).collect();
        let (mut runs, mut caveats, mut sources, mut cost) =
            (Vec::new(), Vec::new(), Vec::new(), None);
        for (seq, card) in recorded
            .iter()
            .map(|card| (Some(card.seq), &card.recorded))
            .chain(more.map(|card| (None, card)))
        {
            let notes = self.notes(card.notes)?;
            caveats.extend(notes.caveats);
            if let Addition::Run(run) = &card.addition {
                (sources, cost) = (notes.sources, sum([cost, run.cost.total()]));
            }
            let Some(seq) = seq else { continue };
            let (mark, member) = self.mark(seq)?;
            if comparison.authors.contains(&member.name) && !state.is_alone() {
                caveats
                    .push(format!("{} both proposed this and gave evidence for it", member.name));
            }
            if state.is_compromised(seq) {
                caveats.push(format!(
                    "seq {seq} was signed with a key that has been reported as compromised"
                ));
            }
            let files = notes
                .files
                .into_iter()
                .chain(std::iter::repeat(
                    card.notes.map(|notes| self.content.stand_in(notes)).unwrap_or_default(),
                ))
                .zip(&card.files)
                .map(|(label, blob)| EvidenceItem { label, blob: Some(*blob) });
            let (actor, reason) =
                (member.name.to_string(), self.content.optional_prose(card.reason)?);
            runs.push(RunEntry {
                seq,
                at: mark.at,
                actor,
                verdict: card.result.verdict,
                files: files.collect(),
                reason,
            });
        }
        if candidate.outcome.is_none() && policy != state.policy_for(candidate) {
            caveats.push(
                "policy has changed since its first evidence, and it is judged by the earlier one"
                    .into(),
            );
        }
        let absent = state
            .frozen_cases(skill, key.audit.as_ref())
            .filter(|c| tally.cases.binary_search_by_key(&c.id, |t| t.case).is_err());
        let mut absent: Vec<_> = absent.filter(|_| candidate.outcome.is_none()).collect();
        absent.sort_by_key(|case| !case.traits.is_critical());
        if !absent.is_empty() {
            let names = absent.iter().map(|c| {
                format!(
                    "{}{}",
                    labels[c.id.index()],
                    if c.traits.is_critical() { " (critical)" } else { "" }
                )
            });
            caveats.push(format!("it leaves out frozen cases of this skill: {}", listed(names)));
        }
        for other in state.other_comparisons(candidate).flat_map(|other| &other.pools) {
            caveats.push(format!(
                "the same change was judged {} at seq {}, under another contract or none",
                other.result.verdict, other.decided
            ));
        }
        if key.audit.is_some() {
            caveats.push(
                "a final audit is not pooled with other evidence; it can reject the candidate, \
                 but not accept it"
                    .into(),
            );
        }
        let mut scorecard = Scorecard::new(&policy, key, &tally, result, &labels, caveats);
        scorecard.broken_limits.extend(self.broken_limits(candidate, &policy)?);
        let stated = self.contract_of(candidate)?.unwrap_or_default().invariants;
        for (&index, &holds) in &tally.attested {
            let (id, text) = (
                format!("invariant-{}", index + 1),
                stated.get(index as usize).map(|i| i.text.clone()).unwrap_or_default(),
            );
            scorecard
                .broken_limits
                .extend((holds == Some(false)).then(|| format!("{id} fails: {text}")));
            scorecard.invariants.push(InvariantResult { id, text, holds });
        }
        Ok(Scorecard { cost, sources, runs, tried: state.tried(candidate, &tally), ..scorecard })
    }
}

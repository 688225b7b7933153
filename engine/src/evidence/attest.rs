//! The `attest` command. An episode's contract lists invariants that a change must keep. Where no
//! test case checks an invariant, a person states whether it holds, and that counts as evidence.

use std::collections::BTreeMap;

use evoledger_formats::message::listed;
use evoledger_projections::Gate;
use evoledger_schemas::CandidateId;
use evoledger_schemas::evidence::{Addition, PoolKey};

use super::score::{Scored, submit_evidence};
use super::submission::{Submission, reporter};
use crate::error::{Error, ErrorCode, Refusal, Result};
use crate::project::Project;
use crate::transaction::subject;

impl Project {
    /// Records whether invariants of a candidate's contract hold, and judges its evidence again.
    /// Each invariant is named like `invariant-2`.
    pub fn attest(
        &self,
        id: CandidateId,
        invariants: &[(String, bool)],
        reason: &str,
    ) -> Result<Scored> {
        submit_evidence(
            self,
            id,
            &subject("attest", invariants.iter().map(|(name, holds)| format!("{name} {holds}"))),
            |snapshot, candidate| {
                let state = snapshot.state;
                if let Some(seq) = state.failed_attestation(candidate) {
                    return Err(Refusal::AttestedToFail { id, seq }.into());
                }
                let own = reporter(snapshot, candidate);
                let mut pools = state.pools_by(Gate::CURRENT, candidate).into_owned();
                // An agent attests only in its own pool. Anyone else prefers a pool that has a say in the verdict.
                if let Some(agent) = &own
                    && pools.iter().any(|pool| pool.key.reporter.is_none())
                {
                    return Err(Error::refused(
                        ErrorCode::NotPermitted,
                        format!(
                            "{id} has someone else's evidence, which {agent}'s word cannot complete"
                        ),
                        "ask a person or an evaluator to attest it",
                    ));
                }
                let has_own = pools.iter().any(|pool| pool.key.reporter == own);
                pools.retain(|pool| pool.key.reporter == own || (own.is_none() && !has_own));
                pools.sort_by_key(|pool| pool.decided);
                // Under the review rule there may never be any scores.
                let unscored = PoolKey {
                    scorer: "attestation".into(),
                    reporter: own.clone(),
                    ..PoolKey::default()
                };
                let unscored = Some(&unscored).filter(|_| {
                    pools.is_empty()
                        && state.policy_for(candidate).rule == evoledger_schemas::Rule::Review
                });
                let tallies = pools
                    .iter()
                    .map(|pool| &pool.key)
                    .chain(unscored)
                    .map(|key| (key, state.tally_by(Gate::CURRENT, candidate, key).attested));
                // Prefer the latest pool that has an invariant which nobody has attested yet.
                let wanting = tallies.filter(|(_, attested)| !attested.is_empty());
                let (key, attested) = wanting
                    .max_by_key(|(_, attested)| attested.values().any(Option::is_none))
                    .ok_or_else(|| {
                        let hint = "an invariant is attested once there are scores, and only if \
                                    the contract names no cases for it";
                        Error::input(
                            ErrorCode::NotFound,
                            format!("{id} has nothing to attest"),
                            hint,
                        )
                    })?;
                // The statements to record, by the zero-based index of the invariant.
                let mut found = BTreeMap::new();
                for (name, holds) in invariants {
                    let number = name
                        .trim()
                        .to_lowercase()
                        .trim_start_matches("invariant-")
                        .parse::<u32>()
                        .ok();
                    let index = number
                        .and_then(|number| number.checked_sub(1))
                        .filter(|index| attested.contains_key(index));
                    let index = index.filter(|index| found.insert(*index, *holds).is_none());
                    index.ok_or_else(|| {
                        let names =
                            listed(attested.keys().map(|index| format!("invariant-{}", index + 1)));
                        Error::input(
                            ErrorCode::NotFound,
                            format!("{name} is not to be attested, or comes twice"),
                            format!("name any of {names}"),
                        )
                    })?;
                }
                found.retain(|index, holds| attested.get(index) != Some(&Some(*holds)));
                if found.is_empty() {
                    let pool = pools.iter().find(|pool| pool.key == *key);
                    return pool
                        .and_then(|pool| state.scorecards(pool).last())
                        .map(Err)
                        .ok_or_else(Error::inconsistent);
                }
                let addition = Addition::Attestation(found.into_iter().collect());
                Ok(Ok(Submission::of_judgement(
                    candidate,
                    key,
                    addition,
                    snapshot.content.add_prose("reason", reason)?,
                )))
            },
        )
    }
}

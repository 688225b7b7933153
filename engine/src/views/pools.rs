//! Building a [`Scorecard`] from the ledger for each of a candidate's pools.
//!
//! A *pool* is all of a candidate's evidence for one model and scorer. `scorecard.rs` lays out the
//! numbers; this file adds what needs the ledger, such as who gave each run, the caveats, and the
//! contract's invariants.

use std::collections::BTreeMap;

use evoledger_formats::gene::one_line;
use evoledger_formats::message::{listed, quoted};
use evoledger_formats::skill::FrontMatter;
use evoledger_projections::gate::Tally;
use evoledger_projections::{Assessment, Candidate, Gate};
use evoledger_schemas::evidence::{Addition, PoolKey, ScorecardRecorded, sum};
use evoledger_schemas::{CaseId, Policy, ProseHash};
use serde::{Deserialize, Serialize};

use super::advice::rule_for_small_suite;
use super::attachments::EvidenceItem;
use super::cases::case_labels;
use super::growth::GrowthCounts;
use super::scope::{contract_breaches, contract_text_of};
use super::scorecard::{InvariantResult, RunEntry, Scorecard};
use crate::error::{Error, ErrorCode, Result};
use crate::project::Snapshot;

/// The text that goes with a recorded scorecard. It is stored as prose, outside the signed records.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Notes {
    /// The names of the scorecard's files.
    pub(crate) files: Vec<String>,
    /// Where each arm came from.
    pub(crate) sources: Vec<String>,
    pub(crate) caveats: Vec<String>,
    /// The ids that the runner reported for its agents.
    #[serde(default)]
    pub(crate) agents: Vec<String>,
    /// For each case, a fingerprint of its task as `KIND:VALUE`. It shows if the task changes
    /// between runs.
    pub(crate) prints: BTreeMap<CaseId, String>,
}

/// Returns a message for each growth limit and each part of its contract's scope that a candidate
/// breaks. These do not depend on its evidence.
pub(crate) fn broken_limits(
    snapshot: &Snapshot<'_>,
    candidate: &Candidate,
    policy: &Policy,
) -> Result<Vec<String>> {
    Ok([
        GrowthCounts::stated_by(candidate).broken_limits(policy),
        contract_breaches(snapshot, candidate)?,
    ]
    .concat())
}

/// Reads the notes of a recorded scorecard; they are empty if it has none.
pub(crate) fn scorecard_notes(snapshot: &Snapshot<'_>, notes: Option<ProseHash>) -> Result<Notes> {
    notes.map_or(Ok(Notes::default()), |notes| snapshot.content.document(notes))
}

/// Returns the current scorecard of one of a candidate's pools.
pub(crate) fn pool_scorecard(
    snapshot: &Snapshot<'_>,
    candidate: &Candidate,
    key: &PoolKey,
) -> Result<Scorecard> {
    lay_out_pool(snapshot, candidate, key, None)
}

/// Returns the scorecard that a pool would have if `card` were recorded. A dry run shows this.
pub(crate) fn scorecard_with(
    snapshot: &Snapshot<'_>,
    candidate: &Candidate,
    card: &ScorecardRecorded,
) -> Result<Scorecard> {
    lay_out_pool(snapshot, candidate, &card.pool, Some(card))
}

/// Returns the current scorecard of each of a candidate's pools.
pub(crate) fn pool_scorecards(
    snapshot: &Snapshot<'_>,
    candidate: &Candidate,
) -> Result<Vec<Scorecard>> {
    let mut pools = snapshot.state.pools(candidate).into_owned();
    // Agents' own reports come last, since they yield to any other evidence.
    pools.sort_by_key(|pool| pool.key.reporter.is_some());
    pools.iter().map(|pool| pool_scorecard(snapshot, candidate, &pool.key)).collect()
}

/// Builds a pool's scorecard from its records, and from `more` if an unrecorded one is to be
/// included.
fn lay_out_pool(
    snapshot: &Snapshot<'_>,
    candidate: &Candidate,
    key: &PoolKey,
    more: Option<&ScorecardRecorded>,
) -> Result<Scorecard> {
    let state = snapshot.state;
    let skill = candidate.change.skill;
    let comparison = state.comparison(candidate).ok_or_else(Error::inconsistent)?;
    let gate = if more.is_some() { Gate::CURRENT } else { state.gate_of(candidate) };
    let pools = state.pools_by(gate, candidate);
    let pool = pools.iter().find(|pool| pool.key == *key);
    let Assessment { policy, tally, result, .. } = match (more, pool) {
        (Some(card), _) => state.assess(candidate, card.into()),
        (None, Some(pool)) => Assessment {
            gate,
            policy: state.frozen_policy(candidate),
            tally: state.tally(candidate, key),
            result: pool.result,
        },
        (None, None) => {
            let hint = format!("see `evoledger show {}`", candidate.id);
            return Err(Error::input(
                ErrorCode::NotFound,
                "that evidence has been withdrawn",
                hint,
            ));
        }
    };
    let mut labels = case_labels(snapshot, skill)?;
    if let Some(new) = more.and_then(|card| card.new_cases.as_ref()) {
        labels.extend(snapshot.content.document::<Vec<String>>(new.labels)?);
    }

    let recorded: Vec<_> = pool.into_iter().flat_map(|pool| state.scorecards(pool)).collect();
    let mut runs = Vec::new();
    let mut caveats = Vec::new();
    let mut sources = Vec::new();
    let mut cost = None;
    for (seq, card) in recorded
        .iter()
        .map(|card| (Some(card.seq), &card.recorded))
        .chain(more.map(|card| (None, card)))
    {
        let notes = scorecard_notes(snapshot, card.notes)?;
        caveats.extend(notes.caveats);
        if let Addition::Run(run) = &card.addition {
            sources = notes.sources;
            cost = sum([cost, run.fresh_cost()]);
        }
        let Some(seq) = seq else { continue };
        let (mark, member) = snapshot.record_info(seq)?;
        if comparison.authors.contains(&member.name) && key.reporter.is_none() && !state.is_alone()
        {
            caveats.push(format!("{} both proposed this and gave evidence for it", member.name));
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
                card.notes.map(|notes| snapshot.content.placeholder_for(notes)).unwrap_or_default(),
            ))
            .zip(&card.files)
            .map(|(label, blob)| EvidenceItem { label, blob: Some(*blob) });
        let actor = member.name.to_string();
        let reason = snapshot.content.optional_prose(card.reason)?;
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
    // A replay leaves cases out only at random, once its verdict is settled.
    let is_replayed = recorded.iter().any(|card| card.run().is_some_and(|run| run.replayed));
    let mut absent: Vec<_> = absent
        .filter(|case| candidate.outcome.is_none() && (!is_replayed || case.traits.is_critical()))
        .collect();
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
    for other in state
        .other_comparisons(candidate)
        .flat_map(|other| &other.pools)
        .filter(|other| other.key.reporter.is_none() || key.reporter.is_some())
    {
        caveats.push(format!(
            "the same change was judged {} at seq {}, under another contract or none",
            other.result.verdict, other.decided
        ));
    }
    let by_gate_1 =
        recorded.last().map(|card| &card.recorded).filter(|card| card.gate != gate.version());
    if let Some(card) = by_gate_1.filter(|card| card.result.verdict != result.verdict) {
        caveats.push(format!(
            "gate {} judged this {}, and it has been judged again by gate {}",
            card.gate,
            card.result.verdict,
            gate.version()
        ));
    }
    if key.reporter.is_some()
        && pools.iter().any(|other| other.key.reporter.is_none() && other.key.audit.is_none())
    {
        caveats.push("there is evidence from someone else, so this report has no say".into());
    }
    if gate == Gate::CURRENT && has_untested_description(snapshot, candidate, &tally)? {
        caveats.push(
            "its description changes, and no routing case tests whether the skill still loads"
                .into(),
        );
    }
    let mut scorecard = Scorecard::new(gate, &policy, key, &tally, result, &labels, caveats);
    let waits = candidate.outcome.is_none() && gate == Gate::CURRENT;
    if let Some(rule) = rule_for_small_suite(&policy, &tally, result.reason).filter(|_| waits) {
        let skill = quoted(candidate.change.place.name());
        let set = format!("`evoledger policy set {skill} --rule {rule}`");
        // Once evidence has fixed the rule, choosing another would be picking it by its result.
        let is_open = pools.iter().all(|pool| pool.key.reporter.is_some());
        let when = if is_open { "before you record evidence" } else { "for its later candidates" };
        scorecard.advice.push(format!("a suite this small suits another rule; run {set} {when}"));
    }
    scorecard.broken_limits.extend(broken_limits(snapshot, candidate, &policy)?);
    let stated = contract_text_of(snapshot, candidate)?.unwrap_or_default().invariants;
    for (&index, &holds) in &tally.attested {
        let id = format!("invariant-{}", index + 1);
        let text = stated.get(index as usize).map(|i| i.text.clone()).unwrap_or_default();
        if holds == Some(false) {
            scorecard.broken_limits.push(format!("{id} fails: {text}"));
        }
        scorecard.invariants.push(InvariantResult { id, text, holds });
    }
    Ok(Scorecard { cost, sources, runs, tried: state.tried(candidate, &tally), ..scorecard })
}

/// Whether a candidate changes the description by which an agent decides to load the skill, and no case
/// in `tally` checks that decision.
fn has_untested_description(
    snapshot: &Snapshot<'_>,
    candidate: &Candidate,
    tally: &Tally,
) -> Result<bool> {
    let content = &snapshot.content;
    let description = |version| -> Result<Option<String>> {
        let front =
            content.main_file(&content.manifest(version)?)?.and_then(|it| FrontMatter::parse(&it));
        Ok(front.and_then(|front| front.text("description").map(one_line)))
    };
    let change = &candidate.change;
    // A damaged version must not keep its scores from being shown.
    let [Ok(Some(old)), Ok(new)] = [change.base, change.version].map(description) else {
        return Ok(false);
    };
    if change.version.is_none() || Some(old) == new {
        return Ok(false);
    }
    for case in tally.cases.iter().filter(|case| case.gain().is_some()) {
        let task = snapshot.state.case(change.skill, case.case).and_then(|case| case.content);
        if task
            .map(|task| content.document::<Routing>(task))
            .transpose()?
            .is_some_and(|task| task.loads.is_some())
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The part of a frozen task that says whether it checks routing.
#[derive(Default, Deserialize)]
struct Routing {
    loads: Option<bool>,
}

impl Notes {
    /// Returns the first case whose task fingerprint differs from the one in `earlier`. Only
    /// fingerprints of the same kind are compared.
    pub(crate) fn changed_since(&self, earlier: &Self) -> Option<CaseId> {
        let kind = |print: &str| print.split(':').next().map(str::to_owned);
        let changed = |(case, now): &(&CaseId, &String)| {
            earlier.prints.get(case).is_some_and(|then| kind(then) == kind(now) && then != *now)
        };
        self.prints.iter().find(changed).map(|(case, _)| *case)
    }
}

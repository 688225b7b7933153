//! Drafting an episode's contract, and freezing it when a person confirms it.
//!
//! A contract says what a change must achieve, what it may touch (its scope), what must stay true
//! (its invariants), and how much stricter than policy the gate is to be.

use std::collections::{BTreeMap, BTreeSet};

use evoledger_formats::episode::{Contract, Intake};
use evoledger_formats::evals::{Declared, cases_matching};
use evoledger_formats::skill::sections;
use evoledger_formats::text::decode_lossy;
use evoledger_projections::{ContractDraft, Episode, Violation};
use evoledger_schemas::episode::{ContractConfirmed, ContractDrafted, Terms};
use evoledger_schemas::evidence::{CasesChanged, NewCases, Slice};
use evoledger_schemas::{EpisodeId, MAIN_FILE, Policy, Seq};

use crate::error::{Error, ErrorCode, Refusal, Result};
use crate::evidence::{CaseIds, case_ids};
use crate::project::{Project, Snapshot, WITHHELD};
use crate::transaction::{Plan, Receipt, subject, write_one};
use crate::views::{
    case_labels, check_policy, is_under, names_file, scope_breaches, split_section,
};

impl Project {
    /// Records a draft of a contract or an amendment. It has no effect until a person confirms it.
    /// Submitting the contract that is already in force withdraws a pending amendment.
    pub fn draft_contract(&self, id: EpisodeId, contract: &Contract) -> Result<Receipt> {
        if contract.to_yaml().contains(WITHHELD) {
            let hint = "say it without a held-out case's answer, or have a person write it";
            return Err(Error::input(
                ErrorCode::InvalidInput,
                format!("the contract has {WITHHELD} in it"),
                hint,
            ));
        }
        write_one(self, &subject("contract", [id]), |snapshot| {
            let episode = snapshot.episode(id)?;
            snapshot.state.takes_contract(episode).map_err(|why| Violation::Episode(id, why))?;
            contract_terms(snapshot, episode, contract)?;
            let says_this = |draft: Option<ContractDraft>| {
                Ok::<_, Error>(
                    draft
                        .map(|draft| snapshot.content.document::<Contract>(draft.text))
                        .transpose()?
                        .as_ref()
                        == Some(contract),
                )
            };
            let is_in_force = says_this(episode.contracts.last().map(|contract| contract.draft))?;
            if says_this(episode.draft)? || (is_in_force && episode.draft.is_none()) {
                return Ok(Plan::default());
            }
            let drafted = ContractDrafted {
                episode: id,
                contract: (!is_in_force)
                    .then(|| snapshot.content.add_document(contract))
                    .transpose()?,
            };
            Ok(Plan {
                warnings: doubts_about_contract(snapshot, episode, contract)?,
                ..Plan::of(drafted)
            })
        })
    }

    /// Freezes the pending draft of a contract. `draft` is the seq of the draft that the person has
    /// read; it is required if there have been several.
    pub fn confirm_contract(
        &self,
        id: EpisodeId,
        draft: Option<Seq>,
        reason: Option<&str>,
    ) -> Result<Receipt> {
        write_one(self, &subject("confirm", [id]), |snapshot| {
            let episode = snapshot.episode(id)?;
            let waiting = snapshot
                .state
                .draft_to_confirm(episode)
                .map_err(|why| Violation::Episode(id, why))?;
            if draft.map_or(waiting.replaces, |read| read != waiting.seq) {
                return Err(Refusal::Redrafted { id, seq: waiting.seq }.into());
            }
            let contract: Contract = snapshot.content.require_document(waiting.text)?;
            let ContractTerms { terms, new_cases, relabelling } =
                contract_terms(snapshot, episode, &contract)?;
            let mut out_of_scope = Vec::new();
            let mut warnings = doubts_about_contract(snapshot, episode, &contract)?;
            for candidate in snapshot
                .state
                .candidates_of(episode)
                .filter(|c| c.outcome.is_none() && c.defect.is_none())
            {
                let is_outside = !scope_breaches(snapshot, candidate, &contract.scope)?.is_empty();
                if is_outside {
                    out_of_scope.push(candidate.id);
                }
                let fate = if is_outside { "is outside its scope" } else { "needs fresh evidence" };
                warnings.push(format!("{} is now under this contract, and {fate}", candidate.id));
            }
            let draft = waiting.seq;
            let terms = Box::new(terms);
            let reason = snapshot.content.add_reason(reason)?;
            let confirmed =
                ContractConfirmed { episode: id, draft, new_cases, terms, out_of_scope, reason };
            let mut plan = Plan { warnings, ..Plan::of_all(relabelling) };
            plan.events.push(confirmed.into());
            Ok(plan)
        })
    }
}

/// What confirming a contract puts on record.
struct ContractTerms {
    terms: Terms,
    /// The cases that the contract is the first to name.
    new_cases: Option<NewCases>,
    /// The known cases that the contract is the first to label.
    relabelling: Option<CasesChanged>,
}

/// Returns the terms that the gate enforces for a contract, with its case patterns resolved to ids.
fn contract_terms(
    snapshot: &Snapshot<'_>,
    episode: &Episode,
    contract: &Contract,
) -> Result<ContractTerms> {
    require_tighter(contract, &snapshot.state.episode_policy(episode))?;
    let mut terms = Terms {
        gate: contract.gate,
        cases: Vec::new(),
        invariants: vec![Vec::new(); contract.invariants.len()],
    };
    let Some(skill) = episode.skill else {
        if contract.cases.is_empty()
            && contract.invariants.iter().all(|invariant| invariant.cases.is_empty())
        {
            return Ok(ContractTerms { terms, new_cases: None, relabelling: None });
        }
        return Err(Error::input(
            ErrorCode::InvalidInput,
            "a new skill has no cases to name yet",
            "leave out `cases`",
        ));
    };
    let (known, locked): (Vec<_>, Vec<_>) = snapshot
        .state
        .cases(skill)
        .zip(case_labels(snapshot, skill)?)
        .partition(|(case, _)| case.audit.is_none());
    let expand = |patterns: &[String]| -> Result<BTreeSet<String>> {
        let labels = patterns.iter().map(|pattern| {
            match cases_matching(
                known.iter().filter(|(case, _)| !case.retired).map(|(_, label)| label),
                pattern,
            ) {
                Err(_) if locked.iter().any(|(_, label)| label == pattern) => {
                    Err(Refusal::Locked(pattern.clone()).into())
                }
                Err(_) if !pattern.contains(['*', '?']) => Ok(vec![pattern.clone()]),
                found => Ok(found?),
            }
        });
        Ok(labels.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    };
    let mut slices: BTreeMap<String, Option<Slice>> = BTreeMap::new();
    for (slice, patterns) in &contract.cases {
        if let Some(label) = expand(patterns)?
            .into_iter()
            .find(|label| slices.insert(label.clone(), Some(*slice)).is_some())
        {
            return Err(Error::input(
                ErrorCode::InvalidInput,
                format!("the case {label} is in two slices"),
                "keep it in one",
            ));
        }
    }
    let tested = contract
        .invariants
        .iter()
        .map(|invariant| expand(&invariant.cases))
        .collect::<Result<Vec<_>>>()?;
    for label in tested.iter().flatten() {
        let is_new = known.iter().all(|(_, known)| known != label);
        slices.entry(label.clone()).or_insert(is_new.then_some(Slice::Regression));
    }
    let declared = slices
        .iter()
        .map(|(label, slice)| (label.as_str(), Declared { slice: *slice, ..Declared::default() }));
    let named = case_ids(snapshot, skill, declared)?;
    let relabelling = named.relabelling(snapshot, skill)?;
    let CaseIds { ids, new_cases, .. } = named;
    let id_of: BTreeMap<_, _> = slices.keys().zip(ids.iter().copied()).collect();
    terms.invariants =
        tested.iter().map(|labels| labels.iter().map(|label| id_of[label]).collect()).collect();
    terms.cases = ids;
    Ok(ContractTerms { terms, new_cases, relabelling })
}

/// Returns warnings about likely mistakes in a contract, for the person who is to confirm it.
fn doubts_about_contract(
    snapshot: &Snapshot<'_>,
    episode: &Episode,
    contract: &Contract,
) -> Result<Vec<String>> {
    let scope = &contract.scope;
    let mut doubts = Vec::new();
    if scope.files.is_empty() && scope.sections.is_empty() && scope.max_lines.is_none() {
        doubts.push(
            "its scope names no files, sections or max_lines, so any edit is within it".to_owned(),
        );
    }
    let live = episode.skill.and_then(|id| snapshot.state.skill(id)?.version);
    let text = decode_lossy(
        &snapshot.content.main_file(&snapshot.content.manifest(live)?)?.unwrap_or_default(),
    );
    let trails = sections(&text);
    let named = scope.sections.iter().map(|name| split_section(name));
    let absent = named.filter(|(file, heading)| {
        live.is_some()
            && *file == MAIN_FILE
            && !trails.iter().any(|(trail, _)| is_under(trail, heading))
    });
    doubts.extend(absent.map(|(_, heading)| {
        format!("SKILL.md has no section called {heading}, so it could only be added")
    }));
    let place = episode.skill.and_then(|id| snapshot.state.skill(id)).map(|skill| &skill.place);
    let manifest = snapshot.content.manifest(live)?;
    let is_there =
        |pattern: &&String| manifest.entries().keys().any(|path| names_file(pattern, path, place));
    doubts.extend(
        scope
            .files
            .iter()
            .filter(|file| live.is_some() && !is_there(file))
            .map(|file| format!("the skill has no file like {file}, so it could only be added")),
    );
    if contract.gate.min_gain.is_some()
        && !matches!(
            snapshot.state.episode_policy(episode).rule,
            evoledger_schemas::Rule::Paired | evoledger_schemas::Rule::Threshold
        )
    {
        doubts.push("this skill's rule measures no gain, so min_gain has no effect".into());
    }
    let intake: Intake = snapshot.content.document(episode.request.intake)?;
    let dropped = intake
        .invariants
        .iter()
        .filter(|asked| contract.invariants.iter().all(|kept| kept.text != **asked));
    doubts.extend(
        dropped
            .map(|asked| format!("the request's invariant is not in it, in these words: {asked}")),
    );
    Ok(doubts)
}

/// Fails if any gate setting in the contract is looser than `policy`. Applying a contract keeps the
/// stricter value, so a setting that did not take effect was looser.
fn require_tighter(contract: &Contract, policy: &Policy) -> Result<()> {
    let tightened = contract.gate.over(policy.clone());
    check_policy(&tightened).map_err(|error| error.with_hint("correct it under `gate`"))?;
    let [asked, mut got] = [serde_json::to_value(contract.gate), serde_json::to_value(&tightened)]
        .map(Result::unwrap_or_default);
    if policy.rule == evoledger_schemas::Rule::Paired {
        got["min_gain"] = tightened.delta.into();
    }
    let mut asked = asked.as_object().into_iter().flatten();
    match asked.find(|(name, value)| !value.is_null() && got[name.as_str()] != **value) {
        Some((name, _)) => {
            Err(Refusal::Looser { name: name.clone(), limit: got[name.as_str()].to_string() }
                .into())
        }
        None => Ok(()),
    }
}

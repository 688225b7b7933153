//! Drafting a contract, freezing it, and attesting its invariants.

use std::collections::{BTreeMap, BTreeSet};

use evoledger_projections::{Draft, Episode};
use evoledger_schemas::episode::{ContractConfirmed, ContractDrafted, Terms};
use evoledger_schemas::evidence::{Addition, NewCases, PoolKey, Slice};
use evoledger_schemas::{CandidateId, EpisodeId, MAIN_FILE, Policy, Seq};

use super::contract::Contract;
use super::forms::Intake;
use super::scope::{is_under, names_file, split_section};
use crate::context::Context;
use crate::error::listed;
use crate::evals::{Declared, matching};
use crate::gate::check_policy;
use crate::ops::subject;
use crate::rules::{Command, Refusal, Submission};
use crate::sheet::decode;
use crate::skill::sections;
use crate::wiki::WITHHELD;
use crate::write::Plan;
use crate::{Error, Project, Receipt, Result, Scored};

impl Project {
    /// Puts a contract, or an amendment, before a person. It binds no one until they confirm it.
    /// The one in force, handed in again, withdraws an amendment.
    pub fn draft_contract(&self, id: EpisodeId, contract: &Contract) -> Result<Receipt> {
        if contract.to_yaml().contains(WITHHELD) {
            let hint = "say it without a held-out case's answer, or have a person write it";
            return Err(Error::input(
                "invalid_input",
                format!("the contract has {WITHHELD} in it"),
                hint,
            ));
        }
        self.write(&subject("contract", [id]), |context| {
            let episode = context.episode(id)?;
            context.state.takes_contract(episode).map_err(|why| Refusal::Episode(id, why))?;
            context.terms(episode, contract)?;
            let says_this = |draft: Option<Draft>| {
                Ok::<_, Error>(
                    draft
                        .map(|draft| context.content.document::<Contract>(draft.text))
                        .transpose()?
                        .as_ref()
                        == Some(contract),
                )
            };
            let is_in_force = says_this(episode.contracts.last().map(|contract| contract.draft))?;
            if says_this(episode.draft)? || (is_in_force && episode.draft.is_none()) {
                return Ok(Command::Nothing.into());
            }
            let drafted = ContractDrafted {
                episode: id,
                contract: (!is_in_force)
                    .then(|| context.content.add_document(contract))
                    .transpose()?,
            };
            Ok(Plan {
                warnings: context.doubts(episode, contract)?,
                ..Command::note(drafted).into()
            })
        })
    }

    /// Freezes the contract that waits. `draft` is the record of the one that the person has read;
    /// it is needed if there have been several.
    pub fn confirm_contract(
        &self,
        id: EpisodeId,
        draft: Option<Seq>,
        reason: Option<&str>,
    ) -> Result<Receipt> {
        self.write(&subject("confirm", [id]), |context| {
            let episode = context.episode(id)?;
            let waiting =
                context.state.draft_to_confirm(episode).map_err(|why| Refusal::Episode(id, why))?;
            if draft.map_or(waiting.replaces, |read| read != waiting.seq) {
                return Err(Refusal::Redrafted { id, seq: waiting.seq }.into());
            }
            let contract: Contract = context.content.true_document(waiting.text)?;
            let (terms, new_cases) = context.terms(episode, &contract)?;
            let (mut out_of_scope, mut warnings) =
                (Vec::new(), context.doubts(episode, &contract)?);
            for candidate in context
                .state
                .candidates_of(episode)
                .filter(|c| c.outcome.is_none() && c.defect.is_none())
            {
                let is_outside = !context.breaches(candidate, &contract.scope)?.is_empty();
                out_of_scope.extend(is_outside.then_some(candidate.id));
                let fate = if is_outside { "is outside its scope" } else { "needs fresh evidence" };
                warnings.push(format!("{} is now under this contract, and {fate}", candidate.id));
            }
            let (draft, terms, reason) =
                (waiting.seq, Box::new(terms), context.content.add_reason(reason)?);
            let confirmed =
                ContractConfirmed { episode: id, draft, new_cases, terms, out_of_scope, reason };
            Ok(Plan { warnings, ..Command::note(confirmed).into() })
        })
    }

    /// Says whether invariants of a candidate's contract hold, and judges its evidence again. Each is
    /// named like `invariant-2`.
    pub fn attest(
        &self,
        id: CandidateId,
        invariants: &[(String, bool)],
        reason: &str,
    ) -> Result<Scored> {
        self.submit(
            id,
            &subject("attest", invariants.iter().map(|(name, _)| name)),
            |context, candidate| {
                let state = context.state;
                if let Some(seq) = state.failed_attestation(candidate) {
                    return Err(Refusal::AttestedToFail { id, seq }.into());
                }
                let mut pools: Vec<_> = state
                    .comparison(candidate)
                    .into_iter()
                    .flat_map(|comparison| &comparison.pools)
                    .collect();
                pools.sort_by_key(|pool| pool.decided);
                // Under the review rule there may never be any scores.
                let unscored = PoolKey { scorer: "attestation".into(), ..PoolKey::default() };
                let unscored = Some(&unscored).filter(|_| {
                    pools.is_empty()
                        && state.policy_for(candidate).rule == evoledger_schemas::Rule::Review
                });
                let tallies = pools
                    .iter()
                    .map(|pool| &pool.key)
                    .chain(unscored)
                    .map(|key| (key, state.tally(candidate, key, None).attested));
                let wanting = tallies.filter(|(_, attested)| !attested.is_empty());
                let (key, attested) = wanting
                    .max_by_key(|(_, attested)| attested.values().any(Option::is_none))
                    .ok_or_else(|| {
                        let hint = "an invariant is attested once there are scores, and only if \
                                    the contract names no cases for it";
                        Error::input("not_found", format!("{id} has nothing to attest"), hint)
                    })?;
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
                            "not_found",
                            format!("{name} is not to be attested, or comes twice"),
                            format!("name any of {names}"),
                        )
                    })?;
                }
                found.retain(|index, holds| attested.get(index) != Some(&Some(*holds)));
                if found.is_empty() {
                    let pool =
                        state.comparison(candidate).and_then(|comparison| comparison.pool(key));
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
                    context.content.add_prose("reason", reason)?,
                )))
            },
        )
    }
}

impl Context<'_> {
    /// What the gate needs of a contract, and the cases that it is the first to name.
    fn terms(&self, episode: &Episode, contract: &Contract) -> Result<(Terms, Option<NewCases>)> {
        require_tighter(contract, &self.state.episode_policy(episode))?;
        let mut terms = Terms {
            gate: contract.gate,
            cases: Vec::new(),
            invariants: vec![Vec::new(); contract.invariants.len()],
        };
        let Some(skill) = episode.skill else {
            if contract.cases.is_empty()
                && contract.invariants.iter().all(|invariant| invariant.cases.is_empty())
            {
                return Ok((terms, None));
            }
            return Err(Error::input(
                "invalid_input",
                "a new skill has no cases to name yet",
                "leave out `cases`",
            ));
        };
        let (known, locked): (Vec<_>, Vec<_>) = self
            .state
            .cases(skill)
            .zip(self.labels(skill)?)
            .partition(|(case, _)| case.audit.is_none());
        let expand = |patterns: &[String]| -> Result<BTreeSet<String>> {
            let labels = patterns.iter().map(|pattern| {
                match matching(
                    known.iter().filter(|(case, _)| !case.retired).map(|(_, label)| label),
                    pattern,
                ) {
                    Err(_) if locked.iter().any(|(_, label)| label == pattern) => {
                        Err(Refusal::Locked(pattern.clone()).into())
                    }
                    Err(_) if !pattern.contains(['*', '?']) => Ok(vec![pattern.clone()]),
                    found => found,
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
                    "invalid_input",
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
        let declared = slices.iter().map(|(label, slice)| {
            (label.as_str(), Declared { slice: *slice, ..Declared::default() })
        });
        let (ids, new_cases) = self.case_ids(skill, declared)?;
        let id_of: BTreeMap<_, _> = slices.keys().zip(ids.iter().copied()).collect();
        terms.invariants =
            tested.iter().map(|labels| labels.iter().map(|label| id_of[label]).collect()).collect();
        terms.cases = ids;
        Ok((terms, new_cases))
    }

    /// What a person should know before being bound by a contract.
    fn doubts(&self, episode: &Episode, contract: &Contract) -> Result<Vec<String>> {
        let (scope, mut doubts) = (&contract.scope, Vec::new());
        if scope.files.is_empty() && scope.sections.is_empty() && scope.max_lines.is_none() {
            doubts.push(
                "its scope names no files, sections or max_lines, so any edit is within it"
                    .to_owned(),
            );
        }
        let live = episode.skill.and_then(|id| self.state.skill(id)?.version);
        let text =
            decode(&self.content.main_file(&self.content.manifest(live)?)?.unwrap_or_default());
        let (trails, named) =
            (sections(&text), scope.sections.iter().map(|name| split_section(name)));
        let absent = named.filter(|(file, heading)| {
            live.is_some()
                && *file == MAIN_FILE
                && !trails.iter().any(|(trail, _)| is_under(trail, heading))
        });
        doubts.extend(absent.map(|(_, heading)| {
            format!("SKILL.md has no section called {heading}, so it could only be added")
        }));
        let place = episode.skill.and_then(|id| self.state.skill(id)).map(|skill| &skill.place);
        let manifest = self.content.manifest(live)?;
        let is_there = |pattern: &&String| {
            manifest.entries().keys().any(|path| names_file(pattern, path, place))
        };
        doubts.extend(
            scope.files.iter().filter(|file| live.is_some() && !is_there(file)).map(|file| {
                format!("the skill has no file like {file}, so it could only be added")
            }),
        );
        if contract.gate.min_gain.is_some()
            && !matches!(
                self.state.episode_policy(episode).rule,
                evoledger_schemas::Rule::Paired | evoledger_schemas::Rule::Threshold
            )
        {
            doubts.push("this skill's rule measures no gain, so min_gain has no effect".into());
        }
        let intake: Intake = self.content.document(episode.request.intake)?;
        let dropped = intake
            .invariants
            .iter()
            .filter(|asked| contract.invariants.iter().all(|kept| kept.text != **asked));
        doubts.extend(
            dropped.map(|asked| {
                format!("the request's invariant is not in it, in these words: {asked}")
            }),
        );
        Ok(doubts)
    }
}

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

//! The `gate` command, which judges eval files by a policy without a ledger or a project.

use std::collections::BTreeMap;
use std::path::Path;

use evoledger_formats::evals::EvalFiles;
use evoledger_projections::Gate;
use evoledger_projections::gate::{Tally, v2};
use evoledger_schemas::evidence::{Addition, PoolKey, Run, Traits};
use evoledger_schemas::{CaseId, Policy};

use super::pooling::{read_runs, repeats, require_pairs, same_tasks, without_repeats};
use crate::error::{Error, ErrorCode, Result};
use crate::views::{Scorecard, check_policy, rule_for_small_suite};

/// Judges eval files as a ledger would, and records nothing. Several files are successive runs.
///
/// Relative paths start from `cwd`. Limits on growth are not checked, since there is no skill.
pub fn gate(cwd: &Path, files: &EvalFiles, policy: &Policy) -> Result<Scorecard> {
    check_policy(policy)?;
    let mut labels: Vec<String> = Vec::new();
    let mut traits: Vec<Traits> = Vec::new();
    let mut runs: Vec<Run> = Vec::new();
    let mut prints = BTreeMap::new();
    let mut tally = Tally::default();
    let mut key = None;
    let mut caveats = Vec::new();
    let mut sources = Vec::new();
    for run in read_runs(cwd, files, None)? {
        let own =
            PoolKey { model: run.model.clone(), scorer: run.scorer.clone(), ..PoolKey::default() };
        let first = key.get_or_insert(own.clone());
        if first.scorer != own.scorer
            || first.model.as_ref().zip(own.model.as_ref()).is_some_and(|(a, b)| a != b)
        {
            return Err(Error::input(
                ErrorCode::InvalidInput,
                "the files differ in model or scorer, so they are not pooled",
                "judge each on its own",
            ));
        }
        // A file that names no model must not let two that name different ones be pooled.
        first.model = first.model.take().or(own.model);
        let mut known: BTreeMap<_, _> = labels.iter().cloned().zip(0..).collect();
        let ids = run.cases.iter().map(|(label, case)| {
            CaseId::from_index(*known.entry(label.clone()).or_insert_with(|| {
                labels.push(label.clone());
                traits.push(case.declared.over(Traits::default()));
                labels.len() - 1
            }))
        });
        let ids: Vec<_> = ids.collect();
        prints.extend(
            ids.iter()
                .zip(run.cases.values())
                .filter_map(|(id, case)| Some((*id, case.print.clone()?))),
        );
        let whole = run.under(&ids);
        let earlier = if files.separate_run { &[][..] } else { &runs };
        let again = earlier
            .iter()
            .any(|old| repeats(&whole.rows, old, |case| traits[case.index()].is_critical()));
        let fresh = without_repeats(whole, earlier);
        if again || (fresh.rows.is_empty() && !runs.is_empty()) {
            caveats.push(format!("{} repeats an earlier run, and counts once", run.files[0].0));
            continue;
        }
        runs.push(fresh);
        let additions: Vec<_> = runs.iter().map(|run| Addition::Run(run.clone().into())).collect();
        tally = Tally::of(&additions, |case| traits[case.index()]);
        require_pairs(&tally, &run)?;
        caveats.extend(run.caveats);
        sources = run.sources;
    }
    tally.note_same_tasks(same_tasks(&prints));
    let result = v2::judge(policy, &tally, true, 1);
    let key = key.ok_or_else(Error::inconsistent)?;
    let cost = runs.iter().filter_map(|run| run.cost.total()).reduce(|a, b| a + b);
    let mut scorecard =
        Scorecard::new(Gate::CURRENT, policy, &key, &tally, result, &labels, caveats);
    scorecard.advice.extend(
        rule_for_small_suite(policy, &tally, result.reason)
            .map(|rule| format!("a suite this small suits --rule {rule}")),
    );
    Ok(Scorecard { cost, sources, ..scorecard })
}

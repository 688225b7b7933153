//! Reading a run from bytes, and looking at what was read.

use std::path::Path;

use evoledger_formats::error::Result;
use evoledger_formats::evals::{EvalFiles, Paired};
use serde_json::Value;

pub(crate) fn fixture(path: &str) -> String {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures");
    std::fs::read_to_string(fixtures.join(path)).expect("the fixture exists")
}

pub(crate) fn hard(name: &str) -> String {
    fixture(&format!("hard-results/{name}"))
}

pub(crate) fn parsed(text: &str) -> Value {
    serde_json::from_str(text).expect("it is JSON")
}

pub(crate) fn columns(named: &[(&str, &str)]) -> EvalFiles {
    let mut how = EvalFiles::default();
    how.columns = named.iter().map(|(role, path)| ((*role).into(), (*path).into())).collect();
    how
}

pub(crate) fn one_with(text: impl ToString, how: &EvalFiles) -> Result<Paired> {
    Paired::from_file((Path::new("both"), text.to_string().into()), how, None)
}

pub(crate) fn one(text: impl ToString) -> Result<Paired> {
    one_with(text, &EvalFiles::default())
}

pub(crate) fn two_with(old: impl ToString, new: impl ToString, how: &EvalFiles) -> Result<Paired> {
    let old = (Path::new("old"), old.to_string().into());
    Paired::from_arms(old, (Path::new("new"), new.to_string().into()), how, None)
}

pub(crate) fn two(old: impl ToString, new: impl ToString) -> Result<Paired> {
    two_with(old, new, &EvalFiles::default())
}

/// Returns the number of cases that both arms completed, and the mean gain on them.
pub(crate) fn gain(run: &Paired) -> (usize, f64) {
    let mean = |trials: &[Option<f64>]| {
        let usable: Vec<_> = trials.iter().flatten().collect();
        (!usable.is_empty()).then(|| usable.iter().copied().sum::<f64>() / usable.len() as f64)
    };
    let gains: Vec<_> = run
        .cases
        .values()
        .filter_map(|case| Some(mean(&case.trials[1])? - mean(&case.trials[0])?))
        .collect();
    (gains.len(), gains.iter().sum::<f64>() / gains.len() as f64)
}

/// Returns all of an arm's trials, in the order of their cases. The incumbent is side 0.
pub(crate) fn trials(run: &Paired, side: usize) -> Vec<Option<f64>> {
    run.cases.values().flat_map(|case| case.trials[side].clone()).collect()
}

/// Checks that a run has just one caveat for each of these texts, in order.
#[track_caller]
pub(crate) fn assert_caveats(run: &Paired, texts: &[&str]) {
    let fit = run.caveats.iter().zip(texts).all(|(caveat, text)| caveat.contains(text));
    assert!(fit && run.caveats.len() == texts.len(), "{:?}", run.caveats);
}

/// Checks that reading failed, with this text in the message or the hint.
#[track_caller]
pub(crate) fn assert_refused<T: std::fmt::Debug>(result: Result<T>, text: &str) {
    let error = result.expect_err("it is refused");
    assert!(error.message.contains(text) || error.hint.contains(text), "{error:?}");
}

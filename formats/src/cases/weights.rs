//! How much each check of a task counts. A check is named by its key and its place under that, from 1,
//! such as `contains.2`. One with no weight counts once.

use std::collections::BTreeSet;

use serde_json::{Number, Value};

use super::values::text;
use super::{Checked, Task};
use crate::error::{Error, Problem, Result};
use crate::message::listed;

/// Reads a weight, which a file may give as text.
pub(super) fn parse(value: &Value) -> Option<Number> {
    Number::from_f64(text(value)?.parse().ok()?)
}

impl Task {
    /// How many checks there are under each key, in the order of [`Self::outcomes`] and then the judge's.
    pub(super) fn check_counts(&self) -> [(&'static str, usize); 8] {
        [
            ("equals", usize::from(self.equals.is_some())),
            ("contains", self.contains.len()),
            ("regex", self.regex.len()),
            ("json", usize::from(self.json)),
            ("checks", self.checks.len()),
            ("loads", usize::from(self.loads.is_some())),
            ("cannot_run", self.cannot_run.len()),
            ("expectations", self.expectations.len()),
        ]
    }

    /// The names of the checks that the task has and `earlier` counts did not.
    fn names_since(&self, earlier: [(&str, usize); 8]) -> Vec<String> {
        let names = |((key, count), (_, had)): ((&'static str, usize), (_, usize))| {
            (had + 1..=count).map(move |n| format!("{key}.{n}"))
        };
        self.check_counts().into_iter().zip(earlier).flat_map(names).collect()
    }

    fn check_names(&self) -> Vec<String> {
        self.names_since(Default::default())
    }

    fn weight(&self, name: &str) -> f64 {
        self.weights.get(name).and_then(Number::as_f64).unwrap_or(1.0)
    }

    /// Shares the weight of another tool's `check` among the checks that `add` makes of it.
    pub(super) fn weighing<T>(&mut self, check: &Value, add: impl FnOnce(&mut Self) -> T) -> T {
        let weight = parse(&check["weight"]).and_then(|weight| weight.as_f64()).unwrap_or(1.0);
        let before = self.check_counts();
        let result = add(self);
        let added = self.names_since(before);
        // The checks of a set have weights of their own by now.
        let total: f64 = added.iter().map(|name| self.weight(name)).sum();
        for name in added.into_iter().filter(|_| total > 0.0) {
            match Number::from_f64(weight * self.weight(&name) / total) {
                Some(share) if share.as_f64() != Some(1.0) => self.weights.insert(name, share),
                _ => self.weights.remove(&name),
            };
        }
        result
    }

    pub(super) fn check_weights(&self) -> Result<()> {
        if self.weights.is_empty() {
            return Ok(());
        }
        let names = BTreeSet::from_iter(self.check_names());
        let weights = || names.iter().map(|name| self.weight(name));
        if let Some(name) = self.weights.keys().find(|name| !names.contains(*name)) {
            let hint = format!("its checks are {}", listed(&names));
            Err(Error::new(Problem::Invalid, format!("it has no check {name} to weigh"), hint))
        } else if weights().any(|weight| weight < 0.0) || !weights().sum::<f64>().is_normal() {
            let hint = "give each 0 or more, and one more than 0";
            Err(Error::new(Problem::Invalid, "its weights are negative, or all 0", hint))
        } else {
            Ok(())
        }
    }

    /// The share of the checks that passed, by weight. `checked` has the [`Self::outcomes`], and then
    /// the judge's grades. With no checks there is no score.
    pub fn score(&self, checked: &[Checked]) -> Option<f64> {
        let names = self.check_names();
        let (mut passed, mut all) = (0.0, 0.0);
        for (place, check) in checked.iter().enumerate() {
            let weight = names.get(place).map_or(1.0, |name| self.weight(name));
            passed += if check.passed { weight } else { 0.0 };
            all += weight;
        }
        (all > 0.0).then(|| passed / all)
    }
}

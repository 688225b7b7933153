//! Taking given texts out of whatever prose a command reads.

use evoledger_schemas::evidence::Slice;
use regex::{Regex, RegexBuilder};
use serde_json::Value;

use crate::error::{Error, Result};

pub(crate) const WITHHELD: &str = "[withheld]";

/// Finds the texts to take out, in any case, the longest first.
pub(crate) struct Censor(Vec<Regex>);

impl Censor {
    pub(crate) fn of(mut texts: Vec<String>) -> Result<Self> {
        texts.sort_by_key(|text| std::cmp::Reverse(text.len()));
        // In groups, so that no one expression grows huge.
        let group = |texts: &[String]| {
            let choices: Vec<_> = texts.iter().map(|text| regex::escape(text)).collect();
            RegexBuilder::new(&choices.join("|"))
                .case_insensitive(true)
                .size_limit(usize::MAX)
                .build()
                .map_err(|_| Error::inconsistent())
        };
        Ok(Self(texts.chunks(64).map(group).collect::<Result<_>>()?))
    }

    pub(crate) fn text(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, answers| {
            answers.replace_all(&text, WITHHELD).into_owned()
        })
    }

    /// Every string but a slice's name, which is structure.
    pub(crate) fn json(&self, value: Value) -> Value {
        match value {
            Value::String(_) if serde_json::from_value::<Slice>(value.clone()).is_ok() => value,
            Value::String(text) => self.text(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.json(item)).collect(),
            Value::Object(fields) => {
                fields.into_iter().map(|(key, item)| (key, self.json(item))).collect()
            }
            other => other,
        }
    }
}

//! Replaces given texts, such as the answers to test cases, with `[withheld]` in the prose that a
//! command reads.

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
        // The texts are matched in groups, so that no one regular expression grows huge.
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

    /// Returns `text` with every match replaced by [`WITHHELD`].
    pub(crate) fn text(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, answers| {
            answers.replace_all(&text, WITHHELD).into_owned()
        })
    }

    /// Censors every string in a JSON value, except the words that must still parse: a slice, and a
    /// finding's kind.
    pub(crate) fn json(&self, value: Value) -> Value {
        match value {
            Value::String(_) if serde_json::from_value::<Slice>(value.clone()).is_ok() => value,
            Value::String(text) => self.text(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.json(item)).collect(),
            Value::Object(fields) => {
                let censor = |(key, item): (String, Value)| match key.as_str() {
                    "kind" if item.is_string() => (key, item),
                    _ => (key, self.json(item)),
                };
                fields.into_iter().map(censor).collect()
            }
            other => other,
        }
    }
}

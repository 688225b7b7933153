//! Reading a YAML or JSON document as a form. A key may vary in case and punctuation, and a key
//! that nothing reads is an error, so that a typo is never silently ignored.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::json::json_text;
use super::yaml::parse_yaml;
use crate::error::{Error, Problem, Result};
use crate::message::listed;
use crate::table::{Reading, parse_flag, parse_score};
use crate::text::{bare_name, decode};

const HINT: &str = "correct it, and run the command again";

/// A value in a document, with its place there for use in error messages.
#[derive(Debug, Clone)]
pub struct Field {
    at: String,
    value: Value,
}

/// A mapping whose keys are taken one at a time.
pub struct Form {
    at: String,
    rest: Vec<(String, Value)>,
    known: Vec<&'static str>,
}

impl Field {
    /// Reads a whole file, which must not be empty.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        Self::parse_unless_empty(bytes)?
            .ok_or_else(|| Error::new(Problem::Invalid, "it is empty", HINT))
    }

    /// Reads a whole file, and returns `None` if it is empty. A Markdown code fence around the
    /// document is ignored, because models often write one.
    pub fn parse_unless_empty(bytes: &[u8]) -> Result<Option<Self>> {
        let text = decode(bytes)?;
        let fenced = text
            .trim()
            .strip_prefix("```")
            .and_then(|rest| rest.split_once('\n')?.1.strip_suffix("```"));
        let text = fenced.unwrap_or(&text);
        let mut documents = match serde_json::from_str::<Value>(text) {
            Ok(value) => vec![value],
            Err(_) => parse_yaml(text)?.documents,
        };
        documents.retain(|document| !document.is_null());
        match <[Value; 1]>::try_from(documents) {
            Ok([value]) => Ok(Some(Self { at: String::new(), value })),
            Err(all) if all.is_empty() => Ok(None),
            Err(_) => Err(Error::new(Problem::Invalid, "it holds several documents", "keep one")),
        }
    }

    pub(crate) fn fault(&self, problem: impl std::fmt::Display) -> Error {
        Error::at(if self.at.is_empty() { "at the top" } else { &self.at }, problem, HINT)
    }

    pub(crate) fn is_mapping(&self) -> bool {
        self.value.is_object()
    }

    /// Returns the value as a mapping to take keys from. Null counts as an empty mapping.
    pub fn form(self) -> Result<Form> {
        let rest = match &self.value {
            Value::Object(fields) => fields.clone().into_iter().collect(),
            Value::Null => Vec::new(),
            _ => return Err(self.fault("expected keys and values")),
        };
        Ok(Form { at: self.at, rest, known: Vec::new() })
    }

    /// Returns the value as trimmed text, or `None` if it is blank. A list or a mapping is an
    /// error.
    pub fn optional(&self) -> Result<Option<String>> {
        if self.value.is_array() || self.value.is_object() {
            return Err(self.fault(
                "expected text; put quotes around text that holds a colon or begins with a bracket",
            ));
        }
        Ok(Some(json_text(&self.value).trim().to_owned()).filter(|text| !text.is_empty()))
    }

    pub(crate) fn text(&self) -> Result<String> {
        self.optional()?.ok_or_else(|| self.fault("it is missing or blank"))
    }

    /// Returns a list's items. A single value counts as a list of one.
    pub(crate) fn items(self) -> Vec<Self> {
        let Value::Array(items) = self.value else {
            return if self.value.is_null() { Vec::new() } else { vec![self] };
        };
        let items = (1..).zip(items).filter(|(_, value)| !value.is_null());
        items
            .map(|(number, value)| Self {
                at: format!("{} item {number}", self.at).trim().to_owned(),
                value,
            })
            .collect()
    }

    /// Returns the text of each item that is not blank. A single value counts as a list of one.
    pub fn texts(self) -> Result<Vec<String>> {
        self.items().iter().filter_map(|item| item.optional().transpose()).collect()
    }

    /// Returns the words of a command, given as a list or as one line that is split as a shell
    /// would split it.
    pub fn words(&self) -> Result<Vec<String>> {
        match &self.value {
            Value::Array(words) => Ok(words.iter().map(json_text).collect()),
            _ => shlex::split(&self.optional()?.unwrap_or_default())
                .ok_or_else(|| self.fault("a quote is not closed")),
        }
    }

    /// Returns the value as a number, or `None` if it is blank. `5%` is read as 0.05.
    pub fn number(&self) -> Result<Option<f64>> {
        let read = |text: String| match parse_score(&text) {
            Some(Reading::Number(number) | Reading::Share(number))
                if text.contains(|c: char| c.is_ascii_digit()) =>
            {
                Ok(number)
            }
            _ => Err(self.fault(format!("{text:?} is not a number"))),
        };
        self.optional()?.map(read).transpose()
    }

    /// Returns the value as a whole number, or `None` if it is blank.
    pub fn count<T: std::str::FromStr>(&self) -> Result<Option<T>> {
        let read = |text: String| {
            text.parse().map_err(|_| self.fault(format!("{text:?} is not a whole number")))
        };
        self.optional()?.map(read).transpose()
    }

    pub(crate) fn flag(&self) -> Result<bool> {
        let text = self.optional()?.unwrap_or_default();
        parse_flag(&text)
            .map(Option::unwrap_or_default)
            .ok_or_else(|| self.fault("expected true or false"))
    }

    /// Parses the value as one of `choices`. Each choice lists its name in JSON, then its synonyms.
    pub(crate) fn choice<T: DeserializeOwned>(&self, choices: &[&[&str]]) -> Result<T> {
        let text = self.optional()?.unwrap_or_default();
        let chosen = choices
            .iter()
            .find(|words| words.iter().any(|word| bare_name(word) == bare_name(&text)));
        chosen.and_then(|words| serde_json::from_value(words[0].into()).ok()).ok_or_else(|| {
            self.fault(format!(
                "expected one of {}, not {text:?}",
                listed(choices.iter().map(|words| words[0]))
            ))
        })
    }
}

impl Form {
    fn field(&self, key: &str, value: Value) -> Field {
        Field {
            at: if self.at.is_empty() { key.to_owned() } else { format!("{}, {key}", self.at) },
            value,
        }
    }

    /// Removes and returns the value of a key that may be given under any one of `names`. The field
    /// is null if the key is absent or its value is the text `null`.
    pub fn take(&mut self, names: &[&'static str]) -> Result<Field> {
        self.known.push(names[0]);
        let is_it = |(key, _): &mut (String, Value)| {
            names.iter().any(|name| bare_name(name) == bare_name(key))
        };
        let mut found: Vec<_> = self
            .rest
            .extract_if(.., is_it)
            .filter(|(_, value)| !value.is_null() && value != "null")
            .collect();
        let field = self.field(names[0], found.pop().unwrap_or_default().1);
        if found.is_empty() { Ok(field) } else { Err(field.fault("it is given twice")) }
    }

    /// Takes the keys that are grouped under `name` as if they stood beside it.
    pub(crate) fn lift(&mut self, name: &str) {
        let groups: Vec<_> = self
            .rest
            .extract_if(.., |(key, value)| bare_name(key) == bare_name(name) && value.is_object())
            .collect();
        self.rest.extend(
            groups
                .into_iter()
                .flat_map(|(_, group)| group.as_object().cloned().unwrap_or_default()),
        );
    }

    /// Returns every key that has not been taken, spelled as it was typed, with its value.
    pub(crate) fn entries(self) -> Vec<(String, Field)> {
        self.rest.iter().map(|(key, value)| (key.clone(), self.field(key, value.clone()))).collect()
    }

    /// Fails if any key has not been taken, and lists the known keys in the hint.
    pub fn finish(self) -> Result<()> {
        self.rest.first().map_or(Ok(()), |(key, value)| {
            let error = self.field(key, value.clone()).fault("there is no such key");
            Err(error.with_hint(format!("the keys here are {}", self.known.join(", "))))
        })
    }
}

/// Returns `text` as a YAML scalar, in quotes if it might otherwise read back differently.
pub fn yaml_scalar(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || " .,;-_/()'?!%→".contains(c);
    let is_keyword = ["null", "true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word));
    let is_words = text.starts_with(char::is_alphanumeric) && text.chars().all(is_plain);
    if text.is_empty() || (is_words && !is_keyword) {
        return text.to_owned();
    }
    // JSON leaves these as they are, and YAML forbids them or takes them for line breaks.
    let escaped = |c: char| match c {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(c))
        }
        _ => c.into(),
    };
    Value::from(text).to_string().chars().map(escaped).collect()
}

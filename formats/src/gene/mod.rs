//! Strategy genes: their fields, their canonical text, matching them to a task, and exchanging them
//! as assets of the Gene Evolution Protocol.

mod asset;
mod matching;

use evoledger_schemas::BlobHash;
use serde::Serialize;
use unicode_normalization::UnicodeNormalization;

pub use self::asset::Asset;
pub use self::matching::best_match;
use crate::document::Field;
use crate::error::Result;
use crate::skill::{FrontMatter, estimate_tokens};
use crate::text::{bare_name, decode, decode_lossy};

/// The line of front matter that marks a skill as a gene.
const MARKER: &str = "kind: gene";
/// A longer gene gets a warning. The genes that were measured to help had about 230 tokens.
const MOST_TOKENS: u64 = 300;

/// A short strategy for one kind of task, in four fixed fields.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Gene {
    /// The cues that a task is matched by.
    pub keywords: Vec<String>,
    /// What the gene is for, in one line.
    pub summary: String,
    /// The steps, in order.
    pub strategy: Vec<String>,
    /// The failures to keep clear of.
    pub avoid: Vec<String>,
}

/// Returns `text` on one line, with single spaces and in Unicode's composed form (NFC).
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").nfc().collect()
}

/// Splits a `SKILL.md` into its front matter and its body.
fn split(text: &str) -> Option<(&str, &str)> {
    text.trim_start().strip_prefix("---")?.split_once("\n---")
}

impl Gene {
    /// Reads a gene from YAML, JSON or a `SKILL.md`. Also returns the name that the file gives, if
    /// any.
    pub fn parse(bytes: &[u8]) -> Result<(Self, Option<String>)> {
        if let Some(gene) = Self::in_skill(decode(bytes)?.as_bytes()) {
            return Ok((
                gene,
                FrontMatter::parse(bytes).and_then(|front| Some(front.text("name")?.to_owned())),
            ));
        }
        let mut form = Field::parse(bytes)?.form()?;
        let name = form.take(&["name", "id"])?.optional()?;
        let gene = Self {
            keywords: form.take(&["keywords", "signals_match"])?.texts()?,
            summary: form.take(&["summary"])?.optional()?.unwrap_or_default(),
            strategy: form.take(&["strategy", "steps"])?.texts()?,
            avoid: form.take(&["avoid"])?.texts()?,
        };
        form.finish().map(|()| (gene.canonical(), name))
    }

    /// Reads the gene in a `SKILL.md`, or returns `None` if the file is not marked as a gene. A
    /// wrapped line is joined to the line above.
    pub fn in_skill(bytes: &[u8]) -> Option<Self> {
        let text = decode_lossy(bytes);
        let (front, body) = split(&text)?;
        front.lines().find(|line| line.trim().replace(['"', '\''], "") == MARKER)?;
        let (mut fields, mut current): ([Vec<String>; 4], Option<usize>) = Default::default();
        for line in body.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let number = line
                .split_once(['.', ')'])
                .filter(|(n, rest)| n.parse::<u32>().is_ok() && rest.starts_with(' '));
            let item = number
                .map(|(_, rest)| rest)
                .or(line.strip_prefix("- "))
                .or(line.strip_prefix("* "));
            let (label, rest) = line.split_once(':').unwrap_or((line, ""));
            let field = ["keywords", "summary", "strategy", "avoid"]
                .iter()
                .position(|name| *name == bare_name(label));
            match (item, field, current) {
                (Some(item), _, Some(current)) => fields[current].push(item.to_owned()),
                (_, Some(field), _) => {
                    fields[field].push(rest.to_owned());
                    current = Some(field);
                }
                (_, _, Some(current)) => {
                    if let Some(last) = fields[current].last_mut() {
                        *last += &format!(" {line}");
                    }
                }
                _ => {}
            }
        }
        let [keywords, summary, strategy, avoid] = fields;
        Some(Self { keywords, summary: summary.join(" "), strategy, avoid }.canonical())
    }

    /// Returns the gene in canonical form. Each text is on one line, blank items are dropped,
    /// keywords are in lower case and sorted, and no keyword or AVOID item is repeated.
    #[must_use]
    pub fn canonical(&self) -> Self {
        let items = |items: &[String]| {
            items
                .iter()
                .map(|item| one_line(item))
                .filter(|item| !item.is_empty())
                .collect::<Vec<_>>()
        };
        let keywords = self.keywords.iter().flat_map(|list| list.split(',')).map(str::to_lowercase);
        let mut keywords = items(&keywords.collect::<Vec<_>>());
        let mut avoid = items(&self.avoid);
        let mut seen = std::collections::BTreeSet::new();
        keywords.sort();
        keywords.dedup();
        avoid.retain(|item| seen.insert(item.clone()));
        Self { keywords, summary: one_line(&self.summary), strategy: items(&self.strategy), avoid }
    }

    /// Returns the gene's canonical text, as it goes into a prompt.
    pub fn prompt(&self) -> String {
        let Self { keywords, summary, strategy, avoid } = self.canonical();
        let steps: String =
            (1..).zip(&strategy).map(|(number, step)| format!("{number}. {step}\n")).collect();
        let items: String = avoid.iter().map(|item| format!("- {item}\n")).collect();
        let avoid = if items.is_empty() { items } else { format!("AVOID:\n{items}") };
        format!("Keywords: {}\nSummary: {summary}\nStrategy:\n{steps}{avoid}", keywords.join(", "))
    }

    /// Returns the hash of [`Self::prompt`], which depends neither on the gene's name nor on how it
    /// was typed.
    pub fn content_hash(&self) -> BlobHash {
        BlobHash::of(self.prompt().as_bytes())
    }

    /// Estimates the number of tokens in [`Self::prompt`].
    pub fn tokens(&self) -> u64 {
        estimate_tokens(&self.prompt())
    }

    /// Whether it has keywords, a summary and a strategy, without which it is no gene.
    pub fn is_usable(&self) -> bool {
        !(self.keywords.is_empty() || self.summary.is_empty() || self.strategy.is_empty())
    }

    /// Returns a message for each empty field, and one if the gene is too long.
    pub fn problems(&self) -> Vec<String> {
        let fields = [
            ("keywords", self.keywords.is_empty()),
            ("summary", self.summary.is_empty()),
            ("strategy", self.strategy.is_empty()),
            ("AVOID items", self.avoid.is_empty()),
        ];
        let mut problems: Vec<_> = fields
            .iter()
            .filter(|(_, absent)| *absent)
            .map(|(name, _)| format!("the gene has no {name}"))
            .collect();
        let tokens = self.tokens();
        problems.extend((tokens > MOST_TOKENS).then(|| {
            format!("the gene has about {tokens} tokens; aim for 230, and stay under {MOST_TOKENS}")
        }));
        problems
    }

    /// Returns the problems of the gene in a `SKILL.md`, or none if the file is not a gene. The
    /// file may have been edited by hand, so it is also checked for canonical form.
    pub fn problems_in(bytes: &[u8]) -> Vec<String> {
        let Some(gene) = Self::in_skill(bytes) else { return Vec::new() };
        let mut problems = gene.problems();
        if !gene.is_all_of(bytes) {
            problems.push(
                "the gene is not in canonical form, which `evoledger gene propose` gives it".into(),
            );
        }
        problems
    }

    /// Whether a `SKILL.md` has, after its front matter, this gene's prompt and nothing else.
    pub fn is_all_of(&self, bytes: &[u8]) -> bool {
        split(&decode_lossy(bytes)).is_some_and(|(_, body)| body.trim() == self.prompt().trim())
    }

    /// Returns a new `SKILL.md` that holds this gene under `name`.
    pub fn skill_md(&self, name: &str) -> String {
        let [name, summary] = [name, &one_line(&self.summary)].map(serde_json::Value::from);
        format!(
            "---\nname: {name}\ndescription: {summary}\nmetadata:\n  {MARKER}\n---\n{}",
            self.prompt()
        )
    }

    /// Returns the `SKILL.md` in `earlier` with its body replaced by this gene and its front matter
    /// kept, or `None` if it has no front matter.
    pub fn in_place_of(&self, earlier: &[u8]) -> Option<String> {
        let text = decode_lossy(earlier);
        Some(format!("---{}\n---\n{}", split(&text)?.0, self.prompt()))
    }
}

//! The maintainer and the proposer that come with the loop. Each is one question to a model.
//!
//! The model never writes a skill's front matter, so it cannot grant a tool or add a hook. Only a new
//! description, which it gives as plain text, goes there.

use evoledger_formats::gene::{Gene, one_line};
use evoledger_formats::skill::{FrontMatter, split_front_matter, with_description};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::diagnosis::Trace;
use super::roles::{Maintained, Noted, Proposed, Request};
use crate::error::Result;
use crate::evidence::{Model, Prompt, Replay, block_on, excerpt, object, texts};
use crate::project::Project;

/// How many failing runs, passing runs and rejected edits the model is shown, and how much of a text in one.
const FAILED: usize = 6;
const PASSED: usize = 2;
const REJECTED: usize = 3;
const TEXT_CHARS: usize = 1_500;

/// The most patterns that one round adds to the wiki.
const PATTERNS: usize = 3;

/// A model, and what it is told of the round.
pub(super) struct Adviser<'a> {
    pub(super) model: Model,
    pub(super) project: &'a Project,
    pub(super) settings: &'a Replay,
    pub(super) request: &'a Request,
}

#[derive(Deserialize)]
struct Edit {
    find: String,
    replace: String,
}

/// Each method's inner error says why the model's reply is of no use.
impl Adviser<'_> {
    pub(super) fn maintain(&self) -> Result<Result<Maintained, String>> {
        #[derive(Deserialize)]
        struct Reply {
            patterns: Vec<String>,
        }
        let reply =
            self.ask::<Reply>(Prompt::Maintainer, json!({"patterns": texts(0, PATTERNS)}))?;
        Ok(reply.map(|Reply { patterns }| {
            let mut texts: Vec<_> =
                patterns.iter().map(|text| one_line(text)).filter(|it| !it.is_empty()).collect();
            texts.dedup();
            let noted = |text| Noted {
                text,
                cites: vec![json!(self.request.training.seq)],
                replaces: None,
            };
            Maintained {
                patterns: texts.into_iter().take(PATTERNS).map(noted).collect(),
                retire: Vec::new(),
            }
        }))
    }

    /// Edits the skill's body.
    pub(super) fn revise(&self) -> Result<Result<Proposed, String>> {
        #[derive(Deserialize)]
        struct Reply {
            analysis: String,
            edits: Vec<Edit>,
        }
        let edit = object(json!({"find": {"type": "string"}, "replace": {"type": "string"}}));
        let shape = json!({"analysis": {"type": "string"}, "edits": {"type": "array", "items": edit, "maxItems": 8}});
        Ok(self.ask::<Reply>(Prompt::Proposer, shape)?.and_then(|Reply { analysis, edits }| {
            if edits.is_empty() {
                return Ok(Proposed::None { reason: stated(analysis) });
            }
            let (front, body) = split_front_matter(&self.request.skill.text);
            let body =
                edits.iter().try_fold(body.to_owned(), |body, edit| edit.applied_to(&body))?;
            let text = format!("{front}{body}");
            if split_front_matter(&text).0 != front {
                return Err("its edits make front matter".into());
            }
            Ok(self.proposal(analysis, text))
        }))
    }

    /// Rewrites the skill's description, and nothing else.
    pub(super) fn redescribe(&self) -> Result<Result<Proposed, String>> {
        #[derive(Deserialize)]
        struct Reply {
            analysis: String,
            description: String,
        }
        let shape = json!({"analysis": {"type": "string"}, "description": {"type": "string"}});
        Ok(self.ask::<Reply>(Prompt::Description, shape)?.and_then(
            |Reply { analysis, description }| {
                let description = Some(one_line(&description))
                    .filter(|it| !it.is_empty())
                    .ok_or("its description is empty")?;
                Ok(self
                    .proposal(analysis, with_description(&self.request.skill.text, &description)))
            },
        ))
    }

    /// Turns the skill into a gene. Its description stays, so that it loads for the same tasks.
    pub(super) fn distil(&self) -> Result<Result<Proposed, String>> {
        #[derive(Deserialize)]
        struct Reply {
            keywords: Vec<String>,
            summary: String,
            strategy: Vec<String>,
            avoid: Vec<String>,
        }
        let shape = json!({"keywords": texts(1, 8), "summary": {"type": "string"}, "strategy": texts(1, 8), "avoid": texts(1, 5)});
        Ok(self.ask::<Reply>(Prompt::Gene, shape)?.and_then(
            |Reply { keywords, summary, strategy, avoid }| {
                let gene = Gene { keywords, summary, strategy, avoid }.canonical();
                if !gene.is_usable() {
                    return Err(gene.problems().join("; "));
                }
                let skill = &self.request.skill;
                let front = FrontMatter::parse(skill.text.as_bytes());
                let description = front.as_ref().and_then(|front| front.text("description"));
                let text = with_description(
                    &gene.skill_md(&skill.name),
                    description.unwrap_or(&gene.summary),
                );
                Ok(self.proposal(
                    format!("Distilled into a gene of about {} tokens.", gene.tokens()),
                    text,
                ))
            },
        ))
    }

    fn proposal(&self, rationale: String, text: String) -> Proposed {
        // The edits are not told apart, so each is said to serve the contract's target.
        let addresses = self.request.requirements.iter().filter(|it| it.id == "target");
        Proposed::Propose {
            rationale: stated(rationale),
            text: Some(text),
            addresses: addresses.map(|it| it.id.clone()).collect(),
        }
    }

    fn ask<T: DeserializeOwned + Send>(
        &self,
        prompt: Prompt,
        fields: Value,
    ) -> Result<Result<T, String>> {
        let Request { skill, training, lessons, requirements, round, .. } = self.request;
        let cut = |text: &Option<String>| text.as_deref().map(|text| excerpt(text, TEXT_CHARS));
        let shown = |trace: &Trace| {
            let mut run = json!({
                "task": excerpt(&trace.input, TEXT_CHARS), "answer": cut(&trace.output), "expected": cut(&trace.expected),
                "unmet": trace.unmet, "loaded": trace.loaded, "failed_call": trace.failed_call,
            });
            if let Some(fields) = run.as_object_mut() {
                fields.retain(|_, value| !value.is_null());
            }
            run
        };
        let runs = || training.results.iter();
        // A failure with another cause than the one to be mended would only mislead.
        let failed = runs()
            .filter(|it| it.failed && it.cause.is_none_or(|cause| Some(cause) == training.cause));
        let rejected = lessons.rejections.iter().take(REJECTED);
        let question = json!({
            "skill": skill.text,
            "failed": failed.take(FAILED).map(shown).collect::<Value>(),
            "passed": runs().filter(|it| it.passed()).take(PASSED).map(shown).collect::<Value>(),
            "lessons": lessons.patterns.iter().map(|it| it.text.as_str()).collect::<Value>(),
            "feedback": lessons.feedback.iter().map(|it| it.text.as_str()).collect::<Value>(),
            "rejected": rejected.map(|it| json!({"edit": excerpt(&it.diff, TEXT_CHARS), "reason": it.reason})).collect::<Value>(),
            "requirements": requirements.iter().map(|it| it.text.as_str()).collect::<Value>(),
        });
        let instructions = prompt.text(self.project, self.settings)?;
        let model = &self.model;
        Ok(block_on(|| model.ask(&instructions, &question, object(fields), *round))?.0)
    }
}

impl Edit {
    fn applied_to(&self, body: &str) -> Result<String, String> {
        if self.find.trim().is_empty() {
            return Ok(format!("{}\n{}\n", body.trim_end(), self.replace.trim_end()));
        }
        match body.matches(&self.find).count() {
            1 => Ok(body.replacen(&self.find, &self.replace, 1)),
            times => Err(format!(
                "the text that it would replace occurs {times} times: {:?}",
                excerpt(&self.find, 80)
            )),
        }
    }
}

fn stated(reason: String) -> String {
    if reason.trim().is_empty() { "The model gave no reason.".into() } else { reason }
}

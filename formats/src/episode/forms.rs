//! What an agent or a person fills in to diagnose: an intake, questions, answers, an attribution.

use evoledger_schemas::episode::{Cause, Intervention, QuestionKind, Suspicion};
use serde::{Deserialize, Serialize};

use crate::document::Field;
use crate::error::Result;

const QUESTIONS: &[&str] = &["questions", "decisions"];

/// The request that opens an episode.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Intake {
    /// What is wanted.
    pub objective: String,
    /// What is wrong now.
    pub problem: String,
    /// Links, run ids and remarks that show the problem.
    pub evidence: Vec<String>,
    /// What any change must work within.
    pub constraints: Vec<String>,
    /// What must stay true.
    pub invariants: Vec<String>,
    /// What is not asked for.
    pub exclusions: Vec<String>,
    /// The skill that the request is about, if that is known.
    #[serde(skip)]
    pub skill: Option<String>,
    /// The arm of a study that the episode belongs to.
    #[serde(skip)]
    pub condition: Option<String>,
    /// The episode's questions. `None` means [`Question::default_tree`].
    #[serde(skip)]
    pub questions: Option<Vec<Question>>,
}

/// One question in an episode's tree of questions.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Question {
    /// The question's name within its episode.
    pub key: String,
    /// Whether the question is one of fact, or a value judgement that only a person can settle.
    pub kind: QuestionKind,
    /// The question's wording.
    pub question: String,
    /// The keys of the questions that must be settled first.
    pub after: Vec<String>,
    /// The chance that the answer changes which action is taken.
    pub chance: f64,
    /// What is at stake if the answer does change the action.
    pub stake: f64,
}

/// The answer to one question.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Answer {
    /// The key of the question that is answered.
    pub key: String,
    /// The answer, in words.
    pub text: String,
}

/// The possible causes compared, and the action that follows.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Attribution {
    /// A finding for each of the seven causes in [`Cause::ALL`].
    pub causes: Vec<CauseFinding>,
    /// What to do.
    pub action: Intervention,
    /// Why that action was chosen.
    pub reason: String,
    /// What is wrong with the skill, if the action is to revise it. The defects' ids are
    /// `defect-1`, `defect-2` and so on.
    pub defects: Vec<String>,
    /// For a repair, who is to make it.
    pub owner: Option<String>,
    /// The questions that must be settled first, if the action is to clarify.
    pub questions: Vec<Question>,
    /// The skill, if the intake named none or the wrong one.
    pub skill: Option<String>,
}

/// What the evidence says of one cause.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct CauseFinding {
    /// The component that may have caused the problem.
    pub cause: Cause,
    /// Whether the component is at fault.
    pub finding: Suspicion,
    /// The evidence for the finding.
    pub evidence: String,
}

/// The free text of an attribution, in the form in which it is stored.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Findings {
    /// The evidence for each cause, in the order of [`Cause::ALL`].
    pub evidence: Vec<String>,
    /// What is wrong with the skill, as in [`Attribution::defects`].
    pub defects: Vec<String>,
}

impl Intake {
    /// Reads an intake from YAML or JSON. The objective and the problem may be blank, so that the
    /// caller can fill them in afterwards.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut form = Field::parse(bytes)?.form()?;
        let questions = form.take(QUESTIONS)?;
        let is_given = !questions.optional().is_ok_and(|text| text.is_none());
        let intake = Self {
            objective: form.take(&["objective", "goal"])?.optional()?.unwrap_or_default(),
            problem: form.take(&["problem"])?.optional()?.unwrap_or_default(),
            evidence: form.take(&["evidence"])?.texts()?,
            constraints: form.take(&["constraints", "constraint"])?.texts()?,
            invariants: form.take(&["invariants", "invariant"])?.texts()?,
            exclusions: form.take(&["exclusions", "exclusion"])?.texts()?,
            skill: form.take(&["skill"])?.optional()?,
            condition: form.take(&["condition"])?.optional()?,
            questions: is_given.then(|| Question::list(questions)).transpose()?,
        };
        form.finish().map(|()| intake)
    }
}

impl Question {
    /// Reads a list of questions from YAML or JSON, at the top level or under `questions`.
    pub fn parse(bytes: &[u8]) -> Result<Vec<Self>> {
        let top = Field::parse(bytes)?;
        let Ok(mut form) = top.clone().form() else { return Self::list(top) };
        let questions = Self::list(form.take(QUESTIONS)?)?;
        if questions.is_empty() { Self::list(top) } else { form.finish().map(|()| questions) }
    }

    /// Returns the built-in questions, for an intake that gives none of its own.
    pub fn default_tree() -> Vec<Self> {
        Self::parse(include_bytes!("default_tree.yaml")).expect("the default tree is tested")
    }

    fn list(field: Field) -> Result<Vec<Self>> {
        let read = |item: Field| {
            let mut form = item.form()?;
            let question = Self {
                key: form.take(&["key", "id", "name"])?.text()?,
                kind: form
                    .take(&["kind", "type"])?
                    .choice(&[&["fact"], &["value", "value judgement", "value judgment"]])?,
                question: form.take(&["question", "text"])?.text()?,
                after: form.take(&["after", "prerequisites", "requires", "depends_on"])?.texts()?,
                chance: form.take(&["chance"])?.number()?.unwrap_or(1.0),
                stake: form.take(&["stake"])?.number()?.unwrap_or(1.0),
            };
            form.finish().map(|()| question)
        };
        field.items().into_iter().map(read).collect()
    }
}

impl Answer {
    /// Returns `text` as the answer to the question with this key.
    pub fn to(key: impl Into<String>, text: impl Into<String>) -> Self {
        Self { key: key.into(), text: text.into() }
    }

    /// Reads a mapping of keys to answers from YAML or JSON. A blank answer is no answer.
    pub fn parse(bytes: &[u8]) -> Result<Vec<Self>> {
        let mut form = Field::parse(bytes)?.form()?;
        form.lift("answers");
        let read =
            |(key, field): (String, Field)| Ok(field.optional()?.map(|text| Self { key, text }));
        form.entries().into_iter().map(read).filter_map(Result::transpose).collect()
    }
}

impl Attribution {
    /// Reads an attribution from YAML or JSON. It must give a finding for every cause.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        const NAMES: [&str; 7] =
            ["skill", "routing", "tool", "data", "model", "evaluator", "execution"];
        let mut form = Field::parse(bytes)?.form()?;
        let mut listed = form.take(&["causes"])?.form()?;
        let mut causes = Vec::new();
        for (cause, name) in Cause::ALL.into_iter().zip(NAMES) {
            let mut entry = listed.take(&[name])?.form()?;
            let finding =
                entry.take(&["finding"])?.choice(&[&["blamed"], &["possible"], &["ruled_out"]])?;
            causes.push(CauseFinding {
                cause,
                finding,
                evidence: entry.take(&["evidence"])?.text()?,
            });
            entry.finish()?;
        }
        listed.finish()?;
        let attribution = Self {
            causes,
            action: form.take(&["action"])?.choice(&[
                &["clarify"],
                &["revise", "revise skill", "revise the skill"],
                &["repair", "repair other", "repair another component"],
                &["retain", "no change"],
            ])?,
            reason: form.take(&["reason"])?.text()?,
            defects: form.take(&["defects", "defect"])?.texts()?,
            owner: form.take(&["owner"])?.optional()?,
            questions: Question::list(form.take(QUESTIONS)?)?,
            skill: form.take(&["skill"])?.optional()?,
        };
        form.finish().map(|()| attribution)
    }
}

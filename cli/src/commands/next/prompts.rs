//! Leading a person through an episode. What they type fills in the same forms as a file would.

use evoledger_engine::learning::WorkRequest;
use evoledger_engine::transaction::Attachments;
use evoledger_engine::types::{Answer, Attribution, Cause, Contract, Intake, Phase};
use evoledger_engine::{ErrorCode, Receipt};
use serde_json::{Map, Value, json};

use crate::app::App;
use crate::failure::{Failure, Outcome};
use crate::output::story;

struct Prompts<'a>(&'a App);

impl Prompts<'_> {
    fn line(&self, prompt: &str) -> Outcome<String> {
        let ended = || {
            Failure::input(
                ErrorCode::InvalidInput,
                "the input ended before this step was complete",
                "every step before it is on record",
            )
        };
        self.0.ui.ask(prompt).ok_or_else(ended)
    }

    /// Asks until there is an answer, unless there is a default.
    fn text(&self, prompt: &str, default: &str) -> Outcome<String> {
        let prompt = if default.is_empty() {
            format!("{prompt}:")
        } else {
            format!("{prompt} [{default}]:")
        };
        loop {
            match self.line(&prompt)? {
                typed if !typed.is_empty() => return Ok(typed),
                _ if !default.is_empty() => return Ok(default.to_owned()),
                _ => {}
            }
        }
    }

    fn list(&self, prompt: &str) -> Outcome<Vec<String>> {
        let mut items = Vec::new();
        loop {
            match self.line(&format!("{prompt} (blank to go on):"))? {
                typed if typed.is_empty() => return Ok(items),
                typed => items.push(typed),
            }
        }
    }

    /// Asks until the user picks one of `words`. Any unambiguous prefix will do.
    fn choice<'w>(&self, prompt: &str, words: &[&'w str]) -> Outcome<&'w str> {
        loop {
            let typed = self
                .text(&format!("{prompt} ({})", words.join(", ")), "")?
                .to_lowercase()
                .replace(' ', "_");
            if let [word] =
                words.iter().filter(|word| word.starts_with(&typed)).collect::<Vec<_>>()[..]
            {
                return Ok(word);
            }
        }
    }

    fn answers(&self, work: &WorkRequest) -> Outcome<Option<Receipt>> {
        let mut answers = Vec::new();
        for question in &work.questions {
            self.0
                .ui
                .aside(|page| page.heading(&format!("[{}] {}", question.kind, question.question)));
            // What has been typed so far is kept, even if the input ends here.
            let Ok(typed) = self.line("Answer (blank to skip):") else { break };
            answers.extend((!typed.is_empty()).then(|| Answer::to(&question.key, typed)));
        }
        let project = self.0.project()?;
        Ok((!answers.is_empty())
            .then(|| project.answer(work.episode, &answers, &Attachments::default()))
            .transpose()?)
    }

    fn attribution(&self, work: &WorkRequest) -> Outcome<Receipt> {
        let action =
            self.choice("What should be done", &["clarify", "revise", "repair", "retain"])?;
        let names = Cause::ALL.map(|cause| cause.to_string());
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let blamed = match action {
            "revise" => "skill",
            "repair" => self.choice("Which component", &names[1..])?,
            _ => "",
        };
        let mut causes = Map::new();
        for name in names {
            let finding = if name == blamed {
                "blamed"
            } else {
                self.choice(&format!("The {name}"), &["possible", "ruled_out"])?
            };
            causes.insert(name.into(), json!({ "finding": finding, "evidence": self.text(&format!("The evidence on the {name}"), "")? }));
        }
        let mut form = json!({ "causes": causes, "action": action, "reason": self.text("Why that action", "")? });
        match action {
            "revise" => {
                form["defects"] =
                    [vec![self.text("A defect of the skill", "")?], self.list("Another")?]
                        .concat()
                        .into()
            }
            "repair" => form["owner"] = self.text("Who is to repair it", "")?.into(),
            "clarify" => {
                let key = format!("q{}", work.story.questions.len() + 1);
                let question = self.text("The question", "")?;
                form["questions"] = json!({ "key": key, "question": question, "kind": self.choice("It is a", &["fact", "value"])? });
            }
            _ => {}
        }
        let attribution = self.filled(&form, Attribution::parse)?;
        self.show_form_on_error(
            &form,
            self.0.project()?.attribute(work.episode, &attribution, &Attachments::default()),
        )
    }

    fn contract(&self, work: &WorkRequest) -> Outcome<Receipt> {
        let intake = &work.story.intake;
        let defects = work.story.attribution.as_ref().map(|found| found.defects.join("; "));
        let form = json!({
            "symptom": self.text("Symptom", &intake.problem)?,
            "suspected_cause": self.text("Suspected cause", &defects.unwrap_or_default())?,
            "target": self.text("Target", &intake.objective)?,
            "hypothesis": self.text("Why a change should bring that about", "")?,
            "invariants": ([intake.invariants.clone(), self.list("A further invariant")?].concat()),
            "scope": { "sections": self.list("A heading of SKILL.md that may change")?, "files": self.list("Another file that may change")? },
            "min_gain": self.line("Smallest meaningful gain, from 0 to 1 (blank for the policy's):")?,
        });
        let contract = self.filled(&form, Contract::parse)?;
        self.show_form_on_error(&form, self.0.project()?.draft_contract(work.episode, &contract))
    }

    fn filled<T>(
        &self,
        form: &Value,
        parse: impl Fn(&[u8]) -> evoledger_formats::error::Result<T>,
    ) -> Outcome<T> {
        self.show_form_on_error(form, parse(form.to_string().as_bytes()).map_err(Into::into))
    }

    /// Returns `result`, and prints the form if it is an error, so that a refusal does not cost the
    /// person all that they have typed.
    fn show_form_on_error<T>(
        &self,
        form: &Value,
        result: evoledger_engine::Result<T>,
    ) -> Outcome<T> {
        let result = result.inspect_err(|_| {
            self.0.ui.aside(|page| {
                page.note("What you typed, to correct and hand in as a file:");
                format!("{form:#}").lines().for_each(|line| page.line([line]));
            });
        });
        Ok(result?)
    }

    fn confirmation(&self, work: &WorkRequest) -> Outcome<Option<Receipt>> {
        let Some(draft) = work.story.contracts.last() else { return Ok(None) };
        self.0.ui.aside(|page| story::diagnosis(page, &work.story));
        let agreed = self.0.ui.confirm("Freeze this contract?") == Some(true);
        let project = self.0.project()?;
        Ok(agreed
            .then(|| project.confirm_contract(work.episode, Some(draft.draft), None))
            .transpose()?)
    }
}

pub(crate) fn intake(app: &App, intake: &mut Intake) -> Outcome {
    let prompts = Prompts(app);
    while intake.skill.is_none() {
        let typed = prompts.line("Which skill (blank for a new one, or if it is not known):")?;
        match app.project()?.status(std::slice::from_ref(&typed)) {
            _ if typed.is_empty() => break,
            Ok(_) => intake.skill = Some(typed),
            Err(error) => app.ui.aside(|page| page.failure(&error.into())),
        }
    }
    intake.objective = prompts.text("What is wanted", "")?;
    intake.problem = prompts.text("What is wrong now", "")?;
    intake.evidence.extend(prompts.list("A link or remark that shows it")?);
    intake.constraints.extend(prompts.list("A constraint")?);
    intake.invariants.extend(prompts.list("Something that must stay true")?);
    intake.exclusions.extend(prompts.list("Something that is not asked for")?);
    Ok(())
}

/// Takes the step that is due. Returns whether anything was recorded.
pub(super) fn lead(app: &App, work: &WorkRequest) -> Outcome<bool> {
    let prompts = Prompts(app);
    let receipt = match work.step {
        Phase::Clarify => prompts.answers(work)?,
        Phase::Attribute => Some(prompts.attribution(work)?),
        Phase::Contract => Some(prompts.contract(work)?),
        Phase::Confirm => prompts.confirmation(work)?,
        Phase::Repair => {
            let link = Some(prompts.line("A link to the repair (blank if it is not made yet):")?)
                .filter(|link| !link.is_empty());
            let project = app.project()?;
            link.map(|link| project.close_repair(work.episode, &link)).transpose()?
        }
        _ => None,
    };
    receipt.map_or(Ok(false), |receipt| app.ui.receipt(&receipt, "").map(|()| receipt.recorded))
}

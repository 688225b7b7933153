//! The commands that take an episode from a request to an action: open it, ask and answer
//! questions, attribute the problem to a cause, and close it.
//!
//! Each records one event. The order of the steps is not checked here: `authorise` enforces it when
//! the record is appended.

use evoledger_formats::episode::{Answer, Attribution, Findings, Intake, Question};
use evoledger_projections::Episode;
use evoledger_schemas::episode::{
    Cause, CauseAttributed, EpisodeClosed, EpisodeOpened, Intervention, Node, QuestionReopened,
    Questions, QuestionsAnswered, QuestionsPosed, RepairClosed,
};
use evoledger_schemas::{EpisodeId, Event, Name};

use crate::error::{Error, ErrorCode, Result};
use crate::project::{Project, Snapshot};
use crate::transaction::{Attachments, Plan, Receipt, attach_evidence, subject, write_one};

impl Project {
    /// Opens an episode.
    pub fn open_episode(&self, intake: &Intake, attached: &Attachments) -> Result<Receipt> {
        for (what, text) in [("objective", &intake.objective), ("problem", &intake.problem)] {
            if text.trim().is_empty() {
                let hint = format!("give it with --{what} TEXT, or in the file");
                return Err(Error::input(
                    ErrorCode::InvalidInput,
                    format!("the request has no {what}"),
                    hint,
                ));
            }
        }
        write_one(self, &subject("episode open", &intake.skill), |snapshot| {
            let opened = EpisodeOpened {
                episode: snapshot.state.next_episode(),
                skill: snapshot.optional_skill(intake.skill.as_deref())?,
                intake: snapshot.content.add_document(intake)?,
                evidence: attach_evidence(snapshot, attached)?,
                questions: store_questions(
                    snapshot,
                    &intake.questions.clone().unwrap_or_else(Question::default_tree),
                )?,
                condition: intake.condition.as_deref().map(str::parse).transpose()?,
            };
            Ok(Plan::of(opened))
        })
    }

    /// Adds questions to an episode's tree. A question with the key of an open question replaces
    /// it.
    pub fn ask(&self, id: EpisodeId, questions: &[Question]) -> Result<Receipt> {
        record_step(self, id, "ask", |snapshot, _| {
            let none = || {
                Error::input(
                    ErrorCode::InvalidInput,
                    "there are no questions",
                    "see `evoledger episode ask --help`",
                )
            };
            Ok(QuestionsPosed {
                episode: id,
                questions: store_questions(snapshot, questions)?.ok_or_else(none)?,
            })
        })
    }

    /// Settles questions. Only a person may settle a value judgement.
    pub fn answer(
        &self,
        id: EpisodeId,
        answers: &[Answer],
        attached: &Attachments,
    ) -> Result<Receipt> {
        if answers.is_empty() {
            return Err(Error::input(
                ErrorCode::InvalidInput,
                "there are no answers",
                "fill in at least one",
            ));
        }
        record_step(
            self,
            id,
            &subject("answer", answers.iter().map(|answer| &answer.key)),
            |snapshot, _| {
                let answers = answers.iter().map(|answer| {
                    Ok((key(&answer.key)?, snapshot.content.add_prose("answer", &answer.text)?))
                });
                Ok(QuestionsAnswered {
                    episode: id,
                    answers: answers.collect::<Result<_>>()?,
                    evidence: attach_evidence(snapshot, attached)?,
                })
            },
        )
    }

    /// Withdraws any attribution, and reopens `question` with every question that depends on it. A
    /// person may do so even after the episode has ended, unless it ended with a promotion.
    pub fn reopen(
        &self,
        id: EpisodeId,
        question: Option<&str>,
        reason: &str,
        attached: &Attachments,
    ) -> Result<Receipt> {
        record_step(self, id, &subject("reopen", question), |snapshot, _| {
            let reason = snapshot.content.add_prose("reason", reason)?;
            Ok(QuestionReopened {
                episode: id,
                key: question.map(key).transpose()?,
                reason,
                evidence: attach_evidence(snapshot, attached)?,
            })
        })
    }

    /// Records the finding on each of the seven possible causes, and the action that was chosen.
    pub fn attribute(
        &self,
        id: EpisodeId,
        attribution: &Attribution,
        attached: &Attachments,
    ) -> Result<Receipt> {
        let Attribution { action, defects, .. } = attribution;
        if (*action == Intervention::Revise) == defects.is_empty() {
            let message = "defects go with the action revise, which needs at least one";
            return Err(Error::input(
                ErrorCode::InvalidInput,
                message,
                "list what is wrong with the skill, or leave `defects` empty",
            ));
        }
        let [a, b, c, d, e, f, g] = Cause::ALL.map(|cause| {
            let found = attribution
                .causes
                .iter()
                .find(|found| found.cause == cause && !found.evidence.trim().is_empty());
            found.ok_or_else(|| {
                Error::input(
                    ErrorCode::InvalidInput,
                    format!("there is no evidence on the {cause}"),
                    "compare all seven causes",
                )
            })
        });
        let causes = [a?, b?, c?, d?, e?, f?, g?];
        let findings = Findings {
            evidence: causes.map(|found| found.evidence.clone()).into(),
            defects: defects.clone(),
        };
        record_step(self, id, "attribute", |snapshot, episode| {
            Ok(CauseAttributed {
                episode: id,
                causes: causes.map(|found| found.finding),
                action: *action,
                skill: snapshot.optional_skill(attribution.skill.as_deref())?.or(episode.skill),
                owner: attribution.owner.clone(),
                questions: store_questions(snapshot, &attribution.questions)?,
                findings: snapshot.content.add_document(&findings)?,
                evidence: attach_evidence(snapshot, attached)?,
                reason: snapshot.content.add_prose("reason", &attribution.reason)?,
            })
        })
    }

    /// Ends an episode whose repair has been made. `link` says where that can be seen.
    pub fn close_repair(&self, id: EpisodeId, link: &str) -> Result<Receipt> {
        record_step(self, id, "repaired", |snapshot, _| {
            Ok(RepairClosed { episode: id, link: snapshot.content.add_prose("link", link)? })
        })
    }

    /// Ends an episode short of its outcome. Only a person may.
    pub fn close_episode(&self, id: EpisodeId, reason: &str) -> Result<Receipt> {
        record_step(self, id, "close", |snapshot, _| {
            Ok(EpisodeClosed { episode: id, reason: snapshot.content.add_prose("reason", reason)? })
        })
    }
}

/// Appends the event that `event` builds for the episode `id`. `name` is the command's name.
fn record_step<E: Into<Event>>(
    project: &Project,
    id: EpisodeId,
    name: &str,
    event: impl Fn(&Snapshot<'_>, &Episode) -> Result<E>,
) -> Result<Receipt> {
    write_one(project, &subject(name, [id]), |snapshot| {
        Ok(Plan::of(event(snapshot, snapshot.episode(id)?)?))
    })
}

/// Parses a question's key. Keys are not case-sensitive.
fn key(text: &str) -> Result<Name> {
    Ok(text.trim().to_lowercase().parse()?)
}

/// Stores the questions' texts, and returns the questions as an event holds them, or `None` if
/// there are none.
fn store_questions(snapshot: &Snapshot<'_>, questions: &[Question]) -> Result<Option<Questions>> {
    if questions.is_empty() {
        return Ok(None);
    }
    let node = |question: &Question| {
        let Question { kind, chance, stake, .. } = *question;
        let after = question.after.iter().map(|text| key(text)).collect::<Result<_>>()?;
        Ok(Node { key: key(&question.key)?, kind, after, chance, stake })
    };
    let texts: Vec<_> = questions.iter().map(|question| &question.question).collect();
    Ok(Some(Questions {
        nodes: questions.iter().map(node).collect::<Result<_>>()?,
        texts: snapshot.content.add_document(&texts)?,
    }))
}

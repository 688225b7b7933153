use std::path::PathBuf;

use evoledger_engine::types::{Answer, Attribution, Contract, Intake, Question};
use evoledger_engine::{ErrorCode, Receipt, Seq};

use super::next::prompts;
use crate::app::App;
use crate::args::{Evidence, Reason, RequiredReason, episode, prose};
use crate::failure::{Failure, Outcome};
use crate::output::words::{optional, time, word};
use crate::output::{Tone, story};

/// Diagnose a request before changing a skill
#[derive(clap::Args)]
#[command(
    visible_alias = "episodes",
    args_conflicts_with_subcommands = true,
    after_help = "\
`evoledger next` says which step is due, and gives its template. A FILE is YAML or JSON; - is
standard input.

Examples:
  evoledger episode                          Those that are open
  evoledger episode open --skill pdf --objective \"Fill scanned forms\" --problem \"Blank output\"
  evoledger episode answer e-1 recurs \"On 9 of 10 scans\" --evidence runs.log
  evoledger episode attribute e-1 causes.yaml
  evoledger episode show e-1"
)]
pub(crate) struct Args {
    #[command(subcommand)]
    step: Option<Step>,
    /// List those that have ended too
    #[arg(long)]
    all: bool,
}

#[derive(clap::Subcommand)]
enum Step {
    /// Take a request in
    Open(Box<Open>),
    /// Tell one episode's story
    Show {
        /// The episode
        id: String,
        /// Print this file of its evidence instead, by name or hash
        #[arg(long, value_name = "NAME")]
        evidence: Option<String>,
    },
    /// Add questions to its tree, or restate open ones
    Ask {
        /// The episode
        id: String,
        /// A list of key, kind (fact or value), question, after, chance and stake
        file: PathBuf,
    },
    /// Settle questions; only a person settles a value judgement
    Answer {
        /// The episode
        id: String,
        /// One question's key
        #[arg(required_unless_present = "file", requires = "text")]
        key: Option<String>,
        /// Its answer
        #[arg(allow_hyphen_values = true, value_parser = prose)]
        text: Option<String>,
        /// Or several, as KEY: ANSWER
        #[arg(long, conflicts_with = "key")]
        file: Option<PathBuf>,
        #[command(flatten)]
        evidence: Evidence,
    },
    /// On new evidence, withdraw the attribution, and open a question again with its dependents
    Reopen {
        /// The episode
        id: String,
        /// The question [default: only the attribution]
        key: Option<String>,
        #[command(flatten)]
        why: RequiredReason,
        #[command(flatten)]
        evidence: Evidence,
    },
    /// Compare the possible causes, and choose to clarify, revise, repair or retain
    Attribute {
        /// The episode
        id: String,
        /// The filled-in template
        file: PathBuf,
        #[command(flatten)]
        evidence: Evidence,
    },
    /// Draft its contract or an amendment; with no FILE, print the latest as YAML
    Contract {
        /// The episode
        id: String,
        /// The contract
        file: Option<PathBuf>,
    },
    /// Freeze the drafted contract; only a person may
    Confirm {
        /// The episode
        id: String,
        /// The draft that you have read; needed if there have been several
        #[arg(long, value_name = "SEQ")]
        draft: Option<u64>,
        #[command(flatten)]
        reason: Reason,
    },
    /// Say that the other component has been repaired
    Repaired {
        /// The episode
        id: String,
        /// Where the repair can be seen
        #[arg(long, value_name = "URL")]
        link: String,
    },
    /// End it short of its outcome; only a person may
    Close {
        /// The episode
        id: String,
        #[command(flatten)]
        why: RequiredReason,
    },
}

#[derive(clap::Args)]
struct Open {
    /// The request, with the keys objective, problem, evidence, constraints, invariants, exclusions,
    /// skill and questions
    file: Option<PathBuf>,
    /// The skill that it is about
    #[arg(long, value_name = "NAME")]
    skill: Option<String>,
    /// What is wanted
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = prose)]
    objective: Option<String>,
    /// What is wrong now
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = prose)]
    problem: Option<String>,
    #[command(flatten)]
    evidence: Evidence,
    /// What any change must work within; may be repeated
    #[arg(long, value_name = "TEXT")]
    constraint: Vec<String>,
    /// What must stay true; may be repeated
    #[arg(long, value_name = "TEXT")]
    invariant: Vec<String>,
    /// What is not asked for; may be repeated
    #[arg(long, value_name = "TEXT")]
    exclusion: Vec<String>,
    /// Start without the default tree of questions
    #[arg(long)]
    no_questions: bool,
    /// The arm of a study that it belongs to
    #[arg(long, value_name = "LABEL")]
    condition: Option<String>,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let project = app.project()?;
    let receipt = match args.step {
        None => return list(app, args.all),
        Some(Step::Show { id, evidence: Some(name) }) => {
            return app.ui.file(&project.episode_file(episode(&id)?, &name)?);
        }
        Some(Step::Show { id, .. }) => {
            let detail = project.episode(episode(&id)?)?;
            return app.ui.report(&detail, |page| story::render(page, &detail));
        }
        Some(Step::Contract { id, file: None }) => {
            let latest = project.episode(episode(&id)?)?.contracts.pop();
            let hint = format!("`evoledger next {id}` gives a template when one is due");
            let entry = latest.ok_or_else(|| {
                Failure::input(ErrorCode::NotFound, format!("{id} has no contract"), hint)
            })?;
            return app.ui.report(&entry, |page| {
                entry.contract.to_yaml().lines().for_each(|line| page.line([line]))
            });
        }
        Some(Step::Open(request)) => open(*request, app)?,
        Some(Step::Ask { id, file }) => {
            project.ask(episode(&id)?, &app.read(&file, Question::parse)?)?
        }
        Some(Step::Answer { id, key, text, file, evidence }) => {
            let typed =
                key.zip(text).map(|(key, text)| Answer::to(key, text)).into_iter().collect();
            let answers = file.map_or(Ok(typed), |file| app.read(&file, Answer::parse))?;
            project.answer(episode(&id)?, &answers, &evidence.into())?
        }
        Some(Step::Reopen { id, key, why, evidence }) => {
            project.reopen(episode(&id)?, key.as_deref(), &why.reason, &evidence.into())?
        }
        Some(Step::Attribute { id, file, evidence }) => project.attribute(
            episode(&id)?,
            &app.read(&file, Attribution::parse)?,
            &evidence.into(),
        )?,
        Some(Step::Contract { id, file: Some(file) }) => {
            project.draft_contract(episode(&id)?, &app.read(&file, Contract::parse)?)?
        }
        Some(Step::Confirm { id, draft, reason }) => {
            project.confirm_contract(episode(&id)?, draft.map(Seq), reason.text())?
        }
        Some(Step::Repaired { id, link }) => project.close_repair(episode(&id)?, &link)?,
        Some(Step::Close { id, why }) => project.close_episode(episode(&id)?, &why.reason)?,
    };
    app.ui.receipt(&receipt, "That is the contract already.")
}

fn open(args: Open, app: &App) -> Outcome<Receipt> {
    let mut intake =
        args.file.as_ref().map_or(Ok(Intake::default()), |file| app.read(file, Intake::parse))?;
    intake.skill = args.skill.or(intake.skill);
    intake.condition = args.condition.or(intake.condition);
    intake.objective = args.objective.unwrap_or(intake.objective);
    intake.problem = args.problem.unwrap_or(intake.problem);
    intake.constraints.extend(args.constraint);
    intake.invariants.extend(args.invariant);
    intake.exclusions.extend(args.exclusion);
    intake.questions = intake.questions.or(args.no_questions.then(Vec::new));
    if intake.objective.is_empty() && intake.problem.is_empty() && app.ui.can_ask() {
        prompts::intake(app, &mut intake)?;
    }
    Ok(app.project()?.open_episode(&intake, &args.evidence.into())?)
}

fn list(app: &App, all: bool) -> Outcome {
    let episodes = app.project()?.episodes(all)?;
    app.ui.report(&episodes, |page| {
        if episodes.is_empty() {
            return page.line(["No episode is open. Start one with `evoledger episode open`."]);
        }
        let rows = episodes.iter().map(|episode| {
            [
                Tone::Strong.of(episode.id),
                optional(episode.skill.as_ref()),
                if episode.status.is_end() { Tone::Plain } else { Tone::Accent }
                    .of(word(episode.status)),
                episode.author.as_str().into(),
                time(episode.opened_at).into(),
                episode.objective.as_str().into(),
            ]
        });
        page.table(["ID", "SKILL", "STATUS", "BY", "OPENED", "OBJECTIVE"], rows);
    })
}

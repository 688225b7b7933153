use evoledger_engine::learning::{Lessons, NewPattern};
use evoledger_engine::types::PatternId;

use crate::app::App;
use crate::args::{RequiredReason, prose};
use crate::failure::Outcome;
use crate::output::lessons;

/// Show or add to what has been learned: patterns, feedback and failed candidates
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  evoledger wiki --skill pdf
  evoledger wiki add \"OCR on every file makes ordinary forms slow\" --cite c-3 --skill pdf
  evoledger wiki feedback \"Never guess a field's value\" --skill pdf")]
pub(crate) struct Args {
    #[command(subcommand)]
    change: Option<Change>,
    /// The skill that it is about [default: any]
    #[arg(long, global = true, value_name = "NAME")]
    skill: Option<String>,
}

#[derive(clap::Subcommand)]
enum Change {
    /// Add a pattern, or rewrite one
    Add {
        /// The lesson
        #[arg(allow_hyphen_values = true, value_parser = prose)]
        text: String,
        /// A candidate, an episode, or the seq of a scorecard, a training run or feedback
        #[arg(long, value_name = "EVIDENCE", value_delimiter = ',', required = true)]
        cite: Vec<String>,
        /// The pattern that it is a new wording of
        #[arg(long, value_name = "ID")]
        replaces: Option<PatternId>,
    },
    /// Withdraw a pattern
    Retire {
        /// The pattern
        id: PatternId,
        #[command(flatten)]
        why: RequiredReason,
    },
    /// Keep a person's words, exactly, for every later work request
    Feedback {
        /// The words
        #[arg(allow_hyphen_values = true, value_parser = prose)]
        text: String,
    },
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let project = app.project()?;
    let receipt = match args.change {
        Some(Change::Add { text, cite, replaces }) => {
            let mut pattern = NewPattern::default();
            pattern.text = text;
            pattern.cites = cite;
            pattern.skill = args.skill;
            pattern.replaces = replaces;
            project.add_pattern(&pattern)?
        }
        Some(Change::Retire { id, why }) => project.retire_pattern(id, &why.reason)?,
        Some(Change::Feedback { text }) => project.give_feedback(args.skill.as_deref(), &text)?,
        None => {
            let wiki = project.wiki(args.skill.as_deref())?;
            return app.ui.report(&wiki, |page| {
                if wiki == Lessons::default() {
                    page.line(["The wiki is empty."])
                } else {
                    lessons::render(page, &wiki)
                }
            });
        }
    };
    app.ui.receipt(&receipt, "")
}

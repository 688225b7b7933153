use std::path::PathBuf;

use crate::app::App;
use crate::evidence_args::{Check, Files, RuleArgs};
use crate::failure::Outcome;
use crate::output::scorecard;

/// Say whether eval results show a real gain, with no ledger
#[derive(clap::Args)]
#[command(after_help = "\
It reads what `score` reads, and records nothing.

Examples:
  evoledger gate results.json --cases
  evoledger gate --incumbent before.xml --candidate after.xml --rule threshold --check")]
pub(crate) struct Args {
    /// Results for both arms; several files are successive runs
    #[arg(
        value_name = "FILE",
        required_unless_present = "incumbent",
        conflicts_with = "incumbent"
    )]
    runs: Vec<PathBuf>,
    /// Show every case
    #[arg(long)]
    cases: bool,
    #[command(flatten)]
    check: Check,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    rule: RuleArgs,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let card = evoledger_engine::evidence::gate(
        &app.env.cwd,
        &args.files.with(args.runs),
        &args.rule.policy(),
    )?;
    app.ui.report(&card, |page| {
        if args.cases {
            scorecard::pairing(page, &card);
        }
        scorecard::render(page, &card);
    })?;
    args.check.of(&card)
}

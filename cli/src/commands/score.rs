use std::path::PathBuf;

use crate::app::App;
use crate::args::candidate;
use crate::evidence_args::{Check, Files};
use crate::failure::Outcome;
use crate::output::scorecard;

/// Record eval results for a candidate, with the gate's verdict
#[derive(clap::Args)]
#[command(after_help = "\
It reads the results of promptfoo, Inspect, skill-creator, claude plugin eval
and Harbor, JUnit XML, and plain tables, and knows them by their content. It
exits 0 for any verdict.

Examples:
  evoledger score c-4 results.json --dry-run
  evoledger score c-4 scores.csv --trigger 'bug-*' --regression 'smoke-*'
  evoledger score c-4 --incumbent old.eval --candidate new.eval --scorer match")]
pub(crate) struct Args {
    /// The candidate
    id: String,
    /// Results for both arms
    #[arg(required_unless_present = "incumbent", conflicts_with = "incumbent")]
    file: Option<PathBuf>,
    /// Show how the cases pair up, and record nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    check: Check,
    #[command(flatten)]
    files: Files,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let project = app.project()?;
    let id = candidate(&args.id)?;
    let files = args.files.with(args.file.into_iter().collect());
    if args.dry_run {
        let card = project.score_dry_run(id, &files)?;
        app.ui.report(&card, |page| {
            scorecard::pairing(page, &card);
            scorecard::render(page, &card);
            page.note("A dry run: nothing was recorded.");
        })?;
        return args.check.of(&card);
    }
    let scored = project.score(id, &files)?;
    app.ui.scored(&scored)?;
    args.check.of(&scored.scorecard)
}

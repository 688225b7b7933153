use std::path::PathBuf;

use evoledger_engine::ErrorCode;

use crate::app::App;
use crate::args::candidate;
use crate::evidence_args::{Check, Files};
use crate::failure::{Failure, Outcome};
use crate::output::scorecard;

/// Record eval results for a candidate, with the gate's verdict
#[derive(clap::Args)]
#[command(after_help = "\
It reads the results of promptfoo, Inspect, skill-creator, claude plugin eval
and Harbor, JUnit XML, and plain tables, and knows them by their content. It
exits 0 for any verdict. A scanner's SARIF report adds to the findings instead.

Examples:
  evoledger score c-4 results.json --dry-run
  evoledger score c-4 scores.csv --trigger 'bug-*' --regression 'smoke-*'
  evoledger score c-4 scan.sarif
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
    if let Some(report) = args.file.as_ref().filter(|file| project.is_scan(file)) {
        if args.dry_run {
            let message = "a scan has no cases to pair up";
            return Err(Failure::input(ErrorCode::InvalidInput, message, "leave out --dry-run"));
        }
        let receipt = project.add_scan(id, report)?;
        app.ui.receipt(&receipt, "That scan is on record already.")?;
        let mut findings = receipt.candidates.iter().flat_map(|candidate| &candidate.findings);
        return args.check.unless(!findings.any(|it| it.is_high()), "it has a high finding");
    }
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

use crate::app::App;
use crate::args::RequiredReason;
use crate::failure::Outcome;

/// Put on record that missing blobs are lost, so that the rest of the ledger verifies again
#[derive(clap::Args)]
#[command(after_help = "\
Look in git, backups and other clones first. Live skills that are intact on disk
are stored again, and a blob that turns up later counts again.

Example:
  evoledger write-off --reason \"The job pushed the log without its blobs\"")]
pub(crate) struct Args {
    #[command(flatten)]
    why: RequiredReason,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    app.ui.receipt(&app.project()?.write_off(&args.why.reason)?, "No blob is lost.")
}

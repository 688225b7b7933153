use crate::app::App;
use crate::args::{RequiredReason, candidate};
use crate::failure::Outcome;

/// Say whether a candidate keeps those invariants of its contract that no case tests
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  evoledger attest c-4 --holds invariant-1,invariant-2 --reason \"Checked all 20 outputs\"")]
pub(crate) struct Args {
    /// The candidate
    id: String,
    /// Invariants that hold
    #[arg(long, value_name = "ID", value_delimiter = ',', required_unless_present = "fails")]
    holds: Vec<String>,
    /// Invariants that do not
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    fails: Vec<String>,
    #[command(flatten)]
    why: RequiredReason,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let holds = args.holds.into_iter().map(|id| (id, true));
    let fails = args.fails.into_iter().map(|id| (id, false));
    let invariants: Vec<_> = holds.chain(fails).collect();
    app.ui.scored(&app.project()?.attest(candidate(&args.id)?, &invariants, &args.why.reason)?)
}

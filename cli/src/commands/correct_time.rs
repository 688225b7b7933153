use evoledger_engine::{ErrorCode, Seq};

use crate::app::App;
use crate::args::RequiredReason;
use crate::failure::{Failure, Outcome};

/// Correct the time of the latest records, after a clock ran ahead
#[derive(clap::Args)]
#[command(after_help = "\
The records stay as they are, and the audit view shows both times.

Example:
  evoledger correct-time --reason \"The build agent's clock was a year ahead\"")]
pub(crate) struct Args {
    /// The first record with a wrong time [default: the first from the future]
    #[arg(long, value_name = "SEQ")]
    from: Option<u64>,
    /// The time that it and all later records count as [default: now]
    #[arg(long, value_name = "WHEN")]
    at: Option<String>,
    #[command(flatten)]
    why: RequiredReason,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let not_a_time = || {
        Failure::input(
            ErrorCode::InvalidInput,
            "--at needs a time here, not a seq",
            "give one such as 2h",
        )
    };
    let at =
        app.when(args.at.as_deref())?.map(|at| at.start().ok_or_else(not_a_time)).transpose()?;
    app.ui.receipt(&app.project()?.correct_time(args.from.map(Seq), at, &args.why.reason)?, "")
}

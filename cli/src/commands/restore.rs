use evoledger_engine::skills::Restoration;

use crate::app::App;
use crate::args::Reason;
use crate::failure::Outcome;

/// Bring back an archived or lost skill, or any version that has been live
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  evoledger restore old-deploy
  evoledger restore pdf --at 2026-03-31 --reason \"The last one that handled scans\"")]
pub(crate) struct Args {
    /// The skills
    #[arg(value_name = "SKILL", required = true)]
    skills: Vec<String>,
    /// As they were at this moment [default: as they last were]
    #[arg(long, value_name = "WHEN")]
    at: Option<String>,
    /// The version whose hash starts with this
    #[arg(long, value_name = "HASH", conflicts_with = "at")]
    version: Option<String>,
    #[command(flatten)]
    reason: Reason,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let mut request = Restoration::default();
    request.at = app.when(args.at.as_deref())?;
    request.reason = args.reason.text().map(str::to_owned);
    request.skills = args.skills;
    request.version = args.version;
    app.ui.receipt(&app.project()?.restore(&request)?, "")
}

use evoledger_engine::Approval;

use crate::app::App;
use crate::args::{Reason, candidates, motion, prose};
use crate::failure::Outcome;

/// Promote candidates and install them: all of them, or none
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  evoledger approve c-3                              On a verdict of accept
  evoledger approve c-4 --reason \"Read the diff\"     Under the review rule
  evoledger approve c-7 --accept-risk \"The hook only runs our formatter\"
  evoledger approve c-5 c-6 --override \"Outage fix; evals to follow\"")]
pub(crate) struct Args {
    /// The candidates, or one motion
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
    #[command(flatten)]
    reason: Reason,
    /// Promote what its rule does not accept; the audit view shows an override
    #[arg(long = "override", value_name = "REASON", allow_hyphen_values = true, value_parser = prose)]
    override_reason: Option<String>,
    /// Go on despite a high finding; the audit view shows that the risk was accepted
    #[arg(long, value_name = "REASON", allow_hyphen_values = true, value_parser = prose)]
    accept_risk: Option<String>,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    if let Some(id) = motion(&args.ids)? {
        return app.ui.receipt(
            &app.project()?
                .approve_motion(id, args.reason.text().or(args.override_reason.as_deref()))?,
            "",
        );
    }
    let mut approval = Approval::of(candidates(&args.ids)?);
    approval.reason = args.reason.text().map(str::to_owned);
    approval.override_reason = args.override_reason;
    approval.accept_risk = args.accept_risk;
    app.ui.receipt(&app.project()?.approve(&approval)?, "")
}

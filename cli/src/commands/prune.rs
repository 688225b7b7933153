use std::time::Duration;

use evoledger_engine::ErrorCode;

use crate::app::App;
use crate::args::{Reason, days};
use crate::failure::{Failure, Outcome};
use crate::output::words::count;

/// Reject the candidates that have waited too long, after asking
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  evoledger prune --older-than 7
  evoledger prune --older-than 30 --yes   In a script")]
pub(crate) struct Args {
    /// How long a pending or stale candidate has waited
    #[arg(long, value_name = "DAYS", value_parser = days)]
    older_than: Duration,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Only list them
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
    #[command(flatten)]
    reason: Reason,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let project = app.project()?;
    let old = project.waiting_for(args.older_than)?;
    let (ids, idle): (Vec<_>, _) =
        (old.iter().map(|c| c.id).collect(), "Nothing has waited that long.");
    if args.dry_run {
        return app.ui.report(&old, |page| {
            if old.is_empty() { page.line([idle]) } else { super::list::table(page, &old) }
        });
    }
    if !old.is_empty() && !args.yes {
        app.ui.text(|page| super::list::table(page, &old))?;
        let names = ids.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        let question = format!("Reject {} ({names})?", count(old.len(), "candidate"));
        match app.ui.confirm(&question) {
            Some(true) => {}
            Some(false) => {
                return app.ui.receipt(&project.reject(&[], None)?, "Nothing was rejected.");
            }
            None => {
                let message =
                    format!("there is no terminal to ask at, so {names} stayed in the inbox");
                return Err(Failure::usage(
                    ErrorCode::ConfirmationRequired,
                    message,
                    "add --yes to reject them",
                ));
            }
        }
    }
    let waited =
        format!("Pruned: waited more than {} days.", args.older_than.as_secs_f64() / 86_400.0);
    app.ui.receipt(&project.reject(&ids, args.reason.text().or(Some(&waited)))?, idle)
}

use std::path::{Path, PathBuf};

use evoledger_engine::ErrorCode;
use evoledger_engine::views::Checkout;

use crate::app::App;
use crate::args::candidates;
use crate::failure::{Failure, Outcome};
use crate::output::words::quoted;

/// Merge stale candidates onto the live versions, as new candidates in their place
#[derive(clap::Args)]
#[command(after_help = "\
Of several, one that conflicts is left as it is, with a warning.

Examples:
  evoledger rebase c-5 c-6
  evoledger rebase --all
  evoledger rebase c-5 --to /tmp/merge    Settle a conflict by hand")]
pub(crate) struct Args {
    /// The stale candidates
    #[arg(value_name = "ID", required_unless_present = "all")]
    ids: Vec<String>,
    /// Every stale candidate
    #[arg(long, conflicts_with_all = ["ids", "to"])]
    all: bool,
    /// Write one candidate's merge into this empty directory instead, with any conflict markers
    #[arg(long, value_name = "DIR")]
    to: Option<PathBuf>,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let project = app.project()?;
    match (&candidates(&args.ids)?[..], args.to) {
        (ids, None) => app.ui.receipt(&project.rebase(ids)?, "Nothing was rebased."),
        ([id], Some(dir)) => {
            show_merge(app, &project.rebase_to(*id, &dir)?, &dir, &format!(" --rebased-from {id}"))
        }
        _ => Err(Failure::usage(ErrorCode::Usage, "--to takes one candidate", "name only one")),
    }
}

/// Says where a merge has been written, and how to propose it with these further `options`.
pub(super) fn show_merge(app: &App, written: &Checkout, dir: &Path, options: &str) -> Outcome {
    app.ui.warn(&written.warnings);
    app.ui.report(written, |page| {
        for path in written.skills.iter().map(|path| dir.join(path).display().to_string()) {
            page.line([format!("Wrote the merge to {path}")]);
            page.note(format!("When it is right: evoledger propose {}{options}", quoted(&path)));
        }
    })
}

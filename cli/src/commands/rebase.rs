use std::path::PathBuf;

use crate::app::App;
use crate::args::candidate;
use crate::failure::Outcome;
use crate::output::words::quoted;

/// Merge a stale candidate onto the live version, as a new candidate
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  evoledger rebase c-5
  evoledger rebase c-5 --to /tmp/merge    Settle a conflict by hand")]
pub(crate) struct Args {
    /// The stale candidate
    id: String,
    /// Write the merge into this empty directory instead, with any conflict markers
    #[arg(long, value_name = "DIR")]
    to: Option<PathBuf>,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let project = app.project()?;
    let id = candidate(&args.id)?;
    let Some(dir) = args.to else { return app.ui.receipt(&project.rebase(id)?, "") };
    let written = project.rebase_to(id, &dir)?;
    app.ui.warn(&written.warnings);
    app.ui.report(&written, |page| {
        for path in written.skills.iter().map(|path| dir.join(path).display().to_string()) {
            page.line([format!("Wrote the merge to {path}")]);
            page.note(format!(
                "When it is right: evoledger propose {} --rebased-from {id}",
                quoted(&path)
            ));
        }
    })
}

use std::path::PathBuf;

use crate::app::App;
use crate::args::candidate;
use crate::failure::Outcome;
use crate::output::words::{count, drift, moment};

/// Write a past state, or a candidate, into an empty directory
#[derive(clap::Args)]
#[command(after_help = "\
Skills are laid out as in their root. With several roots, each gets a folder.

Examples:
  evoledger checkout --at 2026-03-31 --to /tmp/march
  evoledger checkout --candidate c-4 --to /tmp/try")]
pub(crate) struct Args {
    /// The moment [default: now]
    #[arg(long, value_name = "WHEN")]
    at: Option<String>,
    /// Write this candidate instead
    #[arg(long, value_name = "ID", conflicts_with = "at")]
    candidate: Option<String>,
    /// A new or empty directory, outside every root
    #[arg(long, value_name = "DIR")]
    to: PathBuf,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let project = app.project()?;
    let written = match &args.candidate {
        Some(id) => project.checkout_candidate(candidate(id)?, &args.to)?,
        None => project.checkout(app.when(args.at.as_deref())?, &args.to)?,
    };
    app.ui.report(&written, |page| {
        let files = count(written.files, "file");
        page.line([match (written.moment, written.skills.first()) {
            (None, Some(path)) => format!("Wrote {files} to {}", args.to.join(path).display()),
            (None, None) => format!("Wrote no file to {}", args.to.display()),
            (Some(at), _) => {
                let skills = count(written.skills.len(), "skill");
                let at = moment(at);
                format!("Wrote {skills} ({files}) to {}, as of {at}", args.to.display())
            }
        }]);
    })?;
    app.ui.warn(&written.warnings);
    app.ui.warn(&written.drift.iter().map(drift).collect::<Vec<_>>());
    Ok(())
}

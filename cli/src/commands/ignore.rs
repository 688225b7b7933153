use crate::app::App;
use crate::args::Reason;
use crate::failure::Outcome;

/// Show or change the files that are no part of any skill
#[derive(clap::Args)]
#[command(after_help = "\
The list works like a .gitignore at the top of each root. Ignored files are
never recorded, and survive every install.

Examples:
  evoledger ignore
  evoledger ignore add '*.log' pdf/samples/
  evoledger ignore remove node_modules")]
pub(crate) struct Args {
    #[command(subcommand)]
    change: Option<Change>,
    #[command(flatten)]
    reason: Reason,
}

#[derive(clap::Subcommand)]
enum Change {
    /// Ignore more
    Add {
        /// The patterns
        #[arg(value_name = "PATTERN", required = true)]
        patterns: Vec<String>,
    },
    /// Stop ignoring
    Remove {
        /// The patterns, as they are listed
        #[arg(value_name = "PATTERN", required = true)]
        patterns: Vec<String>,
    },
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let project = app.project()?;
    let reason = args.reason.text();
    let receipt = match args.change {
        Some(Change::Add { patterns }) => project.add_ignore(&patterns, reason)?,
        Some(Change::Remove { patterns }) => project.remove_ignore(&patterns, reason)?,
        None => {
            let patterns = project.ignored()?;
            return app.ui.report(&patterns, |page| {
                patterns.iter().for_each(|pattern| page.line([pattern]))
            });
        }
    };
    app.ui.receipt(&receipt, "That is ignored already.")
}

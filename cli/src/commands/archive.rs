use std::time::Duration;

use crate::app::App;
use crate::args::{Reason, days};
use crate::failure::Outcome;
use crate::output::words::time;

/// Take skills out of their roots; `restore` brings them back
#[derive(clap::Args)]
#[command(after_help = "\
Age is the time since a skill last changed, not since it was last used.

Examples:
  evoledger archive old-deploy --reason \"Replaced by deploy\"
  evoledger archive --older-than 180 --dry-run")]
pub(crate) struct Args {
    /// The skills
    #[arg(
        value_name = "SKILL",
        required_unless_present = "older_than",
        conflicts_with = "older_than"
    )]
    skills: Vec<String>,
    /// Every skill that has not changed for this long
    #[arg(long, value_name = "DAYS", value_parser = days)]
    older_than: Option<Duration>,
    /// Only list the skills that are that old
    #[arg(long, conflicts_with = "skills")]
    dry_run: bool,
    #[command(flatten)]
    reason: Reason,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let project = app.project()?;
    let idle = "No skill is that old.";
    let Some(age) = args.older_than else {
        return app.ui.receipt(&project.archive(&args.skills, args.reason.text())?, "");
    };
    let old = project.unchanged_for(age)?;
    let paths: Vec<_> =
        old.iter().map(|entry| format!("{}/{}", entry.skill.root, entry.skill.path)).collect();
    if args.dry_run {
        let rows = paths.iter().zip(&old).map(|(path, entry)| [path.into(), time(entry.at).into()]);
        return app.ui.report(&old, |page| {
            if old.is_empty() {
                page.line([idle])
            } else {
                page.table(["SKILL", "ON RECORD SINCE"], rows)
            }
        });
    }
    let unchanged = format!("Unchanged for more than {} days.", age.as_secs_f64() / 86_400.0);
    app.ui.receipt(&project.archive(&paths, args.reason.text().or(Some(&unchanged)))?, idle)
}

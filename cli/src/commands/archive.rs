use std::time::Duration;

use crate::app::App;
use crate::args::{Reason, days};
use crate::failure::Outcome;
use crate::output::words::{optional, time};

/// Take skills out of their roots; `restore` brings them back
#[derive(clap::Args)]
#[command(after_help = "\
Use is what the sessions on record say, so a machine that records none does not count.

Examples:
  evoledger archive old-deploy --reason \"Replaced by deploy\"
  evoledger archive --older-than 180 --dry-run
  evoledger archive --unused 90 --dry-run")]
pub(crate) struct Args {
    /// The skills
    #[arg(
        value_name = "SKILL",
        required_unless_present_any = ["older_than", "unused"],
        conflicts_with_all = ["older_than", "unused"]
    )]
    skills: Vec<String>,
    /// Every skill that has not changed for this long
    #[arg(long, value_name = "DAYS", value_parser = days)]
    older_than: Option<Duration>,
    /// Every skill that no session has loaded for this long
    #[arg(long, value_name = "DAYS", value_parser = days, conflicts_with = "older_than")]
    unused: Option<Duration>,
    /// Only list those skills
    #[arg(long, conflicts_with = "skills")]
    dry_run: bool,
    #[command(flatten)]
    reason: Reason,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let project = app.project()?;
    let (old, age, idle, how) = match (args.older_than, args.unused) {
        (Some(age), _) => (project.unchanged_for(age)?, age, "No skill is that old.", "Unchanged"),
        (_, Some(age)) => {
            (project.unused_for(age)?, age, "No skill has lain unused that long.", "Unused")
        }
        _ => return app.ui.receipt(&project.archive(&args.skills, args.reason.text())?, ""),
    };
    let paths: Vec<_> =
        old.iter().map(|entry| format!("{}/{}", entry.skill.root, entry.skill.path)).collect();
    if args.dry_run {
        let rows = paths.iter().zip(&old).map(|(path, entry)| {
            let used = entry.used.map(|used| used.last_used.map_or("never".into(), time));
            [path.into(), time(entry.at).into(), optional(used)]
        });
        return app.ui.report(&old, |page| {
            if old.is_empty() {
                page.line([idle])
            } else {
                page.table(["SKILL", "ON RECORD SINCE", "LAST USED"], rows)
            }
        });
    }
    let reason = format!("{how} for more than {} days.", age.as_secs_f64() / 86_400.0);
    app.ui.receipt(&project.archive(&paths, args.reason.text().or(Some(&reason)))?, idle)
}

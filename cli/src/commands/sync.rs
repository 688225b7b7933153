use crate::app::App;
use crate::failure::Outcome;
use crate::output::Tone;
use crate::output::words::{version, word};

/// Install the skills that are behind or missing on this machine
#[derive(clap::Args)]
#[command(after_help = "\
A hand edit is never overwritten. No key is needed. A machine that records sessions also sends those
that wait, and says what it has now.

Example:
  evoledger sync")]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, app: &App) -> Outcome {
    let project = app.project()?;
    let mut synced = project.sync()?;
    if let Err(error) = project.report_machine() {
        synced.warnings.push(format!("this machine's report waits to be sent: {error}"));
    }
    app.ui.warn(&synced.warnings);
    app.ui.report(&synced, |page| {
        for status in &synced.skills {
            let verb = if status.hash.is_some() { "Installed" } else { "Removed" };
            let hash = version(status.hash.or(status.disk_hash));
            page.line([
                Tone::Good.of(verb),
                format!(" {} {hash} (it was {})", status.skill.name, word(status.state)).into(),
            ]);
        }
        if synced.skills.is_empty() {
            page.line(["Nothing is behind or missing."]);
        }
    })
}

use evoledger_engine::ErrorCode;
use evoledger_engine::learning::Night;

use crate::app::App;
use crate::failure::{Failure, Outcome};
use crate::output::receipt::describe;
use crate::output::words::{self, count};
use crate::output::{Page, Tone};
use crate::runner_args::Runner;

/// Do all that needs no person, under one budget, and list what does
#[derive(clap::Args)]
#[command(after_help = "\
It captures edits, rebases what merges cleanly, replays what waits, and drafts cases where there are too
few. A candidate goes live only where policy says --auto. --max-cost is the budget of the whole pass.

Example:
  evoledger nightly --agent claude --max-cost 20")]
pub(crate) struct Args {
    #[command(flatten)]
    runner: Runner,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    crate::signals::tidy_up_on_signal()?;
    let project = app.project()?;
    let mut settings = args.runner.settings();
    // With no runner there is nothing to trust, and `nightly` itself reports any other fault.
    if let Ok(trust) = project.replay_trust(&settings) {
        settings.trust = settings.trust.or_else(|| app.agreed(&trust));
    }
    let night = project.nightly(&settings)?;
    app.ui.warn(&night.warnings);
    app.ui.report(&night, |page| render(page, &night))?;
    if night.failed.is_empty() {
        return Ok(());
    }
    let mut failure =
        Failure::input(ErrorCode::RunnerFailed, "some steps failed", night.failed.join("\n"));
    failure.after_output = true;
    Err(failure)
}

fn render(page: &mut Page, night: &Night) {
    let mut did =
        |verb: &str, what: String| page.line([Tone::Good.of(verb), format!(" {what}").into()]);
    for (verb, candidates) in [("Captured", &night.captured), ("Rebased", &night.rebased)] {
        for candidate in candidates {
            let from = candidate.rebased_from.map(|id| format!("{id} as ")).unwrap_or_default();
            did(verb, format!("{from}{}, {}", candidate.id, describe(candidate)));
        }
    }
    for candidate in &night.replayed {
        let verdict = candidate.verdict.map(|it| words::verdict(it, candidate.reported));
        did(
            "Replayed",
            format!("{} ({}): {}", candidate.id, candidate.skill, verdict.unwrap_or_default()),
        );
    }
    for id in &night.promoted {
        did("Promoted", format!("{id}, as policy allows"));
    }
    for drafted in &night.drafted {
        did(
            "Drafted",
            format!("{} for {}", count(drafted.past + drafted.written, "case"), drafted.skill),
        );
    }
    page.note(format!("Spent {:.2} of {:.2}.", night.spent, night.budget));
    if !night.needs_person.is_empty() {
        page.heading("For a person");
    }
    super::digest::render(page, &night.needs_person);
}

mod hook;

use std::time::Duration;

use evoledger_engine::ErrorCode;
use evoledger_engine::skills::{Capture, Captured};
use evoledger_engine::types::Origin;

use crate::app::App;
use crate::failure::{Failure, Outcome};
use crate::output::receipt::describe;
use crate::output::words::word;
use crate::output::{Page, Tone};

/// Turn edits made in place into an agent's candidates
#[derive(clap::Args)]
#[command(after_help = "\
Every edit is kept as drift. The cooldown and the minimum only put off its becoming a candidate.
It signs with an agent's key, changes no file, and prints nothing if there is nothing new.

Examples:
  evoledger capture --as nightly-agent
  evoledger capture --hook                As a hook of Claude Code or Codex")]
pub(crate) struct Args {
    /// Read a hook's JSON from standard input: note the session, guard live skills, and capture as a turn ends
    #[arg(long)]
    hook: bool,
    /// Or say how many succeeded [default: no minimum applies]
    #[arg(long, value_name = "N", conflicts_with = "hook")]
    tool_calls: Option<u32>,
    /// How many a turn needs to propose
    #[arg(long, value_name = "N", default_value_t = Capture::default().min_tool_calls)]
    min_tool_calls: u32,
    /// The least time between this agent's candidates for one skill
    #[arg(long, value_name = "MINUTES", default_value_t = Capture::default().cooldown.as_secs() / 60)]
    cooldown: u64,
    /// Do the part of a hook's work that takes the network
    #[arg(long, hide = true, conflicts_with = "hook")]
    background: bool,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let mut how = Capture::default();
    how.min_tool_calls = args.min_tool_calls;
    how.cooldown = Duration::from_secs(args.cooldown.saturating_mul(60));
    how.tool_calls = args.tool_calls;
    if args.hook || args.background || args.tool_calls.is_some() {
        how.origin = Origin::Fork;
    }
    if args.hook {
        return hook::run(how, app);
    } else if args.background {
        return hook::run_in_background(&how, app);
    }
    let captured = app.project_for_agent(app.env.channel)?.capture(&how)?;
    app.ui.warn(&captured.warnings);
    app.ui.report(&captured, |page| render(page, &captured))?;
    require_all_kept(&captured)
}

fn render(page: &mut Page, captured: &Captured) {
    for candidate in &captured.candidates {
        let cause = candidate.cause.as_ref().map_or(String::new(), |cause| format!(" ({cause})"));
        page.line([
            Tone::Good.of("Proposed"),
            format!(
                " {}, {}: {}{cause}",
                candidate.id,
                describe(candidate),
                word(candidate.status)
            )
            .into(),
        ]);
    }
    for name in captured.held.iter().filter_map(|entry| entry.skill.as_ref()) {
        page.line([
            Tone::Notice.of("Kept"),
            format!(" the edit to {name}, which is not a candidate yet").into(),
        ]);
    }
}

fn require_all_kept(captured: &Captured) -> Outcome {
    if captured.failed.is_empty() {
        return Ok(());
    }
    let mut failure = Failure::input(
        ErrorCode::NotCaptured,
        "some edits are not on record",
        captured.failed.join("\n"),
    );
    failure.after_output = true;
    Err(failure)
}

use std::io::{self, IsTerminal};
use std::time::Duration;

use evoledger_engine::ErrorCode;
use evoledger_engine::skills::Capture;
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
  evoledger capture --hook                As the Stop hook of Claude Code or Codex")]
pub(crate) struct Args {
    /// Read a stop hook's JSON from standard input, and count the turn's tool calls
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
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let mut how = Capture::default();
    how.min_tool_calls = args.min_tool_calls;
    how.cooldown = Duration::from_secs(args.cooldown.saturating_mul(60));
    how.tool_calls = if args.hook && !io::stdin().is_terminal() {
        evoledger_formats::transcript::tool_calls(io::stdin())
    } else {
        args.tool_calls
    };
    if args.hook || args.tool_calls.is_some() {
        how.origin = Origin::Fork;
    }
    let captured = app.project_for_agent(app.env.channel)?.capture(&how)?;
    if captured.seq.is_some() || !args.hook {
        app.ui.warn(&captured.warnings);
    }
    let render = |page: &mut Page| {
        for candidate in &captured.candidates {
            let cause =
                candidate.cause.as_ref().map_or(String::new(), |cause| format!(" ({cause})"));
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
    };
    // An agent reads a hook's standard output as a command to itself.
    if args.hook && !app.ui.is_json() {
        app.ui.aside(render);
    } else {
        app.ui.report(&captured, render)?;
    }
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

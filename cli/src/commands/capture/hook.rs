//! `capture --hook`, which is the one command behind all of an agent's hooks.
//!
//! An agent reads a hook's standard output as an answer, so all else goes to standard error. What
//! takes the network is left to a process of its own, which the agent does not wait for.

use std::io::{self, IsTerminal};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use evoledger_engine::skills::{Capture, Captured};
use evoledger_engine::types::{Call, Occasion};
use evoledger_engine::{ErrorCode, Project, platform};
use evoledger_formats::hook::{after_sync, denial, message};
use serde_json::Value;

use super::{render, require_all_kept};
use crate::app::App;
use crate::failure::{Failure, Outcome};

/// How long a session that starts with a sync waits for it. After that, the sync goes on beside it.
const SYNC_PATIENCE: Duration = Duration::from_secs(5);

/// Only an edit that cannot be kept is a failure, and neither agent ends a turn for that.
pub(super) fn run(how: Capture, app: &App) -> Outcome {
    let call = if io::stdin().is_terminal() {
        Call::read(io::empty())
    } else {
        Call::read(io::stdin().lock())
    };
    let captured = match respond(&call, how, app) {
        Ok(captured) => captured,
        Err(failure) if call.occasion == Occasion::Start => {
            let text = format!(
                "evoledger could not check the skills here: {}; {}",
                failure.message, failure.hint
            );
            return answer(app, &message(&text));
        }
        Err(failure) => {
            app.ui.aside(|page| page.failure(&failure));
            return Ok(());
        }
    };
    if captured.seq.is_some() {
        app.ui.warn(&captured.warnings);
    }
    if app.ui.is_json() {
        app.ui.report(&captured, |_| ())?;
    } else {
        app.ui.aside(|page| render(page, &captured));
    }
    require_all_kept(&captured)
}

/// Captures, which also fetches, and then sends the outbox if it is due.
pub(super) fn run_in_background(how: &Capture, app: &App) -> Outcome {
    let project = app.project_for_agent(app.env.channel)?;
    let Some(_turn) = project.take_turn()? else { return Ok(()) };
    let captured = project.capture(how);
    project.send_sessions_if_due()?;
    Ok(captured.map(drop)?)
}

fn respond(call: &Call, mut how: Capture, app: &App) -> Outcome<Captured> {
    let open = || app.project_for_agent(app.env.channel);
    if let Occasion::Writing(paths) = &call.occasion {
        if !paths.is_empty()
            && let Some(reason) = open()?.refuse_edit(paths)?
        {
            answer(app, &denial(&reason))?;
        }
        return Ok(Captured::default());
    }
    let project = open()?;
    let is_start = call.occasion == Occasion::Start;
    let syncs = is_start && project.hook_settings()?.is_some_and(|settings| settings.sync);
    if syncs {
        sync_first(&project, app)?;
    }
    let noted = project.note_session(call)?;
    let is_stop = call.occasion == Occasion::Stop;
    // Outside a turn's end an edit is only kept, as one of a turn that did nothing would be.
    how.tool_calls = if is_stop { noted.tool_calls } else { Some(0) };
    let wants_capture = is_stop && noted.has_edits;
    let mut captured = Captured::default();
    if noted.would_wait {
        if is_start || wants_capture || noted.is_due {
            start_in_background(&project, &how, app)?;
        }
    } else {
        if wants_capture {
            captured = project.capture(&how)?;
        }
        if let Err(error) = project.send_sessions_if_due() {
            app.ui.warn(&[format!("this machine's sessions wait to be sent: {error}")]);
        }
    }
    let text = noted.message.as_deref();
    let agent = call.session.as_ref().map(|(_, agent)| *agent);
    if let Some(reply) = if syncs { after_sync(agent, text) } else { text.map(message) } {
        answer(app, &reply)?;
    }
    Ok(captured)
}

fn answer(app: &App, answer: &Value) -> Outcome {
    if app.ui.is_json() { Ok(()) } else { app.ui.raw(format!("{answer}\n").as_bytes()) }
}

fn sync_first(project: &Project, app: &App) -> Outcome {
    let mut sync = start(project, app, &["sync".into()])?;
    let started = Instant::now();
    while started.elapsed() < SYNC_PATIENCE && matches!(sync.try_wait(), Ok(None)) {
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(())
}

fn start_in_background(project: &Project, how: &Capture, app: &App) -> Outcome {
    let mut words = vec![
        "capture".into(),
        "--background".into(),
        format!("--min-tool-calls={}", how.min_tool_calls),
        format!("--cooldown={}", how.cooldown.as_secs() / 60),
    ];
    words.extend(how.tool_calls.map(|calls| format!("--tool-calls={calls}")));
    start(project, app, &words).map(drop)
}

/// Starts this program again, with none of the hook's streams and outside its process group, so that
/// the agent neither waits for it nor ends it.
fn start(project: &Project, app: &App, words: &[String]) -> Outcome<Child> {
    let started = std::env::current_exe().and_then(|program| {
        let mut command = Command::new(program);
        command.args(words).args(app.env.actor.iter().map(|name| format!("--as={name}")));
        // A database's address may hold a password, which other users could read among the arguments.
        match &app.env.ledger {
            Some(ledger) => command.env("EVOLEDGER_LEDGER", ledger),
            None => command.current_dir(project.dir()),
        };
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        platform::set_apart(&mut command).spawn()
    });
    started.map_err(|error| {
        Failure::input(
            ErrorCode::Io,
            format!("cannot start a process: {error}"),
            "run `evoledger sync` yourself",
        )
    })
}

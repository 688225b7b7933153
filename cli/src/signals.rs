//! Tidying up when a command that runs replays is told to stop.

use evoledger_engine::ErrorCode;
use evoledger_engine::evidence::abandon_replays;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::failure::{Failure, Outcome};

/// From now on, a signal that would end this process first ends the runners and removes the
/// temporary copies of skills. The process then dies of that signal, as its parent expects.
pub(crate) fn tidy_up_on_signal() -> Outcome {
    let ignored = ignored_signals();
    let wanted = [SIGTERM, SIGINT, SIGQUIT, SIGHUP].into_iter().filter(|signal| match ignored {
        Some(mask) => mask & (1 << (signal - 1)) == 0,
        // Handling a hang-up that is being ignored would undo `nohup`.
        None => *signal != SIGHUP,
    });
    let watching = Signals::new(wanted).and_then(|mut signals| {
        std::thread::Builder::new().spawn(move || {
            if let Some(signal) = signals.forever().next() {
                abandon_replays(|| die_of(signal));
            }
        })
    });
    watching.map(drop).map_err(|error| {
        let hint = "raise the limits on open files and on threads";
        Failure::input(ErrorCode::Io, format!("cannot watch for signals: {error}"), hint)
    })
}

fn die_of(signal: i32) -> ! {
    // The first process in a container cannot be ended by a signal of its own.
    if std::process::id() != 1 {
        let _ = emulate_default_handler(signal);
    }
    std::process::exit(128 + signal)
}

/// Returns the signals that this process was started to ignore, with bit 0 for signal 1. Only Linux
/// tells this without unsafe code.
fn ignored_signals() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    u64::from_str_radix(mask.trim(), 16).ok()
}

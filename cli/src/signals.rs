//! Tidying up when a command that runs replays is told to stop.

use evoledger_engine::evidence::abandon_replays;
use evoledger_engine::{ErrorCode, platform};

use crate::failure::{Failure, Outcome};

/// From now on, a signal that would end this process first ends the runners and removes the
/// temporary copies of skills.
pub(crate) fn tidy_up_on_signal() -> Outcome {
    platform::on_stop_signal(|exit| abandon_replays(exit)).map_err(|error| {
        let hint = "raise the limits on open files and on threads";
        Failure::input(ErrorCode::Io, format!("cannot watch for signals: {error}"), hint)
    })
}

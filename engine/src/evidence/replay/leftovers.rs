//! Keeping track of what a replay would leave behind if this process were ended: the programs that
//! it is running, and its temporary copies of skills.
//!
//! A signal ends a process without running destructors, and ends the whole of it, so the list is
//! one for the whole process. The ledger and the journal need no such care, since both survive a
//! crash at any moment.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustix::process::{
    Pid, Signal, WaitOptions, kill_process_group, test_kill_process_group, waitpgid,
};
use tokio::process::{Child, Command};

/// How long programs have to tidy up after themselves before they are killed.
const GRACE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(10);

static LEFTOVERS: Mutex<Leftovers> =
    Mutex::new(Leftovers { groups: Vec::new(), folders: Vec::new() });

struct Leftovers {
    groups: Vec<Pid>,
    folders: Vec<PathBuf>,
}

fn leftovers() -> MutexGuard<'static, Leftovers> {
    LEFTOVERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends every program that a replay in this process is running, removes the temporary copies of
/// skills, and then calls `exit`, which should end the process. Call it from a thread of your own
/// when a signal arrives.
///
/// Replays are held up until `exit` returns, so that a program which was ended here is never saved
/// as a failed trial.
pub fn abandon_replays(exit: impl FnOnce()) {
    let mut leftovers = leftovers();
    // A program may have ended by itself at any point, so errors here are expected.
    for group in &leftovers.groups {
        let _ = kill_process_group(*group, Signal::TERM);
    }
    let deadline = Instant::now() + GRACE;
    while !leftovers.groups.is_empty() && Instant::now() < deadline {
        std::thread::sleep(POLL);
        leftovers.groups.retain(|group| {
            // A process that has ended stays in its group until its parent waits for it.
            let _ = waitpgid(*group, WaitOptions::NOHANG);
            test_kill_process_group(*group).is_ok()
        });
    }
    for group in &leftovers.groups {
        let _ = kill_process_group(*group, Signal::KILL);
    }
    for folder in &leftovers.folders {
        let _ = std::fs::remove_dir_all(folder);
    }
    exit();
}

/// Notes `folder` as a temporary one, and calls `write` to fill it. [`abandon_replays`] waits for
/// `write`, so no file appears after the folder has been removed.
pub(super) fn fill_temporary_folder<T>(folder: &Path, write: impl FnOnce() -> T) -> T {
    let mut leftovers = leftovers();
    leftovers.folders.retain(|known| known != folder && known.exists());
    leftovers.folders.push(folder.to_owned());
    write()
}

/// A running program together with all that it starts in turn, such as the agent that a shell
/// script runs. Dropping it kills them all, unless it has been released.
pub(super) struct ProcessGroup {
    id: Option<Pid>,
    is_released: bool,
}

impl ProcessGroup {
    /// Starts `command` in a process group of its own.
    pub(super) fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let mut leftovers = leftovers();
        let child = command.process_group(0).spawn()?;
        let id = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        leftovers.groups.extend(id);
        Ok((child, Self { id, is_released: false }))
    }

    /// Lets go of a program that has ended by itself. Whatever it left running, such as a server
    /// for later trials, goes on.
    pub(super) fn release(mut self) {
        self.is_released = true;
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let mut leftovers = leftovers();
        leftovers.groups.retain(|group| Some(*group) != self.id);
        if let Some(id) = self.id.filter(|_| !self.is_released) {
            let _ = kill_process_group(id, Signal::KILL);
        }
    }
}

//! Keeping track of what a replay would leave behind if this process were ended: the programs that
//! it is running, and its temporary copies of skills.
//!
//! A signal ends a process without running destructors, and ends the whole of it, so the list is
//! one for the whole process. The ledger and the journal need no such care, since both survive a
//! crash at any moment.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use evoledger_ledger::platform::{ProcessTree, spawn_tree};
use tokio::process::{Child, Command};

/// How long programs have to tidy up after themselves before they are killed.
const GRACE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(10);

static LEFTOVERS: Mutex<Leftovers> =
    Mutex::new(Leftovers { started: 0, groups: BTreeMap::new(), folders: Vec::new() });

struct Leftovers {
    /// How many programs have been started, which numbers them.
    started: u64,
    groups: BTreeMap<u64, ProcessTree>,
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
    leftovers.groups.values_mut().for_each(ProcessTree::ask_to_end);
    let deadline = Instant::now() + GRACE;
    while !leftovers.groups.is_empty() && Instant::now() < deadline {
        std::thread::sleep(POLL);
        leftovers.groups.retain(|_, group| group.is_running());
    }
    leftovers.groups.clear();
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
pub(super) struct ProcessGroup(u64);

impl ProcessGroup {
    pub(super) fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let mut leftovers = leftovers();
        let (child, tree) = spawn_tree(command)?;
        leftovers.started += 1;
        let number = leftovers.started;
        leftovers.groups.insert(number, tree);
        Ok((child, Self(number)))
    }

    /// Lets go of a program that has ended by itself. Whatever it left running, such as a server
    /// for later trials, goes on.
    pub(super) fn release(self) {
        let tree = leftovers().groups.remove(&self.0);
        tree.into_iter().for_each(ProcessTree::release);
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        leftovers().groups.remove(&self.0);
    }
}

//! Starting and ending programs, this one included.

use std::io;
use std::process::Command;

#[cfg(unix)]
use rustix::process::{self as unix, Pid, Signal};
use signal_hook::consts::{SIGINT, SIGTERM};

/// This machine's name.
pub fn host_name() -> String {
    cfg_select! {
        unix => { rustix::system::uname().nodename().to_string_lossy().into_owned() }
        windows => { std::env::var("COMPUTERNAME").unwrap_or_default() }
    }
}

/// Runs a program's `main` with 8 MiB of stack, as Unix gives it. Windows gives 1 MiB.
pub fn with_full_stack<T: Send + 'static>(main: fn() -> T) -> T {
    if cfg!(unix) {
        return main();
    }
    let thread = std::thread::Builder::new().stack_size(8 << 20).spawn(main);
    let ended = thread.expect("a program that has just started can start a thread").join();
    ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Keeps a command out of this program's process group, so that a signal to that does not reach it.
pub fn set_apart(command: &mut Command) -> &mut Command {
    cfg_select! {
        unix => { std::os::unix::process::CommandExt::process_group(command, 0) }
        windows => {
            const NEW_PROCESS_GROUP: u32 = 0x200;
            std::os::windows::process::CommandExt::creation_flags(command, NEW_PROCESS_GROUP)
        }
    }
}

/// Tells a child that has not been waited for to end. On Unix it may tidy up first.
pub(crate) fn terminate(child: u32) {
    cfg_select! {
        unix => {
            let _ = pid(child).map(|child| unix::kill_process(child, Signal::TERM));
        }
        windows => {
            let _ = Command::new("taskkill").args(["/T", "/F", "/PID", &child.to_string()]).output();
        }
    }
}

#[cfg(unix)]
fn pid(id: u32) -> Option<Pid> {
    Pid::from_raw(id.try_into().ok()?)
}

/// A running program with all that it starts in turn: a process group, or a job on Windows. Dropping
/// it kills them all, unless it has been released.
#[derive(Debug)]
pub struct ProcessTree(Option<Group>);

#[cfg(unix)]
type Group = Pid;
#[cfg(windows)]
type Group = win32job::Job;

/// Starts `command` as the top of a new [`ProcessTree`].
pub fn spawn_tree(
    command: &mut tokio::process::Command,
) -> io::Result<(tokio::process::Child, ProcessTree)> {
    set_apart(command.as_std_mut());
    let child = command.spawn()?;
    let group = cfg_select! {
        unix => { child.id().and_then(pid) }
        windows => {{
            let mut limits = win32job::ExtendedLimitInfo::new();
            let job = Group::create_with_limit_info(limits.limit_kill_on_job_close())?;
            // This fails for a program that has ended already.
            child.raw_handle().and_then(|it| job.assign_process(it as isize).ok()).map(|()| job)
        }}
    };
    Ok((child, ProcessTree(group)))
}

impl ProcessTree {
    /// Asks the programs to end. On Windows, which has no way to ask, it kills them.
    pub fn ask_to_end(&mut self) {
        cfg_select! {
            unix => {
                let _ = self.0.map(|group| unix::kill_process_group(group, Signal::TERM));
            }
            windows => { self.0 = None; }
        }
    }

    /// Whether any program is left, after [`Self::ask_to_end`].
    pub fn is_running(&mut self) -> bool {
        #[cfg(unix)]
        self.0.take_if(|group| {
            // A process that has ended stays in its group until its parent waits for it.
            let _ = unix::waitpgid(*group, unix::WaitOptions::NOHANG);
            unix::test_kill_process_group(*group).is_err()
        });
        self.0.is_some()
    }

    /// Lets the programs that are left go on.
    pub fn release(mut self) {
        #[cfg(windows)]
        if let Some(job) = &self.0 {
            let _ = job.set_extended_limit_info(&win32job::ExtendedLimitInfo::new());
        }
        self.0 = None;
    }
}

#[cfg(unix)]
impl Drop for ProcessTree {
    fn drop(&mut self) {
        let _ = self.0.map(|group| unix::kill_process_group(group, Signal::KILL));
    }
}

/// From now on, a signal that would end this process calls `tidy_up` on a thread of its own instead.
/// That is given a function which makes the process die of the signal, as its parent expects.
pub fn on_stop_signal(tidy_up: fn(&dyn Fn())) -> io::Result<()> {
    let mut next_signal = watch_signals()?;
    let watch = move || {
        let Some(signal) = next_signal() else { return };
        tidy_up(&|| {
            // The first process in a container cannot be ended by a signal of its own.
            if std::process::id() != 1 {
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
            std::process::exit(128 + signal)
        });
    };
    std::thread::Builder::new().spawn(watch).map(drop)
}

#[cfg(unix)]
fn watch_signals() -> io::Result<impl FnMut() -> Option<i32>> {
    use signal_hook::consts::{SIGHUP, SIGQUIT};
    // The signals that this process was started to ignore, with bit 0 for signal 1. Only Linux tells
    // this without unsafe code.
    let ignored = std::fs::read_to_string("/proc/self/status").ok().and_then(|status| {
        let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
        u64::from_str_radix(mask.trim(), 16).ok()
    });
    let wanted = [SIGTERM, SIGINT, SIGQUIT, SIGHUP].into_iter().filter(|signal| match ignored {
        Some(mask) => mask & (1 << (signal - 1)) == 0,
        // Handling a hang-up that is being ignored would undo `nohup`.
        None => *signal != SIGHUP,
    });
    let mut signals = signal_hook::iterator::Signals::new(wanted)?;
    Ok(move || signals.forever().next())
}

#[cfg(windows)]
fn watch_signals() -> io::Result<impl FnMut() -> Option<i32>> {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};
    let caught = Arc::new(AtomicUsize::new(0));
    for signal in [SIGTERM, SIGINT] {
        signal_hook::flag::register_usize(signal, Arc::clone(&caught), signal as usize)?;
    }
    Ok(move || {
        while caught.load(Ordering::SeqCst) == 0 {
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        caught.load(Ordering::SeqCst).try_into().ok()
    })
}

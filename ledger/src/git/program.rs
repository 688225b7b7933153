//! Running the git program.

use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use crate::{Error, GitFault, platform, without_passwords};

/// A git command that runs in `dir`, in English, with no hooks, file monitor or replaced objects.
pub fn command(dir: &Path) -> Command {
    let mut git = Command::new("git");
    git.arg("-C").arg(dir);
    git.args(["--no-replace-objects", "--no-optional-locks", "--literal-pathspecs"]);
    git.args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"]);
    // Inside a hook, these would name another repository than the one that is meant.
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"] {
        git.env_remove(name);
    }
    git.env("LANGUAGE", "en").env("LC_ALL", "C").stdin(Stdio::null());
    git
}

/// The error for a git that is missing, or that cannot read the repository.
pub(super) fn unusable(why: impl std::fmt::Display) -> Error {
    Error::Git(GitFault::Unusable, format!("cannot read from git: {why}"))
}

/// Runs a git command and returns its standard output. Fails if the command does.
pub fn output(git: &mut Command) -> Result<Vec<u8>, Error> {
    let output = git.output().map_err(unusable)?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    Err(unusable(summarise(&String::from_utf8_lossy(&output.stderr))))
}

/// Runs a git command that fetches from a remote, for at most `timeout`.
pub fn fetch(git: &mut Command, timeout: Duration) -> Result<(), Error> {
    run_remote(git, timeout)?
        .map_err(|printed| Error::Git(GitFault::Unreachable, summarise(&printed)))
}

/// Reduces git's error output to one line, without its advice or any password.
pub(super) fn summarise(printed: &str) -> String {
    const LINES: usize = 3;
    const NOISE: [&str; 6] =
        ["hint:", "To ", "Done", "error: failed to push", "Please make sure", "and the repository"];
    let lines = printed
        .lines()
        .map(|line| line.trim().trim_start_matches("fatal: "))
        .filter(|line| !line.is_empty() && !NOISE.iter().any(|noise| line.starts_with(noise)))
        .map(|line| {
            line.strip_prefix("!\t").and_then(|rest| rest.split('\t').nth(1)).unwrap_or(line)
        });
    match lines.take(LINES).collect::<Vec<_>>().join("; ") {
        summary if summary.is_empty() => "git was stopped".into(),
        summary => without_passwords(&summary),
    }
}

/// Runs a git command that talks to a remote, for at most `timeout`. The outer error means that git
/// could not be run. The inner one holds all that git printed before it failed.
pub(super) fn run_remote(
    git: &mut Command,
    timeout: Duration,
) -> Result<Result<(), String>, Error> {
    // The output goes to a file, because a shared ssh connection would hold a pipe open after git
    // ends.
    let mut transcript = tempfile::tempfile().map_err(unusable)?;
    git.stdout(transcript.try_clone().map_err(unusable)?);
    git.stderr(transcript.try_clone().map_err(unusable)?);
    let mut child = git.spawn().map_err(unusable)?;
    let pid = child.id();
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(child.wait()));
    let Ok(status) = receiver.recv_timeout(timeout) else {
        platform::terminate(pid);
        return Ok(Err(format!("there was no answer in {} seconds", timeout.as_secs())));
    };
    if status.map_err(unusable)?.success() {
        return Ok(Ok(()));
    }
    let mut printed = Vec::new();
    transcript.rewind().and_then(|()| transcript.read_to_end(&mut printed)).map_err(unusable)?;
    Ok(Err(String::from_utf8_lossy(&printed).into_owned()))
}

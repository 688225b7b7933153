//! Running the git program.

use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::{Error, GitFault, without_passwords};

/// Git in `dir`, with no hook, monitor or replaced object in its way, and its messages in English.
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

/// Git is missing, or cannot read the repository.
pub(super) fn unusable(why: impl std::fmt::Display) -> Error {
    Error::Git(GitFault::Unusable, format!("cannot read from git: {why}"))
}

/// What a command prints. It must succeed.
pub fn output(git: &mut Command) -> Result<Vec<u8>, Error> {
    let output = git.output().map_err(unusable)?;
    if output.status.success() {
        return Ok(output.stdout);
    }
    Err(unusable(gist(&String::from_utf8_lossy(&output.stderr))))
}

/// Git's complaint in one line, without its advice or any password.
pub(super) fn gist(said: &str) -> String {
    const LINES: usize = 3;
    const NOISE: [&str; 6] =
        ["hint:", "To ", "Done", "error: failed to push", "Please make sure", "and the repository"];
    let lines = said
        .lines()
        .map(|line| line.trim().trim_start_matches("fatal: "))
        .filter(|line| !line.is_empty() && !NOISE.iter().any(|noise| line.starts_with(noise)))
        .map(|line| {
            line.strip_prefix("!\t").and_then(|rest| rest.split('\t').nth(1)).unwrap_or(line)
        });
    match lines.take(LINES).collect::<Vec<_>>().join("; ") {
        gist if gist.is_empty() => "git was stopped".into(),
        gist => without_passwords(&gist),
    }
}

/// Runs a command that talks to a remote, for at most `patience`. If it fails, returns all it said.
pub(super) fn converse(git: &mut Command, patience: Duration) -> Result<Result<(), String>, Error> {
    // Not a pipe: a shared ssh connection would hold that open after git has ended.
    let mut transcript = tempfile::tempfile().map_err(unusable)?;
    git.stdout(transcript.try_clone().map_err(unusable)?);
    git.stderr(transcript.try_clone().map_err(unusable)?);
    let mut child = git.spawn().map_err(unusable)?;
    let (pid, (ended, end)) = (Pid::from_child(&child), mpsc::channel());
    std::thread::spawn(move || ended.send(child.wait()));
    let Ok(status) = end.recv_timeout(patience) else {
        // On this signal, git takes its lock files away.
        let _ = kill_process(pid, Signal::TERM);
        return Ok(Err(format!("there was no answer in {} seconds", patience.as_secs())));
    };
    if status.map_err(unusable)?.success() {
        return Ok(Ok(()));
    }
    let mut said = Vec::new();
    transcript.rewind().and_then(|()| transcript.read_to_end(&mut said)).map_err(unusable)?;
    Ok(Err(String::from_utf8_lossy(&said).into_owned()))
}

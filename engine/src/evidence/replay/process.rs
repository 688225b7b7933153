//! Calling a user's program, such as a runner or a scorer. It gets JSON on its standard input and
//! answers with JSON on its standard output. No shell is involved.

use std::io;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use evoledger_formats::document::json_text;
use evoledger_formats::secrets::Redactor;
use evoledger_schemas::limits;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::leftovers::ProcessGroup;
use super::settings::Replay;
use crate::error::{Error, ErrorCode, Result};
use crate::project::{Project, WEBHOOK_VARIABLE};

/// A command line to run in the project's directory, with a timeout. Secrets are removed from its
/// output. At the timeout it is killed, with every process that it has started.
pub(crate) struct Program {
    words: Vec<String>,
    dir: PathBuf,
    timeout: Duration,
    redactor: Redactor,
}

impl Program {
    pub(crate) fn new(words: &[String], project: &Project, settings: &Replay) -> Self {
        let dir = project.dir().to_owned();
        let redactor = Redactor::for_variables(inherited_variables());
        Self { words: words.to_vec(), dir, timeout: settings.patience(), redactor }
    }

    /// Runs the program once on `question`, and returns its reply. The outer error means that the
    /// program cannot be started, so no call can work. The inner error says why this call failed.
    pub(crate) async fn ask(&self, question: &Value) -> Result<Result<Value, String>> {
        let name = self.words.first().map_or("", String::as_str);
        let mut command = Command::new(if name.contains(std::path::is_separator) {
            self.dir.join(name)
        } else {
            name.into()
        });
        command.args(self.words.iter().skip(1)).current_dir(&self.dir);
        command.env_remove("EVOLEDGER_KEY").env_remove(WEBHOOK_VARIABLE);
        let question = format!("{question}\n");
        let ended = run_to_end(&mut command, &question, self.timeout, limits::OUTPUT_BYTES).await;
        let ended = ended.map_err(|error| {
            let hint = format!(
                "it is run in {}, without a shell; check its path and its execute bit",
                self.dir.display()
            );
            Error::input(ErrorCode::RunnerFailed, format!("cannot start {name}: {error}"), hint)
        })?;
        Ok(ended.and_then(|Ended { status, output, errors, group }| {
            group.release();
            let [output, errors] =
                [output, errors].map(|said| self.redactor.clean(&said, &question));
            let last_line = |said: &str| said.trim().lines().last().unwrap_or_default().to_owned();
            let brief = |said: &str| last_line(said).chars().take(200).collect::<String>();
            if !status.success() {
                return Err(format!("{status}: {}", brief(&errors)));
            }
            // Libraries often print a banner first.
            serde_json::from_str(&output)
                .or_else(|_| serde_json::from_str(&last_line(&output)))
                .map_err(|_| format!("it did not answer in JSON: {}", brief(&output)))
        }))
    }
}

/// A program that has ended by itself.
pub(super) struct Ended {
    status: ExitStatus,
    pub(super) output: String,
    pub(super) errors: String,
    /// Whatever it left running, which is killed when this is dropped.
    group: ProcessGroup,
}

/// Runs `command` on `input`. The outer error means that it cannot be started. The inner one says that it
/// took longer than `timeout`, or wrote more than `limit` bytes.
pub(super) async fn run_to_end(
    command: &mut Command,
    input: &str,
    timeout: Duration,
    limit: u64,
) -> io::Result<Result<Ended, String>> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (mut child, group) = ProcessGroup::spawn(command)?;
    let pipe = child.stdin.take();
    let output = drain(child.stdout.take(), limit);
    let errors = drain(child.stderr.take(), limit);
    let tell = async {
        if let Some(mut pipe) = pipe {
            // A program that does not need all of the question may close its input early.
            let _ = pipe.write_all(input.as_bytes()).await;
        }
    };
    let talk = async { tokio::join!(tell, output, errors, child.wait()) };
    Ok(match tokio::time::timeout(timeout, talk).await {
        Err(_) => Err(format!("it took longer than {} seconds", timeout.as_secs_f64())),
        Ok((_, _, _, Err(error))) => Err(error.to_string()),
        Ok((_, output, ..)) if output.len() as u64 > limit => {
            Err(format!("it wrote more than {} MiB", limit >> 20))
        }
        Ok(((), output, errors, Ok(status))) => {
            let [output, errors] =
                [output, errors].map(|said| String::from_utf8_lossy(&said).into_owned());
            Ok(Ended { status, output, errors, group })
        }
    })
}

/// This process's variables. A program inherits them, and may print any of them.
pub(crate) fn inherited_variables() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
}

/// Returns a short name for a command: the last of its words that is a file, or else its program.
pub(super) fn program_name(project: &Project, words: &[String]) -> Option<String> {
    let word = words.iter().rfind(|word| project.dir().join(word).is_file()).or(words.first());
    word.map(|word| word.rsplit(std::path::is_separator).next().unwrap_or(word).to_owned())
}

/// Returns the agent id that a program's reply reports, cut to 200 characters.
pub(crate) fn agent_in(reply: &Value) -> Option<String> {
    Some(json_text(&reply["agent"]).chars().take(200).collect())
        .filter(|id: &String| !id.is_empty())
}

pub(super) fn cost_in(reply: &Value) -> Option<f64> {
    reply["cost"].as_f64().filter(|cost| *cost >= 0.0)
}

/// Waits for some work, on a thread of its own, since the caller may be inside a runtime already.
pub(crate) fn block_on<T: Send, F: Future<Output = Result<T>>>(
    work: impl FnOnce() -> F + Send,
) -> Result<T> {
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| {
            Error::input(ErrorCode::Io, format!("cannot start the work: {error}"), "try again")
        })?;
        let result = runtime.block_on(work());
        // A request that was given up must not hold the caller until its server answers.
        runtime.shutdown_background();
        result
    };
    std::thread::scope(|scope| scope.spawn(run).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Reads a pipe to its end, so that the program never blocks. Returns at most one byte more than
/// `limit`, so that the caller can tell when that was exceeded.
async fn drain(pipe: Option<impl AsyncRead + Unpin>, limit: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    if let Some(mut pipe) = pipe {
        let _ = (&mut pipe).take(limit + 1).read_to_end(&mut bytes).await;
        let _ = tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await;
    }
    bytes
}

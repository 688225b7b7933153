//! Calling a user's program, such as a runner or a scorer. It gets JSON on its standard input and
//! answers with JSON on its standard output. No shell is involved.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use evoledger_formats::secrets::Redactor;
use evoledger_schemas::limits;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::leftovers::ProcessGroup;
use super::settings::Replay;
use crate::error::{Error, ErrorCode, Result};
use crate::project::Project;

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
        // The program inherits this process's variables, and may print any of them.
        let inherited = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let dir = project.dir().to_owned();
        let redactor = Redactor::for_variables(inherited);
        Self { words: words.to_vec(), dir, timeout: settings.patience(), redactor }
    }

    /// Runs the program once on `question`, and returns its reply. The outer error means that the
    /// program cannot be started, so no call can work. The inner error says why this call failed.
    pub(crate) async fn ask(&self, question: &Value) -> Result<Result<Value, String>> {
        let name = self.words.first().map_or("", String::as_str);
        let mut command =
            Command::new(if name.contains('/') { self.dir.join(name) } else { name.into() });
        command.args(self.words.iter().skip(1)).current_dir(&self.dir);
        command
            .env_remove("EVOLEDGER_KEY")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let (mut child, group) = ProcessGroup::spawn(&mut command).map_err(|error| {
            let hint = format!(
                "it is run in {}, without a shell; check its path and its execute bit",
                self.dir.display()
            );
            Error::input(ErrorCode::RunnerFailed, format!("cannot start {name}: {error}"), hint)
        })?;
        let input = child.stdin.take();
        let output = child.stdout.take();
        let errors = child.stderr.take();
        let tell = async {
            if let Some(mut input) = input {
                // A program that does not need all of the question may close its input early.
                let _ = input.write_all(format!("{question}\n").as_bytes()).await;
            }
        };
        let talk = async { tokio::join!(tell, drain(output), drain(errors), child.wait()) };
        let Ok(((), output, errors, status)) = tokio::time::timeout(self.timeout, talk).await
        else {
            return Ok(Err(format!("it took longer than {} seconds", self.timeout.as_secs_f64())));
        };
        group.release();

        let is_too_long = output.len() as u64 > limits::OUTPUT_BYTES;
        let [output, errors] = [output, errors].map(|said| {
            self.redactor.clean(&String::from_utf8_lossy(&said), &question.to_string())
        });
        let last_line = |said: &str| said.trim().lines().last().unwrap_or_default().to_owned();
        let brief = |said: &str| last_line(said).chars().take(200).collect::<String>();
        Ok(match status {
            Err(error) => Err(error.to_string()),
            Ok(status) if !status.success() => Err(format!("{status}: {}", brief(&errors))),
            Ok(_) if is_too_long => {
                Err(format!("it wrote more than {} MiB", limits::OUTPUT_BYTES >> 20))
            }
            // Libraries often print a banner first.
            Ok(_) => serde_json::from_str(&output)
                .or_else(|_| serde_json::from_str(&last_line(&output)))
                .map_err(|_| format!("it did not answer in JSON: {}", brief(&output))),
        })
    }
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
        runtime.block_on(work())
    };
    std::thread::scope(|scope| scope.spawn(run).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Reads a pipe to its end, so that the program never blocks. Returns at most one byte more than
/// the output limit, so that the caller can tell when the limit was exceeded.
async fn drain(pipe: Option<impl AsyncRead + Unpin>) -> Vec<u8> {
    let mut bytes = Vec::new();
    if let Some(mut pipe) = pipe {
        let _ = (&mut pipe).take(limits::OUTPUT_BYTES + 1).read_to_end(&mut bytes).await;
        let _ = tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await;
    }
    bytes
}

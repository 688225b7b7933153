//! All printing goes through this module, so that a terminal never obeys anything in a user's text.

pub(crate) mod candidate;
pub(crate) mod decision;
pub(crate) mod diff;
pub(crate) mod lessons;
mod page;
mod progress;
pub(crate) mod provenance;
pub(crate) mod receipt;
pub(crate) mod review;
pub(crate) mod scorecard;
pub(crate) mod sessions;
pub(crate) mod stats;
pub(crate) mod story;
pub(crate) mod words;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::Arc;

use evoledger_engine::ErrorCode;
use evoledger_engine::project::Progress;
use evoledger_engine::types::without_passwords;
pub(crate) use page::{Block, Page, Span, Tone, escape};
use serde::Serialize;

use self::progress::Meter;
use crate::failure::{Failure, Outcome};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Text,
    Json,
    Silent,
}

/// Results go to standard output; warnings, errors and progress to standard error.
#[derive(Clone)]
pub(crate) struct Ui {
    mode: Mode,
    meter: Arc<Meter>,
}

impl Ui {
    pub(crate) fn new(json: bool) -> Self {
        Self { mode: if json { Mode::Json } else { Mode::Text }, meter: Arc::default() }
    }

    /// Returns the `Ui` for steps inside a command. With `--json` it is silent, because the command
    /// must print only one JSON value.
    pub(crate) fn for_steps(&self) -> Self {
        Self { mode: if self.is_json() { Mode::Silent } else { self.mode }, ..self.clone() }
    }

    pub(crate) fn is_json(&self) -> bool {
        self.mode == Mode::Json
    }

    pub(crate) fn progress(&self) -> Arc<dyn Fn(Progress) + Send + Sync> {
        let meter = Arc::clone(&self.meter);
        if io::stderr().is_terminal() { Arc::new(move |p| meter.show(p)) } else { Arc::new(|_| ()) }
    }

    /// Prints a result, as JSON or as `render` lays it out.
    pub(crate) fn report(&self, json: &impl Serialize, render: impl FnOnce(&mut Page)) -> Outcome {
        match self.mode {
            Mode::Json => self.raw(to_json(json).as_bytes()),
            _ => self.text(render),
        }
    }

    /// Prints text for a person on standard output. With `--json` it prints nothing.
    pub(crate) fn text(&self, render: impl FnOnce(&mut Page)) -> Outcome {
        self.meter.clear();
        if self.mode != Mode::Text {
            return Ok(());
        }
        finish(write_page(anstream::stdout(), render))
    }

    /// Prints a line that says what a result covers: above the result, or on standard error with
    /// `--json`.
    pub(crate) fn caption(&self, text: impl std::fmt::Display) -> Outcome {
        if self.is_json() {
            self.aside(|page| page.note(&text));
        }
        self.text(|page| page.note(text))
    }

    /// Prints bytes that are the product's own, or that the user asked for as they are.
    pub(crate) fn raw(&self, bytes: &[u8]) -> Outcome {
        self.meter.clear();
        let mut out = io::stdout().lock();
        finish(out.write_all(bytes).and_then(|()| out.flush()))
    }

    /// Prints to standard error, apart from the result.
    pub(crate) fn aside(&self, render: impl FnOnce(&mut Page)) {
        self.meter.clear();
        if self.mode != Mode::Silent {
            // There is nowhere left to report a failure to write to standard error.
            let _ = write_page(anstream::stderr(), render);
        }
    }

    pub(crate) fn warn(&self, warnings: &[String]) {
        let line =
            |page: &mut Page, text| page.line([Tone::Notice.of("warning: "), Span::from(text)]);
        self.aside(|page| warnings.iter().for_each(|text| line(page, text)));
    }

    /// Returns a callback that prints each of the engine's warnings once, however many reads a
    /// command makes.
    pub(crate) fn warner(&self) -> Arc<dyn Fn(&str) + Send + Sync> {
        let ui = self.clone();
        let given = std::sync::Mutex::new(std::collections::BTreeSet::new());
        Arc::new(move |text| {
            if given.lock().is_ok_and(|mut given| given.insert(text.to_owned())) {
                ui.warn(&[text.to_owned()]);
            }
        })
    }

    /// Reads a line without showing it. `None` if there is no terminal to ask at.
    pub(crate) fn secret(&self, prompt: &str) -> Option<String> {
        self.meter.clear();
        self.can_ask().then(|| rpassword::prompt_password(format!("{} ", escape(prompt))).ok())?
    }

    /// Asks a question. `None` if there is no terminal to ask at.
    pub(crate) fn confirm(&self, question: &str) -> Option<bool> {
        let answer =
            self.can_ask().then(|| self.ask(&format!("{question} [y/N]")).unwrap_or_default())?;
        Some(matches!(answer.to_lowercase().as_str(), "y" | "yes"))
    }

    pub(crate) fn can_ask(&self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    /// Reads a line. `None` at the end of the input.
    pub(crate) fn ask(&self, prompt: &str) -> Option<String> {
        self.meter.clear();
        let _ = write!(io::stderr(), "{} ", escape(prompt));
        let mut answer = String::new();
        io::stdin()
            .read_line(&mut answer)
            .ok()
            .filter(|read| *read > 0)
            .map(|_| answer.trim().to_owned())
    }

    /// Prints a file of evidence: as it is, or made safe for a terminal.
    pub(crate) fn file(&self, bytes: &[u8]) -> Outcome {
        if self.is_json() {
            Err(Failure::usage(
                ErrorCode::Usage,
                "--evidence prints a file as it is",
                "leave out --json",
            ))
        } else if io::stdout().is_terminal() {
            self.text(|page| {
                String::from_utf8_lossy(bytes).lines().for_each(|line| page.line([line]))
            })
        } else {
            self.raw(bytes)
        }
    }

    pub(crate) fn fail(&self, failure: &Failure) -> ExitCode {
        #[derive(Serialize)]
        struct Report<'a> {
            error: &'a Failure,
        }
        if self.is_json() && !failure.after_output {
            let _ = self.raw(to_json(&Report { error: failure }).as_bytes());
        } else {
            self.aside(|page| page.failure(failure));
        }
        ExitCode::from(failure.status)
    }

    /// Prints help, the version, or a mistake in the arguments.
    pub(crate) fn usage(usage: &clap::Error) -> ExitCode {
        // clap repeats the offending argument, which may hold anything.
        let hostile = std::env::args_os()
            .any(|arg| escape(&without_passwords(&arg.to_string_lossy())) != arg.to_string_lossy());
        if usage.use_stderr() && hostile {
            Self::new(false).aside(|page| {
                without_passwords(&usage.to_string()).lines().for_each(|line| page.line([line]))
            });
        } else {
            let _ = usage.print();
        }
        ExitCode::from(if usage.use_stderr() { 2 } else { 0 })
    }
}

fn write_page(mut out: impl Write, render: impl FnOnce(&mut Page)) -> io::Result<()> {
    out.write_all(Page::of(render).to_string().as_bytes())?;
    out.flush()
}

/// Turns an error in writing the output into a failure. A broken pipe is no failure: it means that
/// a reader such as `head` has seen enough.
fn finish(written: io::Result<()>) -> Outcome {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            let hint = "any change was recorded all the same; see `evoledger log -n 1`";
            Err(Failure::input(ErrorCode::Io, format!("cannot write the output: {error}"), hint))
        }
        _ => Ok(()),
    }
}

/// Returns `value` as JSON. Even the control characters that JSON allows are escaped, because the
/// output may reach a terminal.
fn to_json(value: &impl Serialize) -> String {
    let json = serde_json::to_string_pretty(value).expect("results have only strings as keys");
    let mut safe = String::with_capacity(json.len() + 1);
    for c in json.chars() {
        match c {
            '\u{7f}'..='\u{9f}' => safe += &format!("\\u{:04x}", u32::from(c)),
            _ => safe.push(c),
        }
    }
    safe + "\n"
}

//! The options that every command has, and the kinds of value that several share.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser};
use evoledger_engine::transaction::Attachments;
use evoledger_engine::types::{EpisodeId, MotionId};
use evoledger_engine::{CandidateId, ErrorCode};

use crate::commands::Command;
use crate::failure::{Failure, Outcome};

const EXAMPLES: &str = "\
Examples:
  evoledger demo                        See it work on a throwaway project
  evoledger init                        Start tracking the skills here
  evoledger propose drafts/pdf          Put a draft in the inbox
  evoledger why pdf --at 2026-03-31     Who made that version live, and why

WHEN is a seq (42), a date (2026-03-31), a local time (\"2026-03-31 09:30\"),
an RFC 3339 time, an age (90m, 12h, 7d, 2w), or git:COMMIT.

Exit status: 0 done, 1 bad input or I/O, 2 usage, 3 refused by a rule,
4 integrity failure.";

/// A signed ledger of every change to your agents' skills
#[derive(Parser)]
#[command(name = "evoledger", version, after_help = EXAMPLES)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) global: Global,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Global {
    /// Print one JSON value
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// The ledger, its project, or a postgres:// address [env: EVOLEDGER_LEDGER] [default: the nearest upwards]
    #[arg(long, global = true, value_name = "PATH|URL")]
    pub(crate) ledger: Option<PathBuf>,
    /// Which of your keys signs [env: EVOLEDGER_ACTOR]
    #[arg(long = "as", global = true, value_name = "NAME")]
    pub(crate) signer: Option<String>,
    /// Make a write safe to retry: the same ID returns the first result
    #[arg(long, global = true, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub(crate) request_id: Option<String>,
    /// If policy wants more people for a command, put it to them
    #[arg(long, global = true)]
    pub(crate) motion: bool,
    /// Go on with a log that lacks the last record that you saw
    #[arg(long, global = true)]
    pub(crate) accept_head: bool,
    /// Say, as a person, that what was refused as a secret is none
    #[arg(long, global = true)]
    pub(crate) not_secret: bool,
}

/// The reason that most decisions may be given.
#[derive(Args)]
pub(crate) struct Reason {
    /// Why; it stays on the record
    #[arg(long, short = 'm', global = true, allow_hyphen_values = true, value_parser = prose)]
    reason: Option<String>,
}

/// The reason that some must be given.
#[derive(Args)]
pub(crate) struct RequiredReason {
    /// Why; it stays on the record
    #[arg(long, short = 'm', allow_hyphen_values = true, value_parser = prose)]
    pub(crate) reason: String,
}

/// What a step rests on.
#[derive(Args)]
pub(crate) struct Evidence {
    /// A file to keep in the ledger, such as a trace; may be repeated
    #[arg(long, value_name = "FILE")]
    evidence: Vec<PathBuf>,
    /// A link, run id or remark to the same end; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = prose)]
    evidence_note: Vec<String>,
}

impl From<Evidence> for Attachments {
    fn from(given: Evidence) -> Self {
        let mut attached = Self::default();
        attached.files = given.evidence;
        attached.notes = given.evidence_note;
        attached
    }
}

impl Reason {
    pub(crate) fn text(&self) -> Option<&str> {
        self.reason.as_deref()
    }
}

/// Parses free text, and refuses text that looks like a flag. Text may begin with a hyphen, but if
/// the user forgets it, the next flag must not be taken in its place.
pub(crate) fn prose(text: &str) -> Result<String, &'static str> {
    let name = text.split('=').next().unwrap_or(text);
    let is_flag = name.starts_with('-')
        && name.len() > 1
        && name.chars().all(|c| c == '-' || c.is_ascii_alphabetic());
    if is_flag {
        Err("that looks like a flag, so the text is missing")
    } else {
        Ok(text.to_owned())
    }
}

/// Parses a number of days, with or without a `d`.
pub(crate) fn days(text: &str) -> Result<Duration, &'static str> {
    let days = text.strip_suffix('d').unwrap_or(text).parse::<f64>().ok();
    days.and_then(|days| Duration::try_from_secs_f64(days * 86_400.0).ok())
        .ok_or("expected a number of days, such as 30")
}

/// Parses a candidate's id, given as `c-12` or as `12`.
pub(crate) fn candidate(text: &str) -> Outcome<CandidateId> {
    let id = text.to_lowercase().parse().or_else(|_| format!("c-{text}").parse());
    id.map_err(|_| {
        let hint = "a candidate's id looks like c-12; see them with `evoledger list --all`";
        Failure::input(ErrorCode::NotFound, format!("there is no candidate {text}"), hint)
    })
}

pub(crate) fn candidates(texts: &[String]) -> Outcome<Vec<CandidateId>> {
    texts.iter().map(|text| candidate(text)).collect()
}

/// Parses an episode's id, given as `e-2` or as `2`.
pub(crate) fn episode(text: &str) -> Outcome<EpisodeId> {
    let id = text.to_lowercase().parse().or_else(|_| format!("e-{text}").parse());
    id.map_err(|_| {
        let hint = "an episode's id looks like e-2; see them with `evoledger episode --all`";
        Failure::input(ErrorCode::NotFound, format!("there is no episode {text}"), hint)
    })
}

/// Returns the motion among `texts`, if there is one. A motion is decided on its own, so any other
/// id beside it is an error.
pub(crate) fn motion(texts: &[String]) -> Outcome<Option<MotionId>> {
    match texts.iter().find_map(|text| text.to_lowercase().parse().ok()) {
        Some(_) if texts.len() > 1 => Err(Failure::usage(
            ErrorCode::Usage,
            "a motion is decided on its own",
            "give it a command of its own",
        )),
        id => Ok(id),
    }
}

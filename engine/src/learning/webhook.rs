//! Telling people what waits for them, through a webhook in Slack's format.
//!
//! The address is a secret, since whoever has it can post. It is kept beside the user's keys or in a
//! variable, and no message here quotes it.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use evoledger_formats::slack;
use evoledger_ledger::IoContext;
use evoledger_schemas::BlobHash;
use ureq::http::Uri;

use super::digest::Need;
use crate::error::{Error, ErrorCode, Result};
use crate::evidence::{http_agent, is_local};
use crate::project::{Project, WEBHOOK_VARIABLE};

const TIMEOUT: Duration = Duration::from_secs(10);
/// How many of an agent's latest requests are remembered, so that one in a loop is passed on once.
const REQUESTS_KEPT: usize = 100;
/// How long a request is remembered.
const REPEAT_MS: i64 = 3_600_000;

impl Project {
    /// Keeps the address to which this user's digests of this ledger go. A blank one stops them.
    pub fn set_webhook(&self, address: &str) -> Result<()> {
        if self.env.agent_only {
            let message = "an agent cannot choose where digests go";
            return Err(Error::refused(
                ErrorCode::NotPermitted,
                message,
                "ask a person to run this",
            ));
        }
        let path = address_file(self)?;
        let folder = path.parent().unwrap_or(&path);
        let address = address.trim();
        if !address.is_empty() {
            parse_address(address)?;
        }
        self.env.durability().create_dirs(folder)?;
        // A temporary file is readable by its owner alone.
        let mut file = tempfile::NamedTempFile::new_in(folder).while_trying("write", &path)?;
        file.write_all(address.as_bytes()).while_trying("write", &path)?;
        Ok(file.persist(&path).map(drop).map_err(io::Error::from).while_trying("write", &path)?)
    }

    /// Whether a webhook has been set.
    pub fn has_webhook(&self) -> Result<bool> {
        Ok(address(self)?.is_some())
    }

    /// Posts a digest to the webhook. Returns whether it did, which takes a webhook and a need.
    pub fn send_digest(&self, needs: &[Need]) -> Result<bool> {
        let waits = if needs.len() == 1 { "thing waits" } else { "things wait" };
        post(self, &format!("{} {waits} for a person", needs.len()), needs)
    }

    /// Posts that an agent asks a person to run `command`, with the rest of the digest. Returns whether
    /// a person has been told, now or lately.
    pub fn send_request(&self, about: &str, command: &str) -> Result<bool> {
        let path = self.machine_file("requests.json");
        let now = (self.env.clock)().millis();
        let saved = fs::read(&path).unwrap_or_default();
        let mut recent: Vec<(BlobHash, i64)> = serde_json::from_slice(&saved).unwrap_or_default();
        recent.retain(|(_, at)| now - at < REPEAT_MS);
        let request = BlobHash::of(command.as_bytes());
        if recent.iter().any(|(earlier, _)| *earlier == request) {
            return Ok(true);
        } else if recent.len() >= REQUESTS_KEPT || !self.has_webhook()? {
            return Ok(false);
        }
        let asked = Need {
            about: about.into(),
            why: "an agent asks for this".into(),
            command: command.into(),
        };
        post(self, "an agent asks for a decision", &[vec![asked], self.digest()?].concat())?;
        recent.push((request, now));
        self.env.durability().replace(&path, &serde_json::to_vec(&recent).unwrap_or_default())?;
        Ok(true)
    }
}

fn address_file(project: &Project) -> Result<PathBuf> {
    let ledger = project.peek(|snapshot| snapshot.ledger())?;
    Ok(project.env.config("webhooks").join(ledger.to_string()))
}

fn address(project: &Project) -> Result<Option<Uri>> {
    let path = address_file(project)?;
    let text = match (project.env.secret)(WEBHOOK_VARIABLE) {
        Some(text) => text,
        None if path.exists() => fs::read_to_string(&path).while_trying("read", &path)?,
        None => String::new(),
    };
    Some(text.trim()).filter(|text| !text.is_empty()).map(parse_address).transpose()
}

fn parse_address(text: &str) -> Result<Uri> {
    let is_private = |uri: &Uri| match uri.scheme_str() {
        Some("https") => true,
        Some("http") => is_local(uri),
        _ => false,
    };
    text.parse().ok().filter(is_private).ok_or_else(|| {
        let hint = "give the whole address, with no quotes, as the chat's settings show it";
        Error::input(ErrorCode::InvalidInput, "the webhook's address is not an https URL", hint)
    })
}

fn post(project: &Project, headline: &str, needs: &[Need]) -> Result<bool> {
    let Some(uri) = address(project)?.filter(|_| !needs.is_empty()) else { return Ok(false) };
    let name = project.dir().file_name().unwrap_or_default().to_string_lossy();
    let items =
        needs.iter().map(|need| [format!("{}: {}", need.about, need.why), need.command.clone()]);
    let body = slack::message(&format!("evoledger, in {name}: {headline}"), &Vec::from_iter(items));
    let (agent, _) = http_agent(&uri, TIMEOUT, &project.env)?;
    let sent = agent.post(&uri).header("Content-Type", "application/json").send(body.to_string());
    // A server's or a library's own words could quote the address.
    let why = match sent.map(|response| response.status()) {
        Ok(status) if status.is_success() => return Ok(true),
        Ok(status) => format!("it answered {status}"),
        Err(ureq::Error::Timeout(_)) => {
            format!("it did not answer within {} seconds", TIMEOUT.as_secs())
        }
        Err(ureq::Error::Io(error)) => format!("it could not be reached ({})", error.kind()),
        Err(_) => "it could not be reached".into(),
    };
    let hint = format!(
        "check {WEBHOOK_VARIABLE}, or set the address again with `evoledger digest --webhook`"
    );
    Err(Error::input(ErrorCode::Unreachable, format!("the webhook was not told: {why}"), hint))
}

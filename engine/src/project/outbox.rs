//! What the hooks keep on this machine: their settings, and the reports that wait to be sent.
//!
//! Both are small JSON files that are replaced whole. A hook only ever touches these, so it works
//! the same whether or not the ledger can be reached.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use evoledger_formats::agents::Agent;
use evoledger_formats::transcript::Bookmark;
use evoledger_ledger::{IoContext, platform};
use evoledger_schemas::payload::SessionsReported;
use evoledger_schemas::sessions::{Holdings, Session, SessionId};
use evoledger_schemas::{
    BlobHash, Name, Nonce, Prose, RecordHash, SkillId, Timestamp, VersionHash,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Project;
use crate::error::{Error, ErrorCode, Result};

const SETTINGS: &str = "hooks.json";
const OUTBOX: &str = "outbox.json";

/// What a person has chosen for the hooks on this machine.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HookSettings {
    /// The agent whose key signs this machine's reports.
    pub agent: String,
    /// The programs whose hooks have been set up.
    pub clients: BTreeSet<Agent>,
    /// What the ledger calls this machine.
    pub machine: String,
    /// Whether sessions are recorded.
    pub sessions: bool,
    /// Whether a session starts with a `sync`.
    pub sync: bool,
    /// Whether an agent's direct edit of a live skill is refused.
    pub guard: bool,
}

impl HookSettings {
    /// The default settings, for a machine that goes by its host name.
    pub fn for_agent(agent: &str) -> Self {
        Self {
            agent: agent.to_owned(),
            clients: BTreeSet::new(),
            machine: platform::host_name(),
            sessions: true,
            sync: false,
            guard: true,
        }
    }

    /// Gives the machine another name, unless that is not a valid one.
    pub fn rename_machine(&mut self, name: &str) -> Result<()> {
        self.machine = name.parse::<Name>()?.to_string();
        Ok(())
    }
}

/// The skills that were on disk at one moment.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Observation {
    pub(crate) seen: Timestamp,
    pub(crate) holdings: Holdings,
    /// Stands for the versions themselves, whichever record `holdings` tells them against.
    pub(crate) fingerprint: BlobHash,
}

/// A report that is not on record yet.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Unsent {
    pub(crate) observation: Observation,
    pub(crate) agent: Option<Name>,
    pub(crate) sessions: Vec<Session>,
}

/// What is known of a session that has not ended.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct OpenSession {
    pub(crate) started: Timestamp,
    /// The skills at its last hook.
    pub(crate) last: Observation,
    pub(crate) bookmark: Bookmark,
    /// The versions whose loading has been noted.
    pub(crate) loaded: BTreeSet<(Option<SkillId>, VersionHash)>,
    /// The versions that the person has been warned of.
    pub(crate) warned: BTreeSet<VersionHash>,
}

/// One clone's reports, and how far each session in it has been followed. Its working trees share it,
/// since they come and go.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Outbox {
    ledger: RecordHash,
    pub(crate) id: Nonce,
    /// The salt of the machine's name.
    pub(crate) salt: Nonce,
    /// The programs whose hooks have run.
    pub(crate) fired: BTreeSet<Agent>,
    /// The reports that wait, with the machine's latest state last.
    pub(crate) waiting: Vec<Unsent>,
    /// The reports that may or may not have reached the ledger, with the request id that tells.
    pub(crate) sending: Option<(Nonce, Vec<Unsent>)>,
    /// When reports last arrived, and the fingerprint of the last of them.
    pub(crate) sent: Option<(Timestamp, BlobHash)>,
    /// When a change in the machine's skills last arrived.
    pub(crate) changed: Option<Timestamp>,
    pub(crate) open: BTreeMap<SessionId, OpenSession>,
}

impl Outbox {
    /// Every report that is not known to be on record, oldest first.
    pub(crate) fn unsent(&self) -> impl DoubleEndedIterator<Item = &Unsent> {
        self.sending.iter().flat_map(|(_, reports)| reports).chain(&self.waiting)
    }

    /// Returns the waiting report for these skills and this agent, as the latest.
    pub(crate) fn report_for(
        &mut self,
        observation: &Observation,
        agent: Option<Agent>,
    ) -> &mut Unsent {
        let agent = agent.and_then(|agent| agent.program().parse().ok());
        let same = self.waiting.iter().position(|report| {
            report.agent == agent && report.observation.fingerprint == observation.fingerprint
        });
        let mut report = match same {
            Some(index) => self.waiting.remove(index),
            None => Unsent { observation: observation.clone(), agent, sessions: Vec::new() },
        };
        report.observation.seen = report.observation.seen.max(observation.seen);
        self.waiting.push_mut(report)
    }

    /// The blob that holds the machine's name.
    pub(crate) fn machine(&self, settings: &HookSettings) -> Prose {
        Prose::new(self.salt, &settings.machine)
    }
}

impl Unsent {
    pub(crate) fn claim(&self, machine_id: Nonce, machine: &Prose) -> SessionsReported {
        SessionsReported {
            machine_id,
            machine: machine.hash(),
            agent: self.agent.clone(),
            seen: self.observation.seen,
            holdings: self.observation.holdings.clone(),
            sessions: self.sessions.clone(),
        }
    }
}

impl Project {
    /// The hooks' settings, once `agent` has set them up on this machine.
    pub fn hook_settings(&self) -> Result<Option<HookSettings>> {
        read_json(&self.machine_file(SETTINGS), "delete it, and run `evoledger agent NAME` again")
    }

    /// Saves the hooks' settings. Switching sessions off also drops those that wait to be sent.
    pub fn save_hook_settings(&self, settings: &HookSettings) -> Result<()> {
        if self.env.agent_only {
            let message = "an agent cannot change the settings of its own hooks";
            return Err(Error::refused(
                ErrorCode::NotPermitted,
                message,
                "ask a person to run this",
            ));
        }
        self.write_json(&self.machine_file(SETTINGS), settings)?;
        if settings.sessions {
            return Ok(());
        }
        self.update_outbox(self.peek(|snapshot| snapshot.ledger())?, |outbox| {
            outbox.waiting.clear();
            outbox.sending = None;
            Ok(())
        })
    }

    /// This clone's outbox, if it has one for `ledger`.
    pub(crate) fn outbox(&self, ledger: RecordHash) -> Result<Option<Outbox>> {
        let hint = "delete it; only the sessions that it had not sent are lost";
        let outbox: Option<Outbox> = read_json(&self.machine_file(OUTBOX), hint)?;
        Ok(outbox.filter(|outbox| outbox.ledger == ledger))
    }

    /// Changes the outbox, under a lock that is never held across the network.
    pub(crate) fn update_outbox<T>(
        &self,
        ledger: RecordHash,
        change: impl FnOnce(&mut Outbox) -> Result<T>,
    ) -> Result<T> {
        let (lock, path) = self.lock_file(self.machine_file("outbox.lock"))?;
        lock.lock().while_trying("lock", &path)?;
        let (fired, waiting, sending, sent, changed, open) = Default::default();
        let [id, salt] = [self.env.random()?, self.env.random()?].map(Nonce::from_bytes);
        let empty = Outbox { ledger, id, salt, fired, waiting, sending, sent, changed, open };
        let mut outbox = self.outbox(ledger)?.unwrap_or(empty);
        let result = change(&mut outbox)?;
        self.write_json(&self.machine_file(OUTBOX), &outbox).map(|()| result)
    }

    /// Opens a file that is only there to be locked.
    pub(crate) fn lock_file(&self, path: PathBuf) -> Result<(File, PathBuf)> {
        self.env.durability().make_dirs(path.parent().unwrap_or(&path))?;
        Ok((File::create(&path).while_trying("create", &path)?, path))
    }

    fn write_json(&self, path: &Path, value: &impl Serialize) -> Result<()> {
        let json = serde_json::to_vec(value).expect("the outbox has only strings as keys");
        Ok(self.env.durability().replace(path, &json)?)
    }
}

fn read_json<T: DeserializeOwned>(path: &Path, hint: &str) -> Result<Option<T>> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read.while_trying("read", path)?,
    };
    serde_json::from_slice(&bytes).map_err(|error| {
        Error::input(
            ErrorCode::InvalidInput,
            format!("{} is damaged: {error}", path.display()),
            hint,
        )
    })
}

//! Noting in the outbox what a session has, and what it has loaded since its last hook.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use evoledger_formats::agents::Agent;
use evoledger_formats::hook::{Call, Occasion};
use evoledger_formats::message::listed;
use evoledger_formats::text::visible;
use evoledger_formats::transcript::{Bookmark, Progress, read_on};
use evoledger_projections::Standing;
use evoledger_schemas::sessions::{Session, SessionId, Told};
use evoledger_schemas::{SkillId, Timestamp, VersionHash};

use super::send::is_due;
use crate::error::Result;
use crate::project::{Observation, OpenSession, Outbox, Project};
use crate::views::Disk;

/// How many sessions are followed at once. An agent that is killed never says that its session has
/// ended, so the one that has been idle longest makes room.
const OPEN_SESSIONS: usize = 100;

type Loads = Vec<(Option<SkillId>, VersionHash)>;

/// What a hook has found, and what is left for it to do.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Noted {
    /// What the person should be told.
    pub message: Option<String>,
    /// How many tool calls the last turn made, if they could be counted.
    pub tool_calls: Option<u32>,
    /// Whether any skill has been changed by hand, so that there may be something to capture.
    pub has_edits: bool,
    /// Whether it is time to send the outbox.
    pub is_due: bool,
    /// Whether capturing and sending would wait, for the network or a writer, and so must be left to another process.
    pub would_wait: bool,
}

/// What one look at the disk and the ledger gives.
struct Look {
    disk: Disk,
    unapproved: Vec<(String, VersionHash, Standing)>,
    /// The versions that the new loads mean now, and those that they meant at the last hook.
    loads: [Loads; 2],
}

impl Project {
    /// Notes a session's progress in the outbox. It uses neither the network nor a key.
    pub fn note_session(&self, call: &Call) -> Result<Noted> {
        let settings = self.hook_settings()?;
        let ledger = self.peek(|snapshot| snapshot.ledger())?;
        self.update_outbox(ledger, |outbox| {
            let (id, agent) = call.session.clone().unzip();
            let known = id.as_ref().and_then(|id| outbox.open.remove(id));
            let progress = progress_of(call, known.as_ref().map(|session| session.bookmark));
            let last = known.as_ref().map(|session| &session.last);
            let look = self.peek(|snapshot| {
                let state = snapshot.state;
                let disk = Disk::read(snapshot, agent)?;
                let earlier = last.filter(|it| it.fingerprint != disk.observation.fingerprint);
                let loads = [Some(&disk.observation), earlier].map(|it| {
                    it.map_or_else(Vec::new, |it| {
                        disk.versions_called(state, &it.holdings, &progress.loaded)
                    })
                });
                Ok(Look { unapproved: disk.unapproved(state), disk, loads })
            })?;
            let now = &look.disk.observation;
            let mut session = known.unwrap_or_else(|| OpenSession {
                started: now.seen,
                last: now.clone(),
                bookmark: Bookmark::default(),
                loaded: BTreeSet::new(),
                warned: BTreeSet::new(),
            });
            let message = warning(&call.occasion, look.unapproved, &mut session);
            if let Some((id, agent)) = id.zip(agent) {
                outbox.fired.insert(agent);
                if settings.as_ref().is_some_and(|settings| settings.sessions) {
                    let told = match call.occasion {
                        Occasion::Stop if progress.tool_calls.is_none() => Told::Unknown,
                        Occasion::End => Told::All,
                        _ => Told::SoFar,
                    };
                    let part = queue(outbox, (&id, agent), &mut session, now, look.loads);
                    part.told = part.told.max(told);
                }
                if call.occasion != Occasion::End {
                    follow(
                        outbox,
                        id,
                        OpenSession { last: now.clone(), bookmark: progress.bookmark, ..session },
                    );
                }
            }
            Ok(Noted {
                message,
                tool_calls: progress.tool_calls,
                has_edits: look.disk.has_edits,
                is_due: is_due(outbox, now.seen),
                would_wait: self.is_shared() || self.files().is_locked(),
            })
        })
    }
}

/// Reads what the session's files have gained. A file that cannot be read tells nothing.
fn progress_of(call: &Call, bookmark: Option<Bookmark>) -> Progress {
    let read = |path: Option<&Path>, from: Bookmark| {
        let progress =
            path.and_then(|path| read_on(BufReader::new(File::open(path).ok()?), from).ok());
        progress.unwrap_or(Progress { bookmark: from, ..Progress::default() })
    };
    let path = call.transcript.as_deref();
    // What a resumed session loaded before was loaded from the versions of that time.
    let past = path.filter(|_| call.occasion == Occasion::Start).and_then(|it| it.metadata().ok());
    let from = bookmark.or(past.map(|file| Bookmark::after(file.len()))).unwrap_or_default();
    let mut progress = read(path, from);
    if let Occasion::SubagentStop { transcript, name } = &call.occasion {
        progress.loaded.extend(read(transcript.as_deref(), Bookmark::default()).loaded);
        progress.loaded.extend(name.clone());
    }
    progress
}

/// Returns what to tell the person: of every such version at the start, and later of a rollback that
/// this machine has only just heard of.
fn warning(
    occasion: &Occasion,
    mut skills: Vec<(String, VersionHash, Standing)>,
    session: &mut OpenSession,
) -> Option<String> {
    skills.retain(|(_, version, standing)| match occasion {
        Occasion::Start => true,
        Occasion::Stop => *standing == Standing::RolledBack && !session.warned.contains(version),
        _ => false,
    });
    session.warned.extend(skills.iter().map(|(_, version, _)| *version));
    let sentence = |wanted: Standing, what: &str| {
        let named = skills.iter().filter(|(.., standing)| *standing == wanted);
        let named = listed(
            named.map(|(name, version, _)| format!("{} {}", visible(name), version.short())),
        );
        (!named.is_empty()).then(|| format!(" {what}: {named}."))
    };
    let sentences = [
        sentence(
            Standing::RolledBack,
            "Rolled back, but still on this machine until `evoledger sync`",
        ),
        sentence(
            Standing::Unapproved,
            "On this machine, but never approved (see `evoledger status`)",
        ),
    ];
    let text: String = sentences.into_iter().flatten().collect();
    (!text.is_empty()).then(|| format!("evoledger:{text}"))
}

/// Adds the session's news to the outbox. If a skill has changed since the last hook, nobody knows
/// which of its two versions a load was of, so both count as loaded. Returns its latest part.
fn queue<'o>(
    outbox: &'o mut Outbox,
    (id, agent): (&SessionId, Agent),
    session: &mut OpenSession,
    now: &Observation,
    loads: [Loads; 2],
) -> &'o mut Session {
    let [new, earlier] = loads.map(|mut loads| {
        loads.retain(|load| session.loaded.insert(*load));
        loads
    });
    if !earlier.is_empty() {
        add_part(
            &mut outbox.report_for(&session.last, Some(agent)).sessions,
            id,
            session.started,
            now.seen,
            earlier,
        );
    }
    add_part(&mut outbox.report_for(now, Some(agent)).sessions, id, session.started, now.seen, new)
}

fn add_part<'p>(
    parts: &'p mut Vec<Session>,
    id: &SessionId,
    started: Timestamp,
    now: Timestamp,
    loads: Loads,
) -> &'p mut Session {
    let part = match parts.iter().position(|part| part.id == *id) {
        Some(index) => &mut parts[index],
        None => parts.push_mut(Session {
            id: id.clone(),
            started,
            seconds: 0,
            loaded: Vec::new(),
            others: Vec::new(),
            told: Told::SoFar,
        }),
    };
    part.seconds =
        ((now.millis() - part.started.millis()) / 1000).try_into().unwrap_or(part.seconds);
    for (skill, version) in loads {
        match skill {
            Some(skill) if !part.loaded.contains(&skill) => part.loaded.push(skill),
            None if !part.others.contains(&version) => part.others.push(version),
            _ => {}
        }
    }
    part
}

fn follow(outbox: &mut Outbox, id: SessionId, session: OpenSession) {
    let idlest =
        outbox.open.iter().min_by_key(|(_, other)| other.last.seen).map(|(id, _)| id.clone());
    if let Some(idlest) = idlest.filter(|_| outbox.open.len() >= OPEN_SESSIONS) {
        outbox.open.remove(&idlest);
    }
    outbox.open.insert(id, session);
}

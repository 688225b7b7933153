//! The `sessions` command: which agent sessions ran where, and with which versions.
//!
//! A session can be reported in several parts, when it outlasts a batch or its skills change. Parts
//! with one id from one machine are shown as one session.

use std::collections::{BTreeMap, BTreeSet};

use evoledger_formats::message::listed;
use evoledger_projections::{Report, State};
use evoledger_schemas::sessions::{Session, SessionId, Told};
use evoledger_schemas::{Name, Nonce, Seq, SkillId, Timestamp};
use serde::Serialize;

use super::audit::{AuditFilter, resolve_filter};
use super::holdings::{HeldSkill, held_skill, is_offered, version_held};
use super::reports::{Reports, Span, judged_at};
use super::when::When;
use super::why::Why;
use crate::error::{Error, ErrorCode, Result};
use crate::project::{Project, Snapshot};

/// Which sessions to give. Every part that is set must match.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct SessionFilter {
    /// The start of the session's id.
    pub id: Option<String>,
    /// Only those that were open at or after this moment.
    pub since: Option<When>,
    /// Only those that had started by the end of this moment.
    pub until: Option<When>,
    /// Only those on a machine with this name.
    pub machine: Option<String>,
    /// Only those that loaded this skill.
    pub skill: Option<String>,
    /// Only those that had a version whose hash starts so. With `skill`, they must have loaded it.
    pub version: Option<String>,
    /// At most this many: those that were reported last.
    pub limit: Option<usize>,
}

/// One session, as its machine tells of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SessionEntry {
    /// The agent's own id for it.
    pub id: SessionId,
    /// The machine's name.
    pub machine: String,
    /// The program that ran it, such as `claude`.
    pub agent: Option<Name>,
    /// When it started.
    pub started: Timestamp,
    /// When it was last at work.
    pub seen: Timestamp,
    /// The member whose key makes these claims.
    pub claimed_by: String,
    /// The record that first told of it; `None` while it waits on this machine.
    pub seq: Option<Seq>,
    /// How much of what it loaded is known.
    pub told: Told,
    /// Its skills, by name. One that changed during the session is here in each version.
    pub skills: Vec<SessionSkill>,
}

/// One version that a session had.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SessionSkill {
    /// The version, and how it stood when the session started.
    #[serde(flatten)]
    pub held: HeldSkill,
    /// Whether the session, or a subagent of it, loaded the skill.
    pub loaded: bool,
}

/// A session, with the reasons for the versions that it loaded.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SessionStory {
    /// The session.
    #[serde(flatten)]
    pub session: SessionEntry,
    /// The decision behind each version that it loaded and that was ever live.
    pub decisions: Vec<Why>,
}

type Key<'a> = (&'a SessionId, Nonce);

impl Project {
    /// The sessions that match a filter, the latest first. With an id, it fails if none does.
    pub fn sessions(&self, filter: &SessionFilter) -> Result<Vec<SessionEntry>> {
        self.read(|snapshot| {
            let reports = Reports::with_unsent(snapshot)?;
            let chosen = choose(snapshot, &reports, filter)?;
            if let Some(id) = filter.id.as_ref().filter(|_| chosen.is_empty()) {
                let hint = "if it is recent, it may still wait on its machine; `evoledger sync` there sends it";
                return Err(Error::input(ErrorCode::NotFound, format!("no session has the id {id}"), hint));
            }
            if let Some(start) = filter.version.as_ref().filter(|_| chosen.is_empty()) {
                require_version(snapshot.state, start)?;
            }
            let mut entries = BTreeMap::new();
            for report in chosen.values().min().into_iter().flat_map(|it| reports.since(Some(*it))) {
                for part in &report.claim.sessions {
                    let key = (&part.id, report.claim.machine_id);
                    if chosen.contains_key(&key) {
                        let entry = entries.remove(&key).map_or_else(|| new_entry(&reports, report, part), Ok)?;
                        entries.insert(key, with_part(snapshot.state, entry, report, part));
                    }
                }
            }
            let mut entries: Vec<_> = entries.into_values().collect();
            entries.sort_by_key(|entry| std::cmp::Reverse(entry.started));
            Ok(entries)
        })
    }

    /// Explains the versions that one session loaded. `id` may be the start of its id.
    pub fn why_session(&self, id: &str) -> Result<SessionStory> {
        let mut sessions =
            self.sessions(&SessionFilter { id: Some(id.into()), ..SessionFilter::default() })?;
        if sessions.len() > 1 {
            let all = listed(sessions.iter().map(|it| format!("{} on {}", it.id, it.machine)));
            let message = format!("{id} could be any of {all}");
            return Err(Error::input(
                ErrorCode::Ambiguous,
                message,
                "see them with `evoledger sessions ID`",
            ));
        }
        let session = sessions.pop().ok_or_else(Error::inconsistent)?;
        let loaded = session.skills.iter().filter(|skill| skill.loaded);
        let decided = loaded.filter_map(|skill| skill.held.id.zip(skill.held.seq));
        let decisions = decided.map(|(id, seq)| self.why(&id.to_string(), Some(seq.into())));
        Ok(SessionStory { decisions: decisions.collect::<Result<_>>()?, session })
    }
}

/// Returns the sessions of which a part matches, each with the time that it started.
fn choose<'r>(
    snapshot: &Snapshot<'_>,
    reports: &'r Reports<'_>,
    filter: &SessionFilter,
) -> Result<BTreeMap<Key<'r>, Timestamp>> {
    let state = snapshot.state;
    let period = AuditFilter { since: filter.since, until: filter.until, ..AuditFilter::default() };
    let span = Span::of(state, &resolve_filter(snapshot, &period)?);
    let skills = filter.skill.as_ref().map(|selector| {
        let ids: Vec<_> = snapshot.skills_called(selector).iter().map(|skill| skill.id).collect();
        if ids.is_empty() { Err(snapshot.no_such_skill(selector)) } else { Ok(ids) }
    });
    let skills = skills.transpose()?;
    let version = filter.version.as_ref().map(|start| start.trim().to_lowercase());
    let machines = filter.machine.as_ref().map(|name| machines_called(state, reports, name));
    let machines = machines.transpose()?;
    let mut chosen = BTreeMap::new();
    for report in reports.since(span.since).rev() {
        let holdings = &report.claim.holdings;
        let is_version = |id: SkillId| {
            version.as_ref().is_none_or(|start| {
                version_held(state, holdings, id)
                    .is_some_and(|it| it.to_string().starts_with(start))
            })
        };
        let had_version = version.as_ref().is_none_or(|start| {
            state.skills().iter().any(|skill| is_offered(holdings, skill) && is_version(skill.id))
                || holdings.others.iter().any(|it| it.to_string().starts_with(start))
        });
        if !had_version
            || machines.as_ref().is_some_and(|ids| !ids.contains(&report.claim.machine_id))
        {
            continue;
        }
        let matches = |part: &&Session| {
            span.meets(part)
                && filter.id.as_ref().map(|start| start.trim()).is_none_or(|start| {
                    part.id
                        .as_str()
                        .get(..start.len())
                        .is_some_and(|own| own.eq_ignore_ascii_case(start))
                })
                && skills.as_ref().is_none_or(|ids| {
                    ids.iter().any(|id| part.loaded.contains(id) && is_version(*id))
                })
        };
        for part in report.claim.sessions.iter().rev().filter(matches) {
            if filter.limit.is_some_and(|limit| chosen.len() >= limit) {
                return Ok(chosen);
            }
            chosen.insert((&part.id, report.claim.machine_id), part.started);
        }
    }
    Ok(chosen)
}

/// A mistyped hash must not read as a version that nobody loaded.
fn require_version(state: &State, start: &str) -> Result<()> {
    let periods = state.skills().iter().flat_map(|skill| state.periods(skill.id));
    let drafts = state.candidates_from(Seq::FIRST).map(|it| it.change.version);
    let mut known = periods.map(|period| period.version).chain(drafts).flatten();
    if known.any(|it| it.to_string().starts_with(&start.trim().to_lowercase())) {
        return Ok(());
    }
    let message = format!("no version on record starts with {start}");
    Err(Error::input(
        ErrorCode::NotFound,
        message,
        "`evoledger audit --skill SKILL` lists a skill's",
    ))
}

/// The machines that have this name now. Fails if there is none, since a misspelt name must not read
/// as a machine on which nothing ran.
fn machines_called(state: &State, reports: &Reports<'_>, name: &str) -> Result<BTreeSet<Nonce>> {
    let mut ids = BTreeSet::new();
    for report in state.machines().chain(reports.unsent()) {
        if reports.machine_name(report)? == name {
            ids.insert(report.claim.machine_id);
        }
    }
    if ids.is_empty() {
        let message = format!("no machine is called {name}");
        return Err(Error::input(
            ErrorCode::NotFound,
            message,
            "see them with `evoledger machines`",
        ));
    }
    Ok(ids)
}

fn new_entry(reports: &Reports<'_>, report: &Report, part: &Session) -> Result<SessionEntry> {
    Ok(SessionEntry {
        id: part.id.clone(),
        machine: reports.machine_name(report)?,
        agent: report.claim.agent.clone(),
        started: part.started,
        seen: part.last_seen(),
        claimed_by: reports.signer(report)?,
        seq: reports.seq(report),
        told: part.told,
        skills: Vec::new(),
    })
}

fn with_part(
    state: &State,
    mut entry: SessionEntry,
    report: &Report,
    part: &Session,
) -> SessionEntry {
    let holdings = &report.claim.holdings;
    let seq = judged_at(state, report, part);
    let known =
        state.skills().iter().filter(|skill| is_offered(holdings, skill)).filter_map(|skill| {
            Some((
                Some(skill),
                version_held(state, holdings, skill.id)?,
                part.loaded.contains(&skill.id),
            ))
        });
    let others =
        holdings.others.iter().map(|version| (None, *version, part.others.contains(version)));
    for (skill, version, loaded) in known.chain(others) {
        let held = held_skill(state, skill, Some(version), seq);
        match entry.skills.iter_mut().find(|it| (it.held.id, it.held.hash) == (held.id, held.hash))
        {
            Some(known) => known.loaded |= loaded,
            None => entry.skills.push(SessionSkill { held, loaded }),
        }
    }
    entry.skills.sort_by(|a, b| a.held.name.cmp(&b.held.name));
    entry.started = entry.started.min(part.started);
    entry.told = entry.told.max(part.told);
    entry.seen = entry.seen.max(part.last_seen());
    entry
}

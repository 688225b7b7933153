//! How much each skill is used: in all, for `skills` and `archive`, and by version and machine over
//! a period, for an export.

use std::collections::{BTreeMap, BTreeSet};

use evoledger_projections::{State, Use};
use evoledger_schemas::{Name, ProseHash, SkillId, Timestamp, VersionHash};
use serde::Serialize;

use super::audit::ResolvedFilter;
use super::holdings::{held_skill, version_held};
use super::reports::{Reports, Span, judged_at};
use crate::error::Result;
use crate::project::{Snapshot, skills_ever_called};

/// Each skill's use, with the sessions that still wait on this machine.
pub(crate) struct Uses<'a> {
    state: &'a State,
    unsent: Vec<(SkillId, Timestamp)>,
}

impl<'a> Uses<'a> {
    pub(crate) fn of(snapshot: &Snapshot<'a>) -> Result<Self> {
        let reports = Reports::with_unsent(snapshot)?;
        let sessions = reports.unsent().iter().flat_map(|report| &report.claim.sessions);
        let unsent =
            sessions.flat_map(|it| it.loaded.iter().map(|id| (*id, it.last_seen()))).collect();
        Ok(Self { state: snapshot.state, unsent })
    }

    pub(crate) fn get(&self, skill: SkillId) -> Use {
        let mut used = self.state.use_of(skill);
        self.unsent.iter().filter(|(id, _)| *id == skill).for_each(|(_, at)| used.add(*at));
        used
    }
}

/// The sessions that loaded one version on one machine. Bundles hold these rows and are verified by
/// them, so their fields are frozen.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct UseRow {
    /// The skill's id, unless the ledger has never seen it.
    pub skill_id: Option<SkillId>,
    /// Its name.
    pub skill: String,
    /// The version.
    pub hash: VersionHash,
    /// Whether that version was approved when these sessions started.
    pub approved: bool,
    /// The machine's name.
    pub machine: String,
    /// The program that ran the sessions.
    pub agent: Option<Name>,
    /// The member whose key makes these claims.
    pub claimed_by: String,
    /// How many sessions loaded the version.
    pub sessions: u64,
    /// When the first of them started.
    pub first: Timestamp,
    /// When the last of them was last at work.
    pub last: Timestamp,
    /// The blob that holds the machine's name.
    #[serde(skip)]
    pub(crate) machine_blob: ProseHash,
}

/// Returns the use that is on record within the filter's period, and of its skill and member.
pub(crate) fn use_rows(snapshot: &Snapshot<'_>, filter: &ResolvedFilter) -> Result<Vec<UseRow>> {
    let state = snapshot.state;
    let reports = Reports::on_record(snapshot);
    let span = Span::of(state, filter);
    let wanted = filter.skill.as_ref().map(|selector| skills_ever_called(state, selector));
    let mut rows = BTreeMap::new();
    // A version that was unapproved when a session first had it stays so in the session's later parts.
    let mut unapproved = BTreeSet::new();
    for report in reports.since(span.since) {
        let claim = &report.claim;
        let claimed_by = reports.signer(report)?;
        if filter.actor.as_ref().is_some_and(|actor| *actor != claimed_by) {
            continue;
        }
        for session in claim.sessions.iter().filter(|session| span.meets(session)) {
            let judged_at = judged_at(state, report, session);
            let holdings = &claim.holdings;
            let differing = holdings.differences.iter().filter_map(|it| {
                it.version
                    .filter(|_| !state.standing(it.skill, it.version, judged_at).0.is_approved())
            });
            let had = |version| (claim.machine_id, &session.id, version);
            unapproved.extend(
                differing
                    .chain(
                        holdings
                            .others
                            .iter()
                            .copied()
                            .filter(|it| !held_skill(state, None, Some(*it), judged_at).approved),
                    )
                    .map(had),
            );
            let known = session.loaded.iter().filter_map(|id| {
                Some((state.skill(*id), version_held(state, &claim.holdings, *id)?))
            });
            for (skill, hash) in known.chain(session.others.iter().map(|version| (None, *version)))
            {
                let held = held_skill(state, skill, Some(hash), judged_at);
                let approved = held.approved && !unapproved.contains(&had(hash));
                if wanted.as_ref().is_some_and(|all| all.iter().all(|it| Some(it.id) != held.id)) {
                    continue;
                }
                let new = UseRow {
                    skill_id: held.id,
                    skill: held.name,
                    hash,
                    approved,
                    machine: reports.machine_name(report)?,
                    agent: claim.agent.clone(),
                    claimed_by: claimed_by.clone(),
                    sessions: 0,
                    first: session.started,
                    last: session.last_seen(),
                    machine_blob: claim.machine,
                };
                let key =
                    (held.id, hash, approved, claim.machine, new.agent.clone(), claimed_by.clone());
                let row: &mut UseRow = rows.entry(key).or_insert(new);
                row.sessions += 1;
                row.first = row.first.min(session.started);
                row.last = row.last.max(session.last_seen());
            }
        }
    }
    let mut rows: Vec<_> = rows.into_values().collect();
    rows.sort_by(|a, b| (a.approved, &a.skill, a.first).cmp(&(b.approved, &b.skill, b.first)));
    Ok(rows)
}

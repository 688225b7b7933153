//! The audit view: one row for each decision, saying who made it, when and why. This file filters
//! the rows, and expands them for display.
//!
//! The doc comments of the types that derive `JsonSchema` are published in `schemas/export`.

use std::collections::BTreeSet;

use evoledger_formats::message::listed;
use evoledger_projections::{Action, AuditRow, Member, SYSTEM, Skill, State};
use evoledger_schemas::evidence::Verdict;
use evoledger_schemas::{
    CandidateId, Channel, EpisodeId, MotionId, Place, PublicKey, RecordHash, Seq, SkillId,
    Timestamp, VersionHash,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::claims::{Claim, with_claim};
use super::exceptions::{Exception, SignOff, exceptions_of, has_failed_control, sign_off_of};
use super::past::resolve_git_revision;
use super::when::{When, seq_range};
use super::withholding::withhold_from_agent;
use crate::error::{Error, ErrorCode, Result};
use crate::project::{Project, Snapshot, is_called, skills_ever_called};

/// Which rows of the audit view to give. Every part that is set must match.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct AuditFilter {
    /// Only rows from the start of this moment on.
    pub since: Option<When>,
    /// Only rows up to the end of this moment.
    pub until: Option<When>,
    /// Only rows that this member signed or agreed to.
    pub actor: Option<String>,
    /// Only rows about a skill that has had this name or path.
    pub skill: Option<String>,
    /// Only rows with one of these actions. An empty list means all.
    pub actions: Vec<Action>,
    /// Only rows that report a failed control.
    pub only_exceptions: bool,
    /// For an export: whether it tells which versions the agents' sessions loaded.
    pub with_use: bool,
}

/// One decision, or one change to members, policy or roots.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct AuditEntry {
    /// Its record.
    pub seq: Seq,
    /// The effective time.
    pub at: Timestamp,
    /// Who signed; for an automatic promotion, `system`.
    pub actor: String,
    /// What they did.
    pub action: Action,
    /// To which skill, by its name then.
    pub skill: Option<String>,
    /// Why, in their words.
    pub reason: Option<String>,
    /// What the other fields do not say, such as "reviewed" or "not gated".
    pub detail: Option<String>,
    /// The candidate involved.
    pub candidate: Option<CandidateId>,
    /// Who proposed that candidate, or made the motion.
    pub author: Option<String>,
    /// The skill's id.
    pub skill_id: Option<SkillId>,
    /// Its root.
    pub root: Option<String>,
    /// Its path in that root.
    pub path: Option<String>,
    /// Its version before.
    pub base: Option<VersionHash>,
    /// Its version afterwards; for a rejection or drift, the version that was not made live.
    pub hash: Option<VersionHash>,
    /// How the command arrived.
    pub channel: Channel,
    /// The time that the record claims, if an admin has corrected it.
    pub claimed_at: Option<Timestamp>,
    /// The key that signed.
    pub key: PublicKey,
    /// The record's hash.
    pub record: RecordHash,
    /// For a promotion or a rejection, the candidate's verdict at that moment.
    pub verdict: Option<Verdict>,
    /// The record of the scorecard behind that verdict.
    pub scorecard: Option<Seq>,
    /// The episode involved.
    pub episode: Option<EpisodeId>,
    /// The motion involved.
    pub motion: Option<MotionId>,
    /// For a promotion, or a motion that was carried: everyone who agreed to it.
    pub approvers: Vec<String>,
    /// Why an auditor would look at it first.
    pub exceptions: Vec<Exception>,
    /// For a merge or an import. `author` and `approvers` are then claims too, and name no members.
    pub claim: Option<Claim>,
    /// For a failed control, its review by a second person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signed_off: Option<SignOff>,
}

impl AuditEntry {
    /// Those of its exceptions that are failed controls.
    pub fn failed_controls(&self) -> impl Iterator<Item = Exception> {
        self.exceptions.iter().copied().filter(|it| it.is_failed_control(self.action))
    }

    /// Its skill's name, or for an import of several skills, their names or their number.
    pub fn skills_in_words(&self) -> String {
        match self.claim.as_ref().map_or(&[][..], |claim| &claim.skills) {
            [first, second] => format!("{}, {}", first.name, second.name),
            many @ [_, _, ..] => format!("{} skills", many.len()),
            _ => self.skill.clone().unwrap_or_default(),
        }
    }

    /// When it happened: for an import, by its source's date.
    pub fn happened_at(&self) -> Timestamp {
        self.claim.as_ref().and_then(|claim| claim.at).map_or(self.at, |at| at.min(self.at))
    }
}

/// An [`AuditFilter`] that means the same anywhere, at any time.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ResolvedFilter {
    /// The first instant.
    pub since: Option<Timestamp>,
    /// The last.
    pub until: Option<Timestamp>,
    /// The first record, if the start was given as one.
    pub since_seq: Option<Seq>,
    /// The last, likewise.
    pub until_seq: Option<Seq>,
    /// A member who signed or agreed.
    pub actor: Option<String>,
    /// A name, a path in a root, or an id that a skill has had.
    pub skill: Option<String>,
    /// The actions; none means all.
    pub actions: Vec<Action>,
    /// Whether the export tells which versions the agents' sessions loaded.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub with_use: bool,
    /// Whether only rows that report a failed control are selected.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_exceptions: bool,
    /// Whether an import is in the period by its source's date, and not by that of its record.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub imports_by_own_date: bool,
}

impl std::fmt::Display for ResolvedFilter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let actions = self.actions.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        let parts = [
            self.since.map(|at| format!("from {at}")),
            self.since_seq.map(|seq| format!("from seq {seq}")),
            self.until.map(|at| format!("to {at}")),
            self.until_seq.map(|seq| format!("to seq {seq}")),
            self.actor.as_ref().map(|actor| format!("by {actor}")),
            self.skill.as_ref().map(|skill| format!("about {skill}")),
            (!actions.is_empty()).then(|| format!("only {actions}")),
            self.only_exceptions.then(|| "only exceptions".into()),
        ];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        f.write_str(&if parts.is_empty() {
            "none, so the whole history".into()
        } else {
            parts.join("; ")
        })
    }
}

impl Project {
    /// The audit view, oldest first.
    pub fn audit(&self, filter: &AuditFilter) -> Result<Vec<AuditEntry>> {
        self.read(|snapshot| {
            withhold_from_agent(snapshot, None)?;
            audit_rows(snapshot, &resolve_filter(snapshot, filter)?)
                .map(|row| audit_entry(snapshot, row))
                .collect()
        })
    }

    /// Returns one page of the audit view, newest first, and the number of matching rows in all.
    pub fn audit_page(
        &self,
        filter: &AuditFilter,
        skip: usize,
        take: usize,
    ) -> Result<(Vec<AuditEntry>, usize)> {
        self.read(|snapshot| {
            let state = snapshot.state;
            let filter = resolve_filter(snapshot, filter)?;
            let rows = || audit_rows(snapshot, &filter);
            // What was imported is older than what the ledger saw itself.
            let imported = std::iter::once_with(|| {
                let mut imported: Vec<_> = rows().filter(|row| row.fact.is_some()).collect();
                imported.sort_by_key(|row| date_of(state, row));
                imported.into_iter().rev()
            });
            let own = rows().rev().filter(|row| row.fact.is_none());
            let page = own.chain(imported.flatten()).skip(skip).take(take);
            let entries = page.map(|row| audit_entry(snapshot, row)).collect::<Result<_>>()?;
            let (first, last) = filter.records(state);
            let is_whole = !filter.picks_rows() && !filter.imports_by_own_date;
            Ok((
                entries,
                if is_whole { state.audit_between(first, last).1 } else { rows().count() },
            ))
        })
    }
}

impl ResolvedFilter {
    /// The first and the last record of the period.
    pub(crate) fn records(&self, state: &State) -> (Seq, Seq) {
        let first =
            self.since.map(|at| state.seq_at(Timestamp::from_millis(at.millis() - 1)).next());
        let ends = self.until.map(|at| state.seq_at(at)).into_iter().chain(self.until_seq);
        (first.max(self.since_seq).unwrap_or(Seq::FIRST), ends.fold(state.seq(), Seq::min))
    }

    /// Whether it leaves out some of its period's rows.
    pub(crate) fn picks_rows(&self) -> bool {
        self.actor.is_some()
            || self.skill.is_some()
            || !self.actions.is_empty()
            || self.only_exceptions
    }
}

/// When a row happened, as [`AuditEntry::happened_at`] says.
fn date_of(state: &State, row: &AuditRow) -> Option<Timestamp> {
    let recorded = state.time(row.seq)?;
    let claimed = row.fact.and_then(|index| state.fact(index)?.claim.at);
    Some(claimed.map_or(recorded, |at| at.min(recorded)))
}

/// Returns who an action is attributed to: its signer, or `system` for an automatic promotion.
pub(super) fn actor(action: Action, signer: &Member) -> String {
    if action == Action::AutoPromote { SYSTEM.to_owned() } else { signer.name.to_string() }
}

/// Returns the filter in a form that does not depend on this machine: commits become times or seqs,
/// and a path on disk becomes a skill's id. Fails on an unknown member or skill.
pub(crate) fn resolve_filter(
    snapshot: &Snapshot<'_>,
    filter: &AuditFilter,
) -> Result<ResolvedFilter> {
    // A misspelt name must not read as "did nothing".
    let members: BTreeSet<_> =
        snapshot.state.all_members().iter().map(|member| member.name.as_str()).collect();
    if let Some(actor) =
        filter.actor.as_deref().filter(|actor| *actor != SYSTEM && !members.contains(actor))
    {
        return Err(Error::input(
            ErrorCode::NotFound,
            format!("no member is called {actor}"),
            format!("the members are {}", listed(members)),
        ));
    }
    let skill =
        filter.skill.as_ref().map(|selector| match snapshot.skills_called(selector).first() {
            None if snapshot
                .state
                .facts()
                .flat_map(|fact| &fact.claim.versions)
                .any(|v| is_called(selector, &v.place)) =>
            {
                Ok(selector.clone())
            }
            None => Err(snapshot.no_such_skill(selector)),
            // A path on this disk would mean nothing elsewhere.
            Some(skill) if skills_ever_called(snapshot.state, selector).is_empty() => {
                Ok(skill.id.to_string())
            }
            Some(_) => Ok(selector.clone()),
        });
    let (from, to) = (
        resolve_git_revision(snapshot, filter.since)?,
        resolve_git_revision(snapshot, filter.until)?,
    );
    let (first, last) = seq_range(snapshot, from, to)?;
    let (since, until) = (from.and_then(When::start), to.and_then(When::end));
    Ok(ResolvedFilter {
        since,
        until,
        since_seq: (filter.since.is_some() && since.is_none()).then_some(first),
        until_seq: (filter.until.is_some() && until.is_none()).then_some(last),
        actor: filter.actor.clone(),
        skill: skill.transpose()?,
        actions: filter.actions.clone(),
        with_use: filter.with_use,
        only_exceptions: filter.only_exceptions,
        imports_by_own_date: since.or(until).is_some() && snapshot.state.fact(0).is_some(),
    })
}

/// Returns the rows that a filter selects, oldest first. The result depends only on the ledger's
/// records.
pub(crate) fn audit_rows<'a>(
    snapshot: &Snapshot<'a>,
    filter: &ResolvedFilter,
) -> impl DoubleEndedIterator<Item = &'a AuditRow> + use<'a> {
    let state = snapshot.state;
    let filter = filter.clone();
    let (first, mut last) = filter.records(state);
    if filter.imports_by_own_date {
        // What happened in the period may have been imported after it.
        let last_import = state.facts().next_back().map(|fact| fact.seq);
        last =
            last_import.into_iter().chain(filter.until_seq).min().map_or(last, |it| it.max(last));
    }
    let skills = filter.skill.as_ref().map(|selector| skills_ever_called(state, selector));
    let (rows, _) = state.audit_between(first, last);
    rows.filter(move |row| {
        let about = |skills: &Vec<&Skill>| {
            row.change.as_ref().is_some_and(|change| skills.iter().any(|s| s.id == change.skill))
                || row.fact.and_then(|index| state.fact(index)).is_some_and(|fact| {
                    let is_theirs = |place: &Place| {
                        filter.skill.as_ref().is_some_and(|selector| is_called(selector, place))
                            || skills.iter().any(|s| s.place == *place)
                    };
                    fact.claim.versions.iter().any(|claimed| is_theirs(&claimed.place))
                })
        };
        let by = |name: &String| {
            let mut signers =
                row.approvals.iter().chain([&row.seq]).filter_map(|seq| state.record_info(*seq));
            signers.any(|(_, member)| {
                member.name.as_str() == name || actor(row.action, member) == *name
            })
        };
        let is_timely =
            |at| filter.since <= Some(at) && filter.until.is_none_or(|until| at <= until);
        (!filter.imports_by_own_date || date_of(state, row).is_some_and(is_timely))
            && (!filter.only_exceptions || has_failed_control(state, row))
            && (filter.actions.is_empty() || filter.actions.contains(&row.action))
            && skills.as_ref().is_none_or(about)
            && filter.actor.as_ref().is_none_or(by)
    })
}

/// Expands a row for display, with its signer, reason, approvers and exceptions.
pub(crate) fn audit_entry(snapshot: &Snapshot<'_>, row: &AuditRow) -> Result<AuditEntry> {
    let (mark, member) = snapshot.record_info(row.seq)?;
    let moved = row.motion.and_then(|id| snapshot.state.motion(id)?.records.first().copied());
    let proposed =
        row.candidate.map(|id| Ok::<_, Error>(snapshot.candidate(id)?.proposed)).transpose()?;
    let author = moved.or(proposed).map(|seq| snapshot.record_info(seq)).transpose()?;
    let change = row.change.as_ref();
    let reason = snapshot.content.optional_prose(row.reason);
    let entry = AuditEntry {
        claim: None,
        seq: row.seq,
        at: mark.at,
        actor: actor(row.action, member),
        action: row.action,
        skill: change.map(|change| change.place.name().to_owned()),
        reason: reason
            .map_err(|e| e.within(format!("the reason at seq {}", row.seq)).at(row.seq))?,
        detail: row.detail.clone(),
        candidate: row.candidate,
        author: author.map(|(_, author)| author.name.to_string()),
        skill_id: change.map(|change| change.skill),
        root: change.map(|change| change.place.root.to_string()),
        path: change.map(|change| change.place.path.to_string()),
        base: change.and_then(|change| change.base),
        hash: change.and_then(|change| change.version),
        channel: mark.channel,
        claimed_at: mark.claimed_at,
        key: member.key,
        record: mark.hash,
        episode: row.episode,
        motion: row.motion,
        approvers: row
            .approvals
            .iter()
            .map(|seq| snapshot.signer_of(*seq))
            .collect::<Result<_>>()?,
        exceptions: exceptions_of(snapshot.state, row),
        signed_off: sign_off_of(snapshot, row)?,
        verdict: row.standing.map(|standing| standing.reason.verdict()),
        scorecard: row.standing.and_then(|standing| standing.scorecard),
    };
    with_claim(snapshot, row, entry)
}

//! What every write prints.

use evoledger_engine::Receipt;
use evoledger_engine::types::{Action, CandidateKind, PatternId, Status};
use evoledger_engine::views::{AuditEntry, CandidateSummary, EpisodeSummary};
use serde::Serialize;

use super::words::{count, quoted, version, word};
use super::{Page, Span, Tone, Ui};
use crate::failure::Outcome;

/// A receipt as JSON. The fields of its first candidate, or else of its skill, episode or pattern,
/// are repeated at the top level.
#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    receipt: &'a Receipt,
    #[serde(flatten)]
    candidate: Option<&'a CandidateSummary>,
    #[serde(flatten)]
    skill: Option<SkillOutcome<'a>>,
    #[serde(flatten)]
    episode: Option<&'a EpisodeSummary>,
    #[serde(flatten)]
    pattern: Option<PatternOutcome>,
}

#[derive(Serialize)]
struct PatternOutcome {
    id: PatternId,
}

#[derive(Serialize)]
struct SkillOutcome<'a> {
    status: &'static str,
    skill: &'a str,
    hash: Option<evoledger_engine::types::VersionHash>,
}

impl Ui {
    /// Prints a write's result. `idle` is what to say if there was nothing to record.
    pub(crate) fn receipt(&self, receipt: &Receipt, idle: &str) -> Outcome {
        self.warn(&receipt.warnings);
        let mut candidate = receipt.candidates.first();
        // After a rollback, `hash` must be what is live, whichever way the change was named.
        let rollback = receipt.entries.first().filter(|entry| entry.action == Action::Rollback);
        let restated = candidate.zip(rollback).map(|(candidate, entry)| {
            let mut candidate = candidate.clone();
            candidate.base = entry.base;
            candidate.hash = entry.hash;
            candidate
        });
        candidate = restated.as_ref().or(candidate);
        let skill = receipt.entries.first().filter(|_| candidate.is_none()).and_then(|entry| {
            let status = match entry.action {
                Action::Rollback => "rolled_back",
                Action::Archive => "archived",
                Action::Restore => "restored",
                Action::Record => "recorded",
                _ => return None,
            };
            Some(SkillOutcome { status, skill: entry.skill.as_deref()?, hash: entry.hash })
        });
        let episode = receipt.episode.as_ref().filter(|_| candidate.is_none());
        let pattern = receipt.pattern.map(|id| PatternOutcome { id });
        self.report(&Report { receipt, candidate, skill, episode, pattern }, |page| {
            if receipt.recorded { render(page, receipt) } else { page.line([idle]) }
        })
    }
}

pub(crate) fn render(page: &mut Page, receipt: &Receipt) {
    let is_init = receipt.entries.first().is_some_and(|entry| entry.action == Action::Init);
    for entry in receipt.entries.iter().filter(|entry| !(is_init && entry.action == Action::Ignore))
    {
        if let Some((tone, verb, rest)) = sentence(entry, receipt) {
            page.line([tone.of(verb), format!(" {rest}").into()]);
        }
    }
    let proposed: Vec<_> =
        receipt.candidates.iter().filter(|c| c.proposed_seq == receipt.seq).collect();
    for candidate in &proposed {
        let status = super::words::status_tone(candidate.status).of(word(candidate.status));
        let cause = candidate.cause.as_ref().map_or(String::new(), |cause| format!(" ({cause})"));
        let what = format!(" {}, {}: ", candidate.id, describe(candidate));
        page.line::<Span>([Tone::Good.of("Proposed"), what.into(), status, cause.into()]);
        super::candidate::findings(page, candidate);
    }
    for closed in &receipt.replaced {
        page.line([
            Tone::Good.of("Closed"),
            format!(" {}, which {} replaces", closed.candidate, closed.by).into(),
        ]);
    }
    // A record with neither a decision nor a proposal for its candidate is a scan.
    if let ([scanned], []) = (&receipt.candidates[..], &receipt.entries[..])
        && proposed.is_empty()
        && receipt.replaced.is_empty()
    {
        page.line([Tone::Good.of("Added"), format!(" the scan to {}", scanned.id).into()]);
        super::candidate::findings(page, scanned);
    }
    let episode = receipt.episode.as_ref().filter(|_| proposed.is_empty());
    if let Some(episode) = episode.filter(|episode| episode.opened_seq == receipt.seq) {
        page.line([
            Tone::Good.of("Opened"),
            format!(" {}: {}", episode.id, episode.objective).into(),
        ]);
    }
    if let Some(id) = receipt.pattern {
        page.line([Tone::Good.of("Updated"), format!(" the wiki: {id}").into()]);
    }
    let next = match proposed.first() {
        Some(c) if c.status == Status::Stale => format!(" Next: evoledger rebase {}", c.id),
        Some(c) if c.status.is_pending() => format!(" Next: evoledger show {}", c.id),
        _ if is_init => " Next: evoledger status".into(),
        _ if let Some(motion) = receipt.motion.as_ref().filter(|motion| motion.open) => {
            format!(
                " {} of {} people agree. Next, for another: evoledger approve {}",
                motion.approvers.len(),
                motion.needs,
                motion.id
            )
        }
        _ => episode.map_or(String::new(), |episode| match episode.status {
            end if end.is_end() => format!(" {} {}.", episode.id, super::story::need(end)),
            step => {
                format!(" {0} {1}. Next: evoledger next {0}", episode.id, super::story::need(step))
            }
        }),
    };
    let already = if receipt.repeated { "This request was already on" } else { "On" };
    page.note(format!("{already} record as seq {}.{next}", receipt.seq));
}

/// What a candidate would do, such as "a rewrite of pdf".
pub(crate) fn describe(candidate: &CandidateSummary) -> String {
    let name = &candidate.skill;
    let root = &candidate.root;
    let path = &candidate.path;
    match (candidate.kind, &candidate.renamed_from) {
        (CandidateKind::New, _) => format!("a new skill at {root}/{path}"),
        (CandidateKind::Removal, _) => format!("the removal of {name}"),
        (CandidateKind::Rename, Some(from)) => format!("the rename of {from} to {path}"),
        _ => format!("a rewrite of {name}"),
    }
}

fn sentence(entry: &AuditEntry, receipt: &Receipt) -> Option<(Tone, &'static str, String)> {
    let skill = entry.skill.clone().unwrap_or_default();
    let detail = entry.detail.clone().unwrap_or_default();
    let id = entry.candidate.map_or(String::new(), |id| format!("{id}: "));
    let episode = entry.episode.map_or(String::new(), |id| id.to_string());
    let motion = entry.motion.map_or(String::new(), |id| id.to_string());
    let aside = entry.detail.as_ref().map_or(String::new(), |detail| format!(" ({detail})"));
    let now = entry.hash.map_or(format!("{skill} is removed"), |_| {
        format!("{skill} is now {}", version(entry.hash))
    });
    let skills_of = |action| {
        let root = |other: &AuditEntry| {
            other.root.as_ref().is_some_and(|root| detail.split(" at ").next() == Some(root))
        };
        count(
            receipt.entries.iter().filter(|other| other.action == action && root(other)).count(),
            "skill",
        )
    };
    Some(match entry.action {
        Action::Init => (Tone::Good, "Started", format!("ledger {}", receipt.ledger.short())),
        Action::MemberAdd => (Tone::Good, "Added", detail),
        Action::MemberRoles | Action::KeyRotate => (Tone::Good, "Now", detail),
        Action::MemberRevoke => (Tone::Notice, "Revoked", detail),
        Action::KeyCompromise => (Tone::Bad, "Flagged", detail),
        Action::Erase => (Tone::Notice, "Erased", detail),
        Action::WriteOff => (Tone::Notice, "Wrote off", detail),
        Action::Motion => (Tone::Notice, "Not in effect yet:", format!("{motion} ({detail})")),
        Action::Second if entry.motion.is_some() => {
            (Tone::Good, "Approved", format!("{motion}{aside}"))
        }
        Action::Second => (Tone::Notice, "Not live yet:", format!("{id}{detail}")),
        Action::Reject if entry.motion.is_some() => (Tone::Bad, "Rejected", motion),
        Action::Void if entry.candidate.is_none() => (Tone::Notice, "Voided:", detail),
        Action::RootAdd => {
            (Tone::Good, "Tracking", format!("root {detail}: {} adopted", skills_of(Action::Adopt)))
        }
        Action::RootRemove => (
            Tone::Notice,
            "Stopped",
            format!("tracking {detail}: {} left on disk", skills_of(Action::Release)),
        ),
        Action::Ignore => (Tone::Good, "Changed", format!("the ignored {detail}")),
        Action::Policy => (Tone::Good, "Set", format!("the policy {detail}")),
        Action::CorrectTime => (Tone::Notice, "Corrected", format!("the time: {detail}")),
        Action::Record => {
            let what = match (entry.base, entry.hash) {
                (None, _) => format!("the new skill {skill} as {}", version(entry.hash)),
                (_, None) => format!("the deletion of {skill}"),
                _ => format!("the edit of {skill} as {}", version(entry.hash)),
            };
            (Tone::Notice, "Recorded", format!("{what} ({detail})"))
        }
        Action::Merge => (Tone::Good, "Merged", format!("{id}{now}{aside}")),
        Action::Drift if entry.claim.is_some() => {
            (Tone::Bad, "Drift:", format!("{skill} was {detail}"))
        }
        Action::AcceptRisk => (Tone::Notice, "Accepted the risk of", format!("{id}{detail}")),
        Action::SignOff => (Tone::Good, "Signed off", detail),
        Action::Fork => (Tone::Notice, "Resolved", format!("the fork: {detail}")),
        Action::Approve => (Tone::Good, "Approved", format!("{id}{now}")),
        Action::Override => (Tone::Notice, "Approved by override", format!("{id}{now}")),
        Action::Void => {
            let verdict = receipt.candidates.first().and_then(|candidate| candidate.verdict);
            let verdict = verdict.map_or("no evidence is left".into(), |verdict| {
                format!("its verdict is now {verdict}")
            });
            (Tone::Notice, "Voided", format!("evidence for {id}{verdict}"))
        }
        Action::Cases => (Tone::Notice, "Changed", format!("the cases of {skill}: {detail}")),
        Action::Clarify | Action::Revise | Action::Repair | Action::Retain => {
            (Tone::Good, "Diagnosed", format!("{episode}: {}{aside}", word(entry.action)))
        }
        Action::Contract => (Tone::Good, "Froze", format!("the contract of {episode}")),
        Action::Amend => (Tone::Notice, "Amended", format!("the contract of {episode}{aside}")),
        Action::Label => (
            Tone::Good,
            "Labelled",
            format!("{}{aside}", entry.candidate.map_or(episode, |id| id.to_string())),
        ),
        Action::Reject => (Tone::Bad, "Rejected", format!("{id}{skill}")),
        Action::Rollback if id.is_empty() => {
            (Tone::Notice, "Rolled back", format!("the last change: {now}"))
        }
        Action::Rollback => (Tone::Notice, "Rolled back", format!("{id}{now}")),
        Action::Archive => (
            Tone::Notice,
            "Archived",
            format!("{skill}; bring it back with: evoledger restore {}", quoted(&skill)),
        ),
        Action::Restore => {
            (Tone::Good, "Restored", format!("{skill} to {}, {detail}", version(entry.hash)))
        }
        _ => return None,
    })
}

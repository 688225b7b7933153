//! The inbox in the order in which to work through it, with what a person needs to pick from it.

use std::collections::BTreeMap;

use evoledger_projections::{Candidate, State, Status, TimelineStepKind};
use evoledger_schemas::CandidateId;
use evoledger_schemas::evidence::Verdict;
use serde::Serialize;

use super::inbox::{CandidateSummary, candidate_summary};
use super::version::diff_files;
use crate::error::{Error, ErrorKind, Result};
use crate::project::{Keyring, Project, Snapshot};
use crate::worktree::{Tolerance, Worktree, find_conflict};

/// A candidate that nobody has decided.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Waiting {
    /// The candidate.
    #[serde(flatten)]
    pub summary: CandidateSummary,
    /// Why its author wants it.
    pub rationale: Option<String>,
    /// How many lines it adds.
    pub lines_added: usize,
    /// How many lines it removes.
    pub lines_removed: usize,
    /// The mean gain behind its verdict.
    pub gain: Option<f64>,
    /// The other pending candidates for its skill, which go stale if it goes live.
    pub rivals: Vec<CandidateId>,
    /// How the disk stands in the way of approving it, such as by a hand edit.
    pub blocked: Option<String>,
    /// Whether it has the approval of the person who asks, and waits for someone else's.
    pub approved_by_you: bool,
    /// For a stale candidate that a rebase left open, the one that carries it forward.
    pub rebased_as: Option<CandidateId>,
}

/// How soon a candidate deserves a look. The first come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    Risky,
    Accepted,
    Rejected,
    ToReview,
    Unscored,
    OutOfReach,
    Stale,
}

impl Waiting {
    fn urgency(&self) -> Urgency {
        let summary = &self.summary;
        match (summary.status, summary.verdict) {
            (Status::Stale, _) => Urgency::Stale,
            _ if self.approved_by_you => Urgency::OutOfReach,
            _ if summary.findings.iter().any(|finding| finding.is_high()) => Urgency::Risky,
            _ if self.blocked.is_some() => Urgency::OutOfReach,
            (_, Some(Verdict::Accept)) => Urgency::Accepted,
            (_, Some(Verdict::Reject)) => Urgency::Rejected,
            (Status::PendingReview, _) => Urgency::ToReview,
            _ => Urgency::Unscored,
        }
    }
}

impl Project {
    /// The undecided candidates, the riskiest and the readiest first. Those for one skill stand
    /// together, at the place of their most urgent.
    pub fn triage(&self) -> Result<Vec<Waiting>> {
        self.read(|snapshot| {
            let state = snapshot.state;
            // A reader with no key has approved nothing.
            let own = Keyring::new(&self.env).member(state).ok();
            let person =
                own.and_then(|own| Some(state.member(own.name.as_str())?.person().to_string()));
            let mut by_skill = BTreeMap::<_, Vec<_>>::new();
            for candidate in state.undecided() {
                let entry = waiting(snapshot, candidate, person.as_ref())?;
                by_skill.entry(candidate.change.skill).or_default().push(entry);
            }
            let mut groups: Vec<_> = by_skill.into_values().collect();
            for group in &mut groups {
                let gain = |it: &Waiting| it.gain.unwrap_or_default();
                group.sort_by(|a, b| {
                    a.urgency().cmp(&b.urgency()).then(gain(b).total_cmp(&gain(a)))
                });
            }
            groups.sort_by_key(|group| group.first().map(|it| (it.urgency(), it.summary.id)));
            Ok(groups.concat())
        })
    }

    /// Some of the candidates that are not in the inbox, the newest first.
    pub fn decided(&self, skip: usize, take: usize) -> Result<Vec<CandidateSummary>> {
        self.read(|snapshot| {
            let all = snapshot.state.latest_candidates();
            let decided = all.filter(|it| it.outcome.is_some() || it.defect.is_some());
            decided.skip(skip).take(take).map(|it| candidate_summary(snapshot, it)).collect()
        })
    }
}

/// The pending candidates that would go stale if `candidate` went live.
pub(crate) fn rivals_of(state: &State, candidate: &Candidate) -> Vec<CandidateId> {
    let change = &candidate.change;
    let is_pending = |it: &Candidate| state.status(it).is_pending();
    let others =
        state.undecided().filter(|it| it.change.skill == change.skill && it.id != candidate.id);
    let outdates = is_pending(candidate) && change.version != change.base;
    others.filter(|it| outdates && is_pending(it)).map(|it| it.id).collect()
}

fn waiting(
    snapshot: &Snapshot<'_>,
    candidate: &Candidate,
    person: Option<&String>,
) -> Result<Waiting> {
    let (state, content) = (snapshot.state, &snapshot.content);
    let summary = candidate_summary(snapshot, candidate)?;
    let change = state.promotion(candidate);
    let read = || {
        let (base, draft) = (content.manifest(change.base)?, content.manifest(change.version)?);
        Ok((
            diff_files(content, &change.place, &base, &draft)?,
            content.optional_prose(candidate.rationale)?,
        ))
    };
    // One damaged candidate must not keep the others from being listed. Its findings have warned of it.
    let (files, rationale) = read().or_else(|error: Error| {
        if error.kind() == ErrorKind::Integrity { Ok(Default::default()) } else { Err(error) }
    })?;
    let disk =
        summary.status.is_pending().then(|| Worktree::new(snapshot).inspect_places([&change]).ok());
    let conflict =
        disk.flatten().and_then(|disk| find_conflict(state, &disk, &change, Tolerance::Done));
    let steps =
        if summary.status == Status::Stale { state.timeline(candidate) } else { Vec::new() };
    Ok(Waiting {
        rationale,
        lines_added: files.iter().map(|file| file.lines_added).sum(),
        lines_removed: files.iter().map(|file| file.lines_removed).sum(),
        gain: state.deciding_pool(candidate).and_then(|pool| pool.result.mean),
        rivals: rivals_of(state, candidate),
        blocked: conflict.map(|conflict| format!("{} {conflict}", summary.skill)),
        approved_by_you: person.is_some_and(|person| summary.approvers.contains(person)),
        rebased_as: steps
            .iter()
            .rfind(|step| step.kind == TimelineStepKind::Rebased)
            .and_then(|step| step.other),
        summary,
    })
}

//! Listing candidates (proposed changes to skills), and showing one in full for review. The *inbox*
//! is the candidates that nobody has promoted or rejected yet.

use std::time::Duration;

use super::findings::{findings_if_readable, scans_in_words};
use evoledger_formats::evals::CandidateKind;
use evoledger_formats::findings::Finding;
use evoledger_formats::skill::{FileDiff, describe_defect};
use evoledger_formats::transcript::TRANSCRIPT;
use evoledger_projections::{Candidate, Status, TimelineStepKind};
use evoledger_schemas::evidence::{self, Verdict};
use evoledger_schemas::payload::Origin;
use evoledger_schemas::{
    BlobHash, CandidateId, EpisodeId, Rule, Seq, SkillId, Timestamp, VersionHash,
};
use serde::Serialize;

use super::attachments::{EvidenceItem, evidence_items, file_among};
use super::cases::shown_transcript;
use super::growth::Growth;
use super::pools::{broken_limits, pool_scorecards};
use super::scope::{MappedChange, bypassed_episodes};
use super::scorecard::Scorecard;
use super::version::{diff_files, lint_version};
use super::withholding::withhold_from_agent;
use crate::error::Result;
use crate::project::{Project, Snapshot, skill_label};
use crate::worktree::Worktree;

/// One line of the inbox.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CandidateSummary {
    /// Its id.
    pub id: CandidateId,
    /// Where it stands.
    pub status: Status,
    /// What its evidence says; none until it has been scored.
    pub verdict: Option<Verdict>,
    /// The gate's reason for the verdict.
    pub verdict_reason: Option<evidence::Finding>,
    /// Whether that verdict rests only on an agent's own report.
    pub reported: bool,
    /// The rule that it is judged by.
    pub rule: Rule,
    /// What it would do.
    pub kind: CandidateKind,
    /// The skill's name, as the candidate has it. A plugin whose name is a skill's has its root and path.
    pub skill: String,
    /// The skill's id.
    pub skill_id: SkillId,
    /// The root that it is for.
    pub root: String,
    /// The skill's path in that root.
    pub path: String,
    /// For a rename, the path that it had.
    pub renamed_from: Option<String>,
    /// The personality that the root belongs to, unless it is shared.
    pub personality: Option<String>,
    /// The version that it was drafted on.
    pub base: Option<VersionHash>,
    /// Its own version.
    pub hash: Option<VersionHash>,
    /// Where it came from.
    pub origin: Origin,
    /// Who proposed it.
    pub author: String,
    /// The record that proposed the candidate.
    pub proposed_seq: Seq,
    /// When the candidate was proposed.
    pub proposed_at: Timestamp,
    /// Why it is invalid, if it is.
    pub cause: Option<String>,
    /// The stale candidate that this one was rebased from.
    pub rebased_from: Option<CandidateId>,
    /// The episode that it belongs to.
    pub episode: Option<EpisodeId>,
    /// While it is pending: the people whose approvals it has, on its evidence as that stands.
    pub approvers: Vec<String>,
    /// How many approvals it needs.
    pub approvals_needed: u32,
    /// Whether it was found on disk, so that anyone may have written it. Under `--independent` it then
    /// needs one more approval.
    pub author_unknown: bool,
    /// What a reviewer should notice, the high findings first. Once it is decided, these are the
    /// findings that its reviewer was shown.
    pub findings: Vec<Finding>,
    /// The reviewer's reason for approving it despite a high finding.
    pub risk_accepted: Option<String>,
}

/// One candidate with all that a reviewer needs to decide on it.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CandidateDetail {
    /// The candidate.
    #[serde(flatten)]
    pub summary: CandidateSummary,
    /// Why its author wants it.
    pub rationale: Option<String>,
    /// What it was drafted from.
    pub evidence: Vec<EvidenceItem>,
    /// What it adds in tokens and tools.
    pub growth: Growth,
    /// Problems that may keep an agent from loading the skill, and any open episode on the skill
    /// that the candidate is not part of.
    pub warnings: Vec<String>,
    /// In an episode, what each of its changes is for.
    pub changes: Vec<MappedChange>,
    /// The limits on growth and scope that the candidate exceeds.
    pub broken_limits: Vec<String>,
    /// Its evidence: one scorecard for each model and scorer.
    pub scorecards: Vec<Scorecard>,
    /// The other tools that have scanned it, each with who handed in the report.
    pub scans: Vec<String>,
    /// Its difference from its base.
    pub diff: Vec<FileDiff>,
    /// What has happened to it.
    pub timeline: Vec<TimelineEntry>,
    /// A hash of the candidate's versions, contract, rule and evidence, so that an approval can be
    /// tied to what the reviewer saw.
    pub fingerprint: BlobHash,
}

/// One thing that happened to a candidate.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TimelineEntry {
    /// Its record.
    pub seq: Seq,
    /// When the record was written.
    pub at: Timestamp,
    /// Who signed.
    pub actor: String,
    /// What happened.
    pub event: TimelineStepKind,
    /// The reason that the signer gave.
    pub reason: Option<String>,
    /// The other candidate that was involved.
    pub other: Option<CandidateId>,
}

impl Project {
    /// The candidates that no one has decided, pending or stale, oldest first.
    pub fn inbox(&self) -> Result<Vec<CandidateSummary>> {
        self.read(|snapshot| {
            snapshot.state.undecided().map(|c| candidate_summary(snapshot, c)).collect()
        })
    }

    /// Every candidate there has been, oldest first.
    pub fn candidates(&self) -> Result<Vec<CandidateSummary>> {
        self.read(|snapshot| {
            snapshot
                .state
                .candidates_from(Seq::FIRST)
                .map(|c| candidate_summary(snapshot, c))
                .collect()
        })
    }

    /// The part of the inbox that has waited for at least `age`.
    pub fn waiting_for(&self, age: Duration) -> Result<Vec<CandidateSummary>> {
        let cutoff = self.ago(age);
        Ok(self.inbox()?.into_iter().filter(|candidate| candidate.proposed_at <= cutoff).collect())
    }

    /// One candidate with its evidence, diff and timeline.
    pub fn show(&self, id: CandidateId) -> Result<CandidateDetail> {
        self.read(|snapshot| {
            let content = &snapshot.content;
            let candidate = snapshot.candidate(id)?;
            let change = &candidate.change;
            withhold_from_agent(snapshot, Some(change.skill))?;
            let (base, draft) = (content.manifest(change.base)?, content.manifest(change.version)?);
            let lints = change.version.is_some()
                && candidate.defect.is_none()
                && draft.blobs().all(|(_, blob)| !content.is_gone(blob));
            let timeline = snapshot.state.timeline(candidate).into_iter().map(|step| {
                let (mark, member) = snapshot.record_info(step.seq)?;
                let at = mark.at;
                let actor = member.name.to_string();
                let reason = content.optional_prose(step.reason)?;
                Ok(TimelineEntry {
                    seq: step.seq,
                    at,
                    actor,
                    event: step.kind,
                    reason,
                    other: step.other,
                })
            });
            Ok(CandidateDetail {
                summary: candidate_summary(snapshot, candidate)?,
                rationale: content.optional_prose(candidate.rationale)?,
                evidence: evidence_items(snapshot, &candidate.evidence)?,
                growth: Growth::between(content, &base, &draft)?,
                warnings: [
                    if lints { lint_version(content, &draft, &change.place)? } else { Vec::new() },
                    bypassed_episodes(snapshot, candidate),
                ]
                .concat(),
                changes: candidate
                    .remit
                    .as_ref()
                    .map(|remit| content.document(remit.map))
                    .transpose()?
                    .unwrap_or_default(),
                broken_limits: broken_limits(
                    snapshot,
                    candidate,
                    &snapshot.state.policy_for(candidate),
                )?,
                scorecards: pool_scorecards(snapshot, candidate)?,
                scans: scans_in_words(snapshot, candidate)?,
                diff: diff_files(content, &change.place, &base, &draft)?,
                timeline: timeline.collect::<Result<_>>()?,
                fingerprint: candidate_fingerprint(snapshot, candidate)?,
            })
        })
    }

    /// The bytes of a candidate's latest evidence file with this name, or with this hash.
    pub fn evidence_file(&self, id: CandidateId, name: &str) -> Result<Vec<u8>> {
        self.read(|snapshot| {
            let candidate = snapshot.candidate(id)?;
            let runs = pool_scorecards(snapshot, candidate)?
                .into_iter()
                .flat_map(|scorecard| scorecard.runs);
            let mut items = evidence_items(snapshot, &candidate.evidence)?;
            items.extend(runs.flat_map(|run| run.files));
            let file = file_among(snapshot, &items, name, &format!("show {id}"))?;
            let blob = Some(BlobHash::of(&file));
            if items.iter().any(|item| item.blob == blob && item.label == TRANSCRIPT) {
                return shown_transcript(snapshot, candidate.change.skill, file);
            }
            Ok(file)
        })
    }
}

/// Returns the undecided candidates that were proposed with `candidate`, as other parts of one plugin.
pub(crate) fn proposed_with<'a>(
    snapshot: &Snapshot<'a>,
    candidate: &Candidate,
) -> Vec<&'a Candidate> {
    let together = snapshot.state.candidates_from(candidate.proposed);
    let mut together: Vec<_> =
        together.take_while(|other| other.proposed == candidate.proposed).collect();
    let plugins = together.iter().map(|it| &it.change.place).filter(|it| it.form.may_hold_skills());
    let worktree = Worktree::new(snapshot);
    let around: Vec<_> =
        plugins.filter(|plugin| worktree.lies_in(&candidate.change.place, plugin)).collect();
    together.retain(|other| {
        other.id != candidate.id
            && other.outcome.is_none()
            && around.iter().any(|plugin| worktree.lies_in(&other.change.place, plugin))
    });
    together
}

/// Returns a hash of what a reviewer decides on: the change, contract, policy, runs, verdict
/// and findings.
/// `approve` uses it to refuse a candidate that has changed since it was shown.
pub(crate) fn candidate_fingerprint(
    snapshot: &Snapshot<'_>,
    candidate: &Candidate,
) -> Result<BlobHash> {
    let state = snapshot.state;
    let runs: Vec<_> = pool_scorecards(snapshot, candidate)?
        .iter()
        .flat_map(|card| &card.runs)
        .map(|run| run.seq)
        .collect();
    let verdict = state.verdict_of(candidate).map(|standing| standing.reason);
    let contract = state.contract_of(candidate).map(|contract| contract.seq);
    let findings = findings_if_readable(snapshot, candidate)?;
    let all = (state.promotion(candidate), contract, state.frozen_policy(candidate), runs, verdict);
    let mut bytes = serde_json::to_vec(&all).unwrap_or_default();
    bytes.extend(findings.iter().flat_map(|finding| format!("\n{finding}").into_bytes()));
    Ok(BlobHash::of(&bytes))
}

pub(crate) fn candidate_summary(
    snapshot: &Snapshot<'_>,
    candidate: &Candidate,
) -> Result<CandidateSummary> {
    let state = snapshot.state;
    let (mark, author) = snapshot.record_info(candidate.proposed)?;
    let verdict = state.verdict_of(candidate);
    let standing = verdict.map(|verdict| verdict.reason);
    let change = if candidate.outcome.is_some() {
        candidate.change.clone()
    } else {
        state.promotion(candidate)
    };
    let root = state.roots_at(candidate.proposed).find(|root| root.name == change.place.root);
    let before = state.period_at(change.skill, candidate.proposed).filter(|_| candidate.moves);
    let approvals =
        candidate.outcome.is_none().then(|| state.approvals(candidate, state.basis(candidate)));
    Ok(CandidateSummary {
        id: candidate.id,
        status: state.status(candidate),
        verdict: standing.map(evidence::Finding::verdict),
        verdict_reason: standing,
        reported: verdict.is_some_and(|verdict| verdict.is_reported),
        rule: state.frozen_policy(candidate).rule,
        kind: match (change.base, change.version) {
            (_, None) => CandidateKind::Removal,
            (None, _) => CandidateKind::New,
            _ if before.is_some_and(|before| {
                before.place.name() != change.place.name() || before.place.form == change.place.form
            }) =>
            {
                CandidateKind::Rename
            }
            _ => CandidateKind::Rewrite,
        },
        skill: if change.place.form.may_hold_skills() {
            skill_label(state, &change.place)
        } else {
            change.place.name().to_owned()
        },
        skill_id: change.skill,
        root: change.place.root.to_string(),
        path: change.place.path.to_string(),
        renamed_from: before.map(|before| before.place.path.to_string()),
        personality: root.and_then(|root| Some(root.personality.as_ref()?.to_string())),
        base: change.base,
        hash: change.version,
        origin: candidate.origin,
        author: author.name.to_string(),
        proposed_seq: candidate.proposed,
        proposed_at: mark.at,
        cause: candidate.defect.map(|defect| describe_defect(defect).to_owned()),
        rebased_from: candidate.rebased_from,
        approvers: approvals.into_iter().flatten().map(|(_, person)| person.to_string()).collect(),
        approvals_needed: match candidate.outcome {
            None => state.approvals_needed(candidate),
            Some(_) => state.safeguards(&change).approvals,
        },
        author_unknown: state.is_author_unknown(candidate),
        findings: findings_if_readable(snapshot, candidate)?,
        risk_accepted: snapshot.content.optional_prose(candidate.risk_accepted)?,
        episode: candidate.remit.as_ref().map(|remit| remit.episode),
    })
}

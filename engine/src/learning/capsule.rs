//! Capsules: runs of a promoted gene or skill whose results were checked.

use evoledger_schemas::learning::CapsuleRecorded;
use evoledger_schemas::{CandidateId, Seq, Timestamp, VersionHash};
use serde::Serialize;

use crate::error::{Error, ErrorCode, Refusal, Result};
use crate::project::{Project, skill_label};
use crate::transaction::{Attachments, Plan, Receipt, attach_evidence, subject, write_one};
use crate::views::{EvidenceItem, evidence_items};

/// A validated run.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CapsuleEntry {
    /// Its record.
    pub seq: Seq,
    /// When it was recorded.
    pub at: Timestamp,
    /// Who reported it.
    pub actor: String,
    /// The gene or skill.
    pub skill: String,
    /// The version that ran.
    pub hash: VersionHash,
    /// The candidate whose promotion made that version live.
    pub candidate: CandidateId,
    /// The task.
    pub task: String,
    /// The check's result.
    pub score: f64,
    /// The evidence that the run passed its check.
    pub evidence: Vec<EvidenceItem>,
}

impl Project {
    /// Records that a skill's live version, which was promoted, did a task and passed a check.
    pub fn add_capsule(
        &self,
        skill: &str,
        task: &str,
        score: f64,
        validation: &Attachments,
    ) -> Result<Receipt> {
        if !(score > 0.0 && score <= 1.0) {
            let hint = "a failure belongs in the wiki, or in a gene's AVOID items";
            return Err(Error::input(
                ErrorCode::InvalidInput,
                "a capsule's score is above 0 and at most 1",
                hint,
            ));
        } else if validation.files.is_empty() && validation.notes.is_empty() {
            return Err(Error::input(
                ErrorCode::InvalidInput,
                "nothing shows that the run was validated",
                "add --evidence FILE or --evidence-note TEXT",
            ));
        }
        write_one(self, &subject("capsule", [skill]), |snapshot| {
            let skill = snapshot.find_skill(skill)?;
            let version =
                snapshot.state.promoted_as(skill.id).and_then(|candidate| candidate.change.version);
            let version = version
                .ok_or_else(|| Refusal::NeverPromoted(skill_label(snapshot.state, &skill.place)))?;
            let task = snapshot.content.add_prose("task", task)?;
            let evidence = attach_evidence(snapshot, validation)?;
            Ok(Plan::of(CapsuleRecorded { skill: skill.id, version, task, score, evidence }))
        })
    }

    /// Returns the capsules of one skill, or of all skills, oldest first.
    pub fn capsules(&self, skill: Option<&str>) -> Result<Vec<CapsuleEntry>> {
        self.read(|snapshot| {
            let skill = snapshot.optional_skill(skill)?;
            let capsules = snapshot
                .state
                .capsules()
                .filter(|capsule| skill.is_none_or(|id| id == capsule.recorded.skill));
            let entries = capsules.map(|capsule| {
                let run = &capsule.recorded;
                Ok(CapsuleEntry {
                    seq: capsule.seq,
                    at: snapshot.record_info(capsule.seq)?.0.at,
                    actor: snapshot.signer_of(capsule.seq)?,
                    skill: snapshot.skill_name(Some(run.skill)).unwrap_or_default(),
                    hash: run.version,
                    candidate: capsule.candidate,
                    task: snapshot.content.prose(run.task)?,
                    score: run.score,
                    evidence: evidence_items(snapshot, &run.evidence)?,
                })
            });
            entries.collect()
        })
    }
}

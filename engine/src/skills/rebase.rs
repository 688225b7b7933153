//! The `rebase` command. A candidate is *stale* when its skill has changed since it was drafted.
//! Rebasing merges its changes onto the live version, and proposes the result in its place.

use std::path::Path;

use evoledger_projections::{Candidate, Status};
use evoledger_schemas::CandidateId;

use super::drafts::{Draft, Proposals};
use super::merge::Merged;
use super::propose::bare_draft;
use super::propose::remit::remit_for;
use crate::error::{ErrorKind, Refusal, Result};
use crate::project::{Project, Snapshot, skill_label};
use crate::transaction::{Plan, Receipt, subject_or_any, write_one};
use crate::views::{Checkout, check_out_draft};

impl Project {
    /// Merges stale candidates onto the live versions: those named, or else all. Each is replaced by
    /// a new candidate, or by one that proposes the same already.
    ///
    /// One that cannot be rebased is left with a warning. If it is the only one named, that is an
    /// error. The receipt's candidates are those that take the others' places.
    pub fn rebase(&self, ids: &[CandidateId]) -> Result<Receipt> {
        write_one(self, &subject_or_any("rebase", ids), |snapshot| plan_rebase(snapshot, ids))
    }

    /// Writes the merge that [`Self::rebase`] would make into an empty directory, with any conflict
    /// markers, and records nothing. The result's warnings name the files that conflict.
    pub fn rebase_to(&self, id: CandidateId, dir: &Path) -> Result<Checkout> {
        self.read(|snapshot| {
            let merged = merge_onto_live(snapshot, snapshot.candidate(id)?)?;
            let written = check_out_draft(snapshot, id, &merged.place, merged.version, dir)?;
            Ok(Checkout { warnings: merged.warnings(), ..written })
        })
    }
}

/// Like [`Project::rebase`] for one candidate, when no person is there to read the result. It fails
/// unless the two sides changed lines that are apart.
pub(crate) fn rebase_unattended(project: &Project, id: CandidateId) -> Result<Receipt> {
    write_one(project, &subject_or_any("rebase", &[id]), |snapshot| {
        let merged = merge_onto_live(snapshot, snapshot.candidate(id)?)?;
        if merged.joined.is_empty() {
            return plan_rebase(snapshot, &[id]);
        }
        let (what, command) = (id.to_string(), format!("rebase {id}"));
        Err(Refusal::Conflict { what, command, paths: merged.joined }.into())
    })
}

pub(super) fn plan_rebase(snapshot: &Snapshot<'_>, ids: &[CandidateId]) -> Result<Plan> {
    let state = snapshot.state;
    let candidates = match ids {
        [] => state.undecided().filter(|it| state.status(it) == Status::Stale).collect(),
        ids => snapshot.candidates(ids)?,
    };
    let mut proposals = Proposals::new(state);
    let mut warnings = Vec::new();
    for candidate in candidates {
        let id = candidate.id;
        let added = rebased_draft(snapshot, candidate).and_then(|(draft, mut remarks)| {
            match proposals.twin_of(&draft) {
                Some(twin) => proposals.replace(id, twin),
                None => _ = proposals.add(&draft)?,
            }
            warnings.append(&mut remarks);
            Ok(())
        });
        match added {
            Err(error) if ids.len() != 1 && error.kind() == ErrorKind::Refused => {
                warnings.push(format!("{id} was not rebased: {error}; {}", error.hint()));
            }
            added => added?,
        }
    }
    Ok(Plan { warnings, ..Plan::of_all(proposals.events) })
}

/// Returns the draft that carries a stale candidate forward, with any warnings about it.
fn rebased_draft(snapshot: &Snapshot<'_>, candidate: &Candidate) -> Result<(Draft, Vec<String>)> {
    let id = candidate.id;
    let skill = snapshot.skill(candidate.change.skill)?;
    let merged = merge_onto_live(snapshot, candidate)?;
    let mut warnings = merged.warnings();
    if !merged.conflicts.is_empty() {
        return Err(Refusal::Conflict {
            what: id.to_string(),
            command: format!("rebase {id}"),
            paths: merged.conflicts,
        }
        .into());
    } else if merged.version == skill.version && merged.place == skill.place {
        return Err(Refusal::LiveAlready(id).into());
    }
    let versions = (skill.version, merged.version);
    let mut draft = Draft {
        rationale: candidate.rationale,
        evidence: candidate.evidence.clone(),
        rebased_from: Some(id),
        replaces: true,
        ..bare_draft(snapshot, Some(skill.id), &merged.place, versions, candidate.origin)?
    };
    if let Some(earlier) = &candidate.remit {
        let episode = snapshot.episode(earlier.episode)?;
        let (remit, breaches) = remit_for(snapshot, episode, &draft, &[], Some(earlier))?;
        draft.remit = Some(remit);
        warnings.extend(breaches);
    }
    Ok((draft, warnings))
}

/// Merges a candidate's changes onto its skill's live version. Fails unless the candidate is stale
/// and the skill is live. Conflicts are listed in the result, and are not errors.
fn merge_onto_live(snapshot: &Snapshot<'_>, candidate: &Candidate) -> Result<Merged> {
    let status = snapshot.state.status(candidate);
    if status != Status::Stale {
        return Err(Refusal::NotStale { id: candidate.id, status }.into());
    }
    let skill = snapshot.skill(candidate.change.skill)?;
    if skill.version.is_none() {
        return Err(Refusal::NotLive(skill_label(snapshot.state, &skill.place)).into());
    }
    Merged::of(&snapshot.content, snapshot.state.promotion(candidate), skill)
}

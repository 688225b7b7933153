//! The `rebase` command. A candidate is *stale* when its skill has changed since it was drafted.
//! Rebasing merges its changes onto the live version, and proposes the result as a new candidate.

use std::path::Path;

use evoledger_formats::skill::shown_path;
use evoledger_projections::{Candidate, Status};
use evoledger_schemas::{CandidateId, Form, Place, VersionHash};

use super::drafts::Draft;
use super::merge::merge;
use super::propose::remit::remit_for;
use crate::error::{Refusal, Result};
use crate::project::{Project, Snapshot, skill_label};
use crate::transaction::{Plan, Receipt, subject, write_one};
use crate::views::{Checkout, GrowthCounts, check_out_draft, defect_of};

/// The result of merging a stale candidate onto the live version, which becomes its `base`.
struct Rebased {
    place: Place,
    base: Option<VersionHash>,
    version: Option<VersionHash>,
    conflicts: Vec<String>,
}

impl Project {
    /// Merges a stale candidate onto the live version, as a new candidate that is linked to it.
    pub fn rebase(&self, id: CandidateId) -> Result<Receipt> {
        write_one(self, &subject("rebase", [id]), |snapshot| {
            let candidate = snapshot.candidate(id)?;
            let Rebased { place, base, version, conflicts } = merge_onto_live(snapshot, candidate)?;
            if !conflicts.is_empty() {
                return Err(Refusal::Conflict { id, paths: conflicts }.into());
            }
            let content = &snapshot.content;
            let defect = version
                .map(|v| defect_of(content, &content.manifest(v)?, place.form))
                .transpose()?
                .flatten();
            let Candidate { origin, rationale, evidence, .. } = candidate.clone();
            let skill = Some(candidate.change.skill);
            let rebased_from = Some(id);
            let mut draft = Draft {
                remit: None,
                skill,
                place,
                base,
                version,
                in_place: false,
                author_unknown: false,
                origin,
                rationale,
                evidence,
                growth: GrowthCounts::measure(&snapshot.content, base, version)?,
                defect,
                rebased_from,
            };
            let mut warnings = Vec::new();
            if let Some(earlier) = &candidate.remit {
                let (remit, breaches) = remit_for(
                    snapshot,
                    snapshot.episode(earlier.episode)?,
                    &draft,
                    &[],
                    Some(earlier),
                )?;
                draft.remit = Some(remit);
                warnings = breaches;
            }
            Ok(Plan { warnings, ..draft.plan(snapshot.state)? })
        })
    }

    /// Writes the merge that [`Self::rebase`] would make into an empty directory, with any conflict
    /// markers, and records nothing. The result's warnings name the files that conflict.
    pub fn rebase_to(&self, id: CandidateId, dir: &Path) -> Result<Checkout> {
        self.read(|snapshot| {
            let Rebased { place, version, conflicts, .. } =
                merge_onto_live(snapshot, snapshot.candidate(id)?)?;
            let warnings = conflicts.iter().map(|path| format!("{path} has a conflict")).collect();
            Ok(Checkout { warnings, ..check_out_draft(snapshot, id, &place, version, dir)? })
        })
    }
}

/// Merges a candidate's changes onto its skill's live version. Fails unless the candidate is stale
/// and the skill is live. Conflicts are listed in the result, and are not errors.
fn merge_onto_live(snapshot: &Snapshot<'_>, candidate: &Candidate) -> Result<Rebased> {
    let id = candidate.id;
    let status = snapshot.state.status(candidate);
    if status != Status::Stale {
        return Err(Refusal::NotStale { id, status }.into());
    }
    let skill = snapshot.skill(candidate.change.skill)?;
    let change = snapshot.state.promotion(candidate);
    if skill.version.is_none() {
        return Err(Refusal::NotLive(skill_label(snapshot.state, &skill.place)).into());
    }
    let mut rebased =
        Rebased { place: change.place, base: skill.version, version: None, conflicts: Vec::new() };
    if change.version.is_some() {
        let [base, live, draft] = [change.base, skill.version, change.version]
            .map(|v| snapshot.content.require_manifest(v));
        let merged = merge(&snapshot.content, &base?, &live?, &draft?)?;
        if rebased.place.form == Form::File && merged.manifest.entries().len() > 1 {
            rebased.place =
                Place { path: rebased.place.name().parse()?, form: Form::Folder, ..rebased.place };
        }
        rebased.version = Some(snapshot.content.add_manifest(&merged.manifest));
        rebased.conflicts =
            merged.conflicts.iter().map(|path| shown_path(&rebased.place, path).into()).collect();
    }
    Ok(rebased)
}

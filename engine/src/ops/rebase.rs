//! Merging a stale candidate onto the live version.

use std::path::Path;

use evoledger_projections::{Candidate, Status};
use evoledger_schemas::{CandidateId, Form, Place, VersionHash};

use super::subject;
use crate::context::Context;
use crate::rules::{Command, Draft, Refusal};
use crate::select::label;
use crate::skill::{defect, merge, shown_path};
use crate::write::Plan;
use crate::{Checkout, Project, Receipt, Result};

struct Rebased {
    place: Place,
    base: Option<VersionHash>,
    version: Option<VersionHash>,
    conflicts: Vec<String>,
}

impl Project {
    /// Merges a stale candidate onto the live version, as a new candidate that is linked to it.
    pub fn rebase(&self, id: CandidateId) -> Result<Receipt> {
        self.write(&subject("rebase", [id]), |context| {
            let candidate = context.candidate(id)?;
            let Rebased { place, base, version, conflicts } = context.rebased(candidate)?;
            if !conflicts.is_empty() {
                return Err(Refusal::Conflict { id, paths: conflicts }.into());
            }
            let content = &context.content;
            let defect = version
                .map(|v| defect(content, &content.manifest(v)?, place.form))
                .transpose()?
                .flatten();
            let Candidate { origin, rationale, evidence, .. } = candidate.clone();
            let (skill, rebased_from) = (Some(candidate.change.skill), Some(id));
            let mut draft = Draft {
                remit: None,
                skill,
                place,
                base,
                version,
                in_place: false,
                origin,
                rationale,
                evidence,
                growth: context.growth(base, version)?,
                defect,
                rebased_from,
            };
            let mut warnings = Vec::new();
            if let Some(earlier) = &candidate.remit {
                let (remit, breaches) =
                    context.remit(context.episode(earlier.episode)?, &draft, &[], Some(earlier))?;
                (draft.remit, warnings) = (Some(remit), breaches);
            }
            Ok(Plan { warnings, ..Command::Propose(draft).into() })
        })
    }

    /// Writes that merge into an empty directory instead, conflict markers and all, and records
    /// nothing. The result's warnings name the files that conflict.
    pub fn rebase_to(&self, id: CandidateId, dir: &Path) -> Result<Checkout> {
        self.read(|context| {
            let Rebased { place, version, conflicts, .. } =
                context.rebased(context.candidate(id)?)?;
            let warnings = conflicts.iter().map(|path| format!("{path} has a conflict")).collect();
            Ok(Checkout { warnings, ..context.check_out_draft(id, &place, version, dir)? })
        })
    }
}

impl Context<'_> {
    fn rebased(&self, candidate: &Candidate) -> Result<Rebased> {
        let (id, status) = (candidate.id, self.state.status(candidate));
        if status != Status::Stale {
            return Err(Refusal::NotStale { id, status }.into());
        }
        let (skill, change) =
            (self.skill(candidate.change.skill)?, self.state.promotion(candidate));
        if skill.version.is_none() {
            return Err(Refusal::NotLive(label(self.state, &skill.place)).into());
        }
        let mut rebased = Rebased {
            place: change.place,
            base: skill.version,
            version: None,
            conflicts: Vec::new(),
        };
        if change.version.is_some() {
            let [base, live, draft] =
                [change.base, skill.version, change.version].map(|v| self.content.true_manifest(v));
            let merged = merge(&self.content, &base?, &live?, &draft?)?;
            if rebased.place.form == Form::File && merged.manifest.entries().len() > 1 {
                rebased.place = Place {
                    path: rebased.place.name().parse()?,
                    form: Form::Folder,
                    ..rebased.place
                };
            }
            rebased.version = Some(self.content.add_manifest(&merged.manifest));
            rebased.conflicts = merged
                .conflicts
                .iter()
                .map(|path| shown_path(&rebased.place, path).into())
                .collect();
        }
        Ok(rebased)
    }
}

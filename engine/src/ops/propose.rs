//! Putting a draft in the inbox.

mod source;

use std::collections::BTreeMap;
use std::path::PathBuf;

use evoledger_projections::{Candidate, Skill, Status};
use evoledger_schemas::payload::{DriftObserved, Origin};
use evoledger_schemas::{CandidateId, EpisodeId, Place, Seq, SkillId, VersionHash};

use self::source::Target;
use super::subject;
use crate::context::Context;
use crate::disk::Step;
use crate::rules::{Command, Draft, Refusal};
use crate::select::label;
use crate::skill::{defect, unsettled};
use crate::write::Plan;
use crate::{Attachments, Error, Project, Receipt, Result, When};

/// A proposed version, rename or removal.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Proposal {
    /// The draft: a folder, or one Markdown file, which replaces only the skill's `SKILL.md`. It may
    /// be the skill itself, edited in place. A rename or a removal needs none.
    pub path: Option<PathBuf>,
    /// Or, with `skill`, the files to write over its base: each one's text, or none to delete it.
    pub files: BTreeMap<String, Option<String>>,
    /// The skill that it is for. By default, the one that its folder, file or front matter names.
    pub skill: Option<String>,
    /// The root to look in, and to put a new skill in. By default, the first shared one.
    pub root: Option<String>,
    /// The same, by the personality that the root belongs to.
    pub personality: Option<String>,
    /// Where it came from.
    pub origin: Origin,
    /// Why its author wants it.
    pub rationale: Option<String>,
    /// What it was drafted from.
    pub evidence: Attachments,
    /// The episode that calls for it.
    pub episode: Option<EpisodeId>,
    /// What its changes are for: `defect-1`, `target` or `invariant-2` for all of them, or
    /// `WHERE=defect-1` for a file or a section.
    pub addresses: Vec<String>,
    /// The start of the hash of the version that it was drafted on. By default, the live version.
    pub base: Option<String>,
    /// The same, as the moment when that version was live.
    pub base_at: Option<When>,
    /// A new name for the skill, or a new path in its root.
    pub rename: Option<String>,
    /// Whether the skill should be removed.
    pub remove: bool,
    /// For an edit made in place: whether to put the approved version back on disk.
    pub restore: bool,
    /// The stale candidate that this was merged from by hand.
    pub rebased_from: Option<CandidateId>,
}

impl Proposal {
    /// Of the draft at `path`.
    pub fn of(path: impl Into<PathBuf>) -> Self {
        Self { path: Some(path.into()), ..Self::default() }
    }
}

impl Project {
    /// Puts a candidate in the inbox. A draft that is no skill is kept too, as `invalid`.
    pub fn propose(&self, proposal: &Proposal) -> Result<Receipt> {
        let about = [
            format!("{:?}", proposal.path),
            format!("{:?}", (&proposal.skill, &proposal.rename, proposal.remove)),
        ];
        self.write(&subject("propose", about), |context| context.plan_proposal(proposal))
    }
}

impl Context<'_> {
    pub(crate) fn plan_proposal(&self, proposal: &Proposal) -> Result<Plan> {
        let mut warnings = Vec::new();
        let target = self.target(proposal, &mut warnings)?;
        let Target { skill, in_place, .. } = target;
        let base = self.base(proposal, skill)?;
        let (place, version) = self.drafted(proposal, &target, base, &mut warnings)?;
        let nested = proposal.files.keys().filter(|path| path.ends_with("/SKILL.md"));
        warnings.extend(
            nested.map(|path| {
                format!("{path} is a file inside {}, and not its SKILL.md", place.name())
            }),
        );
        let live = skill.filter(|skill| skill.version.is_some());

        let mut steps = Vec::new();
        if let Some(skill) = skill.filter(|_| in_place)
            && self.behind(skill).is_some()
        {
            return Err(Refusal::behind(label(self.state, &skill.place)).into());
        } else if proposal.restore {
            if !in_place {
                let message = "only an edit made in place can be moved to the inbox";
                return Err(Error::input("invalid_input", message, "leave out --restore"));
            }
            let id = skill.map_or(SkillId::from_index(self.state.skills().len()), |s| s.id);
            // After a rename by hand the old place is empty, unless the skill was copied.
            let back = live.filter(|skill| skill.place == place || self.holds(&skill.place, None));
            let back = back.and_then(|skill| Some((&skill.place, skill.version?)));
            steps = Step::between(id, Some(&place), back, |at| version.filter(|_| *at == place));
        }

        let since = skill
            .and_then(|skill| self.state.period(skill.id))
            .map_or(Seq::FIRST, |period| period.seq);
        let is_same = |c: &&Candidate| {
            Some(c.change.skill) == skill.map(|s| s.id)
                && (c.change.base, c.change.version, &c.change.place) == (base, version, &place)
        };
        let mut earlier =
            self.state.candidates_from(since).take_while(|_| proposal.restore).filter(is_same);
        if let Some(rejected) = earlier.find(|c| self.state.status(c) == Status::Rejected) {
            warnings.push(format!(
                "{} was this edit, and was rejected, so it is only taken off the disk",
                rejected.id
            ));
            return Ok(Plan {
                steps,
                warnings,
                ..Command::note(DriftObserved { change: rejected.change.clone() }).into()
            });
        }

        let mut found = None;
        if let Some(version) = version {
            let manifest = self.content.manifest(version)?;
            if let Some(path) = unsettled(&self.content, &manifest)? {
                let message = format!("{path} still has the conflict markers of a rebase");
                return Err(Error::input(
                    "invalid_input",
                    message,
                    "settle the conflict, and remove them",
                ));
            }
            found = defect(&self.content, &manifest, place.form)?;
            if found.is_none() {
                warnings.extend(self.warnings(&place, version)?);
            }
        }
        let same = self.state.undecided().find(is_same);
        warnings.extend(same.map(|candidate| format!("{} proposes the same change", candidate.id)));

        let mut draft = Draft {
            skill: skill.map(|skill| skill.id),
            place,
            base,
            version,
            in_place,
            origin: proposal.origin,
            rationale: proposal
                .rationale
                .as_ref()
                .map(|text| self.content.add_prose("rationale", text))
                .transpose()?,
            evidence: self.attach(&proposal.evidence)?,
            remit: None,
            growth: self.growth(base, version)?,
            defect: found,
            rebased_from: proposal.rebased_from,
        };
        let carried = proposal.rebased_from.and_then(|id| self.state.candidate(id)?.remit.as_ref());
        if let Some(id) = proposal.episode.or(carried.map(|remit| remit.episode)) {
            let (remit, breaches) =
                self.remit(self.episode(id)?, &draft, &proposal.addresses, carried)?;
            draft.remit = Some(remit);
            warnings.extend(breaches);
        } else if !proposal.addresses.is_empty() {
            return Err(Error::input(
                "invalid_input",
                "only an episode has defects to address",
                "add --episode ID",
            ));
        } else if self.state.policy(&draft.place).require_contract {
            warnings.push(
                "policy requires a contract for this skill, so this can go live only by override"
                    .into(),
            );
        }
        Ok(Plan { steps, warnings, ..Command::Propose(draft).into() })
    }

    /// A draft whose versions are known already, with no rationale or evidence yet.
    pub(crate) fn draft(
        &self,
        skill: Option<SkillId>,
        place: &Place,
        (base, version): (Option<VersionHash>, Option<VersionHash>),
        origin: Origin,
    ) -> Result<Draft> {
        self.require_whole(version)?;
        let found = version
            .map(|version| defect(&self.content, &self.content.manifest(version)?, place.form));
        Ok(Draft {
            skill,
            place: place.clone(),
            base,
            version,
            in_place: false,
            origin,
            rationale: None,
            evidence: Vec::new(),
            growth: self.growth(base, version)?,
            defect: found.transpose()?.flatten(),
            rebased_from: None,
            remit: None,
        })
    }

    fn base(&self, proposal: &Proposal, skill: Option<&Skill>) -> Result<Option<VersionHash>> {
        match (skill, &proposal.base, proposal.base_at) {
            (Some(skill), Some(prefix), _) => Ok(self.find_version(skill, prefix)?.version),
            (Some(skill), None, at @ Some(_)) => Ok(self
                .state
                .period_at(skill.id, self.moment(at)?.seq)
                .and_then(|period| period.version)),
            (None, Some(_), _) => {
                let hint = "name the skill with --skill, or leave out --base";
                Err(Error::input("not_found", "a new skill has no version to be drafted on", hint))
            }
            _ => Ok(skill.and_then(|skill| skill.version)),
        }
    }
}

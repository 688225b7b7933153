//! The `propose` command, which puts a draft in the inbox as a candidate.
//!
//! `source` finds the skill, `several` any further ones, and `version` builds what each would become.
//! This file checks those versions and plans the record. `remit` ties the draft to an episode, if it has one.

pub(super) mod remit;
mod several;
mod source;
pub(super) mod version;

use std::collections::BTreeMap;
use std::path::PathBuf;

use evoledger_projections::{Candidate, Skill, Status};
use evoledger_schemas::payload::{DriftObserved, Origin};
use evoledger_schemas::{CandidateId, EpisodeId, Event, Form, Place, Seq, SkillId, VersionHash};

use self::remit::remit_for;
use self::several::{edits_in_place, skills_inside};
use self::source::{Target, chosen_root, find_target};
use self::version::drafted_version;
use super::drafts::{Draft, Proposals};
use super::merge::unsettled;
use crate::error::{Error, ErrorCode, Refusal, Result};
use crate::project::{Project, Snapshot, skill_label};
use crate::transaction::{
    Attachments, Plan, Receipt, attach_evidence, attach_scan, subject, write_one,
};
use crate::views::{GrowthCounts, When, defect_of, lint_warnings, moment_at};
use crate::worktree::{InstallStep, RemoteDraft, Worktree, fetch_draft};

/// A proposed version, rename or removal.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Proposal {
    /// The draft: a folder, or one Markdown file, which replaces only the skill's `SKILL.md`. It may
    /// be the skill itself, edited in place. A rename or a removal needs none.
    pub path: Option<PathBuf>,
    /// An alternative to `path`: a skill or a plugin in a git repository. Nothing in it is run.
    pub remote: Option<RemoteDraft>,
    /// An alternative to `path`: every edit that was made in place, each as a candidate.
    pub all: bool,
    /// An alternative to `path`, which needs `skill`: the files to write over the base version.
    /// Each has its text, or `None` to delete it.
    pub files: BTreeMap<String, Option<String>>,
    /// The skill to change. By default, the one that the draft's folder, file or front matter
    /// names.
    pub skill: Option<String>,
    /// The root to look in, and to put a new skill in. By default, the first shared one.
    pub root: Option<String>,
    /// Selects the root by the personality that it belongs to, in place of `root`.
    pub personality: Option<String>,
    /// Where the proposal came from.
    pub origin: Origin,
    /// Why the author wants the change.
    pub rationale: Option<String>,
    /// The files and notes that the change was drafted from.
    pub evidence: Attachments,
    /// The episode that calls for the change.
    pub episode: Option<EpisodeId>,
    /// What its changes are for: `defect-1`, `target` or `invariant-2` for all of them, or
    /// `WHERE=defect-1` for a file or a section.
    pub addresses: Vec<String>,
    /// The start of the hash of the version that it was drafted on. By default, the live version.
    pub base: Option<String>,
    /// Selects the base version by a moment when it was live, in place of `base`.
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
    /// A proposal of the draft at `path`, with default settings.
    pub fn of(path: impl Into<PathBuf>) -> Self {
        Self { path: Some(path.into()), ..Self::default() }
    }
}

impl Project {
    /// Puts a candidate in the inbox. A draft that is not a valid skill is kept too, as `invalid`.
    pub fn propose(&self, proposal: &Proposal) -> Result<Receipt> {
        let about = [
            format!("{:?}", proposal.path),
            format!("{:?}", (&proposal.skill, &proposal.rename, proposal.remove)),
        ];
        let remote = proposal.remote.iter().map(|remote| format!("{remote:?}"));
        let about = subject("propose", about.into_iter().chain(remote));
        let mut proposal = proposal.clone();
        let fetched = proposal
            .remote
            .as_ref()
            .map(|remote| {
                self.read(|snapshot| fetch_draft(snapshot, remote, proposal.skill.as_deref()))
            })
            .transpose()?;
        if let Some(fetched) = &fetched {
            proposal.path = Some(fetched.dir.clone());
            proposal.evidence.notes.push(fetched.provenance.clone());
        }
        write_one(self, &about, |snapshot| {
            if let Some(it) = &fetched {
                snapshot.content.fetched.get_or_init(|| (it.dir.clone(), it.manifest.clone()));
            }
            plan_proposal(snapshot, &proposal)
        })
    }
}

/// Plans the record that [`Project::propose`] would write.
pub(crate) fn plan_proposal(snapshot: &Snapshot<'_>, proposal: &Proposal) -> Result<Plan> {
    plan_draft(snapshot, proposal, None)
}

/// Plans a proposal. `captured_at` is the place where `capture` found the edit, or `None` if
/// someone submitted the draft.
pub(super) fn plan_draft(
    snapshot: &Snapshot<'_>,
    proposal: &Proposal,
    captured_at: Option<&Place>,
) -> Result<Plan> {
    let mut plan = Plan::default();
    let mut targets = Vec::new();
    if proposal.all {
        let root = chosen_root(snapshot, proposal)?;
        targets = edits_in_place(snapshot, &mut plan.warnings)?;
        targets.retain(|target| root.is_none_or(|root| root.name == target.place.root));
    } else {
        targets.push(find_target(snapshot, proposal, &mut plan.warnings)?);
        // A captured edit, or a merge by hand, is of one skill or of a plugin's own files.
        if captured_at.is_none() && proposal.rebased_from.is_none() {
            targets.extend(skills_inside(snapshot, &targets[0], &mut plan.warnings)?);
        }
    }
    let is_several = proposal.all || targets.len() > 1;
    let mut proposals = Proposals::new(snapshot.state);
    let mut repeated = None;
    let drafted_at = drafted_at(snapshot, proposal, targets.first().and_then(|it| it.skill))?;
    for target in &targets {
        require_same_form(snapshot, target)?;
        let live = target.skill.and_then(|skill| skill.version);
        let base =
            drafted_at.map_or(live, |seq| snapshot.state.period_at(target.skill?.id, seq)?.version);
        let (place, version) =
            drafted_version(snapshot, proposal, target, base, &mut plan.warnings)?;
        // A captured edit is proposed as it lies, even if it has changed between a file and a folder.
        let step = Step { place: captured_at.cloned().unwrap_or(place), base, version };
        if is_several
            && [live, base].contains(&version)
            && target.skill.is_none_or(|it| it.place == step.place)
        {
            continue;
        }
        plan.steps.extend(restoring_steps(snapshot, proposal, target, &step)?);
        let is_same = |c: &&Candidate| {
            Some(c.change.skill) == target.skill.map(|s| s.id)
                && (c.change.base, c.change.version, &c.change.place)
                    == (base, version, &step.place)
        };
        if let Some(rejected) = proposal
            .restore
            .then(|| rejected_since_live(snapshot, target.skill).find(is_same))
            .flatten()
        {
            let id = rejected.id;
            plan.warnings.push(format!(
                "{id} was this edit, and was rejected, so it is only taken off the disk"
            ));
            proposals.events.push(DriftObserved { change: rejected.change.clone() }.into());
            continue;
        } else if let Some(same) = snapshot.state.undecided().find(is_same) {
            plan.warnings.push(format!("{} proposes the same change", same.id));
            repeated = Some(same.id);
            if (is_several || proposal.remote.is_some()) && !proposal.restore {
                continue;
            }
        }
        let mut draft = checked_draft(snapshot, proposal, target, step, &mut plan.warnings)?;
        draft.in_place |= captured_at.is_some();
        // Whoever gathers every edit on the disk need not have made them.
        draft.author_unknown = captured_at.is_some() || proposal.all;
        proposals.add(&draft)?;
    }
    if proposals.events.is_empty() && !proposal.all {
        let error = Error::from(Refusal::NoChange(skill_label(snapshot.state, &targets[0].place)));
        return Err(match repeated {
            Some(id) => error.with_hint(format!("{id} proposes it already")),
            None => error,
        });
    }
    let ids = proposals.events.iter().filter_map(|event| {
        let Event::CandidateProposed(proposed) = event else { return None };
        Some(proposed.candidate.to_string())
    });
    if let ids @ [_, _, ..] = &ids.collect::<Vec<_>>()[..]
        && !proposal.all
    {
        let ids = ids.join(" ");
        plan.warnings.push(format!(
            "these are parts of one plugin, which go live together with `evoledger approve {ids}`"
        ));
    }
    let scans = scan_events(snapshot, proposal, &proposals.events)?;
    Ok(Plan { events: [proposals.events, scans].concat(), ..plan })
}

/// What a proposal would do to one skill.
struct Step {
    place: Place,
    base: Option<VersionHash>,
    version: Option<VersionHash>,
}

/// Returns the steps that take an edit made in place off the disk, if the proposal asks for that. Fails
/// if what is on disk is no edit, but an earlier version.
fn restoring_steps(
    snapshot: &Snapshot<'_>,
    proposal: &Proposal,
    target: &Target<'_>,
    Step { place, version, .. }: &Step,
) -> Result<Vec<InstallStep>> {
    let worktree = Worktree::new(snapshot);
    if let Some(skill) = target.skill.filter(|_| target.in_place)
        && worktree.behind(skill).is_some()
    {
        return Err(Refusal::behind(skill_label(snapshot.state, &skill.place)).into());
    } else if !proposal.restore {
        return Ok(Vec::new());
    } else if !target.in_place {
        let message = "only an edit made in place can be moved to the inbox";
        return Err(Error::input(ErrorCode::InvalidInput, message, "leave out --restore"));
    }
    let id = target.skill.map_or(SkillId::from_index(snapshot.state.skills().len()), |s| s.id);
    // After a rename by hand the old place is empty, unless the skill was copied.
    let back =
        target.skill.filter(|skill| skill.place == *place || worktree.holds(&skill.place, None));
    let back = back.and_then(|skill| Some((&skill.place, skill.version?)));
    Ok(InstallStep::between(id, Some(place), back, |at| version.filter(|_| at == place)))
}

/// The candidates that were proposed since `skill` last changed, and were rejected.
fn rejected_since_live<'a>(
    snapshot: &Snapshot<'a>,
    skill: Option<&Skill>,
) -> impl Iterator<Item = &'a Candidate> + use<'a> {
    let state = snapshot.state;
    let since =
        skill.and_then(|skill| state.period(skill.id)).map_or(Seq::FIRST, |period| period.seq);
    state.candidates_from(since).filter(|candidate| state.status(candidate) == Status::Rejected)
}

/// Returns the draft for one step of a proposal, with a warning for whatever is amiss in it.
fn checked_draft(
    snapshot: &Snapshot<'_>,
    proposal: &Proposal,
    target: &Target<'_>,
    Step { place, base, version }: Step,
    warnings: &mut Vec<String>,
) -> Result<Draft> {
    let content = &snapshot.content;
    let nested = proposal.files.keys().filter(|path| path.ends_with("/SKILL.md"));
    warnings.extend(
        nested
            .map(|path| format!("{path} is a file inside {}, and not its SKILL.md", place.name())),
    );
    let mut defect = None;
    if let Some(version) = version {
        let manifest = content.manifest(version)?;
        if let Some(path) = unsettled(content, &manifest)? {
            let message = format!("{path} still has the conflict markers of a rebase");
            return Err(Error::input(
                ErrorCode::InvalidInput,
                message,
                "settle the conflict, and remove them",
            ));
        }
        defect = defect_of(content, &manifest, place.form)?;
        warnings.extend(lint_warnings(snapshot, defect.is_none().then_some((&place, version)))?);
    }
    let mut draft = Draft {
        skill: target.skill.map(|skill| skill.id),
        place,
        base,
        version,
        in_place: target.in_place,
        author_unknown: false,
        origin: proposal.origin,
        rationale: proposal
            .rationale
            .as_ref()
            .map(|text| content.add_prose("rationale", text))
            .transpose()?,
        evidence: attach_evidence(snapshot, &proposal.evidence)?,
        remit: None,
        growth: GrowthCounts::measure(content, base, version)?,
        defect,
        rebased_from: proposal.rebased_from,
        replaces: proposal.rebased_from.is_some_and(|id| may_close(snapshot, id)),
    };
    let carried = proposal.rebased_from.and_then(|id| snapshot.state.candidate(id)?.remit.as_ref());
    if let Some(id) = proposal.episode.or(carried.map(|remit| remit.episode)) {
        let (remit, breaches) =
            remit_for(snapshot, snapshot.episode(id)?, &draft, &proposal.addresses, carried)?;
        draft.remit = Some(remit);
        warnings.extend(breaches);
    } else if !proposal.addresses.is_empty() {
        return Err(Error::input(
            ErrorCode::InvalidInput,
            "only an episode has defects to address",
            "add --episode ID",
        ));
    } else if snapshot.state.policy(&draft.place).require_contract {
        warnings.push(
            "policy requires a contract for this skill, so this can go live only by override"
                .into(),
        );
    }
    Ok(draft)
}

/// Returns a scan event for each SARIF report among the proposal's evidence, and each version that
/// `events` propose.
fn scan_events(
    snapshot: &Snapshot<'_>,
    proposal: &Proposal,
    events: &[Event],
) -> Result<Vec<Event>> {
    let proposed = events.iter().filter(|event| matches!(event, Event::CandidateProposed(_)));
    let changes: Vec<_> =
        proposed.filter_map(Event::change).filter(|it| it.version.is_some()).collect();
    let reports = proposal.evidence.files.iter().filter(|file| snapshot.project.is_scan(file));
    reports
        .flat_map(|report| {
            changes.iter().map(|change| Ok(attach_scan(snapshot, change, report)?.into()))
        })
        .collect()
}

/// Returns a draft from versions that are stored already, with no rationale or evidence yet.
pub(crate) fn bare_draft(
    snapshot: &Snapshot<'_>,
    skill: Option<SkillId>,
    place: &Place,
    (base, version): (Option<VersionHash>, Option<VersionHash>),
    origin: Origin,
) -> Result<Draft> {
    snapshot.content.require_version_not_erased(version)?;
    let found = version.map(|version| {
        defect_of(&snapshot.content, &snapshot.content.manifest(version)?, place.form)
    });
    Ok(Draft {
        skill,
        place: place.clone(),
        base,
        version,
        in_place: false,
        author_unknown: false,
        origin,
        rationale: None,
        evidence: Vec::new(),
        growth: GrowthCounts::measure(&snapshot.content, base, version)?,
        defect: found.transpose()?.flatten(),
        rebased_from: None,
        replaces: false,
        remit: None,
    })
}

/// Returns the record after which the proposal was drafted, if it names its base. `skill` is the one
/// that it is for. The skills inside a plugin were drafted on their versions of the same moment.
fn drafted_at(
    snapshot: &Snapshot<'_>,
    proposal: &Proposal,
    skill: Option<&Skill>,
) -> Result<Option<Seq>> {
    match (skill, &proposal.base, proposal.base_at) {
        (Some(skill), Some(prefix), _) => {
            let period = snapshot.find_version(skill, prefix)?;
            Ok((period.version != skill.version).then_some(period.seq))
        }
        (_, None, at @ Some(_)) => Ok(Some(moment_at(snapshot, at)?.seq)),
        (None, Some(_), _) => {
            let hint = "name the skill with --skill, or leave out --base";
            Err(Error::input(
                ErrorCode::NotFound,
                "a new skill has no version to be drafted on",
                hint,
            ))
        }
        _ => Ok(None),
    }
}

/// Fails if a plugin's folder has gained a `SKILL.md` or lost one. The skills inside it then change
/// owners, which no one candidate can say.
fn require_same_form(snapshot: &Snapshot<'_>, target: &Target<'_>) -> Result<()> {
    let place = &target.place;
    let form = match place.form {
        Form::Plugin => Form::Folder,
        Form::Folder => Form::Plugin,
        Form::File | Form::Top => return Ok(()),
    };
    let other = Place { form, ..place.clone() };
    if !snapshot.state.live().any(|skill| skill.place == other) {
        return Ok(());
    }
    let message = format!(
        "{place} has gained or lost its SKILL.md, and so changed between a plugin and a skill"
    );
    let hint =
        "undo that, or have a person put it on record with `evoledger record --reason REASON`";
    Err(Error::input(ErrorCode::InvalidInput, message, hint))
}

/// Whether the signer may close a candidate in favour of a merge made by hand. Such a merge may have
/// dropped anything, so that takes a person or the candidate's own author.
fn may_close(snapshot: &Snapshot<'_>, id: CandidateId) -> bool {
    let state = snapshot.state;
    let author = state.candidate(id).and_then(|it| state.record_info(it.proposed));
    let signer = snapshot.signing_member().zip(author);
    signer.is_some_and(|(signer, (_, author))| signer.is_person() || signer.name == author.name)
}

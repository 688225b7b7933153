//! A machine's *holdings*: the exact version of each skill on it. They are stored as differences from
//! the live set, so this file turns the disk into those, and those back into a list of skills.

use std::collections::{BTreeMap, BTreeSet};

use evoledger_formats::agents::Agent;
use evoledger_projections::{Skill, Standing, State};
use evoledger_schemas::sessions::{Difference, Holdings};
use evoledger_schemas::{BlobHash, CandidateId, Name, Seq, SkillId, VersionHash};
use serde::Serialize;

use super::loading::Loading;
use crate::error::Result;
use crate::project::{Observation, Snapshot};
use crate::worktree::{DiskState, SurveyEntry, Worktree};

/// The version that stands for a skill that is there, but cannot be read.
pub(super) const UNREADABLE: VersionHash = VersionHash::from_bytes([0; 32]);

/// What a skill is called whose name the ledger was never told.
const NAMELESS: &str = "(not on record)";

/// One skill as a machine had it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct HeldSkill {
    /// Its name.
    pub name: String,
    /// Its id, unless the ledger has never seen it.
    pub id: Option<SkillId>,
    /// Its root, likewise.
    pub root: Option<Name>,
    /// The version; `None` if the machine lacked the skill.
    pub hash: Option<VersionHash>,
    /// Whether a decision had made that version live, and none had taken it back.
    pub approved: bool,
    /// How the version compared with the live one.
    pub state: Standing,
    /// The last record that had made the version live.
    pub seq: Option<Seq>,
    /// For a version that no decision made live, a candidate that has it.
    pub candidate: Option<CandidateId>,
}

/// The skills on this machine now.
pub(crate) struct Disk {
    pub(crate) observation: Observation,
    /// Whether any skill has been changed by hand.
    pub(crate) has_edits: bool,
    /// The names of the holdings' `others`, which stay on this machine.
    names: BTreeMap<VersionHash, String>,
}

impl Disk {
    /// Reads every tracked root. `agent` is the one whose view counts where agents differ.
    pub(crate) fn read(snapshot: &Snapshot<'_>, agent: Option<Agent>) -> Result<Self> {
        let state = snapshot.state;
        let worktree = Worktree::new(snapshot);
        let surveyed = worktree.survey()?.0;
        let loading = Loading::of(&worktree, &surveyed)?;
        let mut versions: BTreeMap<_, _> = state.live().map(|it| (it.id, it.version)).collect();
        let mut names = BTreeMap::new();
        let mut is_used = BTreeMap::<&Name, bool>::new();
        for entry in &surveyed {
            for file in loading.files_of(entry) {
                *is_used.entry(&entry.place.root).or_default() |=
                    agent.is_none_or(|it| it == file.agent);
            }
            let version = loading.instead_of(entry, agent).or(version_on_disk(entry));
            let dormant = || state.skill_for(&entry.place).filter(|it| it.version.is_none());
            match entry.skill.or_else(dormant) {
                Some(skill) => _ = versions.insert(skill.id, version),
                None => names.extend(version.map(|it| (it, entry.place.name().to_owned()))),
            }
        }
        let differing = versions
            .iter()
            .filter(|(id, held)| state.skill(**id).is_some_and(|it| it.version != **held));
        let holdings = Holdings {
            as_of: state.seq(),
            differences: differing
                .map(|(&skill, &version)| Difference { skill, version })
                .collect(),
            others: names.keys().copied().collect(),
            unused_roots: is_used
                .into_iter()
                .filter(|(_, used)| !used)
                .map(|(root, _)| root.clone())
                .collect(),
        };
        let held = versions.iter().filter_map(|(id, version)| Some((id, (*version)?)));
        let all = postcard::to_stdvec(&(Vec::from_iter(held), &holdings.others));
        let observation = Observation {
            seen: (snapshot.project.env.clock)(),
            fingerprint: BlobHash::of(&all.expect("a vector has room")),
            holdings,
        };
        Ok(Self { observation, has_edits: surveyed.iter().any(SurveyEntry::is_edit), names })
    }

    /// The name, version and standing of each skill here that is unapproved or was rolled back.
    pub(crate) fn unapproved(&self, state: &State) -> Vec<(String, VersionHash, Standing)> {
        let known = self.observation.holdings.differences.iter().filter_map(|it| {
            let name = state.skill(it.skill)?.place.name();
            Some((
                name.to_owned(),
                it.version?,
                state.standing(it.skill, it.version, state.seq()).0,
            ))
        });
        let others =
            self.names.iter().map(|(version, name)| (name.clone(), *version, Standing::Unapproved));
        known.chain(others).filter(|(.., standing)| !standing.is_approved()).collect()
    }

    /// The versions in `holdings` that an agent would load by any of these names.
    pub(crate) fn versions_called(
        &self,
        state: &State,
        holdings: &Holdings,
        names: &BTreeSet<String>,
    ) -> Vec<(Option<SkillId>, VersionHash)> {
        let is_named = |skill: &&Skill| {
            // Only a machine that is behind still has a skill under its former name.
            let is_behind = holdings.differences.iter().any(|it| it.skill == skill.id);
            let mut places = skill.former_places.iter().filter(|_| is_behind).chain([&skill.place]);
            is_offered(holdings, skill) && places.any(|place| names.contains(place.name()))
        };
        let known = state.skills().iter().filter(is_named);
        let known =
            known.filter_map(|it| Some((Some(it.id), version_held(state, holdings, it.id)?)));
        let others = holdings.others.iter();
        let others =
            others.filter(|it| self.names.get(it).is_some_and(|name| names.contains(name)));
        known.chain(others.map(|version| (None, *version))).collect()
    }
}

fn version_on_disk(entry: &SurveyEntry<'_>) -> Option<VersionHash> {
    match entry.state {
        DiskState::Clean => entry.on_record(),
        DiskState::Behind => entry.had.as_ref().map(|(_, version)| *version),
        _ => entry.seen.clone().unwrap_or(entry.as_found.or(Some(UNREADABLE))),
    }
}

/// Whether a skill is in a root that the reporting agent loads from, as far as is known.
pub(super) fn is_offered(holdings: &Holdings, skill: &Skill) -> bool {
    !holdings.unused_roots.contains(&skill.place.root)
}

/// The version of a skill that a machine had.
pub(super) fn version_held(
    state: &State,
    holdings: &Holdings,
    skill: SkillId,
) -> Option<VersionHash> {
    match holdings.differences.iter().find(|difference| difference.skill == skill) {
        Some(difference) => difference.version,
        // This reads no page of history, which a hook may not have.
        None if holdings.as_of == state.seq() => state.skill(skill)?.version,
        None => state.period_at(skill, holdings.as_of)?.version,
    }
}

/// Describes a version as it stood after the record `seq`. One with no `skill` is looked for among
/// the skills that have been found on disk since.
pub(super) fn held_skill(
    state: &State,
    skill: Option<&Skill>,
    hash: Option<VersionHash>,
    seq: Seq,
) -> HeldSkill {
    let began_with_it = |skill: &&Skill| {
        skill.early_drift.iter().any(|seen| seen.version == hash)
            || state.periods(skill.id).next().is_some_and(|first| first.version == hash)
    };
    let found_since = || state.skills().iter().rfind(began_with_it);
    let skill = skill.or_else(found_since);
    let (standing, period) =
        skill.map_or((Standing::Unapproved, None), |it| state.standing(it.id, hash, seq));
    let place = period.map(|it| &it.place).or(skill.map(|it| &it.place));
    let candidate = skill.filter(|_| standing == Standing::Unapproved).and_then(|skill| {
        state.candidates_for(skill.id).rfind(|candidate| candidate.change.version == hash)
    });
    HeldSkill {
        name: place.map_or(NAMELESS, |place| place.name()).to_owned(),
        id: skill.map(|skill| skill.id),
        root: place.map(|place| place.root.clone()),
        hash,
        approved: standing.is_approved(),
        state: standing,
        seq: period.filter(|_| hash.is_some()).map(|period| period.seq),
        candidate: candidate.map(|candidate| candidate.id),
    }
}

/// The skills of which `holdings` have something other than what is live now, the worst first.
pub(super) fn differences_now(state: &State, holdings: &Holdings) -> Vec<HeldSkill> {
    let tracked = state.skills().iter().filter(|skill| state.root(&skill.place.root).is_some());
    let known = tracked.map(|skill| (Some(skill), version_held(state, holdings, skill.id)));
    let known = known.filter(|(skill, held)| skill.is_some_and(|skill| skill.version != *held));
    let others = holdings.others.iter().map(|version| (None, Some(*version)));
    let held = known.chain(others).map(|(skill, hash)| held_skill(state, skill, hash, state.seq()));
    let mut differing: Vec<_> = held.filter(|it| it.state != Standing::Clean).collect();
    // A skill that was unknown to the machine's copy of the ledger is not missing as well.
    let present: BTreeSet<_> = holdings
        .others
        .iter()
        .filter_map(|it| held_skill(state, None, Some(*it), state.seq()).id)
        .collect();
    differing.retain(|it| it.hash.is_some() || it.id.is_none_or(|id| !present.contains(&id)));
    differing.sort_by(|a, b| (b.state, &a.name).cmp(&(a.state, &b.name)));
    differing
}

//! Compares every skill on disk with the record, and says whether it is clean, edited, behind,
//! missing or untracked.

use std::collections::BTreeMap;
use std::path::PathBuf;

use evoledger_projections::Skill;
use evoledger_schemas::{Place, VersionHash};
use serde::Serialize;

use super::Worktree;
use super::left_out::LeftOut;
use crate::error::Result;
use crate::project::{at_most_one, real_path};

/// How a skill on disk compares with the record.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DiskState {
    /// It equals the record.
    Clean,
    /// It is an earlier version that this machine installed or git checked out, and the record has
    /// moved on.
    Behind,
    /// It was edited outside the ledger.
    LiveEdited,
    /// The git branch that is checked out has committed a change to it, and has not been merged.
    OnBranch,
    /// It is on record and not on disk.
    Missing,
    /// It is on disk and not on record.
    Untracked,
    /// It equals the record, but an agent loads another skill of its name instead.
    Shadowed,
    /// An agent loads it from a root, though it lies where nothing is put on record.
    Stray,
}

/// One skill, or one thing that looks like a skill.
#[derive(Clone)]
pub(crate) struct SurveyEntry<'a> {
    /// `None` if it is untracked.
    pub(crate) skill: Option<&'a Skill>,
    pub(crate) place: Place,
    pub(crate) state: DiskState,
    /// The version on disk. One skill that cannot be read does not hide the state of the others.
    pub(crate) seen: Result<Option<VersionHash>>,
    /// For a skill that is behind, the place and version that the disk still has.
    pub(crate) had: Option<(Place, VersionHash)>,
    /// The hash of its files as they lie. `seen` makes allowance for files that are now ignored.
    pub(crate) as_found: Option<VersionHash>,
    /// The entries in its folder that are not part of the skill, each with the reason.
    pub(crate) left_out: Vec<(PathBuf, LeftOut)>,
    /// Its real path, if it is on disk.
    pub(crate) real: Option<PathBuf>,
    /// The live skill that this one has become a link to.
    pub(crate) alias_of: Option<Place>,
    /// Whether it differs from the record only in that the record has a link for its `SKILL.md`.
    pub(crate) has_unrecorded_text: bool,
}

impl<'a> SurveyEntry<'a> {
    pub(crate) fn new(
        skill: Option<&'a Skill>,
        place: Place,
        state: DiskState,
        seen: Result<Option<VersionHash>>,
    ) -> Self {
        Self {
            skill,
            place,
            state,
            seen,
            had: None,
            as_found: None,
            left_out: Vec::new(),
            real: None,
            alias_of: None,
            has_unrecorded_text: false,
        }
    }

    /// Whether someone has changed the skill by hand. A change behind a link is its target's.
    pub(crate) fn is_edit(&self) -> bool {
        matches!(self.state, DiskState::LiveEdited | DiskState::Untracked | DiskState::Missing)
            && self.alias_of.is_none()
    }

    pub(crate) fn on_record(&self) -> Option<VersionHash> {
        self.skill.and_then(|skill| skill.version)
    }
}

impl<'a> Worktree<'a> {
    /// Returns an entry for every skill that is live or on disk, sorted by name, and warnings about
    /// paths that were passed over.
    pub(crate) fn survey(&self) -> Result<(Vec<SurveyEntry<'a>>, Vec<String>)> {
        let discovery = self.discover()?;
        let mut on_disk: BTreeMap<_, _> =
            discovery.skills.into_iter().map(|found| (found.place, found.real)).collect();
        let total = on_disk.len();
        let read = |skill: Option<&'a Skill>, place: &Place, path: Option<PathBuf>, left: usize| {
            self.project.env.report("reading skills", total - left, Some(total));
            let known = skill.and_then(|skill| skill.version);
            let mut left_out = Vec::new();
            let mut as_found = None;
            let mut has_unrecorded_text = false;
            let tree = path.as_ref().map(|path| self.scan_for(path, place, path)).transpose();
            let seen = tree.and_then(|tree| {
                let Some(mut tree) = tree.flatten() else {
                    return self.require_no_lost_link(place).map(|()| None);
                };
                as_found = Some(tree.manifest.version());
                has_unrecorded_text = known.is_some() && tree.version_with_link() == known;
                left_out = std::mem::take(&mut tree.left_out);
                self.version_of(&tree, place, &[known])
            });
            let state = match (skill, &seen) {
                (None, _) => DiskState::Untracked,
                (_, Ok(seen)) if *seen == known => DiskState::Clean,
                (_, Ok(None)) => DiskState::Missing,
                _ => DiskState::LiveEdited,
            };
            SurveyEntry {
                as_found,
                left_out,
                real: path,
                has_unrecorded_text,
                ..SurveyEntry::new(skill, place.clone(), state, seen)
            }
        };

        let mut surveyed = Vec::new();
        for skill in self.state.live() {
            let twin = discovery.aliases.get(&skill.place);
            let path = match twin {
                Some(twin) => Some(real_path(&self.snapshot.path_of(twin)?)),
                None => on_disk.remove(&skill.place),
            };
            let mut entry = read(Some(skill), &skill.place, path, on_disk.len());
            entry.alias_of = twin.cloned();
            if twin.is_some_and(|twin| self.are_one_skill(&entry, twin)) {
                entry.state = DiskState::Clean;
            }
            surveyed.push(entry);
        }
        // What a skill that is behind has left at its old place is not a new skill.
        for entry in surveyed.iter_mut().filter(|s| s.state != DiskState::Clean) {
            if let Some(had) = entry.skill.and_then(|skill| self.behind(skill)) {
                if let Some((place, _)) = &had {
                    on_disk.remove(place);
                }
                (entry.state, entry.had) = (DiskState::Behind, had);
            }
        }
        for skill in self.state.skills().iter().filter(|skill| skill.version.is_none()) {
            let is_there =
                self.installed().get(skill.id).is_some() || on_disk.contains_key(&skill.place);
            if let Some((place, version)) = is_there.then(|| self.behind(skill)).flatten().flatten()
            {
                on_disk.remove(&place);
                let behind = SurveyEntry::new(
                    Some(skill),
                    place.clone(),
                    DiskState::Behind,
                    Ok(Some(version)),
                );
                surveyed.push(SurveyEntry { had: Some((place, version)), ..behind });
            }
        }
        while let Some((place, path)) = on_disk.pop_first() {
            let entry = read(None, &place, Some(path), on_disk.len());
            // A plugin may have nothing but its skills.
            if !(place.form.may_hold_skills() && matches!(entry.seen, Ok(None))) {
                surveyed.push(entry);
            }
        }
        surveyed.sort_by(|a, b| (a.place.name(), &a.place).cmp(&(b.place.name(), &b.place)));
        Ok((surveyed, discovery.warnings))
    }

    /// Whether a skill that has become a link to the one at `twin` may follow that one's record: they
    /// were once the same, the same policy holds for both, and the disk is as that record says.
    fn are_one_skill(&self, alias: &SurveyEntry<'_>, twin: &Place) -> bool {
        let state = self.state;
        let Some((own, twin)) = alias.skill.zip(state.skill_for(twin)) else { return false };
        let [own_rules, twin_rules] = [own, twin].map(|skill| {
            (state.policy(&skill.place), state.safeguards(&skill.change_to(skill.version)))
        });
        own_rules == twin_rules
            && state.periods(twin.id).any(|period| period.version == own.version)
            && self.holds(&twin.place, twin.version)
    }

    /// Keeps only the entries that `selectors` name. With no selectors, it keeps all.
    pub(crate) fn narrow(
        &self,
        surveyed: &mut Vec<SurveyEntry<'_>>,
        selectors: &[String],
    ) -> Result<()> {
        let mut chosen = Vec::new();
        for selector in selectors {
            let named = |entry: &&SurveyEntry<'_>| {
                self.snapshot.means(selector, &entry.place)
                    || entry.skill.is_some_and(|skill| skill.id.to_string() == *selector)
            };
            let mut matches: Vec<_> = surveyed.iter().filter(named).collect();
            self.snapshot.keep_likeliest(&mut matches, |entry| &entry.place);
            // A skill that was moved by hand is missing in one place and untracked in another.
            let moved = |a: &SurveyEntry<'_>, b: &SurveyEntry<'_>| {
                a.state == DiskState::Missing && b.state == DiskState::Untracked
            };
            if !matches!(matches[..], [a, b] if moved(a, b) || moved(b, a)) {
                let one = at_most_one(selector, matches, |entry| &entry.place)?;
                matches = vec![one.ok_or_else(|| self.snapshot.no_such_skill(selector))?];
            }
            chosen.extend(matches.iter().map(|entry| entry.place.clone()));
        }
        surveyed.retain(|entry| selectors.is_empty() || chosen.contains(&entry.place));
        Ok(())
    }
}

//! Finding skills by their name or their path, without going through all of them.

use std::collections::{BTreeMap, BTreeSet};

use evoledger_schemas::{Place, SkillId};

use crate::{Skill, State};

/// Where every skill is or last was. It is built on first use, and is not part of the cache.
#[derive(Default)]
pub(crate) struct PlaceIndex {
    by_name: BTreeMap<String, BTreeSet<SkillId>>,
    /// The keys are places as they are displayed: the root, a slash, and the path.
    by_path: BTreeMap<String, BTreeSet<SkillId>>,
}

impl PlaceIndex {
    /// The two sets that a skill at `place` belongs in.
    fn sets_for(&mut self, place: &Place) -> [&mut BTreeSet<SkillId>; 2] {
        [
            self.by_name.entry(place.name().to_owned()).or_default(),
            self.by_path.entry(place.to_string()).or_default(),
        ]
    }

    pub(crate) fn insert(&mut self, id: SkillId, place: &Place) {
        for set in self.sets_for(place) {
            set.insert(id);
        }
    }

    pub(crate) fn remove(&mut self, id: SkillId, place: &Place) {
        for set in self.sets_for(place) {
            set.remove(&id);
        }
    }
}

impl State {
    fn place_index(&self) -> &PlaceIndex {
        self.places.get_or_init(|| {
            let mut index = PlaceIndex::default();
            for skill in &self.skills {
                index.insert(skill.id, &skill.place);
            }
            index
        })
    }

    /// The skill that is live at `place`, or else the newest that would return there.
    pub fn skill_for(&self, place: &Place) -> Option<&Skill> {
        let ids = self.place_index().by_path.get(&place.to_string())?;
        let here = ids.iter().filter_map(|id| self.skill(*id)).filter(|it| it.place == *place);
        here.max_by_key(|skill| skill.version.is_some())
    }

    /// The live skills called `name`, by id.
    pub fn live_called(&self, name: &str) -> impl Iterator<Item = &Skill> {
        let ids = self.place_index().by_name.get(name).into_iter().flatten();
        ids.filter_map(|id| self.skill(*id)).filter(|skill| skill.version.is_some())
    }

    /// The skills, live or not, whose path is that of `place`, leads to it, or lies inside it.
    pub(crate) fn overlapping(&self, place: &Place) -> impl Iterator<Item = SkillId> {
        let by_path = &self.place_index().by_path;
        let around = place.path.folders().chain([place.path.as_str()]);
        let around = around.filter_map(|path| by_path.get(&format!("{}/{path}", place.root)));
        // `0` is the character after `/`, so these are the keys that start with the place and a slash.
        let inside = by_path.range(format!("{place}/")..format!("{place}0")).map(|(_, ids)| ids);
        around.chain(inside).flatten().copied()
    }
}

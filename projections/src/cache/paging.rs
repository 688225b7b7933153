//! Moving a state's history out of memory, and back in when it is read.

use crate::state::SkillFile;

use std::rc::Rc;

use super::series::Paged;
use super::shelf::Shelf;
use crate::State;

impl State {
    /// Whether a part of the cache could not be read. If so, no answer from this state stands.
    pub fn is_damaged(&self) -> bool {
        self.shelf.as_ref().is_some_and(|shelf| shelf.damaged.get())
    }

    /// Moves older history out of memory: into the cache, or else into a temporary file. What
    /// cannot be written stays in memory.
    pub fn make_room(&mut self) {
        self.shelve(false);
        self.series_mut().for_each(Paged::evict);
    }

    /// Writes all history to the shelf, so that [`Self::clone_unloaded`] can be used.
    pub fn put_away(&mut self) {
        self.is_put_away = self.shelf.is_some() && self.shelve(true).is_some();
        self.series_mut().for_each(Paged::evict);
    }

    /// A copy of the state with none of its history loaded. Pages that are read through the copy
    /// are freed when it is dropped. There is no copy unless [`Self::put_away`] came after the last
    /// record.
    pub fn clone_unloaded(&self) -> Option<Self> {
        let shelf = self.shelf.as_ref().filter(|_| self.is_put_away)?;
        let mut clone: Self = postcard::from_bytes(&postcard::to_stdvec(self).ok()?).ok()?;
        clone.attach(shelf);
        Some(clone)
    }

    pub(super) fn attach(&mut self, shelf: &Rc<Shelf>) {
        self.series_mut().for_each(|series| series.attach(shelf));
        self.shelf = Some(Rc::clone(shelf));
    }

    /// Writes changed pages to the shelf: all of them, or all but the last few of each series.
    pub(super) fn shelve(&mut self, all: bool) -> Option<()> {
        self.attach(&self.shelf.clone().unwrap_or_default());
        self.series_mut().try_for_each(|series| series.shelve(all))
    }

    fn series_mut(&mut self) -> impl Iterator<Item = &mut dyn Paged> {
        let shared: [&mut dyn Paged; 15] = [
            &mut self.motions,
            &mut self.records,
            &mut self.audit,
            &mut self.candidates,
            &mut self.scorecards,
            &mut self.episodes,
            &mut self.patterns,
            &mut self.feedback,
            &mut self.capsules,
            &mut self.merges,
            &mut self.facts,
            &mut self.reports,
            &mut self.machines,
            &mut self.replacements,
            &mut self.policy_changes,
        ];
        let own = self.files.iter_mut().flat_map(|file| -> [&mut dyn Paged; 10] {
            // No field is left out of this pattern, so a new series cannot be forgotten.
            let SkillFile {
                periods,
                cases,
                comparisons,
                fingerprints,
                candidates,
                loops,
                upheld,
                attempts,
                scans,
                turned_down,
                used: _,
            } = file;
            [
                periods,
                cases,
                comparisons,
                candidates,
                loops,
                upheld,
                attempts,
                fingerprints,
                scans,
                turned_down,
            ]
        });
        shared.into_iter().chain(own)
    }
}

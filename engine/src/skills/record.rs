//! The `record` command, which accepts changes that were made directly on disk as the live
//! versions, without evidence or approval.

use std::collections::BTreeSet;

use evoledger_formats::message::quoted;
use evoledger_schemas::payload::{Change, EditRecorded};

use crate::error::Result;
use crate::project::{Project, skill_label};
use crate::transaction::{NewSkillIds, Plan, Receipt, subject, write_one};
use crate::views::lint_warnings;
use crate::worktree::{DiskState, SurveyEntry, Worktree, find_moves};

impl Project {
    /// Records the edits, additions, moves and deletions on disk, marked as not gated. An empty
    /// `skills` means all skills.
    pub fn record(&self, skills: &[String], reason: &str) -> Result<Receipt> {
        write_one(self, &subject("record", skills), |snapshot| {
            let worktree = Worktree::new(snapshot);
            let reason = snapshot.content.add_prose("reason", reason)?;
            let (mut surveyed, mut warnings) = worktree.survey()?;
            let moves = find_moves(snapshot, &surveyed)?;
            let all = surveyed.clone();
            worktree.narrow(&mut surveyed, skills)?;
            // Naming either the old or the new place of a moved skill records the whole move.
            let skill_id_of = |s: &SurveyEntry<'_>| {
                s.skill.map(|skill| skill.id).or(moves.get(&s.place).copied())
            };
            let chosen_places: BTreeSet<_> = surveyed.iter().map(|entry| &entry.place).collect();
            let chosen_ids: BTreeSet<_> = surveyed.iter().filter_map(skill_id_of).collect();
            let chosen = |entry: &&SurveyEntry<'_>| {
                chosen_places.contains(&entry.place)
                    || skill_id_of(entry).is_some_and(|id| chosen_ids.contains(&id))
            };
            let moved: BTreeSet<_> = moves.values().collect();

            let mut edits = Vec::new();
            let mut new_ids = NewSkillIds::after(snapshot.state);
            let differs =
                |s: &&SurveyEntry<'_>| s.state != DiskState::Clean || s.alias_of.is_some();
            for entry in all.iter().filter(differs).filter(chosen) {
                let place = entry.place.clone();
                let id = skill_id_of(entry);
                if entry.state == DiskState::Behind && skills.is_empty() {
                    let name = quoted(skill_label(snapshot.state, &place));
                    warnings.push(format!(
                        "{name} is only behind; install the latest with `evoledger sync`, or name \
                         it to record what is on disk"
                    ));
                    continue;
                } else if entry.state == DiskState::Missing
                    && id.is_some_and(|id| moved.contains(&id))
                {
                    continue;
                }
                // A link to another skill stays on disk, and the skill stays on record once.
                let version = entry.seen.clone()?.filter(|_| entry.alias_of.is_none());
                // A skill that comes back where it was carries on its history.
                let returning =
                    snapshot.state.skill_for(&place).filter(|skill| skill.version.is_none());
                let known = id.or(returning.map(|skill| skill.id));
                let base = known.and_then(|id| snapshot.state.skill(id)?.version);
                let skill = known.unwrap_or_else(|| new_ids.take());
                edits.push(EditRecorded { change: Change { skill, place, base, version }, reason });
            }
            let versions =
                edits.iter().filter_map(|edit| Some((&edit.change.place, edit.change.version?)));
            warnings.extend(lint_warnings(snapshot, versions)?);
            Ok(Plan { warnings, ..Plan::of_all(edits) })
        })
    }
}

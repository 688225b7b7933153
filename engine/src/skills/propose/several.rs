//! Proposals that are for several skills at once: every edit made in place, or a plugin with the
//! skills inside it. Each skill becomes a candidate of its own, under its own policy.

use evoledger_schemas::{Form, Place};

use super::source::Target;
use crate::error::Result;
use crate::project::Snapshot;
use crate::worktree::{DiskState, Worktree, find_moves};

/// Returns a target for each skill that was edited, added, moved or deleted by hand.
pub(super) fn edits_in_place<'a>(
    snapshot: &'a Snapshot<'a>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Target<'a>>> {
    let state = snapshot.state;
    let worktree = Worktree::new(snapshot);
    let surveyed = worktree.survey()?.0;
    let moves = find_moves(snapshot, &surveyed)?;
    let mut targets = Vec::new();
    for entry in surveyed.into_iter().filter(|entry| entry.is_edit()) {
        let is_removal = entry.state == DiskState::Missing;
        // A move is proposed where the skill arrived.
        if is_removal && entry.skill.is_some_and(|skill| moves.values().any(|id| *id == skill.id)) {
            continue;
        }
        if is_removal
            && entry.skill.is_some_and(|skill| worktree.installed().get(skill.id).is_none())
        {
            warnings.push(format!(
                "{} was never installed here, so its removal is not proposed; install it with `evoledger sync`",
                entry.place
            ));
            continue;
        }
        let moved = moves.get(&entry.place).and_then(|id| state.skill(*id));
        targets.push(Target {
            skill: moved.or(entry.skill).or(state.skill_for(&entry.place)),
            in_place: true,
            draft: entry.real.filter(|_| !is_removal),
            place: entry.place,
            is_removal,
        });
    }
    Ok(targets)
}

/// Returns a target for each skill that is inside the plugin of `plugin`, or would be. A draft is the
/// whole plugin, so a live skill that it lacks is to be removed.
pub(super) fn skills_inside<'a>(
    snapshot: &'a Snapshot<'a>,
    plugin: &Target<'a>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Target<'a>>> {
    let draft = plugin.draft.as_deref().filter(|draft| draft.is_dir());
    if !plugin.place.form.may_hold_skills() || !(draft.is_some() || plugin.is_removal) {
        return Ok(Vec::new());
    }
    let worktree = Worktree::new(snapshot);
    let is_inside =
        |place: &Place| *place != plugin.place && worktree.lies_in(place, &plugin.place);
    if plugin.in_place {
        let mut edits = edits_in_place(snapshot, warnings)?;
        edits.retain(|edit| is_inside(&edit.place));
        return Ok(edits);
    }
    let drafted = draft.map(|draft| worktree.skills_in_draft(draft, &plugin.place)).transpose()?;
    let mut targets: Vec<_> = drafted
        .into_iter()
        .flatten()
        .map(|found| Target {
            skill: snapshot.state.skill_for(&found.place),
            in_place: false,
            place: found.place,
            draft: Some(found.real),
            is_removal: false,
        })
        .collect();
    for skill in snapshot.state.live().filter(|skill| is_inside(&skill.place)) {
        if skill.place.form != Form::File
            && targets.iter().all(|target| target.place != skill.place)
        {
            let place = skill.place.clone();
            targets.push(Target {
                skill: Some(skill),
                in_place: false,
                place,
                draft: None,
                is_removal: true,
            });
        }
    }
    Ok(targets)
}

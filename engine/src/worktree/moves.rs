//! Recognising a skill that was moved or renamed by hand.

use std::collections::{BTreeMap, BTreeSet};

use evoledger_formats::skill::with_name;
use evoledger_schemas::{Node, Place, SkillId, VersionHash};

use super::survey::{DiskState, SurveyEntry};
use crate::error::Result;
use crate::project::Snapshot;

/// Maps each untracked place to the missing skill that was moved there. A pair counts only if
/// neither side has another match that is just as alike.
pub(crate) fn find_moves(
    snapshot: &Snapshot<'_>,
    surveyed: &[SurveyEntry<'_>],
) -> Result<BTreeMap<Place, SkillId>> {
    let mut moves: BTreeMap<Place, SkillId> = BTreeMap::new();
    let any = |state| surveyed.iter().any(|entry| entry.state == state);
    if !(any(DiskState::Missing) && any(DiskState::Untracked)) {
        return Ok(moves);
    }
    // Where another skill once was, a mere likeness is more likely that skill coming back.
    let had_a_skill = |place| {
        snapshot
            .state
            .skill_for(place)
            .is_some_and(|skill| snapshot.state.period(skill.id).is_some())
    };
    for likeness in [Likeness::Version, Likeness::Name, Likeness::AllButTheName] {
        let mut alike: BTreeMap<String, (Vec<SkillId>, Vec<&Place>)> = BTreeMap::new();
        let paired: BTreeSet<_> = moves.values().copied().collect();
        for SurveyEntry { skill, place, state, seen, .. } in surveyed {
            match (state, skill.and_then(|skill| Some((skill.id, skill.version?))), seen) {
                (DiskState::Missing, Some((id, version)), _) if !paired.contains(&id) => {
                    alike
                        .entry(likeness_key(snapshot, likeness, place, version)?)
                        .or_default()
                        .0
                        .push(id);
                }
                (DiskState::Untracked, _, Ok(Some(version)))
                    if !moves.contains_key(place)
                        && (likeness == Likeness::Version || !had_a_skill(place)) =>
                {
                    alike
                        .entry(likeness_key(snapshot, likeness, place, *version)?)
                        .or_default()
                        .1
                        .push(place);
                }
                _ => {}
            }
        }
        for (missing, untracked) in alike.values() {
            if let ([id], [place]) = (&missing[..], &untracked[..]) {
                moves.insert((*place).clone(), *id);
            }
        }
    }
    Ok(moves)
}

/// A version with the name in its front matter changed, if that name was `from`.
pub(crate) fn with_skill_name(
    snapshot: &Snapshot<'_>,
    version: VersionHash,
    from: &str,
    to: &str,
) -> Result<VersionHash> {
    let manifest = snapshot.content.require_manifest(Some(version))?;
    let Some((path, &Node::File { blob, exec })) = manifest.main_file() else {
        return Ok(version);
    };
    let blob = snapshot.content.add_bytes(with_name(&snapshot.content.blob(blob)?, from, to));
    let mut entries = manifest.entries().clone();
    entries.insert(path.clone(), Node::File { blob, exec });
    Ok(snapshot.content.add_manifest(&evoledger_schemas::Manifest::new(entries)?))
}

/// One way of telling that two skills are the same. Each is tried only on those still unpaired.
#[derive(Clone, Copy, PartialEq)]
enum Likeness {
    Version,
    Name,
    AllButTheName,
}

/// Returns a text that is equal for two skills exactly when they have this likeness.
fn likeness_key(
    snapshot: &Snapshot<'_>,
    likeness: Likeness,
    place: &Place,
    version: VersionHash,
) -> Result<String> {
    Ok(match likeness {
        Likeness::Version => version.to_string(),
        Likeness::Name => place.name().to_owned(),
        Likeness::AllButTheName => {
            with_skill_name(snapshot, version, place.name(), "")?.to_string()
        }
    })
}

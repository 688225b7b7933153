//! Putting on record what was changed outside the ledger.

use std::collections::BTreeMap;

use evoledger_schemas::{Node, Place, SkillId, VersionHash};

use super::subject;
use crate::context::Context;
use crate::disk::Standing;
use crate::error::quoted;
use crate::rules::{Command, OutsideEdit};
use crate::select::label;
use crate::skill::with_name;
use crate::write::Plan;
use crate::{DiskState, Project, Receipt, Result};

impl Project {
    /// Records the edits, additions, moves and deletions on disk, marked as not gated: of the named
    /// skills, or of all.
    pub fn record(&self, skills: &[String], reason: &str) -> Result<Receipt> {
        self.write(&subject("record", skills), |context| {
            let reason = context.content.add_prose("reason", reason)?;
            let (mut standings, mut warnings) = context.survey()?;
            let moves = context.moves(&standings)?;
            let all = standings.clone();
            context.narrow(&mut standings, skills)?;
            // Either end of a move stands for the whole of it.
            let ends =
                |s: &Standing<'_>| s.skill.map(|skill| skill.id).or(moves.get(&s.place).copied());
            let chosen = |standing: &&Standing<'_>| {
                standings.iter().any(|s| {
                    s.place == standing.place
                        || ends(s).is_some_and(|id| Some(id) == ends(standing))
                })
            };

            let mut edits = Vec::new();
            for standing in all.iter().filter(|s| s.state != DiskState::Clean).filter(chosen) {
                let (place, id) = (standing.place.clone(), ends(standing));
                if standing.state == DiskState::Behind && skills.is_empty() {
                    let name = quoted(label(context.state, &place));
                    warnings.push(format!(
                        "{name} is only behind; install the latest with `evoledger sync`, or name \
                         it to record what is on disk"
                    ));
                    continue;
                } else if standing.state == DiskState::Missing
                    && moves.values().any(|moved| Some(*moved) == id)
                {
                    continue;
                }
                let version = standing.seen.clone()?;
                if let Some(version) = version {
                    warnings.extend(context.warnings(&place, version)?);
                }
                // A skill that comes back where it was carries on its history.
                let returning =
                    context.state.skill_for(&place).filter(|skill| skill.version.is_none());
                edits.push(OutsideEdit {
                    skill: id.or(returning.map(|skill| skill.id)),
                    place,
                    version,
                });
            }
            Ok(Plan { warnings, ..Command::Record { edits, reason }.into() })
        })
    }
}

/// One way of telling that two skills are the same. Each is tried only on those still unpaired.
#[derive(Clone, Copy, PartialEq)]
enum Likeness {
    Version,
    Name,
    AllButTheName,
}

impl Context<'_> {
    /// For each untracked place that a missing skill was moved to, that skill. A pair counts only if
    /// neither side has another that is just as alike.
    pub(crate) fn moves(&self, standings: &[Standing<'_>]) -> Result<BTreeMap<Place, SkillId>> {
        let mut moves: BTreeMap<Place, SkillId> = BTreeMap::new();
        let any = |state| standings.iter().any(|standing| standing.state == state);
        if !(any(DiskState::Missing) && any(DiskState::Untracked)) {
            return Ok(moves);
        }
        // Where another skill once was, a mere likeness is more likely that skill coming back.
        let had_a_skill = |place| {
            self.state.skill_for(place).is_some_and(|skill| self.state.period(skill.id).is_some())
        };
        for likeness in [Likeness::Version, Likeness::Name, Likeness::AllButTheName] {
            let mut alike: BTreeMap<String, (Vec<SkillId>, Vec<&Place>)> = BTreeMap::new();
            for Standing { skill, place, state, seen, .. } in standings {
                match (state, skill.and_then(|skill| Some((skill.id, skill.version?))), seen) {
                    (DiskState::Missing, Some((id, version)), _)
                        if !moves.values().any(|m| *m == id) =>
                    {
                        alike.entry(self.key(likeness, place, version)?).or_default().0.push(id);
                    }
                    (DiskState::Untracked, _, Ok(Some(version)))
                        if !moves.contains_key(place)
                            && (likeness == Likeness::Version || !had_a_skill(place)) =>
                    {
                        alike
                            .entry(self.key(likeness, place, *version)?)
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

    fn key(&self, likeness: Likeness, place: &Place, version: VersionHash) -> Result<String> {
        Ok(match likeness {
            Likeness::Version => version.to_string(),
            Likeness::Name => place.name().to_owned(),
            Likeness::AllButTheName => self.renamed(version, place.name(), "")?.to_string(),
        })
    }

    /// A version with the name in its front matter changed, if that name was `from`.
    pub(super) fn renamed(
        &self,
        version: VersionHash,
        from: &str,
        to: &str,
    ) -> Result<VersionHash> {
        let manifest = self.content.true_manifest(Some(version))?;
        let Some((path, &Node::File { blob, exec })) = manifest.main_file() else {
            return Ok(version);
        };
        let blob = self.content.add_bytes(with_name(&self.content.blob(blob)?, from, to));
        let mut entries = manifest.entries().clone();
        entries.insert(path.clone(), Node::File { blob, exec });
        Ok(self.content.add_manifest(&evoledger_schemas::Manifest::new(entries)?))
    }
}

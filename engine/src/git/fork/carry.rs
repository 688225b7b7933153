//! Bringing what one side of a fork proposed or made live over to the other, as candidates.

use std::collections::BTreeSet;

use evoledger_projections::Outcome;
use evoledger_schemas::payload::{Evidence, ForkResolved, Origin};
use evoledger_schemas::{Place, Seq, SkillId, VersionHash};

use crate::context::Context;
use crate::rules::{Command, Draft, Proposals};
use crate::write::Plan;
use crate::{Action, ErrorKind, Result};

impl Context<'_> {
    pub(super) fn plan_resolution(
        &self,
        other: &Context<'_>,
        after: Seq,
        tail: &[u8],
        reason: Option<&str>,
    ) -> Result<Plan> {
        let records = (after.0 + 1..=other.state.seq().0)
            .filter_map(|seq| other.state.hash(Seq(seq)))
            .collect();
        let fork = ForkResolved {
            after,
            records,
            lines: self.content.add_bytes(tail.to_vec()),
            reason: self.content.add_reason(reason)?,
        };
        let (mut proposals, mut warnings) = (Proposals::new(self.state), Vec::new());
        // A rebase stops once for each commit, and so shows the same drafts again.
        let waiting = self
            .state
            .undecided()
            .map(|c| (c.change.place.clone(), c.change.base, c.change.version));
        let (mut seen, theirs): (BTreeSet<_>, _) = (waiting.collect(), other.state);
        let mut bring = |what: String, draft: Result<Draft>| match draft {
            Ok(draft) if !seen.insert((draft.place.clone(), draft.base, draft.version)) => Ok(()),
            draft => match draft.and_then(|draft| Ok(proposals.add(&draft)?)) {
                Err(error) if error.kind() == ErrorKind::Refused => {
                    warnings.push(format!("{what} is not brought back: {error}"));
                    Ok(())
                }
                added => added.map(drop),
            },
        };
        let is_wanted = |outcome| matches!(outcome, None | Some((Outcome::Promoted, _)));
        for candidate in theirs
            .candidates_from(after.next())
            .filter(|c| is_wanted(c.outcome) && c.defect.is_none())
        {
            let (change, author) = (&candidate.change, other.signer_of(candidate.proposed)?);
            let note = format!(
                "It was {} on the other side of a fork, where {author} proposed it.",
                candidate.id
            );
            let draft = self
                .carried(
                    (other, after),
                    change.skill,
                    &change.place,
                    (change.base, change.version),
                    &note,
                )
                .and_then(|mut draft| {
                    (draft.origin, draft.rationale) = (candidate.origin, candidate.rationale);
                    draft.evidence.extend(candidate.evidence.iter().cloned());
                    for file in other
                        .scorecards(candidate)?
                        .iter()
                        .flat_map(|card| &card.runs)
                        .flat_map(|run| &run.files)
                    {
                        draft.evidence.push(Evidence {
                            label: self.content.add_prose("evidence's name", &file.label)?,
                            file: file.blob,
                        });
                    }
                    Ok(draft)
                });
            bring(format!("its {}", candidate.id), draft)?;
        }
        // What went live there by any other way must be decided again too.
        for skill in theirs.skills() {
            let (then, now) = (theirs.period_at(skill.id, after), theirs.period(skill.id));
            let waits_here = |id| {
                self.state.candidate(id).is_some_and(|c| c.proposed <= after && c.outcome.is_none())
            };
            let Some(now) = now.filter(|now| {
                now.seq > after
                    && now.action != Action::Release
                    && !now.candidate.is_some_and(waits_here)
            }) else {
                continue;
            };
            let base = then.and_then(|then| then.version);
            if (base, then.map(|then| &then.place)) != (now.version, Some(&now.place)) {
                let note = format!(
                    "It went live on the other side of a fork, by {}'s {} at seq {}.",
                    other.signer_of(now.seq)?,
                    now.action,
                    now.seq
                );
                let draft =
                    self.carried((other, after), skill.id, &now.place, (base, now.version), &note);
                bring(
                    format!("its {} of {}", now.action, now.place.name()),
                    draft.map(|draft| Draft { rationale: now.reason, ..draft }),
                )?;
            }
        }
        Ok(Plan {
            warnings,
            ..Command::Note([vec![fork.into()], proposals.events].concat()).into()
        })
    }

    /// Ids that were given out after the fork mean other skills on this side.
    fn carried(
        &self,
        (other, after): (&Context<'_>, Seq),
        skill: SkillId,
        place: &Place,
        versions: (Option<VersionHash>, Option<VersionHash>),
        note: &str,
    ) -> Result<Draft> {
        let shared = other.state.period_at(skill, after).map(|_| skill);
        let skill = shared.or(self.state.skill_for(place).map(|skill| skill.id));
        other.require_whole(versions.1)?;
        self.root_dir_of(place)?;
        let mut draft = self.draft(skill, place, versions, Origin::Cli)?;
        draft.evidence.push(Evidence { label: self.content.add_prose("note", note)?, file: None });
        Ok(draft)
    }
}

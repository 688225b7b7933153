//! Keeping the answers of held-out and locked cases out of what a proposer is told.
//!
//! No work request is made from those cases. But a person's reason or an agent's pattern may quote
//! one, and then the gate would measure memory.

use std::collections::BTreeSet;

use evoledger_formats::cases::Task;
use evoledger_formats::text::decode_lossy;
use evoledger_schemas::SkillId;
use evoledger_schemas::evidence::Slice;

use crate::error::Result;
use crate::project::{Censor, Snapshot};

/// The shortest answer that is withheld. A shorter one, such as "yes" or "42", cannot be told from
/// ordinary words.
const SHORTEST_CHARS: usize = 6;

/// Like [`withhold_answers`], but only in an agent's shell.
pub(crate) fn withhold_from_agent(snapshot: &Snapshot<'_>, skill: Option<SkillId>) -> Result<()> {
    if snapshot.project.env.agent_only { withhold_answers(snapshot, skill) } else { Ok(()) }
}

/// Makes `snapshot` censor the answers of a skill's held-out and locked cases in all prose that it
/// reads from now on. With no skill, it does so for every skill.
///
/// An answer that is also in the skill's own text or among its training cases is no secret, and
/// stays.
pub(crate) fn withhold_answers(snapshot: &Snapshot<'_>, skill: Option<SkillId>) -> Result<()> {
    let mut withheld = Vec::new();
    for skill in
        snapshot.state.skills().iter().filter(|known| skill.is_none_or(|id| id == known.id))
    {
        let mut secret = BTreeSet::new();
        let mut open = BTreeSet::new();
        for (case, task) in
            snapshot.state.cases(skill.id).filter_map(|case| Some((case, case.content?)))
        {
            let Task { expected, equals, contains, regex, reference, expectations, .. } =
                snapshot.content.document(task)?;
            let is_training = case.traits.slice == Slice::Trigger && case.audit.is_none();
            let answers = expected
                .into_iter()
                .chain(equals)
                .chain(contains)
                .chain(regex)
                .chain(reference)
                .chain(expectations);
            if is_training { &mut open } else { &mut secret }.extend(answers);
        }
        if !secret.is_empty() {
            let own = decode_lossy(
                &snapshot
                    .content
                    .main_file(&snapshot.content.manifest(skill.version)?)?
                    .unwrap_or_default(),
            );
            let secret =
                secret.difference(&open).filter(|answer| answer.chars().count() >= SHORTEST_CHARS);
            withheld.extend(secret.filter(|answer| !own.contains(*answer)).cloned());
        }
    }
    let censor = Censor::of(withheld)?;
    snapshot.content.censor.get_or_init(|| censor);
    Ok(())
}

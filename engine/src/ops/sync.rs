//! Bringing this machine's roots to the live set.

use evoledger_ledger::Store;

use crate::catch_up::Access;
use crate::context::Context;
use crate::disk::{Install, Step};
use crate::{DiskState, Project, Result, Survey};

impl Project {
    /// Installs the version on record of every skill that is behind or missing, and finishes an
    /// interrupted install. It records nothing, needs no key, and never overwrites a hand edit.
    ///
    /// Returns the skills that it changed, in the state that it found them.
    pub fn sync(&self) -> Result<Survey> {
        let mut warnings = Vec::new();
        self.fetch_to_read()?;
        let _lock = self.files().lock()?;
        let skills = self.with_state(Access::Write, |state| {
            self.require_records(state)?;
            state.head().map(|head| self.follow(head.ledger)).transpose()?;
            let context = Context::new(self, state);
            Install::resume(&context, &mut warnings)?;
            context.purge()?;
            let (mut steps, mut changed) = (Vec::new(), Vec::new());
            for standing in context.survey()?.0 {
                let name = standing.place.path.clone();
                let Some(skill) = standing.skill.filter(|_| standing.state != DiskState::Clean)
                else {
                    continue;
                };
                let had = standing.had.as_ref();
                if context.shown_state(&standing) == DiskState::OnBranch {
                    warnings
                        .push(format!("{name} is changed on this branch, so it was left as it is"));
                    continue;
                }
                if standing.state != DiskState::Behind && !context.holds(&skill.place, None) {
                    warnings.push(format!("{name} was changed by hand, so it was left as it is"));
                    continue;
                }
                if let Err(error) = context.content.require_unlost(skill.version)
                    && error.code() == "lost"
                {
                    let hint = "restore an earlier version, or archive it";
                    warnings.push(format!("{name} cannot be installed: {error}; {hint}"));
                    continue;
                }
                let found =
                    |place: &_| had.filter(|(was, _)| was == place).map(|(_, version)| *version);
                let to = skill.version.map(|version| (&skill.place, version));
                steps.extend(Step::between(skill.id, had.map(|(place, _)| place), to, found));
                changed.push(context.skill_status(&standing)?);
            }
            if state.is_damaged() {
                return Err(crate::Error::inconsistent());
            }
            Install::stage(&context, None, steps)?.finish(&context, &mut warnings)?;
            context.note_installed(&[])?;
            Ok(changed)
        })?;
        Ok(Survey { skills, unfinished: false, only_here: false, warnings })
    }
}

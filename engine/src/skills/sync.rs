//! The `sync` command, which updates this machine's skill folders to the versions that the ledger
//! says are live.

use crate::error::{Error, ErrorCode, Result};
use crate::project::{Access, Project, Snapshot};
use crate::views::{Survey, shown_state, skill_status};
use crate::worktree::{DiskState, Install, InstallStep, Worktree};

impl Project {
    /// Installs the version on record of every skill that is behind or missing, and finishes an
    /// interrupted install. It records nothing, needs no key, and never overwrites a hand edit.
    ///
    /// Returns the skills that it changed, in the state that it found them.
    pub fn sync(&self) -> Result<Survey> {
        let mut warnings = Vec::new();
        self.fetch_to_read()?;
        let _lock = self.lock_files()?;
        let skills = self.with_state(Access::Write, |state| {
            self.require_valid_log(state)?;
            if let Some(head) = state.head() {
                self.follow(head.ledger)?;
            }
            let snapshot = Snapshot::new(self, state);
            let worktree = Worktree::new(&snapshot);
            Install::resume(&worktree, &mut warnings)?;
            snapshot.carry_out_erasures()?;
            let mut steps = Vec::new();
            let mut changed = Vec::new();
            for entry in Worktree::new(&snapshot).survey()?.0 {
                let name = entry.place.path.clone();
                let Some(skill) = entry.skill.filter(|_| entry.state != DiskState::Clean) else {
                    continue;
                };
                let had = entry.had.as_ref();
                if shown_state(&Worktree::new(&snapshot), &entry) == DiskState::OnBranch {
                    warnings
                        .push(format!("{name} is changed on this branch, so it was left as it is"));
                    continue;
                }
                if entry.state != DiskState::Behind
                    && !Worktree::new(&snapshot).holds(&skill.place, None)
                {
                    warnings.push(format!("{name} was changed by hand, so it was left as it is"));
                    continue;
                }
                if let Err(error) = snapshot.content.require_not_lost(skill.version)
                    && error.is(ErrorCode::Lost)
                {
                    let hint = "restore an earlier version, or archive it";
                    warnings.push(format!("{name} cannot be installed: {error}; {hint}"));
                    continue;
                }
                let found =
                    |place: &_| had.filter(|(was, _)| was == place).map(|(_, version)| *version);
                let to = skill.version.map(|version| (&skill.place, version));
                steps.extend(InstallStep::between(
                    skill.id,
                    had.map(|(place, _)| place),
                    to,
                    found,
                ));
                changed.push(skill_status(&Worktree::new(&snapshot), &entry)?);
            }
            if state.is_damaged() {
                return Err(Error::inconsistent());
            }
            Install::stage(&worktree, None, steps)?.finish(&worktree, &mut warnings)?;
            Worktree::new(&snapshot).note_installed(&[])?;
            Ok(changed)
        })?;
        Ok(Survey { skills, unfinished: false, only_here: false, warnings })
    }
}

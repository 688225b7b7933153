//! Counting the pools against each incumbent, so that trying many candidates buys no extra luck.

use evoledger_schemas::VersionHash;
use evoledger_schemas::payload::Change;
use serde::{Deserialize, Serialize};

use crate::State;

/// How many pools under the paired rule have been started against one version of a skill. A void refunds
/// none. Agents' own reports are counted apart, so that they cannot raise the bar for others.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Attempts {
    base: Option<VersionHash>,
    trusted: u32,
    reported: u32,
}

impl State {
    /// Which attempt a pool would be that is started now for `change`, from 1.
    pub(super) fn next_attempt(&self, change: &Change, is_report: bool) -> u32 {
        let file = self.files.get(change.skill.index());
        let counts =
            file.and_then(|file| file.attempts.iter_from(0).rfind(|it| it.base == change.base));
        counts.map_or(0, |it| if is_report { it.reported } else { it.trusted }).saturating_add(1)
    }

    pub(super) fn spend_attempt(&mut self, change: &Change, is_report: bool) -> Option<()> {
        let all = &mut self.files.get_mut(change.skill.index())?.attempts;
        let from_the_end = all.iter_from(0).rev().position(|it| it.base == change.base);
        if from_the_end.is_none() {
            all.push(Attempts { base: change.base, ..Attempts::default() });
        }
        let counts = all.get_mut(all.len() - 1 - from_the_end.unwrap_or_default())?;
        *if is_report { &mut counts.reported } else { &mut counts.trusted } += 1;
        Some(())
    }
}

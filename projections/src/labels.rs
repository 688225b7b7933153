//! What a study says of episodes and candidates.

use evoledger_schemas::Name;
use evoledger_schemas::episode::Intervention;
use evoledger_schemas::learning::{LabelRecorded, LockedResult};
use serde::{Deserialize, Serialize};

/// The latest of each label that an episode or a candidate has been given.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Labels {
    /// The action that would have been right.
    pub oracle: Option<Intervention>,
    /// The arm of a study.
    pub condition: Option<Name>,
    /// A locked test that was run elsewhere.
    pub locked: Option<LockedResult>,
}

impl Labels {
    /// Takes each part that `label` gives in place of the earlier one.
    pub(crate) fn update(&mut self, label: &LabelRecorded) {
        self.oracle = label.oracle.or(self.oracle);
        self.condition = label.condition.clone().or(self.condition.take());
        self.locked = label.locked.or(self.locked);
    }
}

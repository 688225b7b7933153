//! Answers about waiting candidates that are costly to work out, kept from one command to the next.

use std::collections::BTreeMap;

use evoledger_schemas::CandidateId;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::State;

/// The last answer about each candidate, with all that it depended on, both in postcard.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Answers {
    known: BTreeMap<CandidateId, Vec<u8>>,
    #[serde(skip)]
    pub(super) has_changed: bool,
}

impl Answers {
    pub(super) fn of_undecided(mut self, state: &State) -> Self {
        self.known.retain(|id, _| state.undecided.contains(id));
        self
    }
}

impl State {
    /// Calls `find`, unless the cache has its answer for this candidate and the same `inputs`. A
    /// state that did not come from the cache knows no earlier command's answers.
    pub fn answer_about<T: Serialize + DeserializeOwned, E>(
        &self,
        candidate: CandidateId,
        inputs: impl Serialize,
        find: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let (Some(shelf), Ok(inputs)) = (&self.shelf, postcard::to_stdvec(&inputs)) else {
            return find();
        };
        let parse = |entry: &Vec<u8>| postcard::from_bytes(entry.strip_prefix(&inputs[..])?).ok();
        if let Some(answer) = shelf.answers.borrow().known.get(&candidate).and_then(parse) {
            return Ok(answer);
        }
        let answer = find()?;
        if let Ok(entry) = postcard::to_extend(&answer, inputs) {
            let mut answers = shelf.answers.borrow_mut();
            answers.known.insert(candidate, entry);
            answers.has_changed = true;
        }
        Ok(answer)
    }
}

//! Gathering the cases of one or more files into a [`Suite`].

use std::collections::{BTreeMap, BTreeSet};

use evoledger_schemas::{BlobHash, limits};

use super::{NewCase, Suite, Task};
use crate::error::{Error, Problem, Result};
use crate::message::listed;

/// A task from another tool's file, or why it is left out, in words that follow "because".
pub(super) type Taken = Result<Task, String>;

#[derive(Default)]
pub(super) struct Collector {
    /// What is put in front of each id from now on, to keep apart the skills of one plugin.
    pub(super) id_prefix: String,
    cases: Vec<NewCase>,
    ids: BTreeSet<String>,
    fingerprints: BTreeSet<String>,
    stored_bytes: u64,
    /// The ids of the cases that were left out, by the reason.
    left_out: BTreeMap<String, Vec<String>>,
    ignored_keys: BTreeSet<String>,
    remarks: BTreeSet<String>,
}

impl Collector {
    /// Adds a case from another tool's file, or notes why it is left out.
    pub(super) fn add(&mut self, id: &str, taken: Taken) -> Result<()> {
        let id = format!("{}{id}", self.id_prefix);
        match taken.and_then(|task| self.admit(NewCase::new(id.clone(), task))) {
            Ok(case) => self.push(case),
            Err(reason) => {
                self.left_out.entry(reason).or_default().push(id);
                Ok(())
            }
        }
    }

    /// Returns the case under an id that is free, or why it is left out.
    fn admit(&self, mut case: NewCase) -> Result<NewCase, String> {
        let task = &case.task;
        task.check().map_err(|error| error.message)?;
        if !task.has_checks() {
            return Err(match task.cannot_run.as_slice() {
                [] => "it has no checks".to_owned(),
                names => {
                    let names = listed(names.iter().collect::<BTreeSet<_>>());
                    format!("evoledger can run none of its checks ({names})")
                }
            });
        } else if self.fingerprints.contains(&task.fingerprint()) {
            return Err("it repeats an earlier case".to_owned());
        }
        let is_opposite = |other: &NewCase| {
            other.task.loads == task.loads.map(|loads| !loads)
                && other.task.input == task.input
                && other.id.starts_with(&self.id_prefix)
        };
        if task.loads.is_some()
            && let Some(other) = self.cases.iter().find(|it| is_opposite(it))
        {
            return Err(format!("it says the opposite of {}", other.id));
        }
        case.id = self.free_id(&case);
        Ok(case)
    }

    /// Adds the cases of one file in evoledger's own layout. An id changes only if an earlier file
    /// has it. One that comes twice in this file is a mistake, which freezing reports.
    pub(super) fn add_as_written(&mut self, mut cases: Vec<NewCase>) -> Result<()> {
        for case in &mut cases {
            case.id.insert_str(0, &self.id_prefix);
            case.id = self.free_id(case);
        }
        cases.into_iter().try_for_each(|case| self.push(case))
    }

    /// A clash is settled by the case's content and never by a count, so that an id does not
    /// depend on how many cases came before.
    fn free_id(&self, case: &NewCase) -> String {
        let with_hash_of = |text: &str| format!("{}-{}", case.id, short_hash(text));
        let mut ids = [case.id.clone(), with_hash_of(&case.task.input)].into_iter();
        let free = ids.find(|id| !self.ids.contains(id));
        free.unwrap_or_else(|| with_hash_of(&case.task.fingerprint()))
    }

    fn push(&mut self, case: NewCase) -> Result<()> {
        // Many cases may refer to one large file, so the size of their own file is no bound.
        self.stored_bytes += serde_json::to_vec(&case.task).unwrap_or_default().len() as u64;
        if self.cases.len() == limits::RUN_CASES || self.stored_bytes > limits::SKILL_BYTES {
            let (cases, mib) = (limits::RUN_CASES, limits::SKILL_BYTES >> 20);
            let message = format!("the cases are past the limit of {cases} cases and {mib} MiB");
            return Err(Error::new(Problem::TooLarge, message, "keep fewer or smaller cases"));
        }
        self.ids.insert(case.id.clone());
        self.fingerprints.insert(case.task.fingerprint());
        self.cases.push(case);
        Ok(())
    }

    /// Notes a key or a column that means nothing to evoledger.
    pub(super) fn ignore_key(&mut self, key: &str) {
        self.ignored_keys.insert(key.trim().to_owned());
    }

    /// Adds a sentence to the notes, once however often it is given.
    pub(super) fn remark(&mut self, sentence: impl Into<String>) {
        self.remarks.insert(sentence.into());
    }

    pub(super) fn finish(self) -> Suite {
        let mut notes = Vec::new();
        for (reason, ids) in &self.left_out {
            notes.push(match ids.as_slice() {
                [id] => format!("The case {id} is left out because {reason}."),
                _ => format!("Each of the cases {} is left out because {reason}.", listed(ids)),
            });
        }
        let limited: Vec<_> = self.cases.iter().filter(|c| !c.task.cannot_run.is_empty()).collect();
        if !limited.is_empty() {
            let names: BTreeSet<_> = limited.iter().flat_map(|c| &c.task.cannot_run).collect();
            notes.push(format!(
                "These checks cannot run, and count as not passed: {} (in {}).",
                listed(names),
                listed(limited.iter().map(|case| &case.id))
            ));
        }
        notes.extend(self.remarks);
        if !self.ignored_keys.is_empty() {
            notes.push(format!("Left out, as no part of a case: {}.", listed(self.ignored_keys)));
        }
        Suite { cases: self.cases, notes }
    }
}

/// Eight hex digits that name a case by its input, where its file gives it no id.
pub(super) fn short_hash(text: &str) -> String {
    BlobHash::of(text.trim().as_bytes()).short().to_string().chars().take(8).collect()
}

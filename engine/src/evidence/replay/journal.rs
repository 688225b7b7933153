//! The replay journal: a local JSON Lines file of answers and scores that have been paid for but
//! are not in the ledger yet. It lets an interrupted replay resume without paying again.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use evoledger_formats::cases::Checked;
use evoledger_formats::secrets::veiled;
use evoledger_formats::transcript::Work;
use evoledger_ledger::{Durability, IoContext};
use evoledger_schemas::CaseId;
use evoledger_schemas::evidence::{Arm, sum};
use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorCode, Result};

/// One arm's attempt at one case. `trial` counts over all of the pool's runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub(crate) case: CaseId,
    pub(crate) trial: usize,
    pub(crate) arm: Arm,
}

/// The runner's result for one attempt.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct RunnerAnswer {
    /// The text, or why there is none.
    pub(crate) output: Result<String, String>,
    pub(crate) cost: Option<f64>,
    pub(super) caveats: Vec<String>,
    /// The id that the host gives for the agent that answered.
    pub(super) agent: Option<String>,
    /// What else an agent did.
    pub(crate) work: Option<Work>,
}

impl RunnerAnswer {
    pub(super) fn of(output: Result<String, String>) -> Self {
        Self { output, cost: None, caveats: Vec::new(), agent: None, work: None }
    }

    /// This answer again, for a second scoring. It has been paid for.
    pub(crate) fn free_copy(&self) -> Self {
        Self { cost: None, ..self.clone() }
    }

    pub(super) fn failed(why: String) -> Self {
        Self::of(Err(why))
    }
}

/// All that is known of an attempt. A later line for the same attempt replaces an earlier one.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) attempt: Attempt,
    /// A fingerprint of the runner's settings and the seed. An answer from another runner is not
    /// reused, but still counts towards the cost.
    pub(super) runner: String,
    pub(crate) answer: RunnerAnswer,
    /// The name of a scorer, and the score that it gave.
    pub(crate) mark: Option<(String, f64)>,
    /// The outcome of each check and expectation behind that score.
    #[serde(default)]
    pub(crate) checks: Vec<Checked>,
    /// What scoring the answer has cost, failed tries included.
    pub(crate) scoring_cost: Option<f64>,
}

impl Entry {
    pub(crate) fn score(&self) -> Option<f64> {
        self.mark.as_ref().map(|(_, score)| *score)
    }

    /// Whether the attempt needs no more work: its answer is scored, or the runner failed.
    pub(super) fn is_done(&self) -> bool {
        self.answer.output.is_err() || self.mark.is_some()
    }

    pub(super) fn cost(&self) -> f64 {
        self.answer.cost.unwrap_or_default() + self.scoring_cost.unwrap_or_default()
    }
}

/// The journal of one comparison. Only one replay has it open at a time.
pub(crate) struct Journal {
    entries: BTreeMap<(String, Attempt), Entry>,
    runner: String,
    path: PathBuf,
    durability: Durability,
    lock: File,
}

impl Journal {
    /// Locks and reads the journal at `path`. `runner` is the fingerprint of the current runner.
    pub(crate) fn open(path: &Path, runner: String, durability: Durability) -> Result<Self> {
        durability.create_dirs(path.parent().unwrap_or(path))?;
        let lock = File::create(path.with_extension("lock")).while_trying("create", path)?;
        lock.try_lock().map_err(|_| {
            Error::input(
                ErrorCode::Busy,
                "another replay of this candidate, or loop of this skill, is running",
                "wait for it to end",
            )
        })?;
        let bytes =
            if path.exists() { fs::read(path).while_trying("read", path)? } else { Vec::new() };
        // A line that a crash cut short is an answer that has to be asked for again.
        let entries = bytes
            .split(|byte| *byte == b'\n')
            .filter_map(|line| serde_json::from_slice::<Entry>(line).ok());
        let entries = entries.map(|entry| ((entry.runner.clone(), entry.attempt), entry)).collect();
        Ok(Self { entries, runner, path: path.to_owned(), durability, lock })
    }

    pub(crate) fn get(&self, attempt: Attempt) -> Option<&Entry> {
        self.entries.get(&(self.runner.clone(), attempt))
    }

    /// Returns the cost of all entries, including those of other runners.
    pub(super) fn spent(&self) -> f64 {
        self.entries.values().map(Entry::cost).sum()
    }

    /// Saves the runner's answer to an attempt.
    pub(crate) fn answered(&mut self, attempt: Attempt, answer: RunnerAnswer) -> Result<()> {
        self.append(Entry {
            attempt,
            runner: self.runner.clone(),
            answer,
            mark: None,
            checks: Vec::new(),
            scoring_cost: None,
        })
    }

    /// Sets or clears the score of a saved answer, and adds `cost` to its scoring cost.
    pub(super) fn marked(
        &mut self,
        attempt: Attempt,
        mark: Option<(String, f64)>,
        checks: Vec<Checked>,
        cost: Option<f64>,
    ) -> Result<()> {
        let Some(entry) = self.get(attempt).cloned() else { return Ok(()) };
        self.append(Entry { mark, checks, scoring_cost: sum([entry.scoring_cost, cost]), ..entry })
    }

    /// Forgets this runner's entries that `done` picks out.
    pub(crate) fn forget(&mut self, done: impl Fn(&Entry) -> bool) -> Result<()> {
        self.entries.retain(|(runner, _), entry| *runner != self.runner || !done(entry));
        Ok(self
            .durability
            .replace(&self.path, self.entries.values().map(line).collect::<String>().as_bytes())?)
    }

    fn append(&mut self, entry: Entry) -> Result<()> {
        let mut file = File::options()
            .create(true)
            .append(true)
            .open(&self.path)
            .while_trying("write", &self.path)?;
        file.write_all(line(&entry).as_bytes()).while_trying("write", &self.path)?;
        self.durability.sync_file(&file, &self.path)?;
        self.entries.insert((entry.runner.clone(), entry.attempt), entry);
        Ok(())
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        // Closing is not enough: a process that another thread is starting may share the file.
        let _ = self.lock.unlock();
    }
}

/// Returns an entry as a line of JSON with secrets masked. The line feed comes first, so that the
/// entry never joins a line that a crash cut short.
fn line(entry: &Entry) -> String {
    format!(
        "\n{}",
        veiled(&serde_json::to_string(entry).expect("an entry has only strings as keys"))
    )
}

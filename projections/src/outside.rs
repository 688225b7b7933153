//! Merges and imported facts: what the ledger has been told of the world around it.

use evoledger_schemas::Seq;
use evoledger_schemas::outside::{FactImported, MergeRecorded};
use serde::{Deserialize, Serialize};

use crate::{Root, State};

/// A merge on record.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Merge {
    /// The record that holds the merge.
    pub seq: Seq,
    /// What the job claims.
    pub claim: MergeRecorded,
}

/// An imported fact.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fact {
    /// The record that imported the fact.
    pub seq: Seq,
    /// What the fact's source claims.
    pub claim: FactImported,
}

impl State {
    /// Every merge, oldest first.
    pub fn merges(&self) -> impl DoubleEndedIterator<Item = &Merge> {
        self.merges.iter_from(0)
    }

    /// The merge in a record.
    pub fn merge(&self, seq: Seq) -> Option<&Merge> {
        let index = self.merges.partition_point(|merge| merge.seq < seq);
        self.merges.get(index).filter(|merge| merge.seq == seq)
    }

    /// Every imported fact, in the order of their import.
    pub fn facts(&self) -> impl DoubleEndedIterator<Item = &Fact> {
        self.facts.iter_from(0)
    }

    /// The imported fact that has `index` others before it.
    pub fn fact(&self, index: usize) -> Option<&Fact> {
        self.facts.get(index)
    }

    /// The commits that stand as a root's imported history, oldest first.
    pub fn commits(&self, root: &Root) -> Vec<&Fact> {
        let mut commits = Vec::new();
        let since = self.facts.iter_from(self.facts.partition_point(|fact| fact.seq < root.added));
        for fact in since.take_while(|fact| root.removed.is_none_or(|removed| fact.seq < removed)) {
            if let Some(lineage) = fact.claim.lineage.as_ref().filter(|l| l.root == root.name) {
                if lineage.first {
                    commits.clear();
                }
                commits.push(fact);
            }
        }
        commits
    }
}

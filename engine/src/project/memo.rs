//! Answers that are costly to work out and never change, kept for as long as a server runs.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use crate::error::Result;

/// With more answers than this, all are dropped.
const CAPACITY: usize = 4_096;

/// Its clones share one set of answers.
#[derive(Clone)]
pub(crate) struct Memo<K, V>(Arc<Mutex<BTreeMap<K, V>>>);

impl<K: Ord, V: Clone> Memo<K, V> {
    pub(crate) fn new() -> Self {
        Self(Arc::default())
    }

    pub(crate) fn get_or_find(&self, key: K, find: impl FnOnce() -> Result<V>) -> Result<V> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if known.len() >= CAPACITY {
            known.clear();
        }
        let answer = known.get(&key).cloned().map_or_else(find, Ok)?;
        known.insert(key, answer.clone());
        Ok(answer)
    }
}

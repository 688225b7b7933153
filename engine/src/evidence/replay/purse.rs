//! Keeping a replay's calls within its cost cap.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use evoledger_schemas::evidence::sum;

/// The index of the runner in `Purse::dearest`.
pub(super) const RUNNER: usize = 0;
/// The index of the scorer in `Purse::dearest`.
pub(super) const SCORER: usize = 1;

/// What several pieces of work may still spend between them. Its clones share one figure.
#[derive(Debug, Clone)]
pub(crate) struct Allowance(Arc<Mutex<f64>>);

impl Allowance {
    pub(crate) fn of(amount: f64) -> Self {
        Self(Arc::new(Mutex::new(amount)))
    }

    pub(crate) fn left(&self) -> f64 {
        *self.lock()
    }

    pub(crate) fn spend(&self, cost: Option<f64>) {
        *self.lock() -= cost.unwrap_or_default();
    }

    fn lock(&self) -> MutexGuard<'_, f64> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What is left under the cap, and the dearest call so far of the runner and of the scorer.
pub(super) struct Purse<'a> {
    left: f64,
    shared: Option<&'a Allowance>,
    pub(super) dearest: [Option<f64>; 2],
}

impl<'a> Purse<'a> {
    pub(super) fn new(left: f64, shared: Option<&'a Allowance>) -> Self {
        Self { left: shared.map_or(left, |it| left.min(it.left())), shared, dearest: [None, None] }
    }

    pub(super) fn pay(&mut self, who: usize, cost: Option<f64>) {
        self.left -= cost.unwrap_or_default();
        if let Some(shared) = self.shared {
            shared.spend(cost);
        }
        self.note_price(who, cost);
    }

    pub(super) fn note_price(&mut self, who: usize, cost: Option<f64>) {
        self.dearest[who] =
            Some(self.dearest[who].unwrap_or_default().max(cost.unwrap_or_default()));
    }

    /// Whether the budget covers `calls` and the calls under way, assuming that each costs as much
    /// as the dearest so far. A call whose price is not known yet runs alone.
    pub(super) fn affords(&self, calls: &[usize], under_way: usize) -> bool {
        let reserved = sum(self.dearest).unwrap_or_default() * under_way as f64;
        match calls.iter().map(|who| self.dearest[*who]).sum::<Option<f64>>() {
            Some(price) => price == 0.0 || price + reserved <= self.left + 1e-9,
            None => {
                under_way == 0
                    && self.left > 0.0
                    && sum(calls.iter().map(|who| self.dearest[*who])).unwrap_or_default()
                        <= self.left
            }
        }
    }
}

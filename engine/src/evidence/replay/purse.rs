//! Keeping a replay's calls within its cost cap.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use evoledger_schemas::evidence::sum;

/// The index of the runner in `Purse::dearest`.
pub(super) const RUNNER: usize = 0;
/// The index of the scorer in `Purse::dearest`.
pub(super) const SCORER: usize = 1;

/// What several pieces of work may still spend between them. Its clones share one figure.
#[derive(Debug, Clone)]
pub(crate) struct Allowance(Arc<Mutex<Shared>>);

#[derive(Debug)]
struct Shared {
    left: f64,
    /// The dearest call of the runner so far, in any of the pieces of work.
    dearest_run: Option<f64>,
}

impl Allowance {
    pub(crate) fn of(amount: f64) -> Self {
        Self(Arc::new(Mutex::new(Shared { left: amount, dearest_run: None })))
    }

    pub(crate) fn left(&self) -> f64 {
        self.lock().left
    }

    /// Whether there is no room for both arms of one more trial.
    pub(crate) fn is_spent(&self) -> bool {
        let shared = self.lock();
        shared.dearest_run.map_or(shared.left <= 0.0, |run| 2.0 * run > shared.left + 1e-9)
    }

    pub(crate) fn spend(&self, cost: Option<f64>) {
        self.lock().left -= cost.unwrap_or_default();
    }

    fn lock(&self) -> MutexGuard<'_, Shared> {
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
            if let Some(cost) = cost.filter(|cost| who == RUNNER && *cost > 0.0) {
                let dearest = &mut shared.lock().dearest_run;
                *dearest = Some(dearest.map_or(cost, |it| it.max(cost)));
            }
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

//! Work on all cores, in a pool of this crate's own.
//!
//! Commands wait for locks and for each other. In rayon's global pool, a program that ran them in
//! parallel could fill every thread with waiting commands, or start one inside another's lock.

use std::panic::resume_unwind;
use std::sync::LazyLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| ThreadPoolBuilder::new().build().ok());

/// Maps each item, in order. `each` must not wait for a lock on a ledger.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], each: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let Some(pool) = &*POOL else { return items.iter().map(each).collect() };
    let all = || pool.install(|| items.par_iter().map(&each).collect());
    // A thread of another pool would take up that pool's work while it waited.
    if rayon::current_thread_index().is_some() { beside(all, || ()).0 } else { all() }
}

/// Runs `there` on a new thread, while `here` runs on this one.
pub(crate) fn beside<A: Send, B>(
    there: impl FnOnce() -> A + Send,
    here: impl FnOnce() -> B,
) -> (A, B) {
    std::thread::scope(|scope| {
        let (there, here) = (scope.spawn(there), here());
        (there.join().unwrap_or_else(|panic| resume_unwind(panic)), here)
    })
}

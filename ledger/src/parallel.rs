//! Work on all cores, in a pool of this crate's own.
//!
//! Commands wait for locks and for each other. In rayon's global pool, a program that ran them in
//! parallel could fill every thread with waiting commands, or start one inside another's lock.

use std::panic::resume_unwind;
use std::sync::LazyLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| ThreadPoolBuilder::new().build().ok());

/// Maps the items on all cores, and keeps their order. `each` must not wait for a lock on a ledger.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], each: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let Some(pool) = &*POOL else { return items.iter().map(each).collect() };
    let map_all = || pool.install(|| items.par_iter().map(&each).collect());
    // If this thread belongs to another pool, it would run that pool's jobs while it waited. So the
    // waiting is done on a new thread.
    if rayon::current_thread_index().is_some() { run_both(map_all, || ()).0 } else { map_all() }
}

/// Runs `background` on a new thread while `foreground` runs on this one, and returns both results.
pub(crate) fn run_both<A: Send, B>(
    background: impl FnOnce() -> A + Send,
    foreground: impl FnOnce() -> B,
) -> (A, B) {
    std::thread::scope(|scope| {
        let thread = scope.spawn(background);
        let foreground_result = foreground();
        (thread.join().unwrap_or_else(|panic| resume_unwind(panic)), foreground_result)
    })
}

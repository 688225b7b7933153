//! A progress bar that appears only once work has gone on for a while.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use evoledger_engine::project::Progress;
use indicatif::{ProgressBar, ProgressStyle};

const DELAY: Duration = Duration::from_millis(300);

#[derive(Default)]
pub(super) struct Meter(Mutex<Shown>);

#[derive(Default)]
struct Shown {
    since: Option<Instant>,
    bar: Option<(&'static str, ProgressBar)>,
}

impl Meter {
    pub(super) fn show(&self, progress: Progress) {
        // A thread that finds another one drawing has nothing to add.
        let Ok(mut shown) = self.0.try_lock() else { return };
        if shown.since.get_or_insert_with(Instant::now).elapsed() < DELAY {
            return;
        }
        if let Some((_, finished)) = shown.bar.take_if(|(task, _)| *task != progress.task) {
            finished.finish_and_clear();
        }
        let (_, bar) = shown.bar.get_or_insert_with(|| {
            let template = match progress.total {
                Some(_) => "{msg} [{bar:30}] {human_pos}/{human_len}",
                None => "{msg} {human_pos}",
            };
            let style = ProgressStyle::with_template(template).expect("both templates are valid");
            let bar = ProgressBar::new(progress.total.unwrap_or_default());
            (progress.task, bar.with_style(style.progress_chars("=> ")).with_message(progress.task))
        });
        bar.set_position(progress.done);
    }

    pub(super) fn clear(&self) {
        let shown = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some((_, bar)) = shown.bar {
            bar.finish_and_clear();
        }
    }
}

//! Computes the current [`State`] by folding the log: checking each record and applying it.
//!
//! A per-user cache holds the state of an earlier command, so that only the newer records need
//! folding. A cache that is damaged or no longer matches the log is thrown away.

use std::sync::Arc;
use std::time::Duration;

use evoledger_ledger::{Cursor, Record, holds, is_unchanged, walk_with};
use evoledger_projections::{Cache, State, apply, authorise, pass_over};
use evoledger_schemas::{Body, DecodeError, Event, RawEvent, Seq};

use super::Project;
use super::location::Location;
use super::seen_head::SeenHead;
use super::snapshot::Snapshot;
use crate::error::{Error, ErrorCode, Result};

/// How long to wait for the cache before replaying in memory instead.
const CACHE_PATIENCE: Duration = Duration::from_secs(2);
/// After how many records a long replay moves history out of memory.
pub(crate) const RECORDS_IN_MEMORY: u64 = 4096;
/// How many forbidden records one error message lists.
const FAULTS_NAMED: usize = 20;

/// What a command does with the state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// The command only reads. A log that has lost records earns a warning.
    Read,
    /// The command appends, installs or signs, which it must not do on a log that has lost records.
    Write,
    /// The command throws every user's cache away first.
    Rebuild,
    /// The read is a step of a fetch, so the log is not compared with the head that this user saw
    /// last.
    DuringFetch,
}

/// The state at the end of the log, while a command works with it. It holds the cache's lock.
pub(crate) struct OpenState {
    pub(crate) state: State,
    cache: Option<Cache>,
    /// The head and the store's stamp that the cache had. If they still hold, nothing needs saving.
    as_loaded: (Option<Cursor>, String),
    /// What this user had seen of the ledger, if the state's head is to replace that.
    seen: Option<SeenHead>,
    access: Access,
}

impl OpenState {
    /// A state that no cache stands behind, so that changing it leaves no trace.
    pub(crate) fn uncached(state: State) -> Self {
        Self { state, cache: None, as_loaded: Default::default(), seen: None, access: Access::Read }
    }

    /// Whether a page of the cache could not be read, so that no answer from this state stands.
    pub(crate) fn has_damaged_cache(&self) -> bool {
        self.cache.is_some() && self.state.is_damaged()
    }

    /// Saves the state in the cache, and passes on the `result` of the work that was done with it.
    pub(crate) fn close<T>(self, project: &Project, result: Result<T>) -> Result<T> {
        let Self { state, cache, as_loaded, seen, access } = self;
        // A command that was refused has not accepted the head that it found.
        if let Some(seen) = seen.filter(|_| result.is_ok()) {
            project.remember(&state, &seen, access);
        }
        let result = require_cache_intact(&state).and(result);
        if let Some(cache) = cache {
            let has_changed = as_loaded != (state.head(), state.stamp.clone());
            cache.close(state, has_changed);
        }
        result
    }
}

impl Project {
    /// Answers a question from the current state.
    pub(crate) fn read<T>(&self, ask: impl Fn(&Snapshot<'_>) -> Result<T>) -> Result<T> {
        self.fetch_to_read()?;
        self.with_state(Access::Read, |state| {
            self.require_valid_log(state)?;
            ask(&Snapshot::new(self, state))
        })
    }

    /// Answers a question from what this machine last heard of the ledger. It waits neither for the
    /// network nor for a command that does, unless there is no cache to answer from.
    pub(crate) fn peek<T>(&self, ask: impl Fn(&Snapshot<'_>) -> Result<T>) -> Result<T> {
        let from_cache = || {
            let mut state = Cache::peek(&self.ledger_dir.join("cache"), self.own_secret()?)?;
            let mut offline = self.clone();
            if matches!(self.location, Location::Database(_)) {
                offline = self.with_store(Arc::new(self.files()));
            } else {
                self.cache_matches_log(&state, &self.store.stamp().ok()?).ok()?.then_some(())?;
                self.catch_up(&mut state, None, &mut |_, _| ()).ok()?;
            }
            let answer = ask(&Snapshot::new(&offline, &state));
            (!state.is_damaged()).then_some(answer)
        };
        from_cache().unwrap_or_else(|| {
            self.with_state(Access::Read, |state| {
                self.require_valid_log(state)?;
                ask(&Snapshot::new(self, state))
            })
        })
    }

    /// Folds the whole log without the cache. `visit` sees each record once it has been authorised.
    pub(crate) fn fold_log(&self, mut visit: impl FnMut(Seq, &[Event])) -> Result<State> {
        let mut state = State::default();
        self.catch_up(&mut state, None, &mut visit)?;
        state.put_away();
        Ok(state)
    }

    /// Like [`Self::fold_log`], but it fetches first, fails on an empty log or a forbidden record,
    /// and checks the log against the head that this user saw last.
    pub(crate) fn fold_and_validate_log(
        &self,
        access: Access,
        mut visit: impl FnMut(Seq, &[Event]),
    ) -> Result<State> {
        self.fetch_to_read()?;
        let mut state = self.fold_log(&mut visit)?;
        self.require_valid_log(&state)?;
        if let Some(memory) = self.check_head_not_rewound(&mut state, access, visit)? {
            self.remember(&state, &memory, access);
        }
        Ok(state)
    }

    /// Checks that the log still has the head that this user saw last. If it has not, a write fails
    /// and a read warns.
    ///
    /// Returns the remembered head if the caller should replace it with the log's, and otherwise
    /// `None`.
    pub(crate) fn check_head_not_rewound(
        &self,
        state: &mut State,
        access: Access,
        mut visit: impl FnMut(Seq, &[Event]),
    ) -> Result<Option<SeenHead>> {
        if access == Access::DuringFetch {
            return Ok(None);
        }
        let memory = self.recall(state);
        if memory.loss(state).is_some() {
            // Another process of this user's may have appended just now.
            self.catch_up(state, None, &mut visit)?;
        }
        match memory.loss(state).filter(|_| !self.env.accept_head && !state.is_damaged()) {
            None => Ok(Some(memory)),
            Some(loss) if access == Access::Write => Err(loss),
            Some(loss) => {
                (self.env.warn)(&format!("{loss}; it is an older copy, or was cut or rewritten"));
                Ok(None)
            }
        }
    }

    /// Fails on a log that is empty, or that has a forbidden record which no admin has voided.
    pub(crate) fn require_valid_log(&self, state: &State) -> Result<()> {
        let passed_over = state.forbidden().iter().map(|record| (record.seq, record.why.as_str()));
        let foreign = state.foreign().map(|_| (state.seq().next(), "it belongs to another ledger"));
        let all: Vec<_> = passed_over.chain(foreign).collect();
        if let Some((first, _)) = all.first() {
            let faults: Vec<_> = all
                .iter()
                .take(FAULTS_NAMED)
                .map(|(seq, why)| forbidden(*seq, why).to_string())
                .collect();
            let more = all
                .get(FAULTS_NAMED..)
                .filter(|rest| !rest.is_empty())
                .map(|rest| format!("; and {} more", rest.len()));
            let due = foreign.map_or(*first, |(seq, _)| seq);
            let hint = format!(
                "it was never applied; find out who signed it with `evoledger log`\nthen an admin \
                 can run `evoledger void {due} --reason REASON`, and work goes on"
            );
            return Err(Error::integrity(
                ErrorCode::ForbiddenRecord,
                faults.join("; ") + &more.unwrap_or_default(),
            )
            .at(*first)
            .with_hint(hint));
        }
        let hint = "if `evoledger init` was interrupted, run it again; if not, restore \
                    the ledger from a backup";
        let empty = || Error::integrity(ErrorCode::EmptyLog, "the log has no record at seq 1");
        state.head().map(drop).ok_or_else(|| empty().at(Seq::FIRST).with_hint(hint))
    }

    /// Runs `work` on the current state. If the cache proves damaged on the way, `work` runs a second
    /// time on a state that is folded afresh.
    pub(crate) fn with_state<T>(
        &self,
        access: Access,
        mut work: impl FnMut(&State) -> Result<T>,
    ) -> Result<T> {
        let open = self.open_state(access, true)?;
        let result = work(&open.state);
        if !open.has_damaged_cache() {
            return open.close(self, result);
        }
        drop(open.close(self, result));
        let open = self.open_state(access, false)?;
        let result = work(&open.state);
        open.close(self, result)
    }

    /// Loads the cached state, unless the cache is not to be used, and brings it to the end of the log.
    pub(crate) fn open_state(&self, access: Access, use_cache: bool) -> Result<OpenState> {
        let cache = self.cache();
        if let Some(cache) = cache.as_ref().filter(|_| access == Access::Rebuild) {
            cache.remove_others();
        }
        let mut use_cache = use_cache && access != Access::Rebuild;
        let mut may_skip_signatures = true;
        loop {
            let stamp = self.store.stamp()?;
            let cached = cache.as_ref().filter(|_| use_cache).and_then(Cache::load);
            let agrees =
                cached.as_ref().map_or(Ok(false), |state| self.cache_matches_log(state, &stamp))?;
            let mut state = cached
                .filter(|_| agrees)
                .unwrap_or_else(|| cache.as_ref().map(Cache::start_afresh).unwrap_or_default());
            let as_loaded = (state.head(), std::mem::replace(&mut state.stamp, stamp));
            let checked = (may_skip_signatures && !agrees).then(|| self.checked_before()).flatten();
            let caught_up = self.catch_up(&mut state, checked, &mut |_, _| ());
            if checked.is_some() && !matches!(caught_up, Ok(true)) {
                // The log is no longer the one whose signatures this user has checked.
                use_cache = false;
                may_skip_signatures = false;
                continue;
            }
            let seen =
                caught_up.and_then(|_| self.check_head_not_rewound(&mut state, access, |_, _| ()));
            if state.is_damaged() && agrees {
                use_cache = false;
                continue;
            }
            let open = OpenState { state, cache, as_loaded, seen: None, access };
            return match seen {
                Ok(seen) => Ok(OpenState { seen, ..open }),
                Err(error) => open.close(self, Err(error)),
            };
        }
    }

    /// Throws the cache away and replays the whole log into it. Returns the last record's seq.
    pub fn rebuild(&self) -> Result<Seq> {
        self.fetch_to_read()?;
        let seq = self.with_state(Access::Rebuild, |state| {
            self.require_valid_log(state).map(|()| state.seq())
        })?;
        let dir = self.ledger_dir.join("cache");
        let saved = self.cache().is_some_and(|cache| cache.load().is_some());
        saved.then_some(seq).ok_or_else(|| {
            let message = format!(
                "the log replays, but {} or {} is busy or unwritable",
                dir.display(),
                self.env.config_dir.display()
            );
            Error::input(
                ErrorCode::Io,
                message,
                "every command works without the cache, only more slowly",
            )
        })
    }

    fn cache(&self) -> Option<Cache> {
        Cache::open(&self.ledger_dir.join("cache"), self.own_secret()?, CACHE_PATIENCE)
    }

    /// Whether the log still begins with the records that `state` was folded from.
    fn cache_matches_log(&self, state: &State, stamp: &str) -> Result<bool> {
        let (store, Some(head)) = (&*self.store, state.head()) else { return Ok(false) };
        Ok(holds(store, &head)? && (state.stamp == stamp || is_unchanged(store, &head)?))
    }

    /// Checks chain, signature and authority of every record after the state's head, and applies it.
    ///
    /// `checked` is a record up to which this user has checked the signatures before, with the
    /// log's digest at that record. Those signatures are skipped. Returns whether the log has that
    /// digest there; if `checked` was given and it has not, the caller must throw the state away.
    fn catch_up(
        &self,
        state: &mut State,
        checked: Option<(Seq, [u8; 32])>,
        visit: &mut dyn FnMut(Seq, &[Event]),
    ) -> Result<bool> {
        // Past a record from a later release, the chain can still be checked but not understood.
        let mut too_new = None;
        let mut is_as_checked = false;
        let start = state.seq();
        let decode = |mut body: Body| {
            let events: Result<Vec<_>, _> =
                std::mem::take(&mut body.events).iter().map(RawEvent::decode).collect();
            (body, events)
        };
        let head = state.head();
        let through = checked.map_or(Seq(0), |(seq, _)| seq);
        state.end = walk_with::<_, Error>(
            &*self.store,
            head,
            through,
            decode,
            |Record { cursor, key, body }| {
                let seq = cursor.seq;
                is_as_checked |= checked == Some((seq, cursor.digest));
                self.env.report("checking records", seq.0 as usize, None);
                if (seq.0 - start.0).is_multiple_of(RECORDS_IN_MEMORY) {
                    state.make_room();
                }
                if too_new.is_some() {
                    return Ok(());
                }
                let why = match body {
                    // Not even a record that cannot be read may come from a stranger.
                    _ if seq > Seq::FIRST && state.members().all(|member| member.key != key) => {
                        let former = state
                            .all_members()
                            .iter()
                            .rfind(|member| member.key == key)
                            .and_then(|m| Some((&m.name, m.until?)));
                        former.map_or("its key is not that of a member".into(), |(name, until)| {
                            format!("its key is {name}'s, and has not been valid since seq {until}")
                        })
                    }
                    Ok((body, Ok(events))) => match authorise(state, &body, &events) {
                        Ok(()) => {
                            apply(state, cursor, &body, &events);
                            visit(seq, &events);
                            return Ok(());
                        }
                        Err(violation) => format!("signed as {}: {violation}", body.actor),
                    },
                    Ok((_, Err(malformed @ DecodeError::Malformed { .. }))) => {
                        malformed.to_string()
                    }
                    Ok((_, Err(unknown))) => {
                        too_new = Some(upgrade_required(seq, unknown));
                        return Ok(());
                    }
                    Err(format) => {
                        too_new = Some(later_format(seq, format));
                        return Ok(());
                    }
                };
                if seq == Seq::FIRST {
                    return Err(forbidden(seq, why));
                }
                pass_over(state, cursor, why);
                Ok(())
            },
        )?;
        self.require_ledger(state.head().map(|head| head.ledger))?;
        require_cache_intact(state)?;
        too_new.map_or(Ok(is_as_checked), Err)
    }
}

/// Splits the records from 1 to `last` into inclusive ranges whose history fits in memory.
pub(crate) fn seq_ranges(last: u64) -> impl Iterator<Item = (Seq, Seq)> {
    (1..=last)
        .step_by(RECORDS_IN_MEMORY as usize)
        .map(move |first| (Seq(first), Seq(last.min(first + RECORDS_IN_MEMORY - 1))))
}

/// Fails if a part of a state that was moved out of memory could not be read back.
pub(crate) fn require_cache_intact(state: &State) -> Result<()> {
    let hint = "check the disks that hold the project and TMPDIR, then run the command again";
    if state.is_damaged() {
        Err(Error::input(ErrorCode::Io, "a temporary file has been damaged", hint))
    } else {
        Ok(())
    }
}

/// The error for a record whose format only a later release can read.
pub(crate) fn later_format(seq: Seq, format: u32) -> Error {
    upgrade_required(seq, format!("a record in format {format}"))
}

fn forbidden(seq: Seq, why: impl std::fmt::Display) -> Error {
    let message = format!("the record at seq {seq} is well signed but not allowed: {why}");
    Error::integrity(ErrorCode::ForbiddenRecord, message).at(seq)
}

fn upgrade_required(seq: Seq, what: impl std::fmt::Display) -> Error {
    let message =
        format!("chain and signatures hold, but this evoledger cannot read seq {seq}: {what}");
    Error::input(ErrorCode::UpgradeRequired, message, "upgrade evoledger; a later release wrote it")
        .at(seq)
}

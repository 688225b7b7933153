//! Machines' reports as the views read them: those on record, and then this machine's unsent ones.

use std::cell::RefCell;
use std::collections::BTreeMap;

use evoledger_projections::{Report, State};
use evoledger_schemas::sessions::Session;
use evoledger_schemas::{ProseHash, Seq, Timestamp};

use super::audit::ResolvedFilter;
use crate::error::Result;
use crate::project::Snapshot;

pub(super) struct Reports<'a> {
    snapshot: &'a Snapshot<'a>,
    /// These have the seq that would come next.
    unsent: Vec<Report>,
    /// The agent that will sign the unsent reports.
    own_signer: String,
    names: RefCell<BTreeMap<ProseHash, String>>,
}

impl<'a> Reports<'a> {
    /// Only what every reader of the ledger has.
    pub(super) fn on_record(snapshot: &'a Snapshot<'a>) -> Self {
        Self { snapshot, unsent: Vec::new(), own_signer: String::new(), names: RefCell::default() }
    }

    pub(super) fn with_unsent(snapshot: &'a Snapshot<'a>) -> Result<Self> {
        let project = snapshot.project;
        let mut reports = Self::on_record(snapshot);
        if let Some(settings) = project.hook_settings()?.filter(|settings| settings.sessions)
            && let Some(outbox) = project.outbox(snapshot.ledger()?)?
        {
            let machine = outbox.machine(&settings);
            let seq = snapshot.state.seq().next();
            reports.unsent = outbox
                .unsent()
                .map(|it| Report { seq, claim: it.claim(outbox.id, &machine) })
                .collect();
            if !reports.unsent.is_empty() && !snapshot.content.is_erased(machine.hash()) {
                reports.names.get_mut().insert(machine.hash(), settings.machine);
            }
            reports.own_signer = settings.agent;
        }
        Ok(reports)
    }

    pub(super) fn unsent(&self) -> &[Report] {
        &self.unsent
    }

    /// The reports that can tell of anything from `time` on, oldest first.
    pub(super) fn since(
        &self,
        time: Option<Timestamp>,
    ) -> impl DoubleEndedIterator<Item = &Report> {
        let state = self.snapshot.state;
        let before =
            time.map_or(Seq(0), |time| state.seq_at(Timestamp::from_millis(time.millis() - 1)));
        state.reports_from(before.next()).chain(&self.unsent)
    }

    /// The record that holds a report, if it has been sent.
    pub(super) fn seq(&self, report: &Report) -> Option<Seq> {
        Some(report.seq).filter(|seq| *seq <= self.snapshot.state.seq())
    }

    /// The member whose claim a report is.
    pub(super) fn signer(&self, report: &Report) -> Result<String> {
        self.seq(report)
            .map_or_else(|| Ok(self.own_signer.clone()), |seq| self.snapshot.signer_of(seq))
    }

    pub(super) fn machine_name(&self, report: &Report) -> Result<String> {
        let hash = report.claim.machine;
        if let Some(name) = self.names.borrow().get(&hash) {
            return Ok(name.clone());
        }
        let name = self.snapshot.content.prose(hash)?;
        self.names.borrow_mut().insert(hash, name.clone());
        Ok(name)
    }
}

/// A stretch of time, of which either end may be open.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub(super) since: Option<Timestamp>,
    until: Option<Timestamp>,
}

impl Span {
    pub(super) fn of(state: &State, filter: &ResolvedFilter) -> Self {
        let time = |seq: Option<Seq>| state.time(seq?.min(state.seq()));
        Self {
            since: filter.since.or(time(filter.since_seq)),
            until: filter.until.or(time(filter.until_seq)),
        }
    }

    /// Whether a session was open at any moment of this stretch.
    pub(super) fn meets(self, session: &Session) -> bool {
        self.since.is_none_or(|since| since <= session.last_seen())
            && self.until.is_none_or(|until| session.started <= until)
    }
}

/// The record by which a session's versions are judged: the last before it started, or a later one
/// that its machine knew of.
pub(super) fn judged_at(state: &State, report: &Report, session: &Session) -> Seq {
    state.seq_at(session.started).max(report.claim.holdings.as_of)
}

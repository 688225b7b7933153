//! The `machines` command: what each machine last had, against what is live now. This file also
//! says when this machine's own hooks are not doing their work.

use std::time::Duration;

use evoledger_formats::agents::Agent;
use evoledger_projections::Standing;
use evoledger_schemas::{Seq, Timestamp};
use serde::Serialize;

use super::audit::{AuditFilter, resolve_filter};
use super::holdings::{HeldSkill, differences_now};
use super::reports::{Reports, Span};
use super::when::When;
use crate::error::{Error, Result};
use crate::project::{Project, Snapshot};

/// How long a report may wait before `status` speaks of it.
const OVERDUE: Duration = Duration::from_secs(24 * 3_600);

/// One machine, or one clone on it, as it last told of itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct MachineEntry {
    /// Its name.
    pub name: String,
    /// When it last looked at its skills.
    pub seen: Timestamp,
    /// The worst state of any skill on it.
    pub state: Standing,
    /// The skills of which it had something other than what is live now, the worst first.
    pub differs: Vec<HeldSkill>,
    /// The member whose key makes these claims.
    pub claimed_by: String,
    /// The record that holds them; `None` while they wait on this machine.
    pub seq: Option<Seq>,
}

impl Project {
    /// The machines that have reported, or those that have since a moment. The worst come first.
    pub fn machines(&self, since: Option<When>) -> Result<Vec<MachineEntry>> {
        self.read(|snapshot| {
            let state = snapshot.state;
            let period =
                resolve_filter(snapshot, &AuditFilter { since, ..AuditFilter::default() })?;
            let since = Span::of(state, &period).since;
            let reports = Reports::with_unsent(snapshot)?;
            let own = reports.unsent().last();
            let others = state
                .machines()
                .filter(|it| own.is_none_or(|own| own.claim.machine_id != it.claim.machine_id));
            let mut entries = Vec::new();
            for report in others.chain(own).filter(|it| Some(it.claim.seen) >= since) {
                let differs = differences_now(state, &report.claim.holdings);
                entries.push(MachineEntry {
                    name: reports.machine_name(report)?,
                    seen: report.claim.seen,
                    state: differs.first().map_or(Standing::Clean, |worst| worst.state),
                    differs,
                    claimed_by: reports.signer(report)?,
                    seq: reports.seq(report),
                });
            }
            entries.sort_by(|a, b| (b.state, &a.name, b.seen).cmp(&(a.state, &b.name, a.seen)));
            Ok(entries)
        })
    }
}

/// Returns a warning for each agent whose hooks were set up and have never run, and for reports that
/// have waited long.
pub(super) fn hook_warnings(snapshot: &Snapshot<'_>) -> Vec<String> {
    let project = snapshot.project;
    let read = || Ok::<_, Error>((project.hook_settings()?, project.outbox(snapshot.ledger()?)?));
    let (settings, outbox) = match read() {
        Ok((Some(settings), outbox)) => (settings, outbox),
        Ok((None, _)) => return Vec::new(),
        Err(error) => return vec![format!("{error}; {}", error.hint())],
    };
    let env = &project.env;
    // Both agents are set up by default, so the one that is not in use here is not missed.
    let is_in_use = |agent: Agent| {
        env.home.as_ref().is_some_and(|home| agent.own_files(home, &*env.secret).sessions.exists())
    };
    let fired = outbox.as_ref().map(|outbox| &outbox.fired).filter(|fired| !fired.is_empty());
    let silent = settings
        .clients
        .iter()
        .filter(|agent| fired.is_none_or(|fired| !fired.contains(agent) && is_in_use(**agent)));
    let mut warnings: Vec<_> = silent
        .map(|agent| format!("{agent}'s hooks have never run here; {}", agent.hook_advice()))
        .collect();
    let oldest =
        outbox.iter().flat_map(|outbox| outbox.unsent()).map(|it| it.observation.seen).min();
    if oldest.is_some_and(|oldest| oldest < project.ago(OVERDUE)) {
        warnings.push(
            "sessions have waited on this machine for over a day; send them with `evoledger sync`"
                .into(),
        );
    }
    warnings
}

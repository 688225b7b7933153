//! Voiding wrong evidence, or a record that was not allowed.

use evoledger_schemas::payload::{EvidenceVoided, RecordVoided};
use evoledger_schemas::{ProseHash, Seq};

use crate::error::{Error, ErrorCode, Result};
use crate::project::{Project, Snapshot};
use crate::transaction::{Plan, Receipt, Request, Signing, is_due_for_voiding, subject};

impl Project {
    /// Voids the record at `seq`, which stays in the log.
    ///
    /// If the record holds a scorecard, the candidate's evidence is judged without it from now on.
    /// If it is a forbidden record (one that its signer was not allowed to write), voiding
    /// acknowledges it so that work can go on.
    pub fn void(&self, seq: Seq, reason: &str) -> Result<Receipt> {
        let request =
            Request::new(self, &subject("void", [seq]))?.signed_by(Signing::MemberVoiding(seq));
        request.write(self, |snapshot| {
            let reason = snapshot.content.add_prose("reason", reason)?;
            if is_due_for_voiding(snapshot.state, seq) {
                Ok(void_forbidden_record(snapshot, seq, reason))
            } else {
                void_scorecard(snapshot, seq, reason)
            }
        })
    }
}

fn void_forbidden_record(snapshot: &Snapshot<'_>, seq: Seq, reason: ProseHash) -> Plan {
    let line = snapshot.state.foreign().map(|line| snapshot.content.add_bytes(line.to_vec()));
    let others = snapshot.state.forbidden().iter().filter(|record| record.seq != seq);
    let warnings = others.map(|record| format!("seq {} is forbidden too", record.seq)).collect();
    Plan { warnings, ..Plan::of(RecordVoided { record: seq, line, reason }) }
}

/// Plans the withdrawal of a scorecard, with a warning if its candidate is live and so stays live.
fn void_scorecard(snapshot: &Snapshot<'_>, seq: Seq, reason: ProseHash) -> Result<Plan> {
    let card = snapshot.state.scorecard(seq).ok_or_else(|| {
        let message = format!("seq {seq} is neither a scorecard nor a forbidden record");
        Error::input(ErrorCode::NotFound, message, "`evoledger show ID` gives the seq of each run")
    })?;
    let mut plan = Plan::of(EvidenceVoided { scorecard: seq, reason });
    let candidate = snapshot.candidate(card.recorded.candidate)?;
    if candidate.outcome.is_some()
        && snapshot.skill(card.recorded.skill)?.version == card.recorded.version
    {
        plan.warnings.push(format!(
            "{0} is live and stays so; undo it with `evoledger rollback {0}`",
            candidate.id
        ));
    }
    Ok(plan)
}

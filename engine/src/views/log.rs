//! The `log` command, which lists the ledger's events as they are stored, without interpreting
//! them.

use evoledger_ledger::{End, Record, walk};
use evoledger_schemas::{Channel, RecordHash, Seq, Stage, Timestamp};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::error::{Error, Result};
use crate::project::{Project, later_format};

/// One event as it is stored, with what its record says.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct LoggedEvent {
    /// Its record.
    pub seq: Seq,
    /// The time that the record claims.
    pub at: Timestamp,
    /// Who signed.
    pub actor: String,
    /// How the command arrived.
    pub channel: Channel,
    /// The loop stage, unless the type is from a later release.
    pub stage: Option<Stage>,
    /// The type.
    #[serde(rename = "type")]
    pub kind: String,
    /// The type's version.
    pub v: u32,
    /// The fields, as JSON.
    pub data: Box<RawValue>,
    /// The record's hash.
    pub record: RecordHash,
}

impl Project {
    /// The events of every record, or of the last few, oldest first.
    ///
    /// Chain and signatures are checked. Nothing is projected, so this also shows a log that holds
    /// a forbidden record or events from a later release.
    pub fn log(&self, last: Option<usize>) -> Result<Vec<LoggedEvent>> {
        let mut records = std::collections::VecDeque::new();
        let end = walk::<Error>(&*self.store, None, |record| {
            self.env.report("checking records", record.cursor.seq.0 as usize, None);
            records.push_back(record);
            if last.is_some_and(|last| records.len() > last) {
                records.pop_front();
            }
            Ok(())
        })?;
        if matches!(end, End::Foreign(_)) {
            (self.env.warn)("a record of another ledger's follows these");
        }
        let mut events = Vec::new();
        for Record { cursor, body, .. } in records {
            let body = body.map_err(|format| later_format(cursor.seq, format))?;
            events.extend(body.events.into_iter().map(|event| LoggedEvent {
                seq: cursor.seq,
                at: body.at,
                actor: body.actor.to_string(),
                channel: body.channel,
                stage: event.stage(),
                kind: event.kind,
                v: event.v,
                data: event.data,
                record: cursor.hash,
            }));
        }
        Ok(events)
    }
}

//! The signed part of a line in the log.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Name, Nonce, PublicKey, RawEvent, RecordHash, RequestId, Seq, Timestamp};

/// The version of the stored format that this build writes. It reads this one and every earlier one.
pub const FORMAT: u32 = 2;

/// How a command reached the ledger, as claimed by its signer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Channel {
    /// The command line, with a terminal attached.
    Terminal,
    /// The command line without a terminal, or a program that embeds the engine.
    Script,
    /// A web page.
    Web,
    /// An agent, over the Model Context Protocol.
    Mcp,
    /// A continuous integration job.
    Ci,
}

/// One command: who gave it, when, and all of its events.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Body {
    /// The version of the stored format, which chooses the rules that the record is held to.
    pub format: u32,
    /// Random bytes that only the first record has, in place of `ledger` and `prev`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nonce: Option<Nonce>,
    /// The hash of the first record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ledger: Option<RecordHash>,
    /// The position in the log.
    pub seq: Seq,
    /// The hash of the record before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prev: Option<RecordHash>,
    /// The signer's claim of the time.
    pub at: Timestamp,
    /// The member that `key` belongs to.
    pub actor: Name,
    /// The key that signed this record.
    pub key: PublicKey,
    /// How the command arrived.
    pub channel: Channel,
    /// An id by which a retry of the same command is recognised.
    pub request: RequestId,
    /// What happened, in order. Either all of the events count, or none does.
    pub events: Vec<RawEvent>,
}

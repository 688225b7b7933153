//! What a machine says of the agents' sessions on it. All of it is its signer's claim, and none of
//! it is a prompt or an answer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::names::checked_string;
use crate::payload::strict;
use crate::{Name, Nonce, ProseHash, Seq, SkillId, Timestamp, VersionHash};

checked_string!(
    /// The id that an agent gives its session.
    SessionId, "session id", check_session
);

fn check_session(text: &str) -> Result<(), String> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte));
    (is_plain && (1..=128).contains(&text.len()))
        .then_some(())
        .ok_or_else(|| "expected up to 128 letters, digits and hyphens".into())
}

/// How much of what a session loaded is known. Of two parts, the greater holds.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Told {
    /// The session had not ended, so a further part may follow.
    SoFar,
    /// The session has ended.
    All,
    /// Its transcript could not be read, so it may have loaded anything.
    Unknown,
}

strict! {
    /// A skill of which a machine had something other than the live version.
    pub struct Difference {
        /// The skill.
        pub skill: SkillId,
        /// What the machine had; null if it had nothing. The ledger need not hold these bytes.
        pub version: Option<VersionHash>,
    }

    /// The skills on a machine, told as their differences from the live set.
    pub struct Holdings {
        /// The record whose live set that is.
        pub as_of: Seq,
        /// The skills that differed, by id.
        pub differences: Vec<Difference>,
        /// The versions of skills that the ledger had never seen. Their names may be private.
        pub others: Vec<VersionHash>,
        /// The roots that only another agent loads from.
        pub unused_roots: Vec<Name>,
    }

    /// One session, or a further part of a session that was reported before.
    pub struct Session {
        /// The agent's own id for it.
        pub id: SessionId,
        /// When it started.
        pub started: Timestamp,
        /// How long after that it was last at work.
        pub seconds: u32,
        /// The skills that it loaded in this part.
        pub loaded: Vec<SkillId>,
        /// Those of the holdings' `others` that it loaded.
        pub others: Vec<VersionHash>,
        /// How much of what it loaded this and the earlier parts tell.
        pub told: Told,
    }

    /// A machine had these skills, and these sessions ran with them.
    pub struct SessionsReported {
        /// A random id that the machine keeps when it is renamed.
        pub machine_id: Nonce,
        /// The machine's name.
        pub machine: ProseHash,
        /// The program that ran the sessions, such as `claude`; null if there are none.
        pub agent: Option<Name>,
        /// When the machine last had these skills.
        pub seen: Timestamp,
        /// The skills.
        pub holdings: Holdings,
        /// The sessions.
        pub sessions: Vec<Session>,
    }
}

impl Session {
    /// When the session was last at work.
    pub fn last_seen(&self) -> Timestamp {
        Timestamp::from_millis(self.started.millis() + i64::from(self.seconds) * 1000)
    }
}

//! Transcripts: an agent's of its session, and a replay's of its answers.

mod agent;
mod replay;

pub use self::agent::tool_calls;
pub use self::replay::{TRANSCRIPT, pack_transcript, unpack_transcript};

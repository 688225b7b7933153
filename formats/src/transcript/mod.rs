//! Two kinds of transcript: the one that an agent keeps of its work, from which tool calls are
//! counted, and the one in which a replay stores its answers.

mod agent;
mod replay;
mod work;

pub use self::agent::tool_calls;
pub use self::replay::{TRANSCRIPT, pack_transcript, unpack_transcript};
pub use self::work::{ToolCall, Work};

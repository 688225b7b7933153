//! Three kinds of transcript: the session file that an agent keeps of its work, the stream that it
//! prints when it is run for one turn, and the file in which a replay stores its answers.

mod claude;
mod codex;
mod lines;
mod loads;
mod past;
mod progress;
mod replay;
mod turn;
mod work;

pub use self::loads::is_loaded_by_prompt;
pub(crate) use self::loads::without_plugin;
pub use self::past::{PastTask, past_tasks};
pub use self::progress::{Bookmark, Progress, read_on};
pub use self::replay::{TRANSCRIPT, pack_transcript, unpack_transcript};
pub use self::turn::{Turn, read_turn};
pub use self::work::{ToolCall, Work};

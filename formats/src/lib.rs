//! Reading what people and other tools write: from bytes to values.
//!
//! Nothing here knows of a project or a ledger, and only [`evals::read_job_folder`] opens files.
//! The readers of cases, forms and eval results start from
//! [`text::decode`], so a file gives the same result however it was saved.

pub mod agents;
pub mod cases;
pub mod document;
pub mod episode;
pub mod error;
pub mod evals;
pub mod findings;
pub mod gene;
pub mod hook;
pub mod launch;
pub mod lock;
pub mod message;
pub mod plugin;
pub mod secrets;
pub mod sequence;
pub mod skill;
pub mod slack;
pub mod table;
pub mod text;
pub mod transcript;

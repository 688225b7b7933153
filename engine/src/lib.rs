//! Decide which changes to agent skills go live, and prove it afterwards.
//!
//! A [`Project`] is a ledger and the skill folders that it tracks. Each of its writes appends one
//! signed record and returns a [`Receipt`]; each of its reads is replayed from those records. The
//! engine never touches the terminal, and takes no setting from the process's environment: what it
//! needs to know about its surroundings is in an [`Environment`].
//!
//! ```
//! use evoledger_engine::{Approval, Environment, Init, Project, Proposal};
//!
//! # let dir = tempfile::tempdir()?;
//! # let dir = dir.path();
//! # for (path, body) in [("skills/pdf", "Old."), ("draft/pdf", "New.")] {
//! #     std::fs::create_dir_all(dir.join(path))?;
//! #     std::fs::write(dir.join(path).join("SKILL.md"), format!("---\nname: pdf\n---\n{body}"))?;
//! # }
//! let mut environment = Environment::new(dir, dir.join("keys"));
//! environment.actor = Some("example-reviewer".into());
//! let (project, _) = Project::init(environment, &Init::default())?;
//!
//! let id = project.propose(&Proposal::of("draft/pdf"))?.candidates[0].id;
//! let refusal = project.approve(&Approval::of([id])).unwrap_err();
//! assert_eq!(refusal.code(), "override_required");
//!
//! project.approve(&Approval::of([id]).overriding("Fixes a typo."))?;
//! assert_eq!(project.why("pdf", None)?.decision.reason.as_deref(), Some("Fixes a typo."));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The names at the top of this crate are stable. Its modules hold everything else that the command
//! line uses, and may change in any release. They are layers, which `docs/architecture.md` describes.

pub mod audit;
#[cfg(feature = "test-seams")]
pub mod bulk;
mod error;
pub mod evidence;
pub mod hooks;
pub mod interop;
pub mod learning;
pub mod project;
pub mod skills;
pub mod team;
pub mod transaction;
pub mod types;
pub mod views;
pub mod worktree;

pub use error::{Error, ErrorCode, ErrorKind, Result};
pub use evoledger_formats::evals::EvalFiles;
#[doc(hidden)]
pub use evoledger_ledger::platform;
pub use evoledger_schemas::{CandidateId, Seq};
pub use project::{Environment, Project};
pub use skills::{Approval, Proposal};
pub use team::Init;
pub use transaction::Receipt;
pub use views::{When, Why};

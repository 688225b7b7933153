//! The binary, run as a user runs it.
#![allow(clippy::unwrap_used, reason = "a failed setup should fail the test")]

mod agents;
mod auditors;
mod contract;
mod docs;
mod evolve;
mod faults;
mod fleet;
mod frozen;
mod keys;
mod page;
#[path = "../support/postgres.rs"]
mod postgres;
mod pull_requests;
mod real_history;
mod shell;
mod team;
mod terminal;

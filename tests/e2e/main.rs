//! The binary, run as a user runs it.
#![allow(clippy::unwrap_used, reason = "a failed setup should fail the test")]

mod agents;
mod auditors;
mod contract;
mod crowd;
mod docs;
mod evolve;
mod faults;
mod fleet;
mod forge;
mod frozen;
mod keys;
mod kills;
mod line_ends;
mod loading;
mod lost;
mod modes;
mod page;
#[path = "../support/postgres.rs"]
mod postgres;
mod pull_requests;
mod real_history;
mod recipe;
mod release;
mod risks;
mod secrets;
mod sharing;
mod shell;
mod signals;
mod team;
mod terminal;
mod windows;
mod working_tree;

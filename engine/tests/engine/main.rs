//! The engine through its public API, on real files.
#![allow(clippy::unwrap_used, reason = "a failed setup should fail the test")]

mod candidates;
mod capture;
mod chat_server;
mod contracts;
mod endpoint_routes;
mod endpoints;
mod episodes;
mod erasure;
mod eval_files;
mod evidence;
mod fake_disk;
mod findings;
mod fuzz;
mod genes;
mod history;
mod imports;
mod integrity;
mod judge;
mod layers;
mod loading;
mod losses;
mod machines;
mod model;
mod nightly;
mod plugins;
mod proofs;
mod replay;
mod roots;
mod simulation;
mod skill_folders;
mod stats;
mod team;
mod weighing;
mod wiki;
mod world;

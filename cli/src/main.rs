//! The `evoledger` command. It parses, calls the engine and prints; it holds no rules.

mod agents;
mod app;
mod args;
mod commands;
mod evidence_args;
mod failure;
mod help;
mod mcp;
mod output;
mod runner_args;
mod signals;
mod web;

use std::process::ExitCode;

use clap::FromArgMatches;
use evoledger_engine::platform;

use crate::app::App;
use crate::args::Cli;
use crate::failure::Failure;
use crate::output::Ui;

/// mimalloc suits replaying a log, which mostly makes small allocations on one thread and frees
/// them on another.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    platform::with_full_stack(run)
}

fn run() -> ExitCode {
    let matches = help::parser().try_get_matches();
    let cli = match matches.and_then(|mut matches| Cli::from_arg_matches_mut(&mut matches)) {
        Ok(cli) => cli,
        Err(usage) if usage.use_stderr() && std::env::args_os().any(|arg| arg == "--json") => {
            return Ui::new(true).fail(&Failure::from(usage));
        }
        Err(usage) => return Ui::usage(&usage),
    };
    let ui = Ui::new(cli.global.json);
    match App::new(&cli.global, ui.clone()).and_then(|app| cli.command.run(&app)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => ui.fail(&failure),
    }
}

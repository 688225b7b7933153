//! What an agent's commands must be able to read in order to run at all.

use std::path::{Path, PathBuf};

use evoledger_formats::agents::Agent;
use evoledger_formats::launch::program_folders;
use evoledger_ledger::platform::canonicalize;

use crate::project::{Environment, real_path};

/// The real paths of the system's folders, of the person's programs, and of the agent itself. None
/// holds the real path `home`.
pub(super) fn programs_of(agent: Agent, home: &Path, env: &Environment) -> Vec<PathBuf> {
    let real = |path: PathBuf| canonicalize(&path).ok();
    // A sandbox has devices and processes of its own.
    let is_system = |dir: &PathBuf| {
        dir.is_dir()
            && !home.starts_with(dir)
            && !["/dev", "/proc"].iter().any(|it| dir.starts_with(it))
    };
    let top = std::fs::read_dir("/").into_iter().flatten().flatten();
    let system = top.filter_map(|entry| real(entry.path())).filter(is_system);

    let path = (env.secret)("PATH").unwrap_or_default();
    let path: Vec<_> = std::env::split_paths(&path).filter_map(real).collect();
    // A link among them might lead to the home itself.
    let installed = program_folders(home, &path).into_iter().filter_map(real);
    let installed = installed.filter(|dir| !home.starts_with(dir));
    let own = path.iter().find_map(|dir| real(dir.join(agent.program()))).map(|file| {
        let packages = file.ancestors().filter(|dir| dir.ends_with("node_modules")).last();
        packages.unwrap_or(&file).to_owned()
    });
    let helpers = real_path(&agent.own_files(home, &*env.secret).helpers);
    system.chain(installed).chain(own).chain([helpers]).collect()
}

//! Everything that is done differently on Linux, macOS and Windows. No other code asks which system
//! it is on.

mod files;
mod paths;
mod permissions;
mod processes;

pub use self::files::{
    connect, exchange, fingerprint, kept_for_move, read_exact_at, refer_to, same_mount,
    write_all_at, write_link,
};
pub(crate) use self::files::{open_to_lock, rename, sync_path};
pub use self::paths::{
    alias_in, canonicalize, check_path, path_from_git, recorded_name, with_slashes,
};
pub use self::permissions::{
    create_file, create_private_dirs, create_private_file, inherit_folder_permissions,
    is_executable, is_private, make_deletable, require_writable, temporary_file_in,
};
pub(crate) use self::processes::terminate;
pub use self::processes::{
    ProcessTree, host_name, on_stop_signal, set_apart, spawn_tree, with_full_stack,
};

/// Whether files have an execute bit, and any user can make a symbolic link.
pub const HAS_FILE_MODES: bool = cfg!(unix);

/// Whether the sandboxes that replays ask of Claude Code and Codex exist here.
pub const HAS_AGENT_SANDBOX: bool = cfg!(unix);

/// Where ssh-agent listens if `SSH_AUTH_SOCK` does not say.
pub const USUAL_SSH_AGENT: Option<&str> =
    if cfg!(windows) { Some(r"\\.\pipe\openssh-ssh-agent") } else { None };

/// The name of a PostgreSQL host, or `None` if it is a Unix socket.
pub(crate) fn tcp_host(host: &tokio_postgres::config::Host) -> Option<&str> {
    match host {
        tokio_postgres::config::Host::Tcp(name) => Some(name),
        #[cfg(unix)]
        tokio_postgres::config::Host::Unix(_) => None,
    }
}

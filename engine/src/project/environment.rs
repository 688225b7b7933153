//! What the engine needs to know about its surroundings.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use evoledger_ledger::{Durability, Signer};
use evoledger_schemas::{Channel, Timestamp};

use crate::error::{Error, ErrorCode, Result};

/// The variable that holds the address to which digests are sent.
pub(crate) const WEBHOOK_VARIABLE: &str = "EVOLEDGER_WEBHOOK";

/// How long a command waits for a lock before it says so.
const SILENT_WAIT: Duration = Duration::from_secs(2);

/// How far a long piece of work has come.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done, such as "checking blobs".
    pub task: &'static str,
    /// How many items are done.
    pub done: u64,
    /// How many there are, if that is known.
    pub total: Option<u64>,
    /// How many of the items have failed, and why the last of them did.
    pub failed: Option<(u64, String)>,
}

type Lookup = dyn Fn(&str) -> Option<String> + Send + Sync;
type Ask = dyn Fn(&Path) -> Option<String> + Send + Sync;

/// Where the engine runs, and for whom.
#[derive(Clone)]
#[non_exhaustive]
pub struct Environment {
    /// The absolute directory that relative paths start from.
    pub cwd: PathBuf,
    /// Where the user's keys are kept.
    pub config_dir: PathBuf,
    /// What `~` stands for in a root's path.
    pub home: Option<PathBuf>,
    /// The ledger, the project that holds it, or a `postgres://` address. By default, the nearest
    /// from `cwd` upwards.
    pub ledger: Option<PathBuf>,
    /// Which of the user's keys signs. By default, the one that belongs to a person on the ledger.
    pub actor: Option<String>,
    /// Whether only an agent's key may sign, so that no choice of `actor` makes a person of the caller.
    pub agent_only: bool,
    /// The text of an OpenSSH private key, which then signs in place of any of the user's own.
    pub key: Option<String>,
    /// The user's login name, which names their first key if nothing else does.
    pub login: Option<String>,
    /// How commands arrive.
    pub channel: Channel,
    /// Returns the current time.
    pub clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    /// Receives progress reports during long work, from any thread.
    pub progress: Arc<dyn Fn(Progress) + Send + Sync>,
    /// Says whether the user wants a running replay to stop. Its answers so far are kept.
    pub should_stop: Arc<dyn Fn() -> bool + Send + Sync>,
    /// Looks up the variable that holds an endpoint's key, those for its proxy and certificates,
    /// such as `HTTPS_PROXY` and `SSL_CERT_FILE`, libpq's, such as `PGPASSWORD`, and those that move an
    /// agent's home, such as `CODEX_HOME`.
    pub secret: Arc<Lookup>,
    /// The socket of an ssh-agent, which signs for keys that have a passphrase.
    pub ssh_agent: Option<PathBuf>,
    /// Asks for the passphrase of the key at a path, if ssh-agent does not hold that key.
    pub passphrase: Arc<Ask>,
    /// Receives warnings that a read has no way to return, such as that the log has been rewritten.
    pub warn: Arc<dyn Fn(&str) + Send + Sync>,
    /// Whether to go on with a log that lacks the last record that this user saw.
    pub accept_head: bool,
    /// Whether to store what looks like a secret, and to share a skill that git does not have. It
    /// counts only when a person signs.
    pub not_secret: bool,
    /// The keys whose passphrases have been given.
    pub(crate) unlocked: Arc<Mutex<Vec<Signer>>>,
    /// Whether writes wait for the disk. Turn it off only for a ledger that you will throw away.
    pub durable: bool,
    /// A simulated disk and random generator, for this project's own tests.
    #[cfg(feature = "test-seams")]
    pub simulator: Option<&'static dyn evoledger_ledger::Simulator>,
}

impl Environment {
    /// A script working in `cwd`, with the system clock and no progress reports.
    pub fn new(cwd: impl Into<PathBuf>, config_dir: impl Into<PathBuf>) -> Self {
        Self {
            cwd: cwd.into(),
            config_dir: config_dir.into(),
            home: None,
            ledger: None,
            actor: None,
            agent_only: false,
            key: None,
            login: None,
            channel: Channel::Script,
            clock: Arc::new(|| Timestamp::from_millis(chrono::Utc::now().timestamp_millis())),
            progress: Arc::new(|_| ()),
            should_stop: Arc::new(|| false),
            secret: Arc::new(|_| None),
            durable: true,
            #[cfg(feature = "test-seams")]
            simulator: None,
            ssh_agent: None,
            passphrase: Arc::new(|_| None),
            warn: Arc::new(|_| ()),
            accept_head: false,
            not_secret: false,
            unlocked: Arc::default(),
        }
    }

    /// Returns the path of `name` in the user's configuration directory, which is outside any
    /// project.
    pub(crate) fn config(&self, name: &str) -> PathBuf {
        self.cwd.join(&self.config_dir).join(name)
    }

    pub(crate) fn durability(&self) -> Durability {
        #[cfg(feature = "test-seams")]
        if let Some(simulator) = self.simulator {
            return Durability::Simulated(simulator);
        }
        if self.durable { Durability::Synced } else { Durability::Unsynced }
    }

    pub(crate) fn report(&self, task: &'static str, done: usize, total: Option<usize>) {
        (self.progress)(Progress {
            task,
            done: done as u64,
            total: total.map(|n| n as u64),
            failed: None,
        });
    }

    /// Runs `lock`. If that takes long, it warns that another command is writing to `ledger`.
    pub(crate) fn wait_for_writer<T>(&self, ledger: &str, lock: impl FnOnce() -> T) -> T {
        let (done, waiting) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                if waiting.recv_timeout(SILENT_WAIT) == Err(RecvTimeoutError::Timeout) {
                    (self.warn)(&format!(
                        "waiting for another command that is writing to {ledger}"
                    ));
                }
            });
            let held = lock();
            drop(done);
            held
        })
    }

    /// Bytes from the operating system's generator.
    pub(crate) fn random<const N: usize>(&self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        #[cfg(feature = "test-seams")]
        if let Some(simulator) = self.simulator {
            simulator.fill(&mut bytes);
            return Ok(bytes);
        }
        getrandom::fill(&mut bytes).map_err(|error| {
            let message = format!("the system gave no random bytes: {error}");
            Error::input(ErrorCode::Io, message, "allow this process to call getrandom")
        })?;
        Ok(bytes)
    }
}

//! One connection that blocking code can use from any thread, and that outlives a server's restart.
//!
//! A pooler in transaction mode, such as PgBouncer, lends a server's session for one transaction only.
//! So nothing is left in a session outside one: settings are local to the transaction, and a session
//! that holds the lock goes straight from each transaction into the next, with `AND CHAIN`.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row};

use super::{Address, tls};
use crate::{DatabaseFault, Error};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// How long to wait for a server that was there a moment ago.
const RESTART_TIMEOUT: Duration = Duration::from_secs(10);
/// This is longer than the wait for a lock, so that the server reports that time-out first.
const QUERY_TIMEOUT: Duration = Duration::from_secs(90);
/// Nothing is acknowledged before it is on the server's disk, and a writer that has stalled with
/// the lock is cut off.
const SETTINGS: &str = "SELECT set_config(name, value, true) FROM (VALUES ('lock_timeout', \
                        '75s'), ('idle_in_transaction_session_timeout', '60s'), \
                        ('synchronous_commit', 'on')) AS wanted (name, value) WHERE \
                        current_setting(name, true) IN ('0', 'off')";
/// Whatever the server's default, each statement must see what other writers have committed.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";
const UNLOCK: &str = "SELECT pg_advisory_unlock_all(); COMMIT";

/// What a statement does, which decides the transaction that it runs in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    Reads,
    /// It is committed before the call returns.
    Writes,
    /// It takes an advisory lock, which is held until [`Connection::unlock`].
    Locks,
}

/// A value for a statement's placeholder.
pub(super) struct Parameter {
    pub(super) value: Box<dyn ToSql + Send + Sync>,
    pub(super) sql_type: Type,
}

pub(super) struct Connection {
    address: Address,
    state: Mutex<State>,
}

/// The parts of a connection that are started when it is first used.
#[derive(Default)]
struct State {
    runtime: Option<RuntimeThread>,
    session: Option<Session>,
}

/// A tokio runtime on a thread of its own, which ends when this is dropped.
struct RuntimeThread {
    handle: Handle,
    _keep_alive: oneshot::Sender<()>,
}

/// An open session with the server, and the runtime that drives it.
#[derive(Clone)]
struct Session {
    runtime: Handle,
    link: Arc<tokio::sync::Mutex<Link>>,
}

/// The client of a session. One statement and its transaction use it at a time.
struct Link {
    client: Client,
    /// Whether the session holds the lock, and so is in a transaction between statements.
    holds_lock: bool,
}

impl Link {
    async fn run(
        &mut self,
        effect: Effect,
        sql: &str,
        parameters: &[Parameter],
    ) -> Result<Vec<Row>, tokio_postgres::Error> {
        let typed: Vec<_> = parameters
            .iter()
            .map(|each| (&*each.value as &(dyn ToSql + Sync), each.sql_type.clone()))
            .collect();
        let begins = !self.holds_lock && effect != Effect::Reads;
        if begins {
            self.client.batch_execute(&format!("{BEGIN}; {SETTINGS}")).await?;
        }
        let rows = self.client.query_typed(sql, &typed).await;
        self.holds_lock |= effect == Effect::Locks && rows.is_ok();
        // After a statement that failed, COMMIT rolls back.
        let ended = if self.holds_lock && (effect == Effect::Writes || rows.is_err()) {
            self.client.batch_execute(&format!("COMMIT AND CHAIN; {SETTINGS}")).await
        } else if begins && !self.holds_lock {
            self.client.batch_execute("COMMIT").await
        } else {
            Ok(())
        };
        ended.and(rows)
    }

    async fn unlock(&mut self) -> Result<(), tokio_postgres::Error> {
        if std::mem::take(&mut self.holds_lock) {
            self.client.batch_execute(UNLOCK).await?;
        }
        Ok(())
    }
}

/// Why a call to the server failed.
struct Failure {
    fault: DatabaseFault,
    reason: String,
}

fn classify(error: &tokio_postgres::Error) -> Failure {
    if let Some(error) = error.as_db_error() {
        // The classes are 28 for a failed login, 08 for a failed connection and 57 for a shutdown.
        let fault = match (error.code(), &error.code().code()[..2]) {
            (&SqlState::INSUFFICIENT_PRIVILEGE | &SqlState::READ_ONLY_SQL_TRANSACTION, _) => {
                DatabaseFault::Denied
            }
            (&SqlState::UNDEFINED_TABLE, _) => DatabaseFault::NoLedger,
            (&SqlState::LOCK_NOT_AVAILABLE, _) => DatabaseFault::Busy,
            (&SqlState::INVALID_CATALOG_NAME, _) | (_, "28") => DatabaseFault::Login,
            (
                &SqlState::TOO_MANY_CONNECTIONS | &SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT,
                _,
            )
            | (_, "08" | "57") => DatabaseFault::Unreachable,
            _ => DatabaseFault::Other,
        };
        return Failure { fault, reason: error.message().to_owned() };
    }
    let what = error.to_string();
    let cause = std::error::Error::source(error);
    let is_io = cause.is_some_and(|cause| cause.is::<std::io::Error>());
    let fault = match what.as_str() {
        what if what.contains("TLS")
            && cause.is_none_or(|cause| !cause.to_string().contains("os error")) =>
        {
            DatabaseFault::Tls
        }
        what if what.contains("configuration") || what.contains("authentication") => {
            DatabaseFault::Login
        }
        _ if error.is_closed() || is_io => DatabaseFault::Unreachable,
        _ => DatabaseFault::Other,
    };
    Failure { fault, reason: cause.map_or(what, ToString::to_string) }
}

/// Runs `work` on the connection's own thread, so that the caller may be in a runtime or not.
fn wait<T: Send + 'static>(
    runtime: &Handle,
    limit: Duration,
    work: impl Future<Output = Result<T, tokio_postgres::Error>> + Send + 'static,
) -> Result<T, Failure> {
    let (sender, receiver) = mpsc::sync_channel(1);
    let task = runtime.spawn(async move { sender.send(work.await).is_ok() });
    match receiver.recv_timeout(limit) {
        Ok(result) => result.map_err(|error| classify(&error)),
        Err(_) => {
            task.abort();
            let reason = format!("no answer came in {} seconds", limit.as_secs());
            Err(Failure { fault: DatabaseFault::Unreachable, reason })
        }
    }
}

impl Connection {
    pub(super) fn new(address: Address) -> Self {
        Self { address, state: Mutex::default() }
    }

    pub(super) fn address(&self) -> &Address {
        &self.address
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// An error whose message names this database.
    pub(super) fn error(&self, fault: DatabaseFault, reason: &str) -> Error {
        let address = &self.address;
        let message = match fault {
            DatabaseFault::NoLedger => format!("there is no ledger at {address}"),
            DatabaseFault::Unreachable => format!("cannot reach {address}: {reason}"),
            _ => format!("{address}: {reason}"),
        };
        Error::Database(fault, message)
    }

    /// Returns the open session, and connects if there is none.
    fn session(&self) -> Result<Session, Error> {
        let mut state = self.state();
        if let Some(session) = &state.session {
            return Ok(session.clone());
        }
        let runtime = match &state.runtime {
            Some(thread) => thread.handle.clone(),
            None => {
                let thread = RuntimeThread::start()
                    .map_err(|error| self.error(DatabaseFault::Other, &error.to_string()))?;
                state.runtime.insert(thread).handle.clone()
            }
        };
        let link = Arc::new(Link { client: self.connect(&runtime)?, holds_lock: false }.into());
        Ok(state.session.insert(Session { runtime, link }).clone())
    }

    fn connect(&self, runtime: &Handle) -> Result<Client, Error> {
        let mut config = self.address.config()?;
        let tls = tls::configure(&self.address, &mut config)?;
        let limit = config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
        config
            .connect_timeout(limit)
            .application_name("evoledger")
            .keepalives_idle(Duration::from_secs(10));
        let hosts = config.get_hosts().len().max(1) as u32;
        let client = wait(runtime, limit * hosts, async move {
            let (client, connection) = config.connect(tls).await?;
            tokio::spawn(connection);
            Ok(client)
        });
        client.map_err(|failure| self.error(failure.fault, &failure.reason))
    }

    /// Runs a statement, which must be safe to repeat: if the connection breaks, it is made again
    /// and the statement is sent again. A connection that cannot be made in the first place fails
    /// at once.
    pub(super) fn query(
        &self,
        effect: Effect,
        sql: &'static str,
        parameters: Vec<Parameter>,
    ) -> Result<Vec<Row>, Error> {
        let parameters = Arc::new(parameters);
        let send = |session: Session| self.query_in(&session, effect, sql, &parameters);
        let mut result = send(self.session()?);
        let first_tried = Instant::now();
        while is_unreachable(&result) && first_tried.elapsed() < RESTART_TIMEOUT {
            std::thread::sleep(Duration::from_millis(100));
            result = self.session().and_then(send);
        }
        result
    }

    /// Sends a statement once. If the session turns out to be broken, it is forgotten.
    fn query_in(
        &self,
        session: &Session,
        effect: Effect,
        sql: &'static str,
        parameters: &Arc<Vec<Parameter>>,
    ) -> Result<Vec<Row>, Error> {
        let link = Arc::clone(&session.link);
        let parameters = Arc::clone(parameters);
        let rows = wait(&session.runtime, QUERY_TIMEOUT, async move {
            link.lock().await.run(effect, sql, &parameters).await
        });
        let rows = rows.map_err(|failure| self.error(failure.fault, &failure.reason));
        if is_unreachable(&rows) {
            // Another thread may have connected again already, and its session must stay.
            self.state().session.take_if(|current| Arc::ptr_eq(&current.link, &session.link));
        }
        rows
    }

    /// Releases the lock. It does not connect, because a session that was lost has released it already.
    pub(super) fn unlock(&self) {
        let Some(Session { runtime, link }) = self.state().session.clone() else { return };
        if wait(&runtime, CONNECT_TIMEOUT, async move { link.lock().await.unlock().await }).is_err()
        {
            self.state().session = None;
        }
    }
}

fn is_unreachable<T>(result: &Result<T, Error>) -> bool {
    matches!(result, Err(Error::Database(DatabaseFault::Unreachable, _)))
}

impl RuntimeThread {
    fn start() -> std::io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        let (keep_alive, dropped) = oneshot::channel();
        std::thread::Builder::new()
            .name("postgres".into())
            .spawn(move || runtime.block_on(dropped))?;
        Ok(Self { handle, _keep_alive: keep_alive })
    }
}

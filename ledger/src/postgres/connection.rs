//! One connection that blocking code can use from any thread, and that outlives a server's restart.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row};

use super::{Address, tls};
use crate::{DatabaseFault, Error};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a server that was there a moment ago is waited for.
const RESTART_PATIENCE: Duration = Duration::from_secs(10);
/// Longer than the wait for a lock, so that the server says why first.
const QUERY_TIMEOUT: Duration = Duration::from_secs(90);
/// Nothing is acknowledged before it is on the server's disk, and a writer that has stalled with the
/// lock is cut off.
const SETTINGS: &str = "SELECT set_config(name, value, false) FROM (VALUES ('lock_timeout', \
                        '75s'), ('idle_session_timeout', '60s'), ('synchronous_commit', 'on')) AS \
                        wanted (name, value) WHERE current_setting(name, true) IN ('0', 'off')";

pub(super) type Parameter = (Box<dyn ToSql + Send + Sync>, Type);

pub(super) struct Connection {
    address: Address,
    link: Mutex<Link>,
}

#[derive(Default)]
struct Link {
    /// Its thread ends when the sender is dropped.
    runtime: Option<(Handle, tokio::sync::oneshot::Sender<()>)>,
    client: Option<Arc<Client>>,
}

fn explain(error: &tokio_postgres::Error) -> (DatabaseFault, String) {
    if let Some(error) = error.as_db_error() {
        let fault = match (error.code(), &error.code().code()[..2]) {
            (&SqlState::INSUFFICIENT_PRIVILEGE | &SqlState::READ_ONLY_SQL_TRANSACTION, _) => {
                DatabaseFault::Denied
            }
            (&SqlState::UNDEFINED_TABLE, _) => DatabaseFault::NoLedger,
            (&SqlState::LOCK_NOT_AVAILABLE, _) => DatabaseFault::Busy,
            (&SqlState::INVALID_CATALOG_NAME, _) | (_, "28") => DatabaseFault::Login,
            (&SqlState::TOO_MANY_CONNECTIONS, _) | (_, "08" | "57") => DatabaseFault::Unreachable,
            _ => DatabaseFault::Other,
        };
        return (fault, error.message().to_owned());
    }
    let (what, cause) = (error.to_string(), std::error::Error::source(error));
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
    (fault, cause.map_or(what, ToString::to_string))
}

/// Runs `work` on the connection's own thread, so that the caller may be in a runtime or not.
fn wait<T: Send + 'static>(
    runtime: &Handle,
    limit: Duration,
    work: impl Future<Output = Result<T, tokio_postgres::Error>> + Send + 'static,
) -> Result<T, (DatabaseFault, String)> {
    let (sender, receiver) = mpsc::sync_channel(1);
    let task = runtime.spawn(async move { sender.send(work.await).is_ok() });
    match receiver.recv_timeout(limit) {
        Ok(result) => result.map_err(|error| explain(&error)),
        Err(_) => {
            task.abort();
            Err((
                DatabaseFault::Unreachable,
                format!("no answer came in {} seconds", limit.as_secs()),
            ))
        }
    }
}

impl Connection {
    pub(super) fn new(address: Address) -> Self {
        Self { address, link: Mutex::default() }
    }

    fn link(&self) -> MutexGuard<'_, Link> {
        self.link.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn failure(&self, (fault, why): (DatabaseFault, String)) -> Error {
        let address = &self.address;
        Error::Database(
            fault,
            match fault {
                DatabaseFault::NoLedger => format!("there is no ledger at {address}"),
                DatabaseFault::Unreachable => format!("cannot reach {address}: {why}"),
                _ => format!("{address}: {why}"),
            },
        )
    }

    fn client(&self) -> Result<(Handle, Arc<Client>), Error> {
        let mut link = self.link();
        let runtime = match &link.runtime {
            Some((runtime, _)) => runtime.clone(),
            None => link
                .runtime
                .insert(
                    start_runtime()
                        .map_err(|error| self.failure((DatabaseFault::Other, error.to_string())))?,
                )
                .0
                .clone(),
        };
        if let Some(client) = &link.client {
            return Ok((runtime, Arc::clone(client)));
        }
        let mut config = self.address.config()?;
        let tls = tls::secure(&self.address, &mut config)?;
        let limit = config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
        config
            .connect_timeout(limit)
            .application_name("evoledger")
            .keepalives_idle(Duration::from_secs(10));
        let hosts = config.get_hosts().len().max(1) as u32;
        let client = wait(&runtime, limit * hosts, async move {
            let (client, connection) = config.connect(tls).await?;
            tokio::spawn(connection);
            client.batch_execute(SETTINGS).await?;
            Ok(client)
        });
        let client = link.client.insert(Arc::new(client.map_err(|fault| self.failure(fault))?));
        Ok((runtime, Arc::clone(client)))
    }

    /// Runs a statement, which must be safe to repeat: a connection that breaks is made again.
    /// One that cannot be made in the first place fails at once.
    pub(super) fn query(
        &self,
        sql: &'static str,
        parameters: Vec<Parameter>,
    ) -> Result<Vec<Row>, Error> {
        let (parameters, mut broken_since) = (Arc::new(parameters), None);
        loop {
            let result = self.client().and_then(|(runtime, client)| {
                let (own, parameters) = (Arc::clone(&client), Arc::clone(&parameters));
                let rows = wait(&runtime, QUERY_TIMEOUT, async move {
                    let typed: Vec<_> = parameters
                        .iter()
                        .map(|(value, kind)| (&**value as &(dyn ToSql + Sync), kind.clone()))
                        .collect();
                    own.query_typed(sql, &typed).await
                });
                if matches!(rows, Err((DatabaseFault::Unreachable, _))) {
                    self.link().client.take_if(|current| Arc::ptr_eq(current, &client));
                    broken_since.get_or_insert_with(Instant::now);
                }
                rows.map_err(|fault| self.failure(fault))
            });
            match (result, broken_since) {
                (Err(Error::Database(DatabaseFault::Unreachable, _)), Some(since))
                    if since.elapsed() < RESTART_PATIENCE =>
                {
                    std::thread::sleep(Duration::from_millis(100))
                }
                (result, _) => return result,
            }
        }
    }

    /// Runs a statement on the connection as it is. What a lost one held, it has let go of.
    pub(super) fn if_connected(&self, sql: &'static str) {
        let link = self.link();
        let open =
            link.runtime.as_ref().map(|(runtime, _)| runtime.clone()).zip(link.client.clone());
        drop(link);
        if let Some((runtime, client)) = open
            && wait(&runtime, CONNECT_TIMEOUT, async move { client.batch_execute(sql).await })
                .is_err()
        {
            self.link().client = None;
        }
    }
}

fn start_runtime() -> std::io::Result<(Handle, tokio::sync::oneshot::Sender<()>)> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (handle, (alive, dropped)) = (runtime.handle().clone(), tokio::sync::oneshot::channel());
    std::thread::Builder::new().name("postgres".into()).spawn(move || runtime.block_on(dropped))?;
    Ok((handle, alive))
}

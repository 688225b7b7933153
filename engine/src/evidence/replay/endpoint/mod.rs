//! The replay runner that calls an OpenAI-compatible chat API, with the skill as the system prompt
//! and the case's input as the user's message.
//!
//! This file decides when to try again and when to give up. `request` writes what is sent, and
//! `client` sends it, with the help of `proxy` and `roots`. `reply`, `fault` and `usage` read what
//! comes back.

mod client;
mod fault;
mod proxy;
mod reply;
mod request;
mod roots;
mod usage;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde_json::Value;

pub(crate) use self::client::http_agent;
use self::client::{Client, NoResponse, Response};
use self::fault::{Cause, Fault};
pub(crate) use self::proxy::is_local;
use self::reply::answer_in;
use self::request::{Dialect, Question};
use self::usage::cost_of;
use super::journal::RunnerAnswer;
use super::settings::Replay;
use crate::error::{Error, ErrorCode, Result};
use crate::project::Environment;

/// How often one question is sent to a server that is busy or failing.
const TRIES: u32 = 5;
const FIRST_WAIT: Duration = Duration::from_millis(500);
/// If a server asks for a longer wait than this, the replay stops instead of seeming to hang.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

const CHECK_SETTINGS: &str = "check the URL (most end in /v1), the model and the key";

pub(crate) struct Endpoint {
    client: Client,
    settings: Replay,
    /// The form of request that the server took, once it has refused the usual one.
    dialect: OnceLock<Dialect>,
    /// Whether the server has answered in this run, which shows that the key may use the model.
    has_answered: AtomicBool,
    /// Whether an answer of unknown cost stops the replay. Only a server on this machine is taken to be
    /// free, and only while nobody has set a cap.
    needs_cost: AtomicBool,
}

impl Endpoint {
    /// Prepares to call the API at `base`. Nothing is sent yet.
    pub(crate) fn new(base: &str, settings: &Replay, env: &Environment) -> Result<Self> {
        let is_local = base.parse().is_ok_and(|uri| proxy::is_local(&uri));
        Ok(Self {
            needs_cost: AtomicBool::new(!is_local),
            client: Client::new(base, settings, env)?,
            settings: settings.clone(),
            dialect: OnceLock::new(),
            has_answered: AtomicBool::new(false),
        })
    }

    /// Makes an answer of unknown cost stop the work, even from a server on this machine.
    pub(crate) fn need_cost(&self) {
        self.needs_cost.store(true, Ordering::Relaxed);
    }

    /// Sends one question, trying again where that can help. `shape` is a JSON Schema for the reply. An
    /// error means that no call can work; a failure of this call alone is in the answer.
    pub(crate) async fn ask(
        self: &Arc<Self>,
        system: Option<String>,
        input: String,
        seed: u32,
        shape: Option<Value>,
    ) -> Result<RunnerAnswer> {
        let endpoint = Arc::clone(self);
        let ask = move || {
            endpoint.ask_and_wait(&Question {
                system,
                input,
                seed,
                shape,
                settings: &endpoint.settings,
            })
        };
        tokio::task::spawn_blocking(ask).await.map_err(|_| Error::inconsistent())?
    }

    fn ask_and_wait(&self, question: &Question<'_>) -> Result<RunnerAnswer> {
        let mut dialect = self.dialect.get().copied().unwrap_or_default();
        let mut tries = 1;
        loop {
            let response = match self.client.post(&question.body(dialect)) {
                Ok(response) => response,
                Err(NoResponse::Lost(why)) => return Ok(RunnerAnswer::failed(why)),
                Err(NoResponse::Unreachable { .. }) if tries == 1 => {
                    std::thread::sleep(FIRST_WAIT);
                    tries += 1;
                    continue;
                }
                Err(NoResponse::Unreachable { why, hint }) => return Err(self.stop(&why, &hint)),
            };
            let cost = cost_of(&response, &self.settings);
            let fault = match answer_in(&response) {
                Ok(answer) => return self.accept(RunnerAnswer { cost, ..answer }, dialect),
                Err(fault) => fault,
            };
            // The cap has room for one charge per call. A failure that was charged for is therefore
            // not sent again here: the next replay repeats it, if the cap allows.
            if cost.is_some_and(|cost| cost > 0.0) {
                return Ok(RunnerAnswer { cost, ..RunnerAnswer::failed(fault.message) });
            }
            if let Some(other) = question.dialect_after(&fault, dialect) {
                dialect = other;
                continue;
            }
            let Some(wait) = self.wait_after(&fault, &response, tries)? else {
                return Ok(RunnerAnswer::failed(fault.message));
            };
            std::thread::sleep(wait);
            tries += 1;
        }
    }

    /// Remembers what an answer shows about the server. Fails if the answer's cost is needed and
    /// unknown, because the replay would then spend without a limit.
    fn accept(&self, mut answer: RunnerAnswer, dialect: Dialect) -> Result<RunnerAnswer> {
        if answer.cost.is_none() && self.settings.input_price.is_some() {
            return Err(self.stop(
                "it reports no token counts, so the prices and the cost cap cannot be applied",
                "if it is free, give prices of 0; otherwise call it through a gateway that reports its cost",
            ));
        } else if answer.cost.is_none() && self.needs_cost.load(Ordering::Relaxed) {
            return Err(self.stop(
                "it reports no cost, so the cost cap cannot be applied",
                "give --input-price and --output-price, which are 0 for a free server",
            ));
        }
        self.has_answered.store(true, Ordering::Relaxed);
        if dialect != Dialect::default() {
            self.dialect.get_or_init(|| dialect);
        }
        answer.caveats.extend(dialect.caveat());
        Ok(answer)
    }

    /// Returns how long to wait before the next try, or `None` if this trial is an error. Fails if
    /// every other call would meet the same fault.
    fn wait_after(
        &self,
        fault: &Fault,
        response: &Response,
        tries: u32,
    ) -> Result<Option<Duration>> {
        let hint = match fault.cause {
            Cause::RateLimit | Cause::Outage if tries < TRIES => {
                let wait = response.retry_after.unwrap_or(FIRST_WAIT * 2_u32.pow(tries - 1));
                if wait <= LONGEST_WAIT {
                    return Ok(Some(wait));
                }
                &format!("it asks for a wait of {} seconds, so run this again then", wait.as_secs())
            }
            Cause::Forbidden if self.has_answered.load(Ordering::Relaxed) => return Ok(None),
            Cause::Outage | Cause::BadRequest | Cause::ThisInput => return Ok(None),
            Cause::RateLimit => "run this again later, or with a lower --concurrency",
            Cause::NoCredit => "add credit or raise the account's limit, and run this again",
            Cause::Temperature => "leave out the temperature, or give one that this model takes",
            Cause::Forbidden | Cause::Settings => CHECK_SETTINGS,
        };
        Err(self.stop(&fault.message, hint))
    }

    /// Returns the error that stops the replay because the endpoint cannot be used.
    fn stop(&self, problem: &str, hint: &str) -> Error {
        let message = self.client.describe(problem);
        Error::input(ErrorCode::RunnerFailed, message, format!("{hint}; answers so far are saved"))
    }
}

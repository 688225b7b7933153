//! The settings of a replay: what runs the cases, what scores the answers, and within which bounds.
//! The caller's options take precedence over the project's `evoledger-replay.yaml`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use evoledger_formats::document::Field;

use crate::error::{Error, ErrorCode, Result};
use crate::project::{Project, read_file};

/// The project's own settings, beside its ledger.
const FILE: &str = "evoledger-replay.yaml";

/// How to replay a candidate. What is not set here is taken from `evoledger-replay.yaml`.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Replay {
    /// A program and its arguments. It gets one trial as JSON on standard input.
    pub command: Vec<String>,
    /// The base URL of an OpenAI-compatible chat API, to use in place of `command`.
    pub endpoint: Option<String>,
    /// The model. Evidence is pooled by it.
    pub model: Option<String>,
    /// The environment variable that holds the endpoint's key.
    pub key_env: Option<String>,
    /// The sampling temperature to send to the endpoint.
    pub temperature: Option<f64>,
    /// The limit on an answer's tokens to send to the endpoint.
    pub max_tokens: Option<u32>,
    /// What a million of the endpoint's prompt tokens cost.
    pub input_price: Option<f64>,
    /// What a million of the endpoint's completion and reasoning tokens cost.
    pub output_price: Option<f64>,
    /// A program that scores an answer, in place of the cases' own checks.
    pub scorer: Vec<String>,
    /// For `evolve`: the program that keeps the wiki.
    pub maintainer: Vec<String>,
    /// For `evolve`: the program that drafts candidates.
    pub proposer: Vec<String>,
    /// In place of a scorer, a sheet on which a person rates the answers. It is written if it does not exist.
    pub ratings: Option<PathBuf>,
    /// How many usable trials each case should have in each arm, in all. By default, 1.
    pub trials: Option<u32>,
    /// What the trials' seeds are made from.
    pub seed: Option<u64>,
    /// How many calls may be under way at once. By default, 4.
    pub concurrency: Option<usize>,
    /// Seconds for one call. By default, 120.
    pub timeout: Option<f64>,
    /// The most that all replays of this candidate may cost. By default, policy's limit or else 1.
    pub max_cost: Option<f64>,
    /// Notes to show beside the scores on the scorecard.
    pub caveats: Vec<String>,
    /// The locked case set to run, as a final audit.
    pub audit: Option<String>,
    /// Whether to score the saved answers of an unfinished replay afresh.
    pub rescore: bool,
    /// The fingerprint that the user trusts. No file can set this.
    pub trust: Option<String>,
}

impl Replay {
    /// Returns these settings with the gaps filled from the project's file. Fails if the result is
    /// invalid.
    pub(crate) fn completed(&self, project: &Project) -> Result<Self> {
        let own = self.clone();
        let path = project.dir().join(FILE);
        let mut file = if path.exists() { Self::read(&path)? } else { Self::default() };
        if !own.command.is_empty() || own.endpoint.is_some() {
            // The file's model, key and prices describe the file's runner.
            let Self {
                scorer,
                maintainer,
                proposer,
                trials,
                seed,
                concurrency,
                timeout,
                max_cost,
                ..
            } = file;
            file = Self {
                scorer,
                maintainer,
                proposer,
                trials,
                seed,
                concurrency,
                timeout,
                max_cost,
                ..Self::default()
            };
        }
        let first = |own: Vec<String>, file| if own.is_empty() { file } else { own };
        let settings = Self {
            scorer: if own.ratings.is_some() { own.scorer } else { first(own.scorer, file.scorer) },
            command: first(own.command, file.command),
            maintainer: first(own.maintainer, file.maintainer),
            proposer: first(own.proposer, file.proposer),
            endpoint: own.endpoint.or(file.endpoint),
            model: own.model.or(file.model),
            key_env: own.key_env.or(file.key_env),
            temperature: own.temperature.or(file.temperature),
            max_tokens: own.max_tokens.or(file.max_tokens),
            input_price: own.input_price.or(file.input_price),
            output_price: own.output_price.or(file.output_price),
            trials: own.trials.or(file.trials),
            seed: own.seed.or(file.seed),
            concurrency: own.concurrency.or(file.concurrency),
            timeout: own.timeout.or(file.timeout),
            max_cost: own.max_cost.or(file.max_cost),
            caveats: [file.caveats, own.caveats].concat(),
            ..own
        };
        let hint = format!("give it as an option, or in {FILE}; see `evoledger replay --help`");
        settings
            .fault()
            .map_or(Ok(settings), |fault| Err(Error::input(ErrorCode::InvalidInput, fault, hint)))
    }

    /// Returns the completed settings without `maintainer` and `proposer`, which only `evolve`
    /// runs.
    pub(super) fn for_replay(&self, project: &Project) -> Result<Self> {
        Ok(Self { maintainer: Vec::new(), proposer: Vec::new(), ..self.completed(project)? })
    }

    /// How long one call may take.
    pub(super) fn patience(&self) -> Duration {
        Duration::from_secs_f64(self.timeout.unwrap_or(120.0))
    }

    fn read(path: &Path) -> Result<Self> {
        Ok(Self::parse(&read_file(path)?).map_err(|error| error.within(FILE))?)
    }

    /// Parses the settings file. No file can set `ratings`, `audit`, `rescore` or `trust`.
    fn parse(bytes: &[u8]) -> Result<Self, evoledger_formats::error::Error> {
        let Some(file) = Field::parse_unless_empty(bytes)? else { return Ok(Self::default()) };
        let mut form = file.form()?;
        let settings = Self {
            command: form.take(&["command", "executor"])?.words()?,
            endpoint: form.take(&["endpoint"])?.optional()?,
            model: form.take(&["model"])?.optional()?,
            key_env: form.take(&["key_env"])?.optional()?,
            temperature: form.take(&["temperature"])?.number()?,
            max_tokens: form.take(&["max_tokens"])?.count()?,
            input_price: form.take(&["input_price"])?.number()?,
            output_price: form.take(&["output_price"])?.number()?,
            scorer: form.take(&["scorer"])?.words()?,
            maintainer: form.take(&["maintainer"])?.words()?,
            proposer: form.take(&["proposer"])?.words()?,
            trials: form.take(&["trials"])?.count()?,
            seed: form.take(&["seed"])?.count()?,
            concurrency: form.take(&["concurrency"])?.count()?,
            timeout: form.take(&["timeout"])?.number()?,
            max_cost: form.take(&["max_cost"])?.number()?,
            caveats: form.take(&["caveats"])?.texts()?,
            ..Self::default()
        };
        form.finish().map(|()| settings)
    }

    /// Returns the first thing that is wrong with these settings, if any is.
    fn fault(&self) -> Option<&'static str> {
        let url = self
            .endpoint
            .as_deref()
            .and_then(|url| url.strip_prefix("http://").or(url.strip_prefix("https://")));
        let amounts = [self.temperature, self.input_price, self.output_price, self.max_cost];
        let checks = [
            (
                self.command.is_empty() != self.endpoint.is_none(),
                "a replay needs one runner: a command, or an endpoint",
            ),
            (self.endpoint.is_none() || self.model.is_some(), "an endpoint needs a model"),
            (
                self.endpoint.is_none() || url.is_some_and(|rest| !rest.contains('@')),
                "an endpoint is an http or https URL with no password in it",
            ),
            (
                self.endpoint.is_none()
                    || self.input_price.is_some() == self.output_price.is_some(),
                "an endpoint needs both an input price and an output price, or neither",
            ),
            (
                self.scorer.is_empty() || self.ratings.is_none(),
                "a replay has one scorer: a command, or ratings",
            ),
            (
                amounts.iter().flatten().all(|amount| amount.is_finite() && *amount >= 0.0),
                "a price, cap or temperature must be at least 0",
            ),
            (
                self.trials.is_none_or(|trials| (1..=100).contains(&trials)),
                "trials must be from 1 to 100",
            ),
            (
                self.concurrency.is_none_or(|calls| (1..=64).contains(&calls)),
                "concurrency must be from 1 to 64",
            ),
            (
                self.timeout.is_none_or(|seconds| seconds > 0.0 && seconds <= 86_400.0),
                "the timeout must be above 0 seconds and at most a day",
            ),
        ];
        checks.into_iter().find(|(holds, _)| !holds).map(|(_, fault)| fault)
    }
}

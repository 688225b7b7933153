//! The settings of a replay: what runs the cases, what scores the answers, and within which bounds.
//! The caller's options take precedence over the project's `evoledger-replay.yaml`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use evoledger_formats::agents::Agent;
use evoledger_formats::document::Field;

use super::bench::DEFAULT_CAP;
use super::purse::Allowance;
use crate::error::{Error, ErrorCode, Result};
use crate::project::{Project, read_file};

/// The project's own settings, beside its ledger.
const FILE: &str = "evoledger-replay.yaml";

const ONE_RUNNER: &str = "a replay needs one runner: an agent, an endpoint, or a command";

/// How to replay a candidate. What is not set here is taken from `evoledger-replay.yaml`.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Replay {
    /// A program and its arguments. It gets one trial as JSON on standard input.
    pub command: Vec<String>,
    /// The base URL of an OpenAI-compatible chat API, to use in place of `command`.
    pub endpoint: Option<String>,
    /// The agent to run, with the user's own login, in place of `command`.
    pub agent: Option<Agent>,
    /// The model. Evidence is pooled by it.
    pub model: Option<String>,
    /// The environment variable that holds the endpoint's key.
    pub key_env: Option<String>,
    /// The sampling temperature to send to the endpoint.
    pub temperature: Option<f64>,
    /// The limit on an answer's tokens to send to the endpoint.
    pub max_tokens: Option<u32>,
    /// What a million prompt tokens cost.
    pub input_price: Option<f64>,
    /// What a million completion and reasoning tokens cost.
    pub output_price: Option<f64>,
    /// A program that scores an answer, in place of the cases' own checks.
    pub scorer: Vec<String>,
    /// `claude`, `codex` or an endpoint's URL, through which a model grades the cases' expectations. By
    /// default, the runner.
    pub judge: Option<String>,
    /// The model that grades. By default, the runner's.
    pub judge_model: Option<String>,
    /// The environment variable that holds the key for the URL in `judge`.
    pub judge_key_env: Option<String>,
    /// A folder of prompts that replace the built-in ones.
    pub prompts: Option<PathBuf>,
    /// For `evolve`: the program that keeps the wiki, in place of a model.
    pub maintainer: Vec<String>,
    /// For `evolve`: the program that drafts candidates, in place of a model.
    pub proposer: Vec<String>,
    /// A sheet on which a person rates the answers: in place of a scorer, or to check a chosen judge. It
    /// is written if it does not exist.
    pub ratings: Option<PathBuf>,
    /// How many usable trials each case should have in each arm, in all. By default, 1.
    pub trials: Option<u32>,
    /// What the trials' seeds are made from.
    pub seed: Option<u64>,
    /// How many calls may be under way at once. By default, 4.
    pub concurrency: Option<usize>,
    /// Seconds for one call. By default, 120, or 600 for an agent.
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
    /// A person's reason for running a candidate that has a high finding.
    pub accept_risk: Option<String>,
    /// Whether the caller named the agent, and so no file in the project did.
    pub(crate) is_agent_named: bool,
    /// What the project's file says that could raise the spending, in words.
    pub(crate) spending_by_file: Vec<String>,
    /// What this shares with other work under one budget.
    pub(crate) allowance: Option<Allowance>,
}

impl Replay {
    /// Returns these settings with the gaps filled from the project's file. Fails if the result is
    /// invalid, or has no runner.
    pub(crate) fn completed(&self, project: &Project) -> Result<Self> {
        let settings = self.merged(project)?.checked()?;
        if settings.runners() == 0 { Err(invalid(ONE_RUNNER)) } else { Ok(settings) }
    }

    /// Returns these settings with the gaps filled from the project's file.
    pub(crate) fn merged(&self, project: &Project) -> Result<Self> {
        let own = self.clone();
        let path = project.dir().join(FILE);
        let mut file = if path.exists() { Self::read(&path)? } else { Self::default() };
        if own.runners() > 0 && (own.agent.is_none() || own.agent != file.agent) {
            // The file's model, key and prices describe the file's runner.
            file = Self {
                judge_model: file.judge_model.filter(|_| file.judge.is_some()),
                command: Vec::new(),
                endpoint: None,
                agent: None,
                model: None,
                key_env: None,
                temperature: None,
                max_tokens: None,
                input_price: None,
                output_price: None,
                caveats: Vec::new(),
                ..file
            };
        }
        if own.ratings.is_some() || own.has_chosen_judge() {
            file.scorer.clear();
        }
        if own.judge.is_some() || !own.scorer.is_empty() || own.is_rated_by_person() {
            file = Self { judge: None, judge_model: None, judge_key_env: None, ..file };
        }
        let first = |own: Vec<String>, file| if own.is_empty() { file } else { own };
        let cap = file.max_cost.filter(|cap| own.max_cost.is_none() && *cap > DEFAULT_CAP);
        let prices = file.input_price.zip(file.output_price).filter(|_| own.input_price.is_none());
        let spending = [
            cap.map(|cap| format!("spend up to {cap}")),
            prices
                .map(|(input, output)| format!("count {input} and {output} for a million tokens")),
        ];
        Ok(Self {
            is_agent_named: own.agent.is_some(),
            spending_by_file: spending.into_iter().flatten().collect(),
            scorer: first(own.scorer, file.scorer),
            agent: own.agent.or(file.agent),
            judge: own.judge.or(file.judge),
            judge_model: own.judge_model.or(file.judge_model),
            judge_key_env: own.judge_key_env.or(file.judge_key_env),
            prompts: own.prompts.or(file.prompts.map(|dir| project.dir().join(dir))),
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
        })
    }

    /// Returns these settings, unless they or their judge's are invalid.
    pub(crate) fn checked(self) -> Result<Self> {
        if let Some(fault) = self.fault() {
            return Err(invalid(fault));
        }
        self.of_judge()
            .fault()
            .map_or(Ok(self), |fault| Err(invalid(fault).within("for the judge")))
    }

    /// How many of a command, an endpoint and an agent are named.
    pub(crate) fn runners(&self) -> usize {
        usize::from(!self.command.is_empty())
            + usize::from(self.endpoint.is_some())
            + usize::from(self.agent.is_some())
    }

    pub(super) fn has_chosen_judge(&self) -> bool {
        self.judge.is_some() || self.judge_model.is_some()
    }

    /// Whether the scores are a person's ratings. Beside a chosen judge, ratings only check it.
    pub(super) fn is_rated_by_person(&self) -> bool {
        self.ratings.is_some() && !self.has_chosen_judge()
    }

    /// Returns the settings by which the judge is reached, as if it were the runner. The runner's key
    /// never goes to another address.
    pub(super) fn of_judge(&self) -> Self {
        let own = Self { command: Vec::new(), judge: None, judge_model: None, ..self.clone() };
        let Some(judge) = &self.judge else {
            return Self { model: self.judge_model.clone().or(own.model), ..own };
        };
        let agent = judge.parse().ok();
        Self {
            endpoint: agent.is_none().then(|| judge.clone()),
            is_agent_named: false,
            agent,
            model: self.judge_model.clone(),
            key_env: self.judge_key_env.clone(),
            temperature: None,
            ..own
        }
    }

    /// Returns the settings of the model that writes cases and drafts: the runner's, or else the judge's.
    /// They name no command.
    pub(crate) fn of_adviser(&self) -> Self {
        let own = if self.command.is_empty() && self.runners() > 0 {
            self.clone()
        } else {
            self.of_judge()
        };
        let (scorer, maintainer, proposer) = Default::default();
        Self { scorer, maintainer, proposer, judge: None, judge_model: None, ..own }
    }

    /// What evidence from this agent or endpoint is pooled by.
    pub(crate) fn model_name(&self) -> Option<String> {
        match (self.agent.map(Agent::program), &self.model) {
            (Some(agent), Some(model)) => Some(format!("{agent} {model}")),
            (agent, model) => model.clone().or(agent.map(str::to_owned)),
        }
    }

    /// What this many tokens cost, if the user has given prices.
    pub(super) fn price_of(&self, input: f64, output: f64) -> Option<f64> {
        Some((input * self.input_price? + output * self.output_price?) / 1e6)
    }

    /// Returns the completed settings without `maintainer` and `proposer`, which only `evolve`
    /// runs.
    pub(crate) fn for_replay(&self, project: &Project) -> Result<Self> {
        Ok(Self { maintainer: Vec::new(), proposer: Vec::new(), ..self.completed(project)? })
    }

    /// How long one call may take.
    pub(super) fn patience(&self) -> Duration {
        Duration::from_secs_f64(self.timeout.unwrap_or(if self.agent.is_some() {
            600.0
        } else {
            120.0
        }))
    }

    fn read(path: &Path) -> Result<Self> {
        Ok(Self::parse(&read_file(path)?).map_err(|error| error.within(FILE))?)
    }

    /// Parses the settings file. No file can set `ratings`, `audit`, `rescore`, `trust` or
    /// `accept_risk`.
    fn parse(bytes: &[u8]) -> Result<Self, evoledger_formats::error::Error> {
        let Some(file) = Field::parse_unless_empty(bytes)? else { return Ok(Self::default()) };
        let mut form = file.form()?;
        let settings = Self {
            command: form.take(&["command", "executor"])?.words()?,
            endpoint: form.take(&["endpoint"])?.optional()?,
            agent: form.take(&["agent"])?.optional()?.map(|name| name.parse()).transpose()?,
            judge: form.take(&["judge"])?.optional()?,
            judge_model: form.take(&["judge_model"])?.optional()?,
            judge_key_env: form.take(&["judge_key_env"])?.optional()?,
            prompts: form.take(&["prompts"])?.optional()?.map(PathBuf::from),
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
            (self.runners() <= 1, ONE_RUNNER),
            (
                self.judge_model.is_none() || self.judge.is_some() || self.command.is_empty(),
                "a command is no model, so a judge beside it needs an agent or an endpoint of its own",
            ),
            (self.endpoint.is_none() || self.model.is_some(), "an endpoint needs a model"),
            (
                self.endpoint.is_none() || url.is_some_and(|rest| !rest.contains('@')),
                "an endpoint is an http or https URL with no password in it",
            ),
            (
                !self.command.is_empty()
                    || self.input_price.is_some() == self.output_price.is_some(),
                "a model needs both an input price and an output price, or neither",
            ),
            (
                self.scorer.is_empty() || (self.ratings.is_none() && !self.has_chosen_judge()),
                "a replay has one scorer: a command, a judge, or ratings",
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

fn invalid(fault: &str) -> Error {
    let hint = format!("give it as an option, or in {FILE}; see `evoledger replay --help`");
    Error::input(ErrorCode::InvalidInput, fault, hint)
}

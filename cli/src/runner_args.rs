//! Options about what runs and scores the cases, which `replay`, `evolve` and `nightly` share.

use std::path::PathBuf;

use evoledger_engine::evidence::Replay;
use evoledger_engine::types::Agent;

/// Which model to ask, and within which bounds.
#[derive(clap::Args)]
pub(crate) struct ModelArgs {
    /// Run claude or codex, with your own login
    #[arg(long, value_name = "NAME")]
    agent: Option<Agent>,
    /// Or call this OpenAI-compatible API
    #[arg(long, value_name = "URL", conflicts_with = "agent")]
    endpoint: Option<String>,
    /// The model
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// The environment variable that holds the endpoint's key
    #[arg(long, value_name = "NAME")]
    key_env: Option<String>,
    /// Passed to the endpoint
    #[arg(long, value_name = "T")]
    temperature: Option<f64>,
    /// The cost of a million prompt tokens
    #[arg(long, value_name = "PRICE")]
    input_price: Option<f64>,
    /// The cost of a million answer tokens
    #[arg(long, value_name = "PRICE")]
    output_price: Option<f64>,
    /// A folder of prompts to use in place of the built-in ones
    #[arg(long, value_name = "DIR")]
    prompts: Option<PathBuf>,
    /// What the seeds are made from [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Seconds for one call [default: 120, or 600 for an agent]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<f64>,
    /// The cap on a candidate's replays, a draft of cases, or a night [default: the policy's, or 1]
    #[arg(long, value_name = "COST")]
    max_cost: Option<f64>,
    /// Trust what this fingerprint stands for, from now on
    #[arg(long, value_name = "FINGERPRINT")]
    trust: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct Runner {
    #[command(flatten)]
    model: ModelArgs,
    /// In place of an agent or an endpoint, run this for each trial, with JSON on its input and output
    #[arg(long, visible_alias = "executor", value_name = "COMMAND", value_parser = words, conflicts_with_all = ["agent", "endpoint"])]
    command: Option<Words>,
    /// The limit on an endpoint's answer to a case
    #[arg(long, value_name = "N")]
    max_tokens: Option<u32>,
    /// Grade expectations with this model [default: the runner's]
    #[arg(long, value_name = "NAME")]
    judge_model: Option<String>,
    /// Reach that model through claude, codex or this API [default: the runner]
    #[arg(long, value_name = "AGENT|URL")]
    judge: Option<String>,
    /// The environment variable that holds that API's key
    #[arg(long, value_name = "NAME", requires = "judge")]
    judge_key_env: Option<String>,
    /// Score each answer with this [default: the cases' own checks]
    #[arg(long, value_name = "COMMAND", value_parser = words, conflicts_with_all = ["judge", "judge_model"])]
    scorer: Option<Words>,
    /// Trials for each case and arm, counting those on record [default: 1]
    #[arg(long, value_name = "N")]
    trials: Option<u32>,
    /// Calls at once [default: 4]
    #[arg(long, value_name = "N")]
    concurrency: Option<usize>,
    /// Words to stand beside the numbers, such as "tools stubbed"
    #[arg(long, value_name = "TEXT")]
    caveat: Vec<String>,
}

#[derive(Clone, Default)]
pub(crate) struct Words(pub(crate) Vec<String>);

pub(crate) fn words(line: &str) -> Result<Words, &'static str> {
    shlex::split(line)
        .filter(|words| !words.is_empty())
        .map(Words)
        .ok_or("it is empty, or a quote is not closed")
}

impl ModelArgs {
    pub(crate) fn settings(self) -> Replay {
        let mut replay = Replay::default();
        replay.agent = self.agent;
        replay.endpoint = self.endpoint;
        replay.model = self.model;
        replay.key_env = self.key_env;
        replay.temperature = self.temperature;
        replay.input_price = self.input_price;
        replay.output_price = self.output_price;
        replay.prompts = self.prompts;
        replay.seed = self.seed;
        replay.timeout = self.timeout;
        replay.max_cost = self.max_cost;
        replay.trust = self.trust;
        replay
    }
}

impl Runner {
    pub(crate) fn settings(self) -> Replay {
        let mut replay = self.model.settings();
        replay.command = self.command.unwrap_or_default().0;
        replay.max_tokens = self.max_tokens;
        replay.judge_model = self.judge_model;
        replay.judge = self.judge;
        replay.judge_key_env = self.judge_key_env;
        replay.scorer = self.scorer.unwrap_or_default().0;
        replay.trials = self.trials;
        replay.concurrency = self.concurrency;
        replay.caveats = self.caveat;
        replay
    }
}

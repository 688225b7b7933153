//! Options about what runs and scores the cases, which `replay` and `evolve` share.

use evoledger_engine::evidence::Replay;

#[derive(clap::Args)]
pub(crate) struct Runner {
    /// Run this for each trial, with JSON on its input and output, and no shell
    #[arg(long, visible_alias = "executor", value_name = "COMMAND", value_parser = words)]
    command: Option<Words>,
    /// Or call this OpenAI-compatible API, with the skill as the system prompt
    #[arg(long, value_name = "URL", conflicts_with = "command")]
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
    /// Passed to the endpoint
    #[arg(long, value_name = "N")]
    max_tokens: Option<u32>,
    /// The cost of a million prompt tokens
    #[arg(long, value_name = "PRICE")]
    input_price: Option<f64>,
    /// The cost of a million answer tokens
    #[arg(long, value_name = "PRICE")]
    output_price: Option<f64>,
    /// Score each answer with this [default: the cases' own checks]
    #[arg(long, value_name = "COMMAND", value_parser = words)]
    scorer: Option<Words>,
    /// Trials for each case and arm, counting those on record [default: 1]
    #[arg(long, value_name = "N")]
    trials: Option<u32>,
    /// What the trials' seeds are made from [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Calls at once [default: 4]
    #[arg(long, value_name = "N")]
    concurrency: Option<usize>,
    /// Seconds for one call [default: 120]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<f64>,
    /// The cap on all replays of a candidate [default: the policy's, or 1]
    #[arg(long, value_name = "COST")]
    max_cost: Option<f64>,
    /// Words to stand beside the numbers, such as "tools stubbed"
    #[arg(long, value_name = "TEXT")]
    caveat: Vec<String>,
    /// Trust what this fingerprint stands for, from now on
    #[arg(long, value_name = "FINGERPRINT")]
    trust: Option<String>,
}

#[derive(Clone, Default)]
pub(crate) struct Words(pub(crate) Vec<String>);

pub(crate) fn words(line: &str) -> Result<Words, &'static str> {
    shlex::split(line)
        .filter(|words| !words.is_empty())
        .map(Words)
        .ok_or("it is empty, or a quote is not closed")
}

impl Runner {
    pub(crate) fn settings(self) -> Replay {
        let mut replay = Replay::default();
        replay.command = self.command.unwrap_or_default().0;
        replay.scorer = self.scorer.unwrap_or_default().0;
        replay.endpoint = self.endpoint;
        replay.model = self.model;
        replay.key_env = self.key_env;
        replay.temperature = self.temperature;
        replay.max_tokens = self.max_tokens;
        replay.input_price = self.input_price;
        replay.output_price = self.output_price;
        replay.trials = self.trials;
        replay.seed = self.seed;
        replay.concurrency = self.concurrency;
        replay.timeout = self.timeout;
        replay.max_cost = self.max_cost;
        replay.caveats = self.caveat;
        replay.trust = self.trust;
        replay
    }
}

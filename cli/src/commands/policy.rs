use evoledger_engine::types::Rule;

use crate::app::App;
use crate::args::Reason;
use crate::evidence_args::RuleArgs;
use crate::failure::Outcome;

/// Show or change what it takes for a candidate to go live
#[derive(clap::Args)]
#[command(after_help = "\
A pattern matches a skill's name, or its root/path if it has a slash; * and ?
are wildcards. The most specific pattern applies, but the safeguards
(--approvals, --independent, --evaluator, --interactive, --no-override,
--require-scan) of every pattern that matches do.

Examples:
  evoledger policy
  evoledger policy set 'docs-*' --rule review --reason \"These have no evals\"
  evoledger policy set '*' --delta 0.02 --max-token-growth 500 --max-new-tools 0
  evoledger policy set 'support/*' --auto --evaluator eval-job
  evoledger policy set '*' --approvals 2 --independent
  evoledger policy unset 'docs-*'")]
pub(crate) struct Args {
    #[command(subcommand)]
    change: Option<Change>,
    #[command(flatten)]
    reason: Reason,
}

#[derive(clap::Subcommand)]
enum Change {
    /// Set the whole policy for a pattern; what is not given takes its default
    Set(Box<Settings>),
    /// Withdraw the policy for a pattern
    Unset {
        /// The pattern, as it was set
        pattern: String,
    },
}

#[derive(clap::Args)]
struct Settings {
    /// The skills, such as pdf, 'docs-*' or 'claude/*'
    pattern: String,
    #[command(flatten)]
    rule: RuleArgs,
    /// Reject if SKILL.md grows by more tokens than this
    #[arg(long, value_name = "N")]
    max_token_growth: Option<u64>,
    /// Reject if more tools, hooks and servers than this are new
    #[arg(long, value_name = "N")]
    max_new_tools: Option<u64>,
    /// The most that replaying one candidate may cost
    #[arg(long, value_name = "COST")]
    max_replay_cost: Option<f64>,
    /// Accept only candidates of an episode with a confirmed contract
    #[arg(long)]
    require_contract: bool,
    /// Ask an episode's questions only while they are worth more than this [default: 0.1]
    #[arg(long, value_name = "COST")]
    ask_cost: Option<f64>,
    /// Promote a personality's own skill on an evaluator's accept
    #[arg(long)]
    auto: bool,
    /// A member whose evidence counts; without --auto, no one else's does. May be repeated
    #[arg(long, value_name = "NAME")]
    evaluator: Vec<String>,
    /// With --auto too, take evidence from no one else
    #[arg(long, requires = "evaluator")]
    require_evaluator: bool,
    /// How many people must approve
    #[arg(long, value_name = "N", default_value_t = 1)]
    approvals: u32,
    /// The author may not approve, nor may the owner of an authoring agent
    #[arg(long)]
    independent: bool,
    /// Take decisions only from a terminal or the web page
    #[arg(long)]
    interactive: bool,
    /// Forbid overrides, and any other change that bypasses the gate
    #[arg(long)]
    no_override: bool,
    /// Want a scanner's SARIF report for each candidate, given with `score`
    #[arg(long)]
    require_scan: bool,
    /// How many candidates may have been tried on the cases [default: 3]
    #[arg(long, value_name = "N", requires = "auto")]
    max_tried: Option<u32>,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let project = app.project()?;
    let reason = args.reason.text();
    let receipt = match args.change {
        Some(Change::Set(set)) => {
            let mut policy = set.rule.policy();
            policy.max_token_growth = set.max_token_growth;
            policy.max_new_tools = set.max_new_tools;
            policy.require_evaluator =
                set.require_evaluator || !(set.auto || set.evaluator.is_empty());
            policy.approvals = set.approvals;
            policy.independent = set.independent;
            policy.interactive = set.interactive;
            policy.no_override = set.no_override;
            policy.require_scan = set.require_scan;
            policy.auto = set.auto;
            policy.evaluators = set.evaluator;
            policy.max_replay_cost = set.max_replay_cost;
            policy.require_contract = set.require_contract;
            policy.ask_cost = set.ask_cost.unwrap_or(policy.ask_cost);
            policy.max_tried = set.max_tried.unwrap_or(policy.max_tried);
            project.set_policy(&set.pattern, policy, reason)?
        }
        Some(Change::Unset { pattern }) => project.unset_policy(&pattern, reason)?,
        None => {
            let policies = project.policies()?;
            return app.ui.report(&policies, |page| {
                let rows = policies
                    .iter()
                    .map(|entry| [entry.pattern.as_str().into(), (&entry.policy).into()]);
                let default = ["(any other skill)".into(), Rule::default().into()];
                page.table(["PATTERN", "RULE"], rows.chain([default]));
            });
        }
    };
    app.ui.receipt(&receipt, "That is the policy already.")
}

use evoledger_engine::learning::StatsQuery;

use super::audit::period;
use crate::app::App;
use crate::failure::Outcome;
use crate::output::stats::render;

/// Give outcomes, override and rollback rates, and how often the right action was taken
#[derive(clap::Args)]
#[command(after_help = "\
The last four measures need labels or locked tests; see `evoledger label`.

Examples:
  evoledger stats --since 30d
  evoledger stats --by-condition --json")]
pub(crate) struct Args {
    /// From the start of this on
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Up to the end of this
    #[arg(long, value_name = "WHEN")]
    until: Option<String>,
    /// Give each condition's too
    #[arg(long)]
    by_condition: bool,
    /// How far a promotion must fall on its locked test to be harmful
    #[arg(long, value_name = "LOSS", default_value_t = StatsQuery::default().harm_margin)]
    harm_margin: f64,
    /// In net utility, the weight of regression
    #[arg(long, value_name = "W", default_value_t = StatsQuery::default().regression_weight)]
    regression_weight: f64,
    /// In net utility, the weight of one unit of the evidence's cost
    #[arg(long, value_name = "W", default_value_t = StatsQuery::default().cost_weight)]
    cost_weight: f64,
    /// In net utility, the weight of one question to a person
    #[arg(long, value_name = "W", default_value_t = StatsQuery::default().question_weight)]
    question_weight: f64,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let mut query = StatsQuery::default();
    query.since = app.when(args.since.as_deref())?;
    query.until = app.when(args.until.as_deref())?;
    query.by_condition = args.by_condition;
    query.harm_margin = args.harm_margin;
    query.regression_weight = args.regression_weight;
    query.cost_weight = args.cost_weight;
    query.question_weight = args.question_weight;
    let stats = app.project()?.stats(&query)?;
    period(query.since, query.until).map(|period| app.ui.caption(period)).transpose()?;
    app.ui.report(&stats, |page| {
        render(page, &stats);
        for group in &stats.conditions {
            page.heading(
                &group
                    .condition
                    .as_ref()
                    .map_or("No condition".into(), |name| format!("Condition {name}")),
            );
            render(page, group);
        }
    })
}

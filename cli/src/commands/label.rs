use evoledger_engine::learning::Label;
use evoledger_engine::types::Intervention;

use crate::app::App;
use crate::args::Reason;
use crate::evidence_args::one_of;
use crate::failure::Outcome;

/// Record an oracle label, a condition or a locked test's result, for `stats`
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  evoledger label e-4 --oracle repair --condition full
  evoledger label c-9 --locked-gain -0.04 --reason \"Quarterly locked suite\"")]
pub(crate) struct Args {
    /// An episode or a candidate
    id: String,
    /// The action that would have been right
    #[arg(long, value_name = "ACTION", value_parser = one_of::<Intervention>(&["clarify", "revise", "repair", "retain"]))]
    oracle: Option<Intervention>,
    /// The arm of a study
    #[arg(long, value_name = "LABEL")]
    condition: Option<String>,
    /// A candidate's gain, from -1 to 1, on a locked test that was run elsewhere
    #[arg(long, value_name = "GAIN", allow_negative_numbers = true)]
    locked_gain: Option<f64>,
    /// Its mean loss there on behaviour to preserve [default: 0]
    #[arg(long, value_name = "LOSS", requires = "locked_gain")]
    locked_regression: Option<f64>,
    #[command(flatten)]
    reason: Reason,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let mut label = Label::default();
    label.oracle = args.oracle;
    label.condition = args.condition;
    label.reason = args.reason.text().map(str::to_owned);
    label.locked_gain = args.locked_gain;
    label.locked_regression = args.locked_regression;
    app.ui.receipt(&app.project()?.label(&args.id, &label)?, "")
}

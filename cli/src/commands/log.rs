use crate::app::App;
use crate::failure::Outcome;
use crate::output::Tone;
use crate::output::words::{time, word};

/// Show the raw events, each with its loop stage
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  evoledger log -n 5
  evoledger log --json                    With every field in full")]
pub(crate) struct Args {
    /// Only the last N records
    #[arg(long, short = 'n', value_name = "N")]
    last: Option<usize>,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let events = app.project()?.log(args.last)?;
    app.ui.report(&events, |page| {
        let rows = events.iter().map(|event| {
            let mut fields = Vec::new();
            flatten("", &serde_json::from_str(event.data.get()).unwrap_or_default(), &mut fields);
            [
                event.seq.into(),
                time(event.at).into(),
                event.actor.as_str().into(),
                Tone::Accent.of(word(event.stage)),
                Tone::Strong.of(&event.kind),
                fields.join(" ").into(),
            ]
        });
        page.table(["SEQ", "TIME", "ACTOR", "STAGE", "EVENT", "DATA"], rows);
    })
}

/// Appends an event's fields to `fields` as `key=value`, with hashes cut short and unset values
/// left out.
fn flatten(key: &str, value: &serde_json::Value, fields: &mut Vec<String>) {
    use serde_json::Value;
    match value {
        Value::Null | Value::Bool(false) => {}
        Value::Object(object) => object.iter().for_each(|(key, value)| flatten(key, value, fields)),
        Value::Array(items) if items.len() > 3 => {
            fields.push(format!("{key}=[{} items]", items.len()))
        }
        Value::Array(items) => items.iter().for_each(|item| flatten(key, item, fields)),
        Value::String(hash) if hash.len() == 64 && hash.is_ascii() => {
            fields.push(format!("{key}={}", &hash[..12]))
        }
        Value::String(text) if !text.contains(' ') => fields.push(format!("{key}={text}")),
        other => fields.push(format!("{key}={other}")),
    }
}

use std::path::PathBuf;

use evoledger_engine::ErrorCode;
use evoledger_engine::audit::ExportFormat;

use super::audit::{Filter, period};
use crate::app::App;
use crate::failure::{Failure, Outcome};
use crate::output::words::count;

/// Write the audit view to a file, or the genes to a folder
#[derive(clap::Args)]
#[command(after_help = "\
An export is replayed from the log, with every signature checked.

Examples:
  evoledger export --format csv --out march.csv --since 2026-03-01 --until 2026-03-31
  evoledger export --format bundle --out q1.zip --since 2026-01-01 --until 2026-03-31
  evoledger export --format jsonl --out - | jq .reason")]
pub(crate) struct Args {
    /// The kind of file [default: as --out ends]
    #[arg(long)]
    format: Option<Format>,
    /// The file, or - for standard output; for gep, a new folder
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    filter: Filter,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Csv,
    Jsonl,
    Ocsf,
    Html,
    #[value(alias = "zip")]
    Bundle,
    Gep,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let by_name = || clap::ValueEnum::from_str(args.out.extension()?.to_str()?, true).ok();
    let format = match args.format.or_else(by_name) {
        Some(Format::Gep) => return genes(&args, app),
        Some(Format::Csv) => ExportFormat::Csv,
        Some(Format::Jsonl) => ExportFormat::Jsonl,
        Some(Format::Ocsf) => ExportFormat::Ocsf,
        Some(Format::Html) => ExportFormat::Html,
        Some(Format::Bundle) => ExportFormat::Bundle,
        None => {
            return Err(Failure::usage(
                ErrorCode::Usage,
                "the format is not clear",
                "add --format csv, jsonl, ocsf, html, bundle or gep",
            ));
        }
    };
    let project = app.project()?;
    let filter = args.filter.resolve(app)?;
    if args.out.as_os_str() == "-" {
        if app.ui.is_json() {
            return Err(Failure::usage(
                ErrorCode::Usage,
                "--json and --out - both want standard output",
                "leave one out",
            ));
        }
        if format == ExportFormat::Bundle && std::io::IsTerminal::is_terminal(&std::io::stdout()) {
            return Err(Failure::usage(
                ErrorCode::Usage,
                "a bundle is a zip file",
                "give a file's name with --out",
            ));
        }
        let mut bytes = Vec::new();
        project.export_to(&filter, format, &mut bytes)?;
        app.ui.aside(|page| {
            if let Some(period) = period(filter.since, filter.until) {
                page.note(period);
            }
        });
        return app.ui.raw(&bytes);
    }
    let export = project.export(&filter, format, &args.out)?;
    period(filter.since, filter.until).map(|period| app.ui.caption(period)).transpose()?;
    app.ui.report(&export, |page| {
        let range = export
            .first_seq
            .zip(export.last_seq)
            .map(|(first, last)| format!(", seq {first} to {last},"));
        page.line([format!(
            "Wrote {}{} to {}",
            count(export.rows as usize, "row"),
            range.unwrap_or_default(),
            args.out.display()
        )]);
        if let Some(path) = format.manifest_path(&args.out) {
            page.note(format!("Manifest: {}", path.display()));
        }
        page.note(format!("Head: {}", export.head));
    })
}

fn genes(args: &Args, app: &App) -> Outcome {
    if args.filter != Filter::default() || args.out.as_os_str() == "-" {
        return Err(Failure::usage(
            ErrorCode::Usage,
            "GEP is a folder with all of the live genes",
            "give --out DIR, and no filter",
        ));
    }
    let export = app.project()?.export_gep(&args.out)?;
    let counts = [
        count(export.genes.len(), "gene"),
        count(export.capsules, "capsule"),
        count(export.events, "event"),
    ];
    app.ui.report(&export, |page| {
        page.line([format!("Wrote {} to {}", counts.join(", "), args.out.display())])
    })
}

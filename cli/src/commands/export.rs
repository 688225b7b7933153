use std::path::PathBuf;

use evoledger_engine::ErrorCode;
use evoledger_engine::audit::ExportFormat;

use super::audit::{Filter, period};
use crate::app::App;
use crate::failure::{Failure, Outcome};
use crate::output::words::count;

/// Write the audit view to a file, or the live skills or genes to a folder
#[derive(clap::Args)]
#[command(after_help = "\
An export is replayed from the log, with every signature checked.

Examples:
  evoledger export --format csv --out march.csv --since 2026-03-01 --until 2026-03-31
  evoledger export --format bundle --out q1.zip --since 2026-01-01 --until 2026-03-31
  evoledger export --format jsonl --out - | jq .reason
  evoledger export --format csv --out use.csv --use --since 30d
  evoledger export --format site --out public")]
pub(crate) struct Args {
    /// The kind of file [default: as --out ends]
    #[arg(long)]
    format: Option<Format>,
    /// The file, or - for standard output; for site, a folder; for gep, a new one
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Which versions the sessions loaded: in place of the rows of csv or jsonl, or added to html or a bundle
    #[arg(long = "use")]
    with_use: bool,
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
    Site,
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let by_name = || clap::ValueEnum::from_str(args.out.extension()?.to_str()?, true).ok();
    let format = match args.format.or_else(by_name) {
        Some(Format::Gep) => return genes(&args, app),
        Some(Format::Site) => return site(&args, app),
        Some(Format::Csv) => ExportFormat::Csv,
        Some(Format::Jsonl) => ExportFormat::Jsonl,
        Some(Format::Ocsf) => ExportFormat::Ocsf,
        Some(Format::Html) => ExportFormat::Html,
        Some(Format::Bundle) => ExportFormat::Bundle,
        None => {
            return Err(Failure::usage(
                ErrorCode::Usage,
                "the format is not clear",
                "add --format csv, jsonl, ocsf, html, bundle, site or gep",
            ));
        }
    };
    let project = app.project()?;
    let mut filter = args.filter.resolve(app)?;
    filter.with_use = args.with_use;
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

/// Fails unless the arguments suit an export of `what` to a folder.
fn require_folder(args: &Args, what: &str) -> Outcome {
    if args.filter != Filter::default() || args.with_use || args.out.as_os_str() == "-" {
        let message = format!("this format is a folder with all of the live {what}");
        return Err(Failure::usage(ErrorCode::Usage, message, "give --out DIR, and no filter"));
    }
    Ok(())
}

fn site(args: &Args, app: &App) -> Outcome {
    require_folder(args, "skills")?;
    let site = app.project()?.export_site(&args.out)?;
    app.ui.warn(&site.warnings);
    app.ui.report(&site, |page| {
        let skills = count(site.skills.len(), "skill");
        page.line([format!("Wrote {skills}, as of seq {}, to {}", site.seq, args.out.display())]);
        page.note("Serve that folder, and give installers its address.");
    })
}

fn genes(args: &Args, app: &App) -> Outcome {
    require_folder(args, "genes")?;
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

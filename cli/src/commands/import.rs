use std::path::PathBuf;

use evoledger_engine::interop::{GitHistory, Imported};

use crate::app::App;
use crate::failure::Outcome;
use crate::output::receipt::describe;
use crate::output::words::{count, word};
use crate::output::{Page, Tone};

/// Bring in git history, an Ethos inbox, pending drafts, GEP assets or another ledger
#[derive(clap::Args)]
#[command(after_help = "\
Imported facts are their source's claims. They never change the live set or the disk,
and running an import again adds only what is new.

Examples:
  evoledger import git . --path .claude/skills
  evoledger import ethos ~/.ethos --dry-run
  evoledger import gep assets/gep")]
pub(crate) struct Args {
    #[command(subcommand)]
    source: Source,
    /// Say what would be imported, and record nothing
    #[arg(long, global = true)]
    dry_run: bool,
}

#[derive(clap::Subcommand)]
enum Source {
    /// A skills folder's first-parent history, from before its root was adopted
    Git {
        /// A repository, or a git bundle
        #[arg(value_name = "REPO")]
        repository: PathBuf,
        /// The skills folder, from the top of it [default: each root that is in it]
        #[arg(long, value_name = "DIR")]
        path: Option<String>,
        /// The root whose past that is [default: the one at that path, or the only one]
        #[arg(long, value_name = "NAME")]
        root: Option<String>,
        /// The branch or commit [default: HEAD]
        #[arg(long, value_name = "REF")]
        rev: Option<String>,
        /// Put it in place of the history that was imported before
        #[arg(long)]
        replace: bool,
    },
    /// Candidates, scorecards and decisions from Ethos, or a folder of pending drafts
    Ethos {
        /// Ethos's home, its learning folder, or the drafts
        dir: PathBuf,
    },
    /// What another ledger had live, as the past of the roots that have the same names here
    Ledger {
        /// Its folder
        dir: PathBuf,
    },
    /// Genes, capsules and evolution events of the Gene Evolution Protocol
    Gep {
        /// The folder with genes.json
        dir: PathBuf,
    },
}

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let project = app.project()?;
    let imported = match args.source {
        Source::Git { repository, path, root, rev, replace } => {
            let mut history = GitHistory::of(repository);
            history.path = path;
            history.root = root;
            history.revision = rev;
            history.replace = replace;
            project.import_git(&history, args.dry_run)?
        }
        Source::Ethos { dir } => project.import_ethos(&dir, args.dry_run)?,
        Source::Ledger { dir } => project.import_ledger(&dir, args.dry_run)?,
        Source::Gep { dir } => project.import_gep(&dir, args.dry_run)?,
    };
    app.ui.warn(&imported.warnings);
    app.ui.report(&imported, |page| render(page, &imported))
}

fn render(page: &mut Page, imported: &Imported) {
    let kinds: Vec<_> =
        imported.kinds.iter().map(|(kind, number)| count(*number, &word(kind))).collect();
    let kinds = if kinds.is_empty() { "nothing new".into() } else { kinds.join(", ") };
    let known = if imported.known > 0 {
        format!("; {} on record already", imported.known)
    } else {
        String::new()
    };
    page.line([
        Tone::Good.of(if imported.dry_run { "Would import" } else { "Imported" }),
        format!(" {kinds}{known}.").into(),
    ]);
    for candidate in &imported.candidates {
        page.line([format!(
            "  {}, {}: {}",
            candidate.id,
            describe(candidate),
            word(candidate.status)
        )]);
    }
    if !imported.skipped.is_empty() {
        page.heading(&format!("Not taken ({})", imported.skipped.len()));
    }
    for skipped in &imported.skipped {
        let line = skipped.line.map_or(String::new(), |line| format!(":{line}"));
        page.line([
            Tone::Notice.of(format!("{}{line}", skipped.file)),
            format!(": {}", skipped.why).into(),
        ]);
    }
    match imported.seq.filter(|_| imported.imported > 0) {
        _ if imported.dry_run => page.note("A dry run: nothing was recorded."),
        Some(seq) => page.note(format!(
            "On record up to seq {seq}. See it with: evoledger audit --action import"
        )),
        None => {}
    }
}

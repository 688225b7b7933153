mod story;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Parser;
use evoledger_engine::{Environment, ErrorCode, platform};
use serde_json::json;

use crate::app::App;
use crate::args::Cli;
use crate::failure::{Failure, Outcome};
use crate::output::Tone;
use crate::output::words::quoted;

/// Build a small example project, and watch the ledger work on it
#[derive(clap::Args)]
#[command(after_help = "\
It needs no network, key or model, and never touches your own skills or keys.

Examples:
  evoledger demo
  evoledger demo ~/evoledger-demo")]
pub(crate) struct Args {
    /// A new or empty directory [default: a temporary one]
    dir: Option<PathBuf>,
}

const KEYS: &str = "example-keys";

pub(crate) fn run(args: Args, app: &App) -> Outcome {
    let dir = match args.dir {
        Some(dir) => empty_dir(app.env.cwd.join(dir))?,
        None => {
            let dir = tempfile::Builder::new().prefix("evoledger-demo-").tempdir();
            dir.map_err(|error| unwritable(&std::env::temp_dir(), &error))?.keep()
        }
    };
    // Built afresh, so that neither --ledger nor --as can point it at anything of the user's.
    if dir.ancestors().any(|above| above.join(".git").exists()) {
        if !platform::HAS_FILE_MODES {
            let message = format!("{} is inside a git repository", dir.display());
            return Err(Failure::input(
                ErrorCode::InvalidInput,
                message,
                "give a directory outside it",
            ));
        }
        // A ledger behind a link is left where it is, so the demo adds nothing to that repository.
        fs::create_dir(dir.join("ledger"))
            .and_then(|()| platform::write_link("ledger".as_ref(), &dir.join(".evoledger")))
            .map_err(|error| unwritable(&dir, &error))?;
    }
    let mut env = Environment::new(&dir, dir.join(KEYS));
    env.channel = app.env.channel;
    let stage = Stage(App { env, ui: app.ui.for_steps(), request_id: None, motion: false });
    story::tell(&stage)?;

    let verified = stage.0.project()?.verify()?;
    let result = json!({ "dir": dir.to_string_lossy(), "ledger": verified.ledger, "records": verified.records });
    app.ui.report(&result, |page| {
        page.heading("The ledger is yours to explore");
        page.line([format!("  cd {}", quoted(platform::with_slashes(&dir)))]);
        page.line(["  evoledger list --all"]);
        page.line([format!(
            "  EVOLEDGER_HOME={KEYS} evoledger serve    # deciding needs the example's key"
        )]);
    })
}

fn empty_dir(dir: PathBuf) -> Outcome<PathBuf> {
    fs::create_dir_all(&dir).map_err(|error| unwritable(&dir, &error))?;
    if !fs::read_dir(&dir).is_ok_and(|mut entries| entries.next().is_none()) {
        let message = format!("{} is not an empty directory", dir.display());
        return Err(Failure::input(
            ErrorCode::NotEmpty,
            message,
            "give a new one, or none for a temporary one",
        ));
    }
    Ok(dir)
}

fn unwritable(path: &Path, error: &std::io::Error) -> Failure {
    Failure::input(
        ErrorCode::Io,
        format!("cannot write {}: {error}", path.display()),
        "give another directory",
    )
}

/// Runs the story's commands through the same parser and code as the user's own.
struct Stage(App);

impl Stage {
    fn scene(&self, title: &str) -> Outcome {
        self.0.ui.text(|page| page.heading(&format!("# {title}")))
    }

    fn write(&self, path: &str, text: &str) -> Outcome {
        let path = self.0.env.cwd.join(path);
        let _ = fs::remove_file(&path);
        fs::create_dir_all(path.parent().unwrap_or(&path))
            .and_then(|()| platform::create_file(&path, text.starts_with("#!"), None))
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .map_err(|error| unwritable(&path, &error))
    }

    fn run(&self, command: &str) -> Outcome {
        self.0.ui.text(|page| {
            page.blank();
            page.line([Tone::Accent.of(format!("$ evoledger {command}"))]);
        })?;
        let words = shlex::split(&format!("evoledger {command}")).unwrap_or_default();
        let cli = Cli::try_parse_from(words)?;
        let mut env = self.0.env.clone();
        env.actor = cli.global.signer;
        cli.command.run(&App { env, ui: self.0.ui.clone(), request_id: None, motion: false })
    }

    /// Runs a command that the engine must refuse with `code`.
    fn refused(&self, code: ErrorCode, command: &str) -> Outcome {
        match self.run(command) {
            Err(failure) if failure.code == code => self.0.ui.text(|page| page.failure(&failure)),
            Err(failure) => Err(failure),
            Ok(()) => Err(Failure::input(
                ErrorCode::Internal,
                format!("`{command}` was not refused"),
                "report this as a bug",
            )),
        }
    }
}

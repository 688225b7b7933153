//! What a command runs with: the process's surroundings, turned into the engine's terms.

use std::env;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use evoledger_engine::evidence::Trust;
use evoledger_engine::types::Channel;
use evoledger_engine::{Environment, ErrorCode, Project, When, platform};

use crate::args::Global;
use crate::failure::{Failure, Outcome};
use crate::output::Ui;

const FORM_BYTES: u64 = 1 << 20;

pub(crate) struct App {
    pub(crate) env: Environment,
    pub(crate) ui: Ui,
    pub(crate) request_id: Option<String>,
    pub(crate) motion: bool,
}

/// Reads an environment variable. An empty one counts as unset, as it does for most tools.
fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn text_variable(name: &str) -> Option<String> {
    variable(name).map(|value| value.to_string_lossy().into_owned())
}

impl App {
    pub(crate) fn new(global: &Global, ui: Ui) -> Outcome<Self> {
        let cwd = env::current_dir().map_err(|error| {
            let hint = "if it was a skill's folder, an install has replaced it; run `cd \"$PWD\"`";
            Failure::input(ErrorCode::Io, format!("the working directory is gone: {error}"), hint)
        })?;
        let home = env::home_dir();
        let config = variable("XDG_CONFIG_HOME").or_else(|| Some(home.as_ref()?.join(".config")));
        let config_dir = variable("EVOLEDGER_HOME").or(config.map(|dir| dir.join("evoledger")));
        let config_dir = config_dir.ok_or_else(|| {
            Failure::input(
                ErrorCode::NoHome,
                "there is nowhere to keep keys",
                "set HOME or EVOLEDGER_HOME",
            )
        })?;

        let mut env = Environment::new(cwd, config_dir);
        env.home = home;
        env.ledger = global.ledger.clone().or_else(|| variable("EVOLEDGER_LEDGER"));
        let agent = text_variable(crate::agents::VARIABLE);
        env.agent_only = agent.is_some();
        env.key = text_variable("EVOLEDGER_KEY");
        env.actor = global.signer.clone().or(agent).or_else(|| text_variable("EVOLEDGER_ACTOR"));
        env.login = ["USER", "LOGNAME", "USERNAME"].into_iter().find_map(text_variable);
        env.login =
            env.login.or_else(|| Some(env.home.as_ref()?.file_name()?.to_str()?.to_owned()));
        env.channel = match text_variable("CI").as_deref() {
            Some(ci) if !matches!(ci, "0" | "false") => Channel::Ci,
            _ if std::io::stdin().is_terminal() => Channel::Terminal,
            _ => Channel::Script,
        };
        env.not_secret = global.not_secret;
        env.progress = ui.progress();
        env.secret = std::sync::Arc::new(text_variable);
        env.ssh_agent = variable("SSH_AUTH_SOCK").or(platform::USUAL_SSH_AGENT.map(PathBuf::from));
        env.accept_head = global.accept_head;
        env.warn = ui.warner();
        let asker = ui.clone();
        env.passphrase = std::sync::Arc::new(move |path| {
            text_variable("EVOLEDGER_PASSPHRASE")
                .or_else(|| asker.secret(&format!("Passphrase for {}:", path.display())))
        });
        Ok(Self { env, ui, request_id: global.request_id.clone(), motion: global.motion })
    }

    pub(crate) fn project(&self) -> Outcome<Project> {
        let project = Project::open(self.env.clone())?;
        let project = if self.motion { project.by_motion() } else { project };
        Ok(self.request_id.as_ref().map_or(project.clone(), |id| project.with_request_id(id)))
    }

    /// Opens the project for a command that only an agent's key may sign.
    pub(crate) fn project_for_agent(&self, channel: Channel) -> Outcome<Project> {
        let mut env = self.env.clone();
        env.agent_only = true;
        env.channel = channel;
        Ok(Project::open(env)?)
    }

    /// Reads a file, or standard input for `-`, and names it in any error.
    pub(crate) fn read<T>(
        &self,
        path: &Path,
        parse: impl FnOnce(&[u8]) -> evoledger_formats::error::Result<T>,
    ) -> Outcome<T> {
        let (name, source): (_, io::Result<Box<dyn Read>>) = match path.to_str() {
            Some("-") => ("standard input".into(), Ok(Box::new(io::stdin()))),
            _ => (
                path.display().to_string(),
                File::open(self.env.cwd.join(path)).map(|file| Box::new(file) as _),
            ),
        };
        let mut bytes = Vec::new();
        source.and_then(|source| source.take(FORM_BYTES + 1).read_to_end(&mut bytes)).map_err(
            |error| {
                Failure::input(
                    ErrorCode::Io,
                    format!("cannot read {name}: {error}"),
                    "check the path",
                )
            },
        )?;
        if bytes.len() as u64 > FORM_BYTES {
            return Err(Failure::input(
                ErrorCode::TooLarge,
                format!("{name} is larger than 1 MiB"),
                "give long logs with --evidence FILE",
            ));
        }
        parse(&bytes).map_err(|error| Failure::from(error).within(&name))
    }

    /// Asks whether to trust what would be run, and returns its fingerprint on a yes.
    pub(crate) fn agreed(&self, trust: &Trust) -> Option<String> {
        let question = format!("This will {}. Trust it?", trust.actions.join(", and "));
        (!trust.trusted && self.ui.confirm(&question) == Some(true))
            .then(|| trust.fingerprint.clone())
    }

    pub(crate) fn when(&self, text: Option<&str>) -> Outcome<Option<When>> {
        when(&self.env, text)
    }
}

pub(crate) fn when(env: &Environment, text: Option<&str>) -> Outcome<Option<When>> {
    Ok(text.map(|text| When::parse(text, (env.clock)(), &chrono::Local)).transpose()?)
}

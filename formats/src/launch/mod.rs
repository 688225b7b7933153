//! The command lines that run Claude Code or Codex for one turn. Nothing here runs anything.
//!
//! The agent runs under the person's own login, on a skill that nobody has approved. A person's
//! settings can open the sandbox, and a flag adds to their lists instead of replacing them. So each
//! command line leaves those settings out, and carries over only what reaches the model: see
//! [`Setup`]. The flags were tried on Claude Code 2.1.358 and Codex 0.177.3, on Linux.

mod claude;
mod codex;
mod folders;

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde_json::Value;

use self::folders::Folders;
pub use self::folders::program_folders;
use crate::agents::Agent;
use crate::error::{Error, Problem, Result};
use crate::text::decode;

/// What to give an agent's program.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Launch {
    /// The arguments, without the program's name.
    pub arguments: Vec<String>,
    /// Variables to add to the inherited environment. They may hold the person's API key.
    pub variables: Vec<(String, String)>,
}

/// How the person has set an agent up. The default is a person with no settings and no skills.
#[derive(Clone, Default)]
pub struct Setup {
    /// The content of their [`OwnFiles::settings`], with TOML turned into JSON. Only the login,
    /// the provider and the choice of model are taken from it.
    pub settings: Value,
    /// The `SKILL.md` of each skill in their home. Codex has no switch for all of these, and offers
    /// any that is not listed here. Claude Code does not need the list.
    pub skills: Vec<PathBuf>,
    /// The names of the environment's variables that hold secrets, which no command may see.
    pub secret_variables: Vec<String>,
}

/// The places in which an agent keeps what is the person's own.
#[derive(Debug, Clone)]
pub struct OwnFiles {
    /// The file of settings.
    pub settings: PathBuf,
    /// The file with their login, unless a keychain has it.
    pub login: PathBuf,
    /// The folder of saved sessions.
    pub sessions: PathBuf,
    /// The folder of installed plugins.
    pub plugins: PathBuf,
    /// The folder of what the agent writes for its own commands to run.
    pub helpers: PathBuf,
}

/// One run of an agent on a task. All paths are absolute, with links resolved.
#[derive(Debug, Clone, Copy)]
pub struct TaskRun<'a> {
    /// The folder in which the agent starts, and may write. It must be the top of a git repository,
    /// or Claude Code loads skills from the folders above it. It must have no
    /// `.claude/settings.json`, which Claude Code would obey.
    pub workspace: &'a Path,
    /// An empty private folder beside the workspace, for the agent's temporary files. Claude Code
    /// puts sockets here, so its sandbox fails to start if the path has a space, a quote or a
    /// comma, or is over about 70 bytes long.
    pub temporary: &'a Path,
    /// The person's home folder, which is hidden.
    pub home: &'a Path,
    /// What commands may read, there or elsewhere: interpreters, libraries and the agent itself.
    pub programs: &'a [PathBuf],
    /// What the agent must not read. The workspace and the temporary folder may be inside these.
    pub hidden: &'a [PathBuf],
    /// Plugin folders inside the workspace. Codex loads only those in its
    /// [`Agent::skills_folder`], and only their skills.
    pub plugins: &'a [PathBuf],
    /// The name of the skill under test, which is also its folder's.
    pub skill: &'a str,
    /// The model to use in place of the person's own choice.
    pub model: Option<&'a str>,
    /// The cost in dollars at which the agent stops. Codex has no such limit.
    pub max_cost: Option<f64>,
}

impl Agent {
    /// Returns the folder of a workspace from which the agent loads skills.
    pub fn skills_folder(self) -> &'static str {
        match self {
            Self::Claude => ".claude/skills",
            Self::Codex => ".agents/skills",
        }
    }

    /// The name of the agent's program, by which users choose it.
    pub fn program(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
        }
    }

    /// Returns where the agent keeps the person's things. `variable` looks up an environment variable.
    pub fn own_files(self, home: &Path, variable: impl Fn(&str) -> Option<String>) -> OwnFiles {
        let (moved_by, folder, settings, login, sessions) = match self {
            Self::Claude => {
                ("CLAUDE_CONFIG_DIR", ".claude", "settings.json", ".credentials.json", "projects")
            }
            Self::Codex => ("CODEX_HOME", ".codex", "config.toml", "auth.json", "sessions"),
        };
        let moved = variable(moved_by).filter(|path| !path.is_empty());
        let folder = moved.map_or_else(|| home.join(folder), PathBuf::from);
        let [settings, login, sessions, plugins] =
            [settings, login, sessions, "plugins"].map(|name| folder.join(name));
        let helpers = folder.join(if self == Self::Claude { "shell-snapshots" } else { "tmp" });
        OwnFiles { settings, login, sessions, plugins, helpers }
    }

    /// Reads the file [`OwnFiles::settings`].
    pub fn read_settings(self, bytes: &[u8]) -> Result<Value> {
        let text = decode(bytes)?;
        let settings = match self {
            _ if text.trim().is_empty() => Ok(Value::Null),
            Self::Claude => serde_json::from_str(&text).map_err(|why| why.to_string()),
            // The full message quotes the line, which may hold a key.
            Self::Codex => toml_edit::de::from_str(&text).map_err(|why| why.message().to_owned()),
        };
        settings.map_err(|why| {
            Error::new(Problem::Invalid, why, format!("correct it, so that {self} can read it too"))
        })
    }

    /// Returns how to run the agent on a task, in its sandbox. Start it in the workspace, with the
    /// prompt on standard input. Fails if the sandbox cannot be told the workspace's path.
    pub fn for_task(self, run: &TaskRun<'_>, setup: &Setup) -> Result<Launch> {
        let folders = Folders::of(run)?;
        Ok(match self {
            Self::Claude => claude::for_task(run, &folders, setup),
            Self::Codex => codex::for_task(run, &folders, setup),
        })
    }

    /// Returns how to use the agent as a plain model, with no tools and no skills. Start it in an
    /// empty folder, with the question on standard input. The question must not begin with `/`,
    /// which Claude Code takes for a command.
    pub fn for_question(self, system: &str, model: Option<&str>, setup: &Setup) -> Launch {
        match self {
            Self::Claude => claude::for_question(system, model, setup),
            Self::Codex => codex::for_question(system, model, setup),
        }
    }
}

impl FromStr for Agent {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        [Self::Claude, Self::Codex].into_iter().find(|agent| agent.program() == name).ok_or_else(
            || {
                let message = format!("{name:?} is not an agent that evoledger can run");
                Error::new(Problem::Invalid, message, "use claude or codex")
            },
        )
    }
}

impl Launch {
    fn flag(&mut self, flag: &str) {
        self.arguments.push(flag.to_owned());
    }

    /// Adds `--name=value`. As one word, a value that begins with a dash is not taken for a flag.
    fn option(&mut self, name: &str, value: impl fmt::Display) {
        self.arguments.push(format!("{name}={value}"));
    }

    fn variable(&mut self, name: &str, value: &str) {
        self.variables.push((name.to_owned(), value.to_owned()));
    }
}

/// Leaves out the variables' values, so that a log cannot hold a key.
impl fmt::Debug for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.variables.iter().map(|(name, _)| name).collect();
        f.debug_struct("Launch")
            .field("arguments", &self.arguments)
            .field("variables", &names)
            .finish()
    }
}

#[cfg(test)]
mod tests;

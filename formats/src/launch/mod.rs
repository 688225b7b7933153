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

use serde::Serialize;
use serde_json::Value;

use self::folders::Folders;
use crate::error::{Error, Problem, Result};

/// An agent that can be run. It is written, and parsed, as the name of its program.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Agent {
    /// Claude Code.
    Claude,
    /// Codex.
    Codex,
}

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
    /// The content of their [`Agent::settings_file`], with TOML turned into JSON. Only the login,
    /// the provider and the choice of model are taken from it.
    pub settings: Value,
    /// The `SKILL.md` of each skill in their home. Codex has no switch for all of these, and offers
    /// any that is not listed here. Claude Code does not need the list.
    pub skills: Vec<PathBuf>,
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
    /// The person's home folder. Commands may read it, for the interpreters and libraries in it.
    pub home: &'a Path,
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

    /// Returns where the person's settings are. `variable` looks up an environment variable.
    pub fn settings_file(self, home: &Path, variable: impl Fn(&str) -> Option<PathBuf>) -> PathBuf {
        let (moved_by, folder, file) = match self {
            Self::Claude => ("CLAUDE_CONFIG_DIR", ".claude", "settings.json"),
            Self::Codex => ("CODEX_HOME", ".codex", "config.toml"),
        };
        let moved = variable(moved_by).filter(|path| !path.as_os_str().is_empty());
        moved.unwrap_or_else(|| home.join(folder)).join(file)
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

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
        })
    }
}

impl FromStr for Agent {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        [Self::Claude, Self::Codex].into_iter().find(|agent| agent.to_string() == name).ok_or_else(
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

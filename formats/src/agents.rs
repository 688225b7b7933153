//! What each agent loads, from where, and which copy wins.
//!
//! `tests/e2e/loading.rs` holds the rows for Claude Code and Codex against the real programs. Other
//! agents' folders are taken from their documentation, and are only used to find roots.

use std::ffi::OsStr;
use std::fmt;
use std::path::Path;

use evoledger_schemas::MAIN_FILE;
use serde::{Deserialize, Serialize};

use crate::skill::FrontMatter;

/// An agent whose way of loading skills is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Agent {
    /// Claude Code.
    Claude,
    /// Codex.
    Codex,
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
        })
    }
}

/// Which files an agent loads from a folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// `NAME/SKILL.md`, and the skills and commands of a plugin at `NAME`.
    OneLevel,
    /// Any `SKILL.md` up to [`Reach::DEPTH`] folders down, unless one of those is hidden.
    Deep,
    /// Any Markdown file, as a command that is named after its path.
    Commands,
    /// Any Markdown file, as a subagent.
    Subagents,
}

/// What a [`Source`]'s folder is relative to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// The directory that the agent starts in, and each above it up to the top of the repository.
    Project,
    /// The home directory. If the variable is set, it stands for the folder's first component.
    Home(Option<&'static str>),
}

/// A folder that an agent loads from.
#[derive(Debug, Clone, Copy)]
pub struct Source {
    /// The agent.
    pub agent: Agent,
    /// What `folder` is relative to.
    pub scope: Scope,
    /// The folder.
    pub folder: &'static str,
    /// Which files in it are loaded.
    pub reach: Reach,
}

const fn source(agent: Agent, scope: Scope, folder: &'static str, reach: Reach) -> Source {
    Source { agent, scope, folder, reach }
}

const CLAUDE_HOME: Scope = Scope::Home(Some("CLAUDE_CONFIG_DIR"));

/// Every folder that a known agent loads from. Of two skills or commands with one name, Claude Code
/// loads the one from the earlier row, and Codex loads both.
pub const SOURCES: &[Source] = &[
    source(Agent::Claude, CLAUDE_HOME, ".claude/skills", Reach::OneLevel),
    source(Agent::Claude, Scope::Project, ".claude/skills", Reach::OneLevel),
    source(Agent::Claude, CLAUDE_HOME, ".claude/commands", Reach::Commands),
    source(Agent::Claude, Scope::Project, ".claude/commands", Reach::Commands),
    source(Agent::Claude, Scope::Project, ".claude/agents", Reach::Subagents),
    source(Agent::Claude, CLAUDE_HOME, ".claude/agents", Reach::Subagents),
    source(Agent::Codex, Scope::Project, ".agents/skills", Reach::Deep),
    source(Agent::Codex, Scope::Project, ".codex/skills", Reach::Deep),
    source(Agent::Codex, Scope::Home(None), ".agents/skills", Reach::Deep),
    source(Agent::Codex, Scope::Home(Some("CODEX_HOME")), ".codex/skills", Reach::Deep),
];

/// Other agents' folders in a project, in the order in which they become roots. Nearly all the rest
/// are `.NAME/skills` too, which [`is_agents_folder`] knows by its shape.
pub const OTHER_FOLDERS: &[&str] = &[
    ".cursor/skills",
    ".gemini/skills",
    ".opencode/skills",
    ".github/skills",
    ".hermes/skills",
    ".ethos/skills",
    "skills",
];

/// Where Hermes keeps skills that it has put away or has not cleared. It loads none of them.
pub const SET_ASIDE: &[&str] = &[".archive", ".hub"];

impl Agent {
    /// Whether one skill hides another of the same name.
    pub fn loads_one_per_name(self) -> bool {
        self == Self::Claude
    }

    /// Whether the agent takes a `SKILL.md` that is within its reach. `read` gives the file's bytes.
    pub fn accepts(self, is_link: bool, read: impl FnOnce() -> Vec<u8>) -> bool {
        let is_described = |bytes: Vec<u8>| {
            let front = bytes.starts_with(b"---").then(|| FrontMatter::parse(&bytes)).flatten();
            front.is_some_and(|front| front.text("description").is_some())
        };
        self == Self::Claude || (!is_link && is_described(read()))
    }
}

impl Reach {
    /// How many folders down Codex looks.
    pub const DEPTH: usize = 6;

    /// The reach that an agent has in the directory `dir`, judged by how its path ends.
    pub fn of(dir: &Path) -> Option<Self> {
        SOURCES.iter().find(|source| dir.ends_with(source.folder)).map(|source| source.reach)
    }

    /// Whether each Markdown file is loaded by itself, at any depth.
    pub fn is_of_pages(self) -> bool {
        matches!(self, Self::Commands | Self::Subagents)
    }

    /// Whether the agent looks into the folder at `path`, given that it looks into those above.
    pub fn enters(self, path: &Path) -> bool {
        let name = path.file_name().map(OsStr::to_string_lossy).unwrap_or_default();
        let depth = path.iter().count();
        match self {
            // Claude Code keeps the skills of its account in `synced`.
            Self::OneLevel => depth == 1 && name != "synced",
            Self::Deep => depth <= Self::DEPTH && !name.starts_with('.'),
            Self::Commands | Self::Subagents => name != "node_modules",
        }
    }

    /// Whether the agent loads the file at `path`.
    pub fn loads(self, path: &Path) -> bool {
        let mut folders = path.ancestors().skip(1).filter(|folder| folder.file_name().is_some());
        let is_its_kind = match self {
            Self::OneLevel => path.ends_with(MAIN_FILE) && path != Path::new(MAIN_FILE),
            Self::Deep => path.ends_with(MAIN_FILE),
            Self::Commands | Self::Subagents => path.extension().is_some_and(|it| it == "md"),
        };
        is_its_kind && folders.all(|folder| self.enters(folder))
    }

    /// The name under which the file at `path` is loaded, as far as its path tells.
    pub fn name(self, path: &Path) -> String {
        let named = match path.parent().filter(|_| path.ends_with(MAIN_FILE)) {
            Some(folder) => folder.to_owned(),
            None => path.with_extension(""),
        };
        let parts: Vec<_> = named.iter().map(OsStr::to_string_lossy).collect();
        match self {
            Self::Commands => parts.join(":"),
            _ => parts.last().map(ToString::to_string).unwrap_or_default(),
        }
    }
}

/// Whether some agent loads from the directory `dir`, judged by how its path ends.
pub fn is_agents_folder(dir: &Path) -> bool {
    let owner = dir.parent().and_then(Path::file_name).map(OsStr::to_string_lossy);
    Reach::of(dir).is_some()
        || (dir.ends_with("skills") && owner.is_some_and(|name| name.starts_with('.')))
}

/// Whether a folder of this name at the top of a repository sets up the agents that work on it.
pub fn is_agents_settings(name: &OsStr) -> bool {
    SOURCES.iter().any(|source| Path::new(source.folder).starts_with(name))
}

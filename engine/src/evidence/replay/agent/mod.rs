//! Running the real Claude Code or Codex, with the person's own login.
//!
//! `template` lays out one arm's skills, and `workspace` makes a throwaway copy of that for each
//! attempt. The arguments that confine the agent are in `evoledger_formats::launch`.

mod programs;
pub(super) mod template;
mod workspace;

use std::path::{Path, PathBuf};

use evoledger_formats::agents::{Agent, SOURCES, Scope};
use evoledger_formats::cases::Task;
use evoledger_formats::launch::{Launch, OwnFiles, Setup, TaskRun};
use evoledger_formats::secrets::{Redactor, secret_in_variable};
use evoledger_formats::transcript::{ToolCall, Turn, Work, is_loaded_by_prompt, read_turn};
use evoledger_ledger::platform;
use evoledger_schemas::limits;
use tokio::process::Command;

use self::programs::programs_of;
use self::template::Template;
use self::workspace::Workspace;
use super::journal::RunnerAnswer;
use super::process::{inherited_variables, run_to_end};
use super::settings::Replay;
use crate::error::{Error, ErrorCode, Result};
use crate::project::{Snapshot, read_file, real_path, scratch_dir};
use crate::worktree::Worktree;

/// How the names begin of the variables that lead to the project, its ledger, a signing key, or the session
/// of an agent that started this replay.
const WITHHELD_VARIABLES: &[&str] = &[
    "CLAUDECODE",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION",
    "CLAUDE_CODE_SSE",
    "CLAUDE_PROJECT_DIR",
    "EVOLEDGER_",
    "GIT_",
    "OLDPWD",
    "PG",
    "PWD",
    "SSH_",
];

/// How much of a tool call's input is kept.
const CALL_CHARS: usize = 4_000;

/// An agent's program, and how this person has set it up.
pub(crate) struct AgentProgram {
    pub(super) agent: Agent,
    setup: Setup,
    home: PathBuf,
    /// The folders that the person's programs are installed in.
    programs: Vec<PathBuf>,
    /// The folders that hold the project, the ledger, the keys or another copy of the skill.
    hidden: Vec<PathBuf>,
    settings: Replay,
    /// Whether an answer of unknown cost stops the work, because someone has set a cap.
    pub(crate) needs_cost: bool,
}

impl AgentProgram {
    pub(crate) fn new(snapshot: &Snapshot<'_>, agent: Agent, settings: &Replay) -> Result<Self> {
        if !platform::HAS_AGENT_SANDBOX {
            let message = format!("{agent} cannot be kept to a task's folder on this system");
            let hint = "replay in WSL, or with a runner of your own";
            return Err(Error::input(ErrorCode::RunnerFailed, message, hint));
        }
        let project = snapshot.project;
        let env = &project.env;
        let home = real_path(env.home.as_deref().ok_or_else(|| {
            Error::input(ErrorCode::NoHome, format!("{agent} needs its login"), "set HOME")
        })?);
        let file = agent.own_files(&home, &*env.secret).settings;
        let own_settings = file.exists().then(|| -> Result<_> {
            Ok(agent.read_settings(&read_file(&file)?).map_err(|it| it.within(file.display()))?)
        });
        let worktree = Worktree::new(snapshot);
        let at_home = worktree.loaded()?.into_iter().filter(|it| it.project_folder().is_none());
        let setup = Setup {
            settings: own_settings.transpose()?.unwrap_or_default(),
            skills: at_home.filter(|it| it.agent == agent).map(|it| it.reached).collect(),
            secret_variables: inherited_variables()
                .filter(|(name, value)| secret_in_variable(name, value).is_some())
                .map(|(name, _)| name)
                .collect(),
        };

        let mut hidden = vec![project.dir.clone(), project.ledger_dir.clone(), env.config("")];
        hidden.extend(
            project.work_tree.iter().flat_map(|it| [it.top.clone(), it.common_dir.clone()]),
        );
        hidden.extend(worktree.layouts()?.values().map(|layout| layout.dir.clone()));
        hidden.extend(SOURCES.iter().filter_map(|source| {
            let Scope::Home(variable) = source.scope else { return None };
            worktree.home_folder(source.folder, variable)
        }));
        // Cases are drafted from saved sessions, and an installed plugin has its `evals` folder.
        for agent in [Agent::Claude, Agent::Codex] {
            let OwnFiles { settings, login, sessions, plugins, .. } =
                agent.own_files(&home, &*env.secret);
            hidden.extend([settings, login, sessions, plugins]);
        }
        let hidden = hidden.iter().filter_map(|path| platform::canonicalize(path).ok()).collect();
        let programs = programs_of(agent, &home, env);
        Ok(Self {
            agent,
            setup,
            home,
            programs,
            hidden,
            settings: settings.clone(),
            needs_cost: false,
        })
    }

    /// Has the agent do `task` in a copy of `template`, spending at most `max_cost`. An error means that
    /// no call can work.
    pub(super) async fn work_on(
        &self,
        template: &Template,
        task: &Task,
        max_cost: f64,
    ) -> Result<RunnerAnswer> {
        let workspace = Workspace::new(template, task)?;
        let plugins: Vec<_> = template.plugins.iter().map(|it| workspace.dir.join(it)).collect();
        let run = TaskRun {
            workspace: &workspace.dir,
            temporary: &workspace.temporary,
            home: &self.home,
            programs: &self.programs,
            hidden: &[&self.hidden[..], std::slice::from_ref(&template.scratch)].concat(),
            plugins: &plugins,
            skill: &template.skill,
            model: self.settings.model.as_deref(),
            max_cost: Some(max_cost).filter(|cost| *cost > 0.0),
        };
        let launch = self.agent.for_task(&run, &self.setup)?;
        let turn = match self.take_turn(&launch, &workspace.dir, &task.input).await? {
            Ok(turn) => turn,
            Err(why) => return Ok(RunnerAnswer::failed(why)),
        };

        // The workspace's path differs between the arms, and would mean nothing to a later reader.
        let path = workspace.dir.to_string_lossy();
        let redactor = redactor_for(&launch);
        let clean = |text: &str| redactor.clean(&text.replace(&*path, "."), &task.input);
        let call = |call: &ToolCall| ToolCall {
            tool: call.tool.clone(),
            input: clean(&call.input).chars().take(CALL_CHARS).collect(),
            error: call.error.as_deref().map(clean),
        };
        let work = Work {
            loaded: template.is_always_loaded
                || turn.loaded.contains(&template.skill)
                || (template.has_skill
                    && is_loaded_by_prompt(self.agent, &task.input, &template.skill)),
            calls: turn.calls.iter().map(call).collect(),
            files: workspace.written(task).map(|(name, text)| (name, clean(&text))).collect(),
        };
        Ok(RunnerAnswer { work: Some(work), ..self.answer_of(turn, clean)? })
    }

    /// Asks the agent as a plain model, with no tools and no skills.
    pub(crate) async fn ask(&self, system: &str, question: &str) -> Result<RunnerAnswer> {
        let empty = scratch_dir()?;
        let launch = self.agent.for_question(system, self.settings.model.as_deref(), &self.setup);
        match self.take_turn(&launch, empty.path(), question).await? {
            Ok(turn) => self.answer_of(turn, |text| redactor_for(&launch).clean(text, question)),
            Err(why) => Ok(RunnerAnswer::failed(why)),
        }
    }

    async fn take_turn(
        &self,
        launch: &Launch,
        dir: &Path,
        prompt: &str,
    ) -> Result<Result<Turn, String>> {
        let program = self.agent.program();
        let mut command = Command::new(program);
        for (name, _) in inherited_variables() {
            if WITHHELD_VARIABLES.iter().any(|start| name.starts_with(start)) {
                command.env_remove(name);
            }
        }
        command.args(&launch.arguments).envs(launch.variables.iter().cloned()).current_dir(dir);
        let ended = run_to_end(&mut command, prompt, self.settings.patience(), limits::FILE_BYTES);
        let ended = ended.await.map_err(|error| {
            let hint = format!("install {}, and put `{program}` on your PATH", self.agent);
            Error::input(ErrorCode::RunnerFailed, format!("cannot start {program}: {error}"), hint)
        })?;
        // Dropping `ended` ends whatever the agent left running.
        Ok(ended.map(|ended| read_turn(self.agent, &ended.output, &ended.errors)))
    }

    /// Fails if the turn shows that no other can work, or if its cost is needed and unknown.
    fn answer_of(&self, turn: Turn, clean: impl Fn(&str) -> String) -> Result<RunnerAnswer> {
        let stop = |problem: &str, hint: &str| {
            let message = format!("{} cannot be used: {problem}", self.agent);
            Error::input(
                ErrorCode::RunnerFailed,
                message,
                format!("{hint}; answers so far are saved"),
            )
        };
        let priced = turn
            .tokens
            .and_then(|(input, output)| self.settings.price_of(input as f64, output as f64));
        let cost = turn.cost.into_iter().chain(priced).reduce(f64::max);
        let output = turn.answer.as_deref().map(&clean).map_err(|why| clean(why));
        match &output {
            Err(why) if turn.is_fatal => {
                let program = self.agent.program();
                Err(stop(
                    why,
                    &format!(
                        "check that `{program}` is up to date and logged in, and that its sandbox works"
                    ),
                ))
            }
            Ok(_) if cost.is_none() && self.needs_cost => Err(stop(
                "it reports no cost, so the cost cap cannot be applied",
                "give --input-price and --output-price, which are 0 on a flat rate",
            )),
            _ => {
                let model = turn.model.filter(|model| Some(model) != self.settings.model.as_ref());
                let caveats = model.map(|model| format!("{} used the model {model}", self.agent));
                Ok(RunnerAnswer {
                    cost,
                    caveats: caveats.into_iter().collect(),
                    ..RunnerAnswer::of(output)
                })
            }
        }
    }
}

fn redactor_for(launch: &Launch) -> Redactor {
    Redactor::for_variables(inherited_variables().chain(launch.variables.iter().cloned()))
}

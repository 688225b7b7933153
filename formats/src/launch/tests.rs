//! How paths and the person's settings reach the arguments. Whether the agents obey those arguments
//! can only be tested by running them.

use serde_json::json;

use super::*;

fn run(hidden: &[PathBuf]) -> TaskRun<'_> {
    TaskRun {
        workspace: Path::new("/runs/a/work"),
        temporary: Path::new("/runs/a/tmp"),
        home: Path::new("/home/ann"),
        programs: &[],
        hidden,
        plugins: &[],
        skill: "pdf",
        model: None,
        max_cost: None,
    }
}

fn value<'a>(launch: &'a Launch, start: &str) -> Option<&'a str> {
    launch.arguments.iter().find_map(|argument| argument.strip_prefix(start))
}

#[test]
fn an_agent_is_named_as_its_program() {
    assert_eq!("codex".parse::<Agent>().ok(), Some(Agent::Codex));
    assert_eq!(json!(Agent::Claude), json!(Agent::Claude.program()));
    assert!("Claude Code".parse::<Agent>().is_err());
}

#[test]
fn only_programs_can_be_read_in_the_home() -> Result<()> {
    let in_home = |paths: &[&str]| -> Vec<_> {
        paths.iter().map(|it| Path::new("/home/ann").join(it)).collect()
    };
    let path = in_home(&[
        "",
        "bin",
        ".local/bin",
        ".cargo/bin",
        ".pyenv/shims",
        "project/.venv/bin",
        "/bin",
        "/usr/bin",
    ]);
    let programs = program_folders(Path::new("/home/ann"), &path);
    let folders = Folders::of(&TaskRun { programs: &programs, ..run(&in_home(&["project"])) })?;
    let may_read = |path: &PathBuf| folders.programs.iter().any(|dir| path.starts_with(dir));
    let needed =
        ["bin/x", ".local/bin/x", ".pyenv/versions/3/bin/python", ".rustup/x", "/usr/lib/x"];
    assert!(in_home(&needed).iter().all(may_read));
    let own = ["x", ".cargo/credentials.toml", ".local/share/keyrings/x", "project/.venv/bin/x"];
    assert!(!in_home(&own).iter().any(may_read));
    Ok(())
}

#[test]
fn a_path_that_reads_as_a_pattern_is_hidden_with_its_parent_and_cannot_be_a_workspace() -> Result<()>
{
    let hidden = ["/srv/[old]/project", "/home", "/runs", "/runs/b"].map(PathBuf::from);
    let folders = Folders::of(&run(&hidden))?;
    assert_eq!(folders.hidden, ["/home", "/runs", "/srv"]);
    assert!(Folders::of(&TaskRun { workspace: Path::new("/a*/work"), ..run(&[]) }).is_err());
    Ok(())
}

#[test]
fn quotes_and_dashes_stay_data() -> Result<()> {
    let hidden = [PathBuf::from("/a\"=\"write\",\n(b)")];
    let task = Agent::Codex.for_task(&run(&hidden), &Setup::default())?;
    let profile = value(&task, "--config=permissions.evoledger=").unwrap_or_default();
    assert!(profile.contains(r#""/a\"=\"write\",\n(b)"="deny""#), "{profile}");

    let question = Agent::Claude.for_question("--tools", Some("-x"), &Setup::default());
    assert_eq!(value(&question, "--system-prompt="), Some("--tools"));
    assert_eq!(value(&question, "--model="), Some("-x"));
    Ok(())
}

#[test]
fn only_the_login_is_carried_over_and_no_key_is_an_argument() -> Result<()> {
    let claude = json!({
        "apiKeyHelper": "get-key",
        "model": ["dropped"],
        "sandbox": {"excludedCommands": ["dropped"]},
        "env": {"ANTHROPIC_AUTH_TOKEN": "s3cret", "GITHUB_TOKEN": "dropped"},
    });
    let codex = json!({
        "model_provider": "a.b",
        "model_providers": {"a.b": {
            "auth": {"command": "get-key"},
            "experimental_bearer_token": "s3cret",
            "http_headers": {"X-Key": "s3cret"},
        }},
        "mcp_servers": {"dropped": {}},
    });
    for (agent, settings) in [(Agent::Claude, claude), (Agent::Codex, codex)] {
        let launch = agent.for_task(&run(&[]), &Setup { settings, ..Setup::default() })?;
        let shown = format!("{launch:?}");
        assert!(shown.contains("get-key") && !shown.contains("s3cret"), "{shown}");
        assert!(!shown.contains("dropped") && !shown.contains("GITHUB_TOKEN"), "{shown}");
        assert!(launch.variables.iter().any(|(_, value)| value == "s3cret"));
    }
    Ok(())
}

#[test]
fn claude_is_restricted_when_it_has_a_plugin() -> Result<()> {
    let plugins = [PathBuf::from("/runs/a/work/kit")];
    let launch =
        Agent::Claude.for_task(&TaskRun { plugins: &plugins, ..run(&[]) }, &Setup::default())?;
    assert_eq!(value(&launch, "--restricted"), Some(""));
    Ok(())
}

//! What `status` says that an agent loads, against what the real agent offers its model.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::shell::{Shell, text};

/// Writes a skill or a command whose description is its own path, so that it is known when offered.
fn write_page(shell: &Shell, path: &str, keys: &str) {
    let name =
        path.trim_end_matches("/SKILL.md").rsplit('/').next().unwrap().trim_end_matches(".md");
    let name = name.trim_start_matches('.');
    shell.write(path, format!("---\nname: {name}\ndescription: {path}\n{keys}---\nText.\n"));
}

/// A project with each shape that an agent treats in a way of its own.
fn project() -> Shell {
    let shell = Shell::empty();
    shell.sh("git init -q -b main");
    for root in [".claude/skills", ".agents/skills"] {
        for folder in [
            "plain",
            "pdf",
            "category/deeper",
            "pdf-workspace/skill-snapshot",
            "plain/node_modules/lib",
            "node_modules/top",
            ".archive/old",
            ".hub/quarantine/held",
            ".hidden",
            "a/b/c/d/e/six",
            "a/b/c/d/e/f/seven",
            "kit/skills/inner",
            "synced",
        ] {
            write_page(&shell, &format!("{root}/{folder}/SKILL.md"), "");
        }
        write_page(&shell, &format!("{root}/flat.md"), "");
        write_page(&shell, &format!("{root}/lower/skill.md"), "");
        write_page(&shell, &format!("{root}/keyed/SKILL.md"), "argument-hint: FILE\n");
        write_page(&shell, &format!("{root}/linked/SKILL.md"), "");
        shell.write(&format!("{root}/kit/.claude-plugin/plugin.json"), r#"{"name": "kit"}"#);
        write_page(&shell, &format!("{root}/kit/commands/run.md"), "");
        shell.sh(&format!("mkdir -p docs/{root}; mv {root}/linked/SKILL.md docs/{root}/linked.txt; ln -s ../../../docs/{root}/linked.txt {root}/linked/SKILL.md"));
    }
    for path in [
        ".agents/skills/shared/SKILL.md",
        ".codex/skills/codex-only/SKILL.md",
        ".kiro/skills/kiro-only/SKILL.md",
        "plugins/uninstalled/skills/shop/SKILL.md",
        "pkg/web/.claude/skills/web/SKILL.md",
        "pkg/web/.agents/skills/web/SKILL.md",
        ".claude/commands/git/commit.md",
        ".claude/commands/plain.md",
        "../home/.claude/skills/pdf/SKILL.md",
        "../home/.agents/skills/pdf/SKILL.md",
    ] {
        write_page(&shell, path, "");
    }
    shell.write(".agents/skills/undescribed/SKILL.md", "---\nname: undescribed\n---\nText.\n");
    shell.sh("ln -s ../../.agents/skills/shared .claude/skills/shared");
    let trusted = json!({"projects": {shell.sh("pwd -P"): {"hasTrustDialogAccepted": true}}});
    shell.write("../home/.claude.json", trusted.to_string());
    shell.json("init");
    shell
}

/// The descriptions, and so the paths, of what an agent offers when it starts in `cwd`.
fn offered(shell: &Shell, agent: &str, cwd: &str) -> Vec<String> {
    let mut run = shell.python("clients/real_agents.py");
    run.args(["offered", agent, "--cwd"])
        .arg(shell.path(cwd))
        .arg("--home")
        .arg(shell.dir.path().join("home"));
    let output = run.output().unwrap();
    assert!(output.status.success(), "{}", text(&output.stderr));
    let skills: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
    skills.iter().map(|skill| skill["description"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn status_agrees_with_the_real_claude_code_and_codex() {
    let shell = project();
    let (roots, status) = (shell.json("root"), shell.json("status"));
    let path_of = |row: &Value| {
        let root =
            roots.as_array().unwrap().iter().find(|root| root["name"] == row["root"]).unwrap();
        format!("{}/{}", root["path"].as_str().unwrap(), row["path"].as_str().unwrap())
    };
    let rows = status.as_array().unwrap();
    for agent in ["claude", "codex"] {
        let loads = |row: &&Value| row["agents"].as_array().unwrap().contains(&json!(agent));
        let mut ours: BTreeSet<_> = rows.iter().filter(loads).map(path_of).collect();
        // The project's own skills are what the ledger speaks for; the home's only shadow them.
        ours.insert(format!(
            "../home/{}/skills/pdf/SKILL.md",
            if agent == "claude" { ".claude" } else { ".agents" }
        ));

        let files = [offered(&shell, agent, ""), offered(&shell, agent, "pkg/web")].concat();
        let row_of = |file: String| {
            let around = rows
                .iter()
                .map(path_of)
                .filter(|path| std::path::Path::new(&file).starts_with(path));
            around.max_by_key(String::len).unwrap_or(file)
        };
        assert_eq!(files.into_iter().map(row_of).collect::<BTreeSet<_>>(), ours, "{agent}");
    }
    let unclean = rows.iter().filter(|row| row["state"] != "clean");
    assert_eq!(
        unclean
            .map(|row| format!("{} {}", row["state"].as_str().unwrap(), path_of(row)))
            .collect::<Vec<_>>(),
        [
            "shadowed .claude/skills/pdf",
            "shadowed .claude/commands/plain.md",
            "stray .agents/skills/node_modules/top",
            "stray .agents/skills/pdf-workspace/skill-snapshot",
            "stray .agents/skills/plain/node_modules/lib",
        ]
    );
    assert_eq!(shell.run("status --check").status.code(), Some(3));
}

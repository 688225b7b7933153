//! The docs say what the product does.

use std::fs;

use evoledger_schemas::{json_schemas, limits};

use crate::shell::{Shell, repository, text};

fn doc(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

/// The lines of a help text under one of its headings.
fn section<'a>(help: &'a str, heading: &str) -> impl Iterator<Item = &'a str> {
    let lines = help.lines().skip_while(move |line| *line != heading).skip(1);
    lines.take_while(|line| !line.is_empty())
}

fn reference(shell: &Shell, command: &str, depth: usize, page: &mut String) {
    let help = shell.out(&format!("{command} --help"));
    let global: String =
        section(&help, "Global options:").map(|line| format!("{line}\n")).collect();
    let shown = if depth == 0 {
        help.clone()
    } else {
        help.replace(&format!("\nGlobal options:\n{global}"), "")
    };
    assert!(depth != 1 || help.contains("Example"), "`{command} --help` has no example");
    *page += &format!("\n## {}\n\n```text\n{shown}```\n", format!("evoledger {command}").trim());
    // At the top, the commands stand under several headings, before the options.
    let grouped = help.lines().take_while(|line| depth == 0 && *line != "Options:");
    let rows = grouped.filter(|line| line.starts_with("  ")).chain(section(&help, "Commands:"));
    let names = rows.filter_map(|line| line.split_whitespace().next());
    for name in names.filter(|name| *name != "help") {
        reference(shell, format!("{command} {name}").trim(), depth + 1, page);
    }
}

#[test]
fn the_command_reference_is_what_help_prints() {
    let mut page = "# Commands\n\nThis page is generated from `--help`. For JSON and error codes, \
                    see [scripting](scripting.md).\n"
        .to_owned();
    reference(&Shell::empty(), "", 0, &mut page);
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        fs::write(repository().join("docs/commands.md"), &page).unwrap();
    }
    assert!(doc("docs/commands.md") == page, "run: UPDATE_GENERATED=1 cargo test --test e2e docs");
}

#[test]
fn the_limits_page_gives_the_limits_in_force() {
    let mib = |bytes: u64| format!("{} MiB", bytes >> 20);
    let page = doc("docs/limits.md").replace(',', "");
    for (what, limit) in [
        ("One file", mib(limits::FILE_BYTES)),
        ("One skill", mib(limits::SKILL_BYTES)),
        ("Files in a skill", limits::SKILL_FILES.to_string()),
        ("Depth", format!("{} levels", limits::PATH_DEPTH)),
        ("A path", format!("{} bytes", limits::PATH_BYTES)),
        ("Folders", limits::ROOT_FOLDERS.to_string()),
        ("One record", mib(limits::RECORD_BYTES)),
        ("A reason", mib(limits::PROSE_BYTES)),
        ("Pieces of evidence", limits::EVIDENCE_ITEMS.to_string()),
        ("A name", format!("{} characters", limits::NAME_CHARS)),
        ("Cases in one run", limits::RUN_CASES.to_string()),
        ("Trials of one case", limits::CASE_TRIALS.to_string()),
        ("A member of", mib(limits::UNPACKED_BYTES)),
        ("Cells in", limits::TABLE_CELLS.to_string()),
        ("Values in", limits::DOCUMENT_VALUES.to_string()),
        ("One answer", mib(limits::OUTPUT_BYTES)),
        ("Questions in", limits::QUESTIONS.to_string()),
        ("Rounds in", limits::ROUNDS.to_string()),
        ("An AVOID", format!("{} characters", limits::AVOID_CHARS)),
        ("Patterns", limits::LESSONS.to_string()),
        ("Archives within", format!("{} levels", limits::ARCHIVE_DEPTH)),
        ("A bundle", format!("{} times its size", limits::BUNDLE_RATIO)),
        ("A diff", mib(limits::DIFF_BYTES)),
        ("A request id", format!("{} records", limits::RECENT_REQUESTS)),
    ] {
        let row = page.lines().find(|row| row.starts_with(&format!("| {what}")));
        assert!(row.is_some_and(|row| row.contains(&format!("| {limit} |"))), "{what}: {limit}");
    }
}

#[test]
fn the_format_page_lists_every_event() {
    let page = doc("docs/format.md");
    for path in json_schemas().keys().filter_map(|path| path.strip_prefix("events/")) {
        let kind = path.split('.').next().unwrap();
        assert!(page.contains(&format!("| `{kind}` |")), "{kind}");
    }
}

/// The README's commands, and a project that has the files which they name.
pub(crate) fn walk_through() -> (String, Shell) {
    let readme = doc("README.md");
    let section = readme.split("## Use it").nth(1).unwrap().split("\n## ").next().unwrap();
    let blocks = section.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    // That line needs a model, so `clients/replays.py` runs it.
    let script = blocks.collect::<String>().replace("evoledger replay c-1 --agent", "# ");
    let shell = Shell::empty();
    shell.write_skill(".claude/skills/pdf", "one");
    shell.write_skill("drafts/pdf", "two");
    shell.write("run.log", "an example trace");
    let rows: String = (0..8).map(|case| format!("scan-{case},fail,pass\n")).collect();
    shell.write("results.csv", format!("case,incumbent,candidate\n{rows}"));
    (script, shell)
}

#[test]
fn the_readmes_walk_through_runs() {
    let (script, shell) = walk_through();
    // Nobody is at a terminal to answer, and the teammate has a clone and a home of their own.
    let script = script.replace("evoledger share ", "evoledger share --yes ");
    let teammate = "teammate() { (cd ../theirs; HOME=$PWD/.git evoledger \"$@\"); }";
    let script = script.replace("evoledger key", "git clone -q ../remote ../theirs; teammate key");
    shell.sh("git init -q -b main; git add .claude; git commit -q -m Skills
        git clone -q --bare . ../remote; git remote add origin ../remote; git push -q -u origin main");
    let printed = shell.sh(&format!("{teammate}\n{script}teammate archive pdf -m Unused."));
    assert!(printed.contains("Verified"), "{printed}");
    assert_eq!(shell.json("why pdf")["actor"], "teammate");
}

#[test]
fn the_worked_episode_runs() {
    let page = doc("docs/episodes.md");
    let script: String =
        page.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    let shell = Shell::empty();
    shell.write_skill("skills/report", "## Gather\nRead.\n## Conclude\nList the figures.");
    shell.write_skill("drafts/report", "## Gather\nRead.\n## Conclude\nName one action.");
    let rows: String = (0..16).map(|case| format!("report-{case},0.2,0.9\n")).collect();
    shell.write("results.csv", format!("case,incumbent,candidate\n{rows}"));
    shell.json("init");
    let output = shell.program("bash").args(["-ec", &script]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    crate::terminal::assert_screen("episode", text(&output.stdout));
}

#[test]
fn the_scripting_page_lists_every_error_code() {
    let page = doc("docs/scripting.md");
    let table = page.split("## Failures").nth(1).unwrap().split("\n## ").next().unwrap();
    for code in evoledger_engine::ErrorCode::ALL {
        assert!(table.contains(&format!("`{}`", code.as_str())), "{code:?}");
    }
}

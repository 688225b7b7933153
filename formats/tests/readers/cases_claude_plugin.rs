use evoledger_formats::cases::read_cases;
use evoledger_formats::transcript::{ToolCall, Work};

use crate::cases::{assert_noted, folder, ids};
use crate::runs::assert_refused;

const CASE: &str = r#"
schema_version: "1.1"
name: notes
context: {add_dirs: [fixture]}
execution: {prompt: Write the notes., max_turns: 5}
graders:
  - {type: file_exists, name: a, path: "**/*.md"}
  - {type: regex, name: b, target: {source: file, path: out/N.md}, pattern: '^- ', flags: m, match: "count:2"}
  - {type: regex, name: c, target: {source: file, path: out/N.md}, pattern: TODO, match: not_contains}
  - {type: regex, name: d, target: files, pattern: 'out/'}
  - {type: regex, name: e, target: trace, pattern: '"name":"Read"', weight: 2}
  - {type: tool_order, name: f, before: Read, after: {tool: Write, input_match: N\.md}}
  - {type: tool_used, name: g, tool: WebFetch, min: 0, max: 0}
  - {type: regex, name: ahead, pattern: 'a(?!b)'}
  - {type: baseline, name: gold, baseline_file: gold.jsonl}
"#;

fn work(tools: [&str; 2], notes: &str) -> Work {
    let call = |tool: &str| ToolCall {
        tool: tool.into(),
        input: r#"{"file_path":"out/N.md"}"#.into(),
        error: None,
    };
    let files = [("out/N.md".into(), notes.into())].into();
    Work { loaded: true, calls: tools.map(call).into(), files }
}

#[test]
fn each_kind_of_grader_is_run_or_named() {
    let files = folder(&[("evals/n/case.yaml", CASE), ("evals/n/fixture/old.md", "Old")]);
    let suite = read_cases(&files, "evals").unwrap();
    let task = &suite.cases[0].task;
    assert_eq!(ids(&suite), ["notes"]);
    assert_eq!(task.files["fixture/old.md"].text(), Some("Old"));
    let passes = |work: Option<&Work>| -> String {
        task.outcomes("Done", work).iter().map(|o| if o.passed { '+' } else { '-' }).collect()
    };
    assert_eq!(passes(Some(&work(["Read", "Write"], "- a\n- b\n"))), "+++++++--");
    assert_eq!(passes(Some(&work(["Write", "WebFetch"], "- TODO"))), "+--+-----");
    assert_eq!(passes(Some(&work(["Write", "Read"], "[not text]"))), "+--++-+--");
    assert_eq!(passes(Some(&Work::default())), "------+--");
    assert_eq!(passes(None), "---------");
    assert_noted(&suite, "not passed: ahead (regex), gold (baseline)");
    let all_that_run = task.outcomes("Done", Some(&work(["Read", "Write"], "- a\n- b\n")));
    assert_eq!(task.score(&all_that_run), Some(0.8));
}

#[test]
fn a_case_in_markdown_is_read_from_its_folder_or_its_prompt() {
    let mut files = folder(&[
        ("SKILL.md", "---\nname: dates\n---\n"),
        ("evals/iso/prompt.md", "---\r\nruns: 2\r\n---\r\nFormat 9 June\r\n"),
        ("evals/iso/graders/README.md", "Notes"),
        ("evals/iso/graders/a.md", "---\ntype: tool_used\ntool: Skill\ninput_match: dates\n---\n"),
        ("evals/iso/graders/b.md", "---\ntype: tool_used\ntool: Skill\ninput_match: other\n---\n"),
        ("evals/iso/graders/c.md", "---\ntype: llm\n---\n\nIt is brief.\n"),
        ("evals/iso/graders/d.md", "---\ntype: regex\n---\n06-09\n"),
    ]);
    let suite = read_cases(&files, "evals/iso/").unwrap();
    assert_eq!(read_cases(&files, "evals/iso/prompt.md").unwrap(), suite);
    let task = &suite.cases[0].task;
    assert_eq!((task.input.as_str(), task.loads), ("Format 9 June", Some(true)));
    assert_eq!(task.expectations, ["It is brief."]);
    let checks: Vec<_> = task.checks.iter().map(ToString::to_string).collect();
    assert_eq!(checks, ["Skill with /other/ is used", "/06-09/ is found in the answer"]);

    files.extend(folder(&[("evals/iso/case.yaml", "context: {scaffold_script: s.sh}")]));
    assert_noted(&read_cases(&files, "evals").unwrap(), "made by a script");
    files.extend(folder(&[("evals/iso/graders/e.md", "---\ntype: llm\n")]));
    assert_refused(read_cases(&files, "evals"), "evals/iso/graders/e.md: line 1");
    assert_refused(read_cases(&files, "elsewhere"), "no cases at elsewhere");
}

//! What people and other tools write.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::path::Path;

use evoledger_formats::agents::Agent;
use evoledger_formats::document::{Field, yaml_scalar};
use evoledger_formats::evals::{EvalFiles, Paired};
use evoledger_formats::gene::Gene;
use evoledger_formats::skill::{FrontMatter, Merge};
use evoledger_formats::{
    cases, episode, findings, hook, lock, plugin, secrets, skill, text, transcript,
};
use evoledger_schemas::{BlobHash, Manifest, Node, Place};
use serde_json::{Value, json};

/// Cuts an input at its first form feeds, for a parser that takes several.
fn parts<const N: usize>(input: &[u8]) -> [&[u8]; N] {
    let mut parts = input.splitn(N, |byte| *byte == b'\x0c');
    std::array::from_fn(|_| parts.next().unwrap_or(input))
}

/// A version that has `bytes` at each of `paths`.
fn version(paths: &[&str], bytes: &[u8]) -> Manifest {
    let file = Node::File { blob: BlobHash::of(bytes), exec: false };
    Manifest::new(paths.iter().map(|path| (path.parse().unwrap(), file.clone())).collect()).unwrap()
}

pub(crate) fn results(input: &[u8]) {
    let how = EvalFiles::default();
    let [old, new] = parts(input).map(Vec::from);
    let _ = Paired::from_file((Path::new("results"), input.into()), &how, None);
    let _ = Paired::from_arms((Path::new("old"), old), (Path::new("new"), new), &how, None);
}

pub(crate) fn cases(input: &[u8]) {
    let [first, second] = parts(input);
    let paths =
        ["cases.yaml", "cases.csv", "evals/evals.json", "evals/a/case.yaml", "evals/b/prompt.md"];
    for path in paths {
        let beside = ["SKILL.md", "tests.yaml", "evals/b/graders/one.md"].map(|it| (it, second));
        let files = beside.into_iter().chain([(path, first)]);
        let files: BTreeMap<_, _> =
            files.map(|(path, it)| (path.to_owned(), it.to_vec())).collect();
        let _ = cases::read_cases(&files, path);
        let _ = cases::own_cases(&files);
    }
}

pub(crate) fn forms(input: &[u8]) {
    let _ = (episode::Intake::parse(input), episode::Contract::parse(input));
    let _ = (episode::Answer::parse(input), episode::Question::parse(input));
    let _ = (episode::Attribution::parse(input), Gene::parse(input), lock::read_lock(input));
    let _ = (plugin::declared_name(input), plugin::local_plugins(input));
    let _ = findings::read_sarif(input, &["SKILL.md", "scripts/run.sh"]);
    let _ = [Agent::Claude, Agent::Codex].map(|agent| agent.read_settings(input));
    // A form takes the text `null` for no value, since models write it so.
    if let Some(text) = str::from_utf8(input).ok().filter(|text| *text != "null") {
        let written = format!("value: {}\nafter: it\n", yaml_scalar(text));
        let mut form = Field::parse(written.as_bytes()).unwrap().form().unwrap();
        let read = form.take(&["value"]).unwrap().optional().unwrap().unwrap_or_default();
        assert_eq!(read.trim(), text.trim(), "{written}");
    }
}

pub(crate) fn skill(input: &[u8]) {
    let [base, live, draft] = parts(input);
    let [old, new] = [base, live].map(text::decode_lossy);
    let place = json!({"root": "skills", "path": "pdf", "form": "folder"});
    let place: Place = serde_json::from_value(place).unwrap();
    skill::lint(&version(&["SKILL.md"], base), Some(base), &place);
    skill::changed_sections(&old, &new);
    skill::kept_lines(&old, &new);
    skill::with_name(base, "pdf", "forms");
    skill::with_description(&old, &new);
    FrontMatter::parse(base).map(|front| front.tools("allowed-tools"));
    Gene::problems_in(base);
    Gene::in_skill(base).map(|gene| gene.in_place_of(live));
    skill::merge_text(base, live, draft);
    if let Merge::Clean(merged) = skill::merge_text(base, base, draft) {
        assert_eq!(text::decode_lossy(&merged).trim(), text::decode_lossy(draft).trim());
    }
}

pub(crate) fn findings(input: &[u8]) {
    const PATHS: &[&str] = &[
        "SKILL.md",
        "run.sh",
        ".mcp.json",
        "hooks/hooks.json",
        ".claude-plugin/plugin.json",
        "package.json",
        "agents/openai.yaml",
    ];
    let sides: [_; 2] = parts(input);
    let read =
        |blob| sides.iter().find(|it| BlobHash::of(it) == blob).map(|it| it.to_vec()).ok_or(());
    let [old, new] = sides.map(|side| version(PATHS, side));
    findings::in_change(&Manifest::default(), &old, read).unwrap();
    let found = findings::in_change(&old, &new, read).unwrap();
    assert!(old != new || found.is_empty(), "no change has no findings");
}

pub(crate) fn sessions(input: &[u8]) {
    let said = String::from_utf8_lossy(input);
    hook::Call::read(input);
    for tool in ["Bash", "apply_patch"] {
        let call = json!({"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": {"command": said}});
        hook::Call::read(call.to_string().as_bytes());
    }
    let _ = [Agent::Claude, Agent::Codex].map(|agent| transcript::read_turn(agent, &said, &said));
    let _ = transcript::read_on(Cursor::new(input), Default::default());
    transcript::past_tasks(input, "pdf");
    transcript::unpack_transcript(input.into(), &["a".into()].into());
}

pub(crate) fn secrets(input: &[u8]) {
    let said = String::from_utf8_lossy(input);
    secrets::tokens_in_blob(input);
    secrets::redacted(input, |_| false);
    secrets::without_credentials(&said);
    secrets::Needle::new("pass word/1").search(input);
    secrets::Redactor::for_server(Some("an-example-key"), "https://example.org").clean(&said, "");
    text::inert(&text::visible(&said));
    if let Ok(value) = serde_json::from_str::<Value>(&said) {
        assert_eq!(serde_json::from_str::<Value>(&secrets::veiled(&said)).unwrap(), value);
    }
}

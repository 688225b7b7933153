//! What happens in the demo.

use evoledger_engine::ErrorCode;

use super::Stage;
use crate::failure::Outcome;

const RELEASE_NOTES: &str = "\
---
name: release-notes
description: Writes release notes from merged pull requests.
---
List every merged pull request.
Group them by area.
Keep each entry to one line.
Link each entry to its pull request.
";

const PDF: &str = "\
---
name: pdf
description: Fills in PDF forms.
allowed-tools: Read
---
Read the form's fields with scripts/fields.sh.
Fill in only the fields that the user gave.
";

const TRIAGE: &str = "\
---
name: triage
description: Sorts new bug reports.
---
Ask for a way to reproduce the bug before anything else.
";

const FIELDS: &str = "#!/bin/sh\npdftk \"$1\" dump_data_fields\n";

/// Drafts of the triage skill, each with a pass (1) or a fail (0) for both arms on 31 bug reports.
/// The first one's mean goes up too, by no more than luck would give.
const SCORED: [(&str, &str, &str, &str); 3] = [
    ("c-5", "Be thorough.", "0110110101101001011010101001010", "1110111100101101011010111000011"),
    (
        "c-6",
        "Close any report that has no screenshot.",
        "0110110101101001011010101001010",
        "1010000001000001001000000000000",
    ),
    (
        "c-7",
        "Search for duplicates, and link them.",
        "0110110101101001011010101001010",
        "1111111111111111011111111111111",
    ),
];

const FACTS: &str = "\
recurs: On all 12 forms that have a checkbox, and on no other.
followed: Yes. The trace shows each step, in order.
inputs: No. The form reader exits with an error on a checkbox, and lists no fields.
";

const JUDGEMENTS: &str = "\
purpose: Send the form on without checking each field.
judged: Really bad. The form comes out blank.
rule: On every form.
preserve: Never guess a value.
";

const CAUSES: &str = "\
causes:
  skill: {finding: ruled_out, evidence: The same steps fill in every other form.}
  routing: {finding: ruled_out, evidence: The pdf skill was loaded in all 12 runs.}
  tool: {finding: blamed, evidence: The form reader fails on these forms with no agent involved.}
  data: {finding: ruled_out, evidence: The forms open in a viewer.}
  model: {finding: ruled_out, evidence: Given the fields by hand it fills them in.}
  evaluator: {finding: ruled_out, evidence: The output is blank.}
  execution: {finding: ruled_out, evidence: It fails every time.}
action: repair
owner: example-platform-team
reason: More instructions cannot make it read a checkbox.
";

/// Marks out of ten for both arms, on 30 other reports.
fn graded() -> String {
    let marks =
        "564736485573645376456384564736".chars().zip("796859777984859575898697896959".chars());
    let rows = marks.enumerate().map(|(n, (old, new))| format!("recent-{n:02},0.{old},0.{new}\n"));
    format!("case,incumbent,candidate\n{}", rows.collect::<String>())
}

/// A request for a longer skill, which turns out to need none.
fn diagnose(stage: &Stage) -> Outcome {
    stage.scene("Someone asks for more instructions. First: should the skill change at all?")?;
    for (name, text) in [("facts", FACTS), ("judgements", JUDGEMENTS), ("causes", CAUSES)] {
        stage.write(&format!("drafts/{name}.yaml"), text)?;
    }
    stage.run("member add example-agent --role agent")?;
    stage.run(
        "episode open --skill pdf --objective 'Tell it how to do checkboxes.' --problem 'Some \
         forms come out blank.'",
    )?;
    stage.run("episode answer e-1 --file drafts/facts.yaml --as example-agent")?;
    stage.refused(
        ErrorCode::NotPermitted,
        "episode answer e-1 purpose 'To be thorough.' --as example-agent",
    )?;
    stage.run("episode answer e-1 --file drafts/judgements.yaml")?;
    stage.run("episode attribute e-1 drafts/causes.yaml --as example-agent")?;

    stage.scene("So: repair the tool, leave the skill")?;
    stage.refused(
        ErrorCode::WrongComponent,
        "propose drafts/pdf.md --episode e-1 --as example-agent",
    )?;
    stage.run("episode repaired e-1 --link https://example.com/tools/pull/7")?;
    stage.run("why e-1")
}

pub(super) fn tell(stage: &Stage) -> Outcome {
    stage.scene("A project with three skills starts a ledger")?;
    stage.write(".claude/skills/release-notes/SKILL.md", RELEASE_NOTES)?;
    stage.write(".claude/skills/pdf/SKILL.md", PDF)?;
    stage.write(".claude/skills/pdf/scripts/fields.sh", FIELDS)?;
    stage.write(".claude/skills/triage.md", TRIAGE)?;
    stage.run("init --name example-reviewer")?;
    stage.run("policy set release-notes --rule review --reason 'This skill has no evals.'")?;

    stage.scene("Overnight, agents draft three changes")?;
    stage.write(
        "drafts/breaking-first.md",
        &RELEASE_NOTES.replace("List every", "Put breaking changes first.\nList every"),
    )?;
    stage.write(
        "drafts/credit.md",
        &format!("{RELEASE_NOTES}Thank first-time contributors by name.\n"),
    )?;
    stage.write(
        "drafts/pdf.md",
        &(PDF.replace("Read\n", "Read Bash(ocrmypdf:*)\n") + "Run OCR on every file first.\n"),
    )?;
    stage.write("drafts/run-118.log", "example trace: form scan-07.pdf has no text layer\n")?;
    stage.run(
        "propose drafts/breaking-first.md --origin nightly -m 'Readers missed a breaking change.'",
    )?;
    stage.run("propose drafts/credit.md --origin chat -m 'A maintainer asked for it.'")?;
    stage.run(
        "propose drafts/pdf.md --origin eval -m 'Scanned forms fail.' --evidence \
         drafts/run-118.log",
    )?;
    stage.run("list")?;

    stage.scene("A reviewed promotion")?;
    stage.run("approve c-1 --reason 'Read the diff; this is how we order them.'")?;

    stage.scene("The other draft of that skill is now stale, and no flag gets it through")?;
    stage.refused(ErrorCode::Stale, "approve c-2 --override 'Looks fine.'")?;
    stage.run("rebase c-2")?;

    stage.scene("Without evidence, a change goes live only by override, and the record says so")?;
    stage.run("show c-3")?;
    stage.refused(ErrorCode::OverrideRequired, "approve c-3")?;
    stage.run("approve c-3 --override 'A customer is blocked; evals to follow.'")?;

    stage.scene("It was a mistake, so it is rolled back")?;
    stage.run("rollback pdf --reason 'OCR made every form slow.'")?;

    stage
        .scene("With evidence, the gate says whether a gain is real. These scores are scripted")?;
    for (id, line, before, after) in SCORED {
        stage.write(&format!("drafts/{id}.md"), &format!("{TRIAGE}{line}\n"))?;
        let rows = before.chars().zip(after.chars()).enumerate();
        let rows: String =
            rows.map(|(n, (old, new))| format!("report-{n:02},{old},{new}\n")).collect();
        stage.write(&format!("drafts/{id}.csv"), &format!("case,incumbent,candidate\n{rows}"))?;
        stage.run(&format!("propose drafts/{id}.md --origin nightly"))?;
        stage.run(&format!(
            "score {id} drafts/{id}.csv --trigger report-00 --caveat 'Scripted for the demo.'"
        ))?;
    }
    stage.run("reject c-6")?;
    stage.run("approve c-7")?;

    diagnose(stage)?;

    stage.scene("The agent's next draft is left for you to decide")?;
    let reworded = TRIAGE.replace(
        "a way to reproduce the bug before",
        "the version and the steps to reproduce the bug before",
    );
    stage.write(
        "drafts/c-8.md",
        &format!("{reworded}Search open and closed reports for duplicates, and link them.\n"),
    )?;
    stage.write("drafts/c-8.csv", &graded())?;
    stage.run(
        "propose drafts/c-8.md --origin nightly --as example-agent -m 'Many reports were of bugs \
         that are fixed already.'",
    )?;
    stage.run("score c-8 drafts/c-8.csv --trigger recent-00 --caveat 'Scripted for the demo.'")?;

    stage.scene("Later, an auditor asks what was live, who allowed it, and why")?;
    stage.run("why pdf --at 8")?;
    stage.run("skills --at 8")?;
    stage.run("checkout --at 8 --to past")?;
    stage.run("audit --since 2")?;
    stage.run("verify")
}

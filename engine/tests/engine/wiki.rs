//! The wiki, and what a work request carries.

use evoledger_engine::learning::NewPattern;
use evoledger_engine::transaction::Attachments;
use evoledger_engine::{Project, Receipt, Result};

use crate::world::{World, refusal, strings};

fn note(project: &Project, text: &str, skill: Option<&str>, cites: &[&str]) -> Result<Receipt> {
    let mut pattern = NewPattern::default();
    (pattern.text, pattern.skill, pattern.cites) =
        (text.into(), skill.map(Into::into), strings(cites));
    project.add_pattern(&pattern)
}

#[test]
fn a_pattern_must_cite_evidence_that_stands() {
    let world = World::new();
    let scorecard = world.score(world.draft("pdf", "two"), "a", "+-").receipt.seq;
    let (agent, seq) = (world.agent(), scorecard.to_string());
    refusal(note(&agent, "t", None, &[]), "invalid_input");
    for cite in ["c-2", "e-1", "1", "99", "a trace"] {
        refusal(note(&agent, "t", None, &[cite]), "not_found");
    }
    note(&agent, "t", None, &["c-1", &seq]).unwrap();
    world.project().void(scorecard, "wrong").unwrap();
    refusal(note(&agent, "t", None, &[&seq]), "not_found");
    assert_eq!(agent.wiki(None).unwrap().patterns[0].voided, [scorecard]);
}

#[test]
fn a_work_request_carries_what_is_relevant_and_outlives_a_rejection() {
    let world = World::new();
    let (agent, failed) = (world.agent(), world.draft("pdf", "longer"));
    for (text, skill) in [
        ("On pdf.", Some("pdf")),
        ("On docx.", Some("docx")),
        ("On any.", None),
        ("Outdated.", None),
    ] {
        note(&agent, text, skill, &["c-1"]).unwrap();
    }
    agent.retire_pattern("p-4".parse().unwrap(), "Fixed.").unwrap();
    world.project().reject(&[failed], Some("Too long.")).unwrap();
    let words = "  Never  GUESS,\r\nplease. ";
    refusal(agent.give_feedback(None, words), "not_permitted");
    world.project().give_feedback(Some("pdf"), words).unwrap();

    let lessons = world.work(world.open("")).lessons;
    assert_eq!(
        lessons.patterns.iter().map(|pattern| pattern.text.as_str()).collect::<Vec<_>>(),
        ["On pdf.", "On any."]
    );
    assert_eq!(
        (lessons.feedback[0].text.as_str(), lessons.rejections[0].reason.as_deref()),
        (words, Some("Too long."))
    );
    assert!(lessons.rejections[0].diff.contains("+longer"));
}

#[test]
fn no_work_request_holds_a_held_out_or_locked_answer_even_if_someone_quotes_it() {
    let world = World::new();
    let project = world.project();
    for (cases, lock) in [
        (
            "[{id: t, input: i, equals: open-answer, slice: trigger}, {id: h, input: i, contains: \
             'held \"answer\"'}]",
            None,
        ),
        ("[{id: l, input: i, expected: locked-answer}]", Some("q1")),
    ] {
        world.write("cases.yaml", cases);
        project
            .freeze_cases("pdf", &project.read_cases("cases.yaml".as_ref()).unwrap().cases, lock)
            .unwrap();
    }
    let quoted = "open-answer, held \"answer\", Locked-Answer";
    let id = world.contracted(&format!("success: '{quoted}'"));
    project.reject(&[world.propose_in(id, quoted).unwrap().id], Some(quoted)).unwrap();
    note(&project, quoted, None, &["c-1"]).unwrap();
    project.give_feedback(None, quoted).unwrap();

    let request = serde_json::to_string(&world.work(id)).unwrap();
    assert!(
        !request.contains("held \\\"answer") && !request.contains("Locked-Answer"),
        "{request}"
    );
    assert_eq!(request.matches("open-answer, [withheld], [withheld]").count(), 6);
    assert_eq!(project.wiki(None).unwrap().feedback[0].text, quoted);
    let mut env = world.env();
    env.agent_only = true;
    let agents = evoledger_engine::Project::open(env).unwrap();
    let told = [
        format!("{:?}", agents.episode(id).unwrap()),
        format!("{:?}", agents.show("c-1".parse().unwrap()).unwrap().timeline),
        format!("{:?}", agents.audit(&Default::default()).unwrap()),
    ];
    for text in told {
        assert!(text.contains("[withheld]") && !text.contains("Locked-Answer"), "{text}");
    }

    let id = world.open("questions: []\ninvariants: [Keep locked-answer., Keep the rest.]");
    project
        .attribute(
            id,
            &crate::episodes::attribution("skill", "action: revise\ndefects: Never locked-answer."),
            &Attachments::default(),
        )
        .unwrap();
    let template = world.work(id).template.unwrap();
    assert!(
        template.contains("suspected_cause:\n")
            && template.contains("Keep the rest.")
            && !template.contains("[withheld]"),
        "{template}"
    );
    refusal(world.draft_contract(id, "success: '[withheld]'"), "invalid_input");
}

#[test]
fn an_answer_that_is_also_the_name_of_a_finding_does_not_hide_that_from_an_agent() {
    let world = World::new();
    let first = world.draft("pdf", "two");
    world.project().reject(&[first], None).unwrap();
    let again = world.draft("pdf", "two");
    world.project().reject(&[again], None).unwrap();
    world.write("cases.yaml", "[{id: a, input: i, contains: rejected}]");
    let cases = world.project().read_cases("cases.yaml".as_ref()).unwrap().cases;
    world.project().freeze_cases("pdf", &cases, None).unwrap();
    let mut env = world.env();
    env.agent_only = true;
    let shown = evoledger_engine::Project::open(env).unwrap().show(again).unwrap();
    assert_eq!(shown.summary.findings[0].message, "these bytes were [withheld] as c-1");
}

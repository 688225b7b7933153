//! Which change brought a line, and when a text came and went.

use evoledger_engine::skills::Restoration;
use evoledger_engine::views::Direction::{self, Added, Removed};
use evoledger_engine::{CandidateId, Seq};

use crate::world::{World, at, refusal, strings};

/// The lines after the front matter, each with its candidate.
fn blamed(world: &World, skill: &str) -> Vec<(String, Option<CandidateId>)> {
    let lines = world.project().blame(skill, None, None).unwrap().lines;
    lines.into_iter().skip(4).map(|it| (it.text, it.provenance.candidate)).collect()
}

fn found(world: &World, text: &str) -> Vec<(String, Direction)> {
    let hits = world.project().search(text, false).unwrap().hits;
    hits.into_iter().map(|hit| (format!("{}/{}", hit.skill, hit.file), hit.change)).collect()
}

#[test]
fn a_line_keeps_its_decision_through_a_rename_a_rollback_and_a_restore() {
    let world = World::new();
    let second = world.promote("pdf", "one\ntwo");
    let third = world.promote("pdf", "one\ntwo\nthree");
    let before = world.project().why("pdf", None).unwrap().decision.seq;
    world.promote("pdf", "other");
    world.rollback("pdf").unwrap();
    world.project().archive(&strings(&["pdf"]), None).unwrap();
    refusal(world.project().blame("pdf", None, None), "not_live");
    let mut restoration = Restoration::default();
    restoration.skills = strings(&["pdf"]);
    world.project().restore(&restoration).unwrap();
    let rename = world.propose_with("pdf", |it| it.rename = Some("forms".into())).unwrap().id;
    world.approve(rename).unwrap();

    let expected = [("one", None), ("two", Some(second)), ("three", Some(third))];
    assert_eq!(blamed(&world, "forms"), expected.map(|(text, id)| (text.to_owned(), id)));
    let lines = world.project().blame("pdf", None, at(before)).unwrap().lines;
    let line = &lines[5];
    assert_eq!((line.line, line.provenance.actor.as_str()), (6, "example"));
    assert_eq!(line.provenance.reason, Some(format!("because of {second}")));
    assert_eq!(lines[0].provenance.seq, Seq::FIRST);
}

#[test]
fn neither_renaming_a_file_nor_changing_its_line_ends_takes_its_lines_over() {
    let world = World::new();
    world.write("skills/pdf/a.md", "first line\nsecond line\n");
    let added = world.record().seq;
    world.remove("skills/pdf/a.md");
    world.write("skills/pdf/b.md", "\u{feff}first line\r\nsecond line\r\nnew\r\n");
    let renamed = world.record().seq;
    let lines = world.project().blame("pdf", Some("b.md"), None).unwrap().lines;
    assert_eq!(Vec::from_iter(lines.iter().map(|it| it.provenance.seq)), [added, added, renamed]);
    assert_eq!(found(&world, "line\nsecond"), [("pdf/a.md".to_owned(), Added)]);
    refusal(world.project().blame("pdf", Some("a.md"), None), "not_found");
}

#[test]
fn a_search_tells_each_entry_and_exit_and_no_move() {
    let world = World::new();
    world.promote("pdf", "Force it.\none");
    world.promote("pdf", "one\nForce it.");
    world.promote("docx", "Force it.");
    world.rollback("docx").unwrap();
    world.draft("docx", "Force it. Force it.");
    let expected = [("pdf/SKILL.md", Added), ("docx/SKILL.md", Added), ("docx/SKILL.md", Removed)];
    assert_eq!(found(&world, "Force it"), expected.map(|(file, way)| (file.to_owned(), way)));
    assert_eq!(found(&world, "force IT"), []);
    assert_eq!(world.project().search("force IT", true).unwrap().hits.len(), 3);
    refusal(world.project().search(" ", false), "invalid_input");
}

#[test]
fn an_erased_version_is_not_taken_for_one_without_the_text() {
    let world = World::new();
    world.promote("pdf", "one\nPRIVATE");
    world.promote("pdf", "one\ntwo");
    let project = world.project();
    project.erase(&project.plan_erasure(Some("PRIVATE"), &[]).unwrap(), "Leaked.").unwrap();
    let search = project.search("one", false).unwrap();
    assert_eq!((search.hits.len(), search.warnings.len()), (2, 1));
    assert!(project.blame("pdf", None, None).unwrap().warnings[0].contains("may be older"));
}

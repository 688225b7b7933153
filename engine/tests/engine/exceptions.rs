//! Failed controls: which rows they are, how they are counted and signed off, and the report's first
//! sheet.

use std::path::Path;

use evoledger_engine::audit::{Anchors, ExportFormat, verify_bundle};
use evoledger_engine::learning::StatsQuery;
use evoledger_engine::skills::Restoration;
use evoledger_engine::types::{Action, Role, Timestamp};
use evoledger_engine::views::{AuditEntry, AuditFilter};
use evoledger_engine::{Approval, Project, Proposal, Seq};
use regex::Regex;

use crate::world::{World, refusal, strings};

fn only_exceptions() -> AuditFilter {
    let mut filter = AuditFilter::default();
    filter.only_exceptions = true;
    filter
}

fn exceptions(project: &Project) -> Vec<AuditEntry> {
    project.audit(&only_exceptions()).unwrap()
}

/// The text of the report's first sheet.
fn first_sheet(world: &World, filter: &AuditFilter) -> String {
    let mut page = Vec::new();
    world.project().export_to(filter, ExportFormat::Html, &mut page).unwrap();
    let page = String::from_utf8(page).unwrap();
    let sheet = page.split_once("<body>").unwrap().1.split_once("</section>").unwrap().0;
    Regex::new(r"(\s*<[^>]*>\s*)+").unwrap().replace_all(sheet, " ").into_owned()
}

#[test]
fn the_statistics_and_the_report_count_the_same_bypasses() {
    let world = World::new();
    world.project().archive(&strings(&["docx"]), None).unwrap();
    world.project().restore(&Restoration::of("docx")).unwrap();
    world.write_skill("skills/pdf", "first edit");
    world.agent().capture(&Default::default()).unwrap();
    world.record();
    world.write_skill("skills/pdf", "second edit");
    world.record();

    assert_eq!(world.project().stats(&StatsQuery::default()).unwrap().bypassed, 2);
    let sheet = first_sheet(&world, &AuditFilter::default());
    assert!(
        sheet.contains("recorded 3 3 Archived, restored or adopted 2 0")
            && sheet.contains("bypassed the gate: 2."),
        "{sheet}"
    );
}

#[test]
fn the_first_sheet_names_an_earlier_hand_edit_that_was_live_and_time_that_is_not_covered() {
    let world = World::new();
    world.write_skill("skills/pdf", "edited");
    let mut filter = AuditFilter::default();
    filter.since = Some(world.record().seq.next().into());
    assert!(first_sheet(&world, &filter).contains("still live at the start: 1. pdf (seq 2)"));

    filter.since = None;
    filter.until = Some(Timestamp::from_millis(0).into());
    let sheet = first_sheet(&world, &filter);
    assert!(sheet.contains("began after this period") && !sheet.contains("What was in force"));
}

#[test]
fn a_changes_author_cannot_sign_its_override_off() {
    let world = World::new();
    let second = world.member("second", Role::Reviewer);
    world.write_skill("drafts/pdf", "two");
    let id = second.propose(&Proposal::of("drafts/pdf")).unwrap().candidates[0].id;
    let seq = world.acting("example").approve(&Approval::of([id]).overriding("Now.")).unwrap().seq;
    refusal(second.sign_off(&[seq], "Mine is fine."), "not_permitted");
}

#[test]
fn the_first_sheet_has_the_periods_ends_and_counts_that_add_up() {
    let world = World::new();
    world.agent();
    let start = world.project().archive(&strings(&["docx"]), None).unwrap().seq.next();
    world.member("ci", Role::Evaluator);
    world.promote("pdf", "two");
    world.promote("tips", "one");
    world.project().reject(&[world.draft("pdf", "three")], None).unwrap();

    let mut filter = AuditFilter::default();
    filter.since = Some(start.into());
    let sheet = first_sheet(&world, &filter);
    for part in [
        "Went live by override 2 2 Rejections 1 0 Administration 1 0 All rows 4 2",
        "Skills 1 2: 1 added, 0 removed, 1 changed",
        "Admins example (at both) Reviewers none (at both) Agents, jobs bot bot, ci",
        "Exceptions: 2, of which 0 signed off",
        "Changes to policy and people: 1",
    ] {
        assert!(sheet.contains(part), "{part} is not in {sheet}");
    }
}

#[test]
fn only_a_person_with_no_part_in_an_exception_signs_it_off_and_a_bundle_proves_that() {
    let world = World::new();
    world.promote("pdf", "two");
    let second = world.member("second", Role::Reviewer);
    let [entry] = &exceptions(&second)[..] else { panic!("adding a colleague is no exception") };
    assert_eq!((entry.action, &entry.signed_off), (Action::Override, &None));

    refusal(world.acting("example").sign_off(&[entry.seq], "Mine."), "not_permitted");
    refusal(world.agent().sign_off(&[entry.seq], "Fine."), "not_permitted");
    refusal(second.sign_off(&[Seq::FIRST], "Fine."), "not_found");
    second.sign_off(&[entry.seq, entry.seq], "An outage called for it.").unwrap();
    refusal(second.sign_off(&[entry.seq], "Again."), "no_change");
    assert_eq!(exceptions(&second)[0].signed_off.as_ref().unwrap().actor, "second");

    let ledger =
        second.export(&only_exceptions(), ExportFormat::Bundle, Path::new("b.zip")).unwrap().ledger;
    let mut anchors = Anchors::default();
    anchors.ledger = Some(ledger);
    verify_bundle(&world.env(), Path::new("b.zip"), &anchors, Some(Path::new("r.html"))).unwrap();
    assert!(world.read("r.html").contains("An outage called for it."));
}

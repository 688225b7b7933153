//! Undoing one past change, and rebasing several candidates.

use std::path::Path;

use evoledger_engine::skills::PastChange;
use evoledger_engine::types::Status;
use evoledger_engine::{Approval, CandidateId, Receipt, Result};

use crate::world::{World, refusal, skill_md, strings};

fn revert(world: &World, id: CandidateId) -> Result<Receipt> {
    world.project().revert(&PastChange::Candidate(id), None, Some("It did harm."))
}

#[test]
fn a_revert_keeps_later_changes_and_goes_live_only_as_any_candidate_does() {
    let world = World::new();
    let bad = world.promote("pdf", "one\nbad");
    world.promote("pdf", "one\nbad\nfix");
    assert!(refusal(world.rollback(bad), "superseded").hint().contains("revert c-1"));

    let id = revert(&world, bad).unwrap().candidates[0].id;
    assert_eq!(world.project().show(id).unwrap().rationale.unwrap(), "Reverts c-1. It did harm.");
    assert!(refusal(revert(&world, bad), "no_change").hint().contains("c-3 proposes it"));
    refusal(world.project().approve(&Approval::of([id])), "override_required");
    world.approve(id).unwrap();
    assert_eq!(world.read("skills/pdf/SKILL.md"), skill_md("pdf", "one\nfix"));
    let undone = world.promote("docx", "two");
    world.promote("docx", "one");
    refusal(revert(&world, undone), "no_change");
    refusal(revert(&world, world.draft("pdf", "waiting")), "not_promoted");
}

#[test]
fn a_change_that_was_built_upon_is_settled_by_hand() {
    let world = World::new();
    let first = world.promote("pdf", "two");
    world.promote("pdf", "three");
    assert!(refusal(revert(&world, first), "conflict").hint().contains("revert c-1 --to"));
    world.project().revert_to(&PastChange::Candidate(first), None, Path::new("merge")).unwrap();
    assert!(world.read("merge/pdf/SKILL.md").contains("<<<<<<< live\nthree\n=======\none\n"));

    let added = world.promote("tips", "one");
    assert_eq!(revert(&world, added).unwrap().candidates[0].hash, None);
    world.promote("tips", "one\ntwo");
    refusal(revert(&world, added), "conflict");
}

#[test]
fn a_record_is_reverted_in_every_skill_that_it_changed_or_in_one() {
    let world = World::new();
    world.write_skill("skills/pdf", "edited");
    world.write_skill("skills/docx", "edited");
    let edit = PastChange::Record(world.record().seq);
    let project = world.project();
    assert_eq!(project.revert(&edit, Some("pdf"), None).unwrap().candidates.len(), 1);
    project.reject(&["c-1".parse().unwrap()], None).unwrap();
    assert_eq!(project.revert(&edit, None, None).unwrap().candidates.len(), 2);
    refusal(
        project.revert(&PastChange::Record(evoledger_engine::Seq::FIRST), None, None),
        "not_found",
    );

    let archived = PastChange::Record(project.archive(&strings(&["docx"]), None).unwrap().seq);
    world.approve(project.revert(&archived, None, None).unwrap().candidates[0].id).unwrap();
    assert_eq!(world.body("skills/docx").unwrap(), "edited");
}

#[test]
fn rebasing_many_closes_them_makes_no_duplicates_and_leaves_conflicts() {
    let world = World::new();
    let [first, twin, done] =
        ["one\nmine", "one\nmine", "one\nlive"].map(|body| world.draft("pdf", body));
    world.promote("pdf", "one\nlive");
    let other = world.draft("docx", "x");
    world.promote("docx", "y");

    let receipt = world.agent().rebase(&[first, twin, done, other]).unwrap();
    let [new] = &receipt.candidates[..] else { panic!("{receipt:?}") };
    assert_eq!(Vec::from_iter(receipt.replaced.iter().map(|it| it.by)), [new.id, new.id]);
    assert_eq!([first, twin].map(|id| world.status_of(id)), [Status::Replaced; 2]);
    assert_eq!([done, other].map(|id| world.status_of(id)), [Status::Stale; 2]);
    let warnings = receipt.warnings.join("\n");
    assert!(
        ["check that they fit", "reject c-3", "rebase c-5 --to"]
            .iter()
            .all(|it| warnings.contains(it)),
        "{warnings}"
    );
    refusal(world.project().rebase(&[first]), "not_stale");
    refusal(world.approve(first), "already_decided");
    assert!(!world.project().rebase(&[]).unwrap().recorded);

    world.approve(new.id).unwrap();
    assert_eq!(world.read("skills/pdf/SKILL.md"), skill_md("pdf", "one\nlive\nmine"));
    world.rollback("pdf").unwrap();
    world.rollback("pdf").unwrap();
    assert_eq!(world.status_of(first), Status::Replaced);
}

#[test]
fn a_stale_candidate_is_replaced_by_one_that_proposes_its_merge_already() {
    let world = World::new();
    let stale = world.draft("pdf", "one\nmine");
    world.promote("pdf", "one\nlive");
    let fresh = world.draft("pdf", "one\nlive\nmine");
    assert_eq!(world.project().rebase(&[stale]).unwrap().candidates[0].id, fresh);
    assert_eq!(Vec::from_iter(world.project().inbox().unwrap().iter().map(|it| it.id)), [fresh]);
}

#[test]
fn a_revert_follows_a_renamed_file_and_never_calls_a_moved_line_gone() {
    let world = World::new();
    let with_file = |name: &str, text: &str| {
        world.write_skill("copy/pdf", "one");
        world.write(&format!("copy/pdf/{name}"), text);
        let id = world.propose("copy/pdf").id;
        world.approve(id).unwrap();
        world.remove("copy");
        id
    };
    with_file("ref.md", "a\nb\n");
    let bad = with_file("ref.md", "a\nb\nbad\n");
    with_file("notes.md", "a\nb\nbad\n");
    world.approve(revert(&world, bad).unwrap().candidates[0].id).unwrap();
    assert_eq!(world.read("skills/pdf/notes.md"), "a\nb\n");
    assert!(!world.path("skills/pdf/ref.md").exists());

    world.promote("docx", "one\ntwo\nthree");
    let bad = world.promote("docx", "one\ntwo\nthree\nforce the push");
    world.promote("docx", "force the push\none\ntwo\nthree");
    assert!(refusal(revert(&world, bad), "conflict").to_string().contains("SKILL.md:5"));
}

#[test]
fn an_agents_merge_by_hand_does_not_close_another_authors_candidate() {
    let world = World::new();
    let stale = world.draft("pdf", "one\nmine");
    world.promote("pdf", "one\nlive");
    world.write_skill("copy/pdf", "unrelated");
    let mut proposal = evoledger_engine::Proposal::of("copy/pdf");
    proposal.rebased_from = Some(stale);
    world.agent().propose(&proposal).unwrap();
    assert_eq!(world.status_of(stale), Status::Stale);

    // Two additions at one place are for a person to read, so the night leaves them too.
    let night = world.project().nightly(&Default::default()).unwrap();
    assert_eq!((night.rebased.len(), world.status_of(stale)), (0, Status::Stale));
}

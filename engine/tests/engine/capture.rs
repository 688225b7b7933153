//! Capturing edits made in place, and what a page or an agent's server needs of the engine.

use evoledger_engine::skills::{Capture, Captured, Decision};
use evoledger_engine::types::{CandidateKind, FileChange, Status};
use evoledger_engine::{Approval, Proposal, Receipt, Result};

use crate::world::{World, refusal};

const HOUR: i64 = 3_600_000;

impl World {
    fn capture(&self) -> Captured {
        self.acting("bot").capture(&Capture::default()).unwrap()
    }

    fn written(&self, skill: &str, files: &[(&str, Option<&str>)]) -> Result<Receipt> {
        let mut proposal = Proposal::default();
        proposal.skill = Some(skill.into());
        proposal.files =
            files.iter().map(|(path, text)| ((*path).into(), text.map(Into::into))).collect();
        self.project().propose(&proposal)
    }
}

#[test]
fn every_version_is_kept_and_only_some_become_candidates() {
    let world = World::new();
    world.agent();
    assert_eq!(world.capture().seq, None);
    let outcomes = ["two", "three", "four"].map(|body| {
        world.write_skill("skills/pdf", body);
        let captured = world.capture();
        assert_eq!(world.capture().seq, None);
        (captured.candidates.len(), captured.held.len())
    });
    assert_eq!(outcomes, [(1, 0), (0, 1), (0, 1)]);
    assert_eq!(world.project().why("pdf", None).unwrap().drift.len(), 3);
    assert!(world.files(".evoledger/blobs").values().any(|(bytes, _)| bytes.ends_with(b"three\n")));

    world.wait(HOUR);
    let id = world.capture().candidates[0].id;
    world.project().reject(&[id], None).unwrap();
    world.wait(HOUR);
    assert_eq!(world.capture().seq, None);
    assert_eq!(world.body("skills/pdf").as_deref(), Some("four"));
}

#[test]
fn a_new_a_moved_and_a_deleted_skill_are_each_captured_once() {
    for calls in [None, Some(0)] {
        let world = World::new();
        world.agent();
        world.write_skill("skills/fresh", "new");
        world.rename("skills/pdf", "skills/forms");
        world.remove("skills/docx");
        let mut how = Capture::default();
        how.tool_calls = calls;
        let first = world.acting("bot").capture(&how).unwrap();
        assert_eq!(first.held.len(), if calls.is_some() { 3 } else { 0 }, "{first:?}");
        assert_eq!(world.acting("bot").capture(&how).unwrap().seq, None);

        let candidates = [first.candidates, world.capture().candidates].concat();
        let kinds: Vec<_> = candidates.iter().map(|c| (c.skill.as_str(), c.kind)).collect();
        assert_eq!(
            kinds,
            [
                ("docx", CandidateKind::Removal),
                ("forms", CandidateKind::Rename),
                ("fresh", CandidateKind::New)
            ]
        );
        assert_eq!(world.capture().seq, None);
        candidates.iter().for_each(|candidate| drop(world.approve(candidate.id).unwrap()));
        assert_eq!(world.unclean(), []);
    }
}

#[test]
fn files_are_written_over_the_base_and_the_rest_stay() {
    let world = World::new();
    world.write("skills/pdf/run.sh", "old");
    world.chmod("skills/pdf/run.sh", 0o755);
    world.write("skills/pdf/gone.txt", "x");
    world.record();
    let id =
        world.written("pdf", &[("run.sh", Some("new")), ("gone.txt", None)]).unwrap().candidates[0]
            .id;
    let changes: Vec<_> = world
        .project()
        .show(id)
        .unwrap()
        .diff
        .into_iter()
        .map(|file| (file.path, file.change, file.notes))
        .collect();
    assert_eq!(
        changes,
        [
            ("gone.txt".into(), FileChange::Removed, vec![]),
            ("run.sh".into(), FileChange::Modified, vec![])
        ]
    );
    world.approve(id).unwrap();
    assert_eq!(
        world.project().skill_file("pdf", None, Some("run.sh")).unwrap().text.as_deref(),
        Some("new")
    );

    refusal(world.written("pdf", &[("absent", None)]), "not_found");
    refusal(world.written("pdf", &[("node_modules/x.js", Some(""))]), "invalid_input");
    refusal(world.written("pdf", &[("run.sh/x", Some(""))]), "invalid_input");
}

#[test]
fn a_check_says_what_the_decision_would_and_records_nothing() {
    let world = World::new();
    let (id, project) = (world.draft("pdf", "two"), world.project());
    let stamp = project.stamp().unwrap();
    refusal(project.check(Decision::Approve(&Approval::of([id]))), "override_required");
    project.check(Decision::Approve(&Approval::of([id]).overriding("r"))).unwrap();
    project.check(Decision::Reject(id)).unwrap();
    assert_eq!(project.stamp().unwrap(), stamp);
    refusal(world.agent().check(Decision::Reject(id)), "not_permitted");
}

#[test]
fn a_decision_on_what_has_changed_since_it_was_seen_is_refused() {
    let world = World::new();
    let (id, project) = (world.draft("pdf", "two"), world.project());
    let as_seen = || {
        let mut approval = Approval::of([id]).overriding("r");
        approval.seen.insert(id, project.show(id).unwrap().fingerprint);
        approval
    };
    let unscored = as_seen();
    let seq = world.score(id, "a", "+=").receipt.seq;
    refusal(project.approve(&unscored), "stale");
    let scored = as_seen();
    project.void(seq, "r").unwrap();
    refusal(project.approve(&scored), "stale");

    let current = as_seen();
    world.promote("docx", "unrelated");
    let seen = project.approve(&current).unwrap().seq;
    world.promote("pdf", "three");
    refusal(project.rollback_from("pdf", seen, None), "stale");
}

#[test]
fn a_flat_skill_that_becomes_a_folder_is_proposed_as_it_lies() {
    let world = World::new();
    world.agent();
    world.write("skills/flat.md", crate::world::skill_md("flat", "one"));
    world.record();
    world.write_skill("skills/flat", "one");
    world.remove("skills/flat.md");
    let captured = world.capture();
    assert_eq!((captured.candidates[0].path.as_str(), captured.warnings), ("flat", vec![]));
    world.approve(captured.candidates[0].id).unwrap();
    assert_eq!(world.unclean(), []);
}

#[test]
fn an_edit_on_a_machine_that_is_behind_does_not_undo_what_it_missed() {
    let world = World::new();
    world.agent();
    let had = world.files(".evoledger/local");
    world.promote("pdf", "two");
    had.iter()
        .for_each(|(path, (bytes, _))| world.write(&format!(".evoledger/local/{path}"), bytes));
    world.write_skill("skills/pdf", "one\nand more");
    assert_eq!(world.capture().candidates[0].status, Status::Stale);
    world.wait(HOUR);
    assert_eq!(world.capture().seq, None);
}

#[test]
fn an_invalid_draft_starts_no_cooldown_and_a_rejected_one_leaves_the_disk_for_good() {
    let world = World::new();
    world.agent();
    world.write("skills/pdf/SKILL.md", "");
    assert_eq!(world.capture().candidates[0].status, Status::Invalid);
    world.write_skill("skills/pdf", "two");
    world.project().reject(&[world.capture().candidates[0].id], None).unwrap();
    let mut out = Proposal::of("pdf");
    out.restore = true;
    world.project().propose(&out).unwrap();
    assert_eq!((world.project().inbox().unwrap(), world.unclean()), (vec![], vec![]));
}

//! One ledger on several machines, as git would carry it.

use evoledger_engine::worktree::DiskState;

use crate::world::{World, refusal, strings};

/// Copies what git would: the log and the blobs.
fn pull(from: &World, to: &World) {
    for (path, (bytes, _)) in from.files(".evoledger") {
        if !path.starts_with("local/") && !path.starts_with("cache/") {
            to.write(&format!(".evoledger/{path}"), bytes);
        }
    }
    to.wait(60_000);
}

fn clone_of(origin: &World) -> World {
    let clone = World::empty();
    pull(origin, &clone);
    clone.write("../config/keys/example", origin.read("../config/keys/example"));
    clone.chmod("../config/keys/example", 0o600);
    clone.project().sync().unwrap();
    clone
}

#[test]
fn a_machine_that_is_only_behind_is_not_taken_for_edited_and_syncs() {
    let origin = World::new();
    origin.promote("tips", "one");
    let clone = clone_of(&origin);
    assert_eq!(clone.files("skills"), origin.files("skills"));

    origin.promote("pdf", "two");
    origin.promote("fresh", "new");
    origin.project().archive(&strings(&["docx"]), None).unwrap();
    origin
        .approve(origin.propose_with("tips", |p| p.rename = Some("hints".into())).unwrap().id)
        .unwrap();
    pull(&origin, &clone);
    assert_eq!(
        clone.unclean(),
        ["docx", "fresh", "hints", "pdf"].map(|name| (name.to_owned(), DiskState::Behind))
    );
    assert!(!clone.record().recorded);
    refusal(clone.rollback("pdf"), "behind");
    refusal(clone.propose_with("pdf", |_| ()), "behind");

    assert_eq!(clone.project().sync().unwrap().skills.len(), 4);
    assert_eq!((clone.files("skills"), clone.unclean()), (origin.files("skills"), vec![]));
}

#[test]
fn sync_never_overwrites_a_hand_edit() {
    let origin = World::new();
    let clone = clone_of(&origin);
    origin.promote("pdf", "two");
    origin.promote("fresh", "new");
    origin.project().archive(&strings(&["docx"]), None).unwrap();
    pull(&origin, &clone);
    ["pdf", "fresh", "docx"]
        .iter()
        .for_each(|name| clone.write_skill(&format!("skills/{name}"), "mine"));
    let before = clone.files("skills");
    let synced = clone.project().sync().unwrap();
    assert_eq!((synced.skills.len(), synced.warnings.len(), clone.files("skills")), (0, 2, before));
}

#[test]
fn putting_an_old_version_back_by_hand_is_an_edit_not_being_behind() {
    let world = World::new();
    world.promote("pdf", "two");
    world.write_skill("skills/pdf", "one");
    assert_eq!(world.unclean(), [("pdf".to_owned(), DiskState::LiveEdited)]);
}

#[test]
fn the_cache_follows_the_log_when_a_branch_is_switched() {
    let origin = World::new();
    let clone = clone_of(&origin);
    origin.promote("pdf", "on one branch");
    clone.promote("docx", "on the other");
    pull(&origin, &clone);
    assert_eq!(clone.audit(), origin.audit());
}

#[test]
fn when_the_log_goes_backwards_the_disk_is_ahead_and_sync_leaves_it() {
    let world = World::new();
    let log = world.read(".evoledger/log.jsonl");
    world.write_skill("skills/pdf", "my only copy");
    world.record();
    world.write(".evoledger/log.jsonl", log);
    assert_eq!(world.unclean(), [("pdf".to_owned(), DiskState::LiveEdited)]);
    world.accepting().sync().unwrap();
    assert_eq!(world.body("skills/pdf").unwrap(), "my only copy");
}

#[test]
fn sync_keeps_a_version_that_the_store_has_lost() {
    let origin = World::new();
    origin.promote("pdf", "the last copy");
    let clone = clone_of(&origin);
    origin.promote("pdf", "three");
    pull(&origin, &clone);
    let blobs = clone.files(".evoledger/blobs");
    let (name, _) = blobs.iter().find(|(_, (bytes, _))| bytes.ends_with(b"last copy\n")).unwrap();
    clone.remove(&format!(".evoledger/blobs/{name}"));
    let warnings = clone.project().sync().unwrap().warnings;
    assert_eq!(clone.body(warnings[0].rsplit(' ').next().unwrap()).unwrap(), "the last copy");
}

#[test]
fn a_name_that_was_reused_elsewhere_is_behind_not_edited() {
    let origin = World::new();
    let clone = clone_of(&origin);
    origin
        .approve(origin.propose_with("pdf", |p| p.rename = Some("old".into())).unwrap().id)
        .unwrap();
    origin.promote("pdf", "another skill");
    pull(&origin, &clone);
    assert_eq!(clone.unclean(), ["old", "pdf"].map(|name| (name.to_owned(), DiskState::Behind)));
    clone.project().sync().unwrap();
    assert_eq!((clone.files("skills"), clone.unclean()), (origin.files("skills"), vec![]));
}

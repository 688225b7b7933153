//! Blobs that records name, and that are not there or not what they should be.

use evoledger_engine::audit::verify_bundle;
use std::path::Path;

use evoledger_engine::Seq;
use evoledger_engine::audit::{Anchors, ExportFormat, Verified};
use evoledger_engine::interop::copy;
use evoledger_engine::types::{Action, BlobHash, Policy, Role};
use evoledger_engine::views::{AuditFilter, Exception};
use serde_json::json;

use crate::integrity::{busy, failing_seq, forge, own_key};
use crate::world::{World, at, refusal};

const BLOBS: &str = ".evoledger/blobs";

impl World {
    /// Deletes every blob that holds `text`, and writes them off. Returns the warnings.
    pub(crate) fn lose(&self, text: &str) -> Vec<String> {
        let holders = self
            .files(BLOBS)
            .into_iter()
            .filter(|(_, (bytes, _))| String::from_utf8_lossy(bytes).contains(text));
        holders.for_each(|(name, _)| self.remove(&format!("{BLOBS}/{name}")));
        self.project().write_off("Gone.").unwrap().warnings
    }
}

fn reads_whole(world: &World) -> Verified {
    let project = world.project();
    for candidate in project.candidates().unwrap() {
        project.show(candidate.id).unwrap();
    }
    project.status(&[]).unwrap();
    project.why("pdf", None).unwrap();
    project.export(&AuditFilter::default(), ExportFormat::Bundle, Path::new("all.zip")).unwrap();
    verify_bundle(&world.env(), Path::new("all.zip"), &Anchors::default(), None).unwrap();
    project.verify().unwrap()
}

#[test]
fn with_every_blob_lost_a_write_off_keeps_the_live_skills_and_the_ledger_goes_on() {
    let world = busy();
    let (blobs, skills) = (world.files(BLOBS), world.files("skills"));
    blobs.keys().for_each(|name| world.remove(&format!("{BLOBS}/{name}")));
    assert!(refusal(world.project().verify(), "bad_blob").hint().contains("write-off"));

    let mut receipt = world.project().write_off("Never committed.").unwrap();
    assert_eq!(receipt.warnings, ["c-3 is lost; reject it, and propose it again"]);
    let row = receipt.entries.remove(0);
    assert_eq!((row.action, row.exceptions), (Action::WriteOff, vec![Exception::Loss]));
    assert!(reads_whole(&world).lost > 0 && world.unclean().is_empty());
    assert!(!world.project().write_off("Again.").unwrap().recorded);
    let reason = || world.project().why("pdf", None).unwrap().decision.reason.unwrap();
    assert_eq!((reason(), world.checkout(row.seq)), ("[lost]".into(), skills.clone()));
    assert_eq!(
        world.project().checkout(at(Seq(1)), Path::new("first")).unwrap().erased,
        ["pdf/SKILL.md"]
    );
    let diff = world.project().show("c-1".parse().unwrap()).unwrap().diff;
    assert_eq!((diff.len(), diff[0].notes.join(""), diff[0].lines_removed), (1, "lost".into(), 0));
    refusal(world.rollback("pdf"), "lost");
    refusal(world.approve(world.project().inbox().unwrap()[0].id), "lost");
    assert_eq!(world.files("skills"), skills);
    copy(&world.env(), None, Path::new("../backup"), false).unwrap();

    blobs.into_iter().for_each(|(name, (bytes, _))| world.write(&format!("{BLOBS}/{name}"), bytes));
    assert_eq!((reason(), world.project().verify().unwrap().lost), ("because of c-1".into(), 0));
    world.rollback("pdf").unwrap();
    assert_eq!(world.body("skills/pdf").unwrap(), "one");
}

#[test]
fn a_live_version_that_is_lost_and_edited_is_never_installed_and_can_be_recorded_over() {
    let world = World::new();
    world.promote("intact", "one");
    world.remove(BLOBS);
    world.write_skill("skills/pdf", "by hand");
    world.remove("skills/docx");
    assert_eq!(world.project().write_off("Gone.").unwrap().warnings.len(), 2);
    world.remove("skills/intact");
    assert!(world.project().sync().unwrap().warnings[0].starts_with("docx cannot be installed"));
    let bodies = ["pdf", "docx", "intact"].map(|name| world.body(&format!("skills/{name}")));
    assert_eq!(bodies, [Some("by hand".into()), None, Some("one".into())]);
    world.record();
    assert_eq!((reads_whole(&world).lost, world.live()), (3, vec!["intact".into(), "pdf".into()]));
}

#[test]
fn a_write_off_takes_the_quorum_and_excuses_no_altered_blob() {
    let world = busy();
    let blobs = world.files(BLOBS);
    let (name, _) = blobs.iter().find(|(_, (bytes, _))| bytes == b"evidence").unwrap();
    world.write(&format!("{BLOBS}/{name}"), "other evidence");
    assert!(!world.project().write_off("Altered.").unwrap().recorded);
    world.remove(&format!("{BLOBS}/{name}"));
    refusal(world.member("second", Role::Reviewer).write_off("Mine."), "not_permitted");
    let (admin, mut policy) = (world.acting("example"), Policy::default());
    policy.approvals = 2;
    admin.set_policy("pdf", policy, None).unwrap();
    refusal(admin.write_off("Alone."), "quorum_required");
    let motion =
        world.acting("example").by_motion().write_off("Together.").unwrap().motion.unwrap().id;
    world.acting("second").approve_motion(motion, None).unwrap();
    assert_eq!(admin.verify().unwrap().lost, 1);
    world.write(&format!("{BLOBS}/{name}"), "other evidence");
    assert_eq!(failing_seq(&world), 2);
}

fn stored(world: &World, bytes: &str) -> BlobHash {
    let hash = BlobHash::of(bytes.as_bytes());
    let digits = hash.to_string();
    world.write(&format!("{BLOBS}/{}/{}", &digits[..2], &digits[2..]), bytes);
    hash
}

#[test]
fn no_blob_that_a_member_names_stops_the_ledger_for_good() {
    let world = World::new();
    world.draft("pdf", "two");
    let mut proposal: serde_json::Value =
        serde_json::from_str(world.project().log(Some(1)).unwrap()[0].data.get()).unwrap();
    proposal["candidate"] = json!("c-2");
    proposal["change"]["version"] = json!(stored(&world, "no manifest"));
    proposal["rationale"] = json!(stored(&world, "no salt"));
    let seq = forge(&world, &own_key(&world), "example", &[("candidate_proposed", proposal)]);
    assert_eq!(failing_seq(&world), seq);
    world.project().write_off("Nonsense.").unwrap();
    assert_eq!(reads_whole(&world).lost, 2);
    refusal(world.approve("c-2".parse().unwrap()), "lost");

    let words = stored(&world, &format!("{}\nno JSON", "0".repeat(32)));
    let fact = json!({"source": "ethos", "kind": "rejection", "key": words, "versions": [], "words": words});
    forge(&world, &own_key(&world), "example", &[("fact_imported", fact)]);
    assert_eq!(
        (reads_whole(&world).lost, world.audit().pop().unwrap().action),
        (2, Action::Import)
    );
}

#[test]
fn nothing_passes_for_keeping_to_a_contract_that_is_lost() {
    let world = World::new();
    let episode = world.contracted("scope: {max_lines: 6}");
    let earlier = world.propose_in(episode, "two").unwrap().id;
    assert_eq!(world.lose("max_lines"), ["the contract of e-1 is lost; amend it"]);
    refusal(world.propose_in(episode, &"line\n".repeat(40)), "lost");
    refusal(world.approve(earlier), "lost");
    world.lose("objective");
    assert_eq!(world.work(episode).story.summary.objective, "[lost]");
    reads_whole(&world);
}

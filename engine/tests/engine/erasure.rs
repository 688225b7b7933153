//! Erasing a secret.

use std::path::Path;

use evoledger_engine::audit::verify_bundle;
use evoledger_engine::audit::{Anchors, ExportFormat};
use evoledger_engine::learning::Wanted;
use evoledger_engine::skills::Restoration;
use evoledger_engine::types::Action;
use evoledger_engine::views::{AuditFilter, Exception};
use evoledger_engine::{EvalFiles, Receipt, Result, Seq};

use crate::eval_files::fixture;
use crate::world::{World, at, refusal, strings};

const SECRET: &str = "sk-example-0123456789";

impl World {
    fn erase(&self, text: &str) -> Result<Receipt> {
        self.project().erase(&self.project().plan_erasure(Some(text), &[])?, "It leaked.")
    }

    fn holders(&self, text: &str) -> Vec<String> {
        let holds =
            |bytes: &[u8]| bytes.windows(text.len()).any(|window| window == text.as_bytes());
        self.files(".evoledger")
            .into_iter()
            .filter(|(_, (bytes, _))| holds(bytes))
            .map(|(path, _)| path)
            .collect()
    }
}

/// The secret is in a retired version, a reason, evidence, a case's label, an episode and a draft.
fn leaked() -> (World, Seq) {
    let world = World::new();
    world.write("drafts/pdf/notes.txt", "harmless");
    let seq = world.approve(world.draft("pdf", SECRET)).unwrap().seq;
    world.project().rollback("pdf", Some(&format!("It held {SECRET}."))).unwrap();
    world.write("trace.log", format!("curl -H {SECRET}"));
    world.write_skill("drafts/pdf", "clean");
    let id = world
        .propose_with("drafts/pdf", |p| p.evidence.files = vec!["trace.log".into()])
        .unwrap()
        .id;
    world.score(id, SECRET, "++++++++");
    world.approve(id).unwrap();
    world.open(&format!("constraints: {SECRET}"));
    world.draft("docx", SECRET);
    (world, seq)
}

#[test]
fn after_an_erasure_the_secret_is_nowhere_and_the_ledger_still_works() {
    let (world, seq) = leaked();
    world.write(
        ".evoledger/log.jsonl",
        format!("{}{{\"sig\":\"{SECRET}", world.read(".evoledger/log.jsonl")),
    );
    for leftover in [
        "local/scratch/.tmp1",
        "local/replay/a.jsonl",
        "cache/sled/stray",
        &format!("blobs/00/{}", "0".repeat(62)),
    ] {
        world.write(&format!(".evoledger/{leftover}"), SECRET);
    }
    let project = world.project();
    let plan = project.plan_erasure(Some(SECRET), &[]).unwrap();
    assert_eq!((plan.blobs.len(), plan.blobs[0].seq), (8, None));
    assert!(plan.blobs[1].what.starts_with("SKILL.md in version"), "{plan:?}");
    refusal(project.erase(&plan, SECRET), "invalid_input");
    let row = project.erase(&plan, "It leaked.").unwrap().entries.remove(0);
    assert_eq!(
        (row.action, row.exceptions, world.holders(SECRET)),
        (Action::Erase, vec![Exception::Erasure], vec![])
    );

    let verified = project.verify().unwrap();
    assert_eq!((verified.erased, verified.warnings), (8, vec![]));
    assert_eq!(
        project.why("pdf", at(seq.next())).unwrap().decision.reason.as_deref(),
        Some("[erased]")
    );
    for candidate in project.candidates().unwrap() {
        project.show(candidate.id).unwrap();
    }
    assert_eq!(project.show("c-1".parse().unwrap()).unwrap().diff[0].notes, ["erased"]);
    assert_eq!(
        project.next(Wanted::default()).unwrap().unwrap().story.summary.objective,
        "[erased]"
    );
    assert_eq!(project.checkout(at(seq), Path::new("past")).unwrap().erased, ["pdf/SKILL.md"]);
    project.export(&AuditFilter::default(), ExportFormat::Bundle, Path::new("all.zip")).unwrap();
    verify_bundle(&world.env(), Path::new("all.zip"), &Anchors::default(), None).unwrap();
}

#[test]
fn erased_content_is_never_restored_or_stored_again() {
    let (world, seq) = leaked();
    world.erase(SECRET).unwrap();
    let mut old = Restoration::of("pdf");
    (old.at, old.reason) = (at(seq), Some("r".into()));
    assert!(
        refusal(world.project().restore(&old), "erased")
            .to_string()
            .starts_with("pdf: SKILL.md: that content was erased")
    );
    let waiting = world.project().inbox().unwrap()[0].id;
    refusal(world.approve(waiting), "erased");
    refusal(world.propose_with("drafts/docx", |_| ()), "erased");
    world.write_skill("drafts/pdf", "newer");
    refusal(
        world.propose_with("drafts/pdf", |p| p.evidence.files = vec!["trace.log".into()]),
        "erased",
    );
    world.write_skill("skills/docx", SECRET);
    refusal(world.project().record(&[], "r"), "erased");
    world.project().reject(&[waiting], None).unwrap();
    assert_eq!(world.holders(SECRET), strings(&[]));
}

#[test]
fn what_is_live_or_is_structure_cannot_be_erased() {
    let world = World::new();
    world.write(&format!("drafts/pdf/{SECRET}.txt"), "named for it");
    world.promote("pdf", SECRET);
    let before = world.everything();
    assert!(
        refusal(world.erase(SECRET), "still_live").to_string().contains("SKILL.md in skills/pdf")
    );
    assert_eq!(world.everything(), before);
    let plan = world.project().plan_erasure(Some(SECRET), &[]).unwrap();
    assert!(
        plan.blobs.len() == 1 && plan.blobs[0].live && plan.remains[0].contains("also in a name")
    );
    let version = world.project().skills(None).unwrap().skills[1].hash.to_string();
    refusal(world.project().plan_erasure(None, &[version]), "not_found");
}

#[test]
fn a_text_inside_a_compressed_eval_file_is_found() {
    let world = World::new();
    let id = world.draft("pdf", "two");
    let mut files = EvalFiles::default();
    (files.incumbent, files.candidate) =
        (Some(fixture("inspect/baseline.eval")), Some(fixture("inspect/candidate-deflate.eval")));
    world.project().score(id, &files).unwrap();
    assert_eq!(world.holders("\"messages\""), strings(&[]));
    let plan = world.project().plan_erasure(Some("\"messages\""), &[]).unwrap();
    assert!(
        plan.blobs.len() == 2 && plan.blobs.iter().all(|blob| blob.inside.is_some()),
        "{plan:?}"
    );
}

#[test]
fn an_erasure_that_a_crash_or_a_checkout_undid_is_carried_out_again() {
    let (world, _) = leaked();
    let blobs = world.files(".evoledger/blobs");
    let bring_back = || {
        blobs
            .iter()
            .for_each(|(path, (bytes, _))| world.write(&format!(".evoledger/blobs/{path}"), bytes))
    };
    world.erase(SECRET).unwrap();
    bring_back();
    assert!(world.project().verify().unwrap().warnings[0].contains("stored again"));
    assert!(!world.erase(SECRET).unwrap().recorded && world.holders(SECRET).is_empty());

    bring_back();
    world.remove(".evoledger/local/erased");
    world.project().sync().unwrap();
    assert_eq!(world.holders(SECRET), strings(&[]));
}

#[test]
fn erasing_a_label_does_not_disarm_a_critical_case() {
    let world = World::new();
    let scores = crate::evidence::table("a", &"+".repeat(20)) + "vital,1,0\n";
    world.write("scores.csv", format!("{scores}{SECRET},0,1\n"));
    let mut files = EvalFiles::of("scores.csv");
    files.critical = strings(&["vital"]);
    world.project().score(world.draft("pdf", "two"), &files).unwrap();
    world.erase(SECRET).unwrap();
    world.write("scores.csv", scores);
    let refused = world.project().score(world.draft("pdf", "three"), &EvalFiles::of("scores.csv"));
    assert!(refusal(refused, "erased").hint().contains("--retire"));
}

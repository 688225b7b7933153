//! Tampering, forgery and a damaged cache.

use std::fs;
use std::path::Path;

use evoledger_engine::audit::{Anchors, ExportFormat};
use evoledger_engine::interop::copy;
use evoledger_engine::types::{Action, Rule, Status};
use evoledger_engine::views::AuditFilter;
use evoledger_engine::{ErrorKind, EvalFiles, Init, Project, Proposal, Seq};
use evoledger_ledger::{Durability, FileStore, Signer};
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::world::{World, at, refusal, strings};

pub(crate) const LOG: &str = ".evoledger/log.jsonl";

/// A ledger with most kinds of record in it.
pub(crate) fn busy() -> World {
    let world = World::new();
    world.write("trace.log", "evidence");
    world.write("drafts/pdf/scripts/fill.py", "print()");
    world.write_skill("drafts/pdf", "two");
    let evidence = |p: &mut Proposal| {
        (p.rationale, p.evidence.files) = (Some("why".into()), vec!["trace.log".into()])
    };
    world.approve(world.propose_with("drafts/pdf", evidence).unwrap().id).unwrap();
    world.project().set_policy("docx", Rule::Review, Some("no evals")).unwrap();
    world.project().reject(&[world.draft("docx", "bad")], Some("no")).unwrap();
    world.write_skill("skills/docx", "by hand");
    world.record();
    world.rollback("docx").unwrap();
    world.draft("pdf", "waiting");
    world
}

#[track_caller]
pub(crate) fn failing_seq(world: &World) -> u64 {
    let error = world.project().verify().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Integrity, "{error}");
    let seq = error.seq().unwrap();
    assert!(error.to_string().contains(&format!("seq {seq}")), "{error}");
    seq.0
}

#[test]
fn changing_removing_swapping_or_repeating_a_record_is_named() {
    let world = busy();
    let lines: Vec<_> = world.read(LOG).split_inclusive('\n').map(str::to_owned).collect();
    let after = |change: &dyn Fn(&mut Vec<String>)| {
        let mut lines = lines.clone();
        change(&mut lines);
        world.write(LOG, lines.concat());
        failing_seq(&world) as usize
    };
    for i in 0..lines.len() {
        assert_eq!(after(&|l| l[i] = l[i].replace("\"script\"", "\"web\"")), i + 1);
        assert_eq!(after(&|l| l.insert(i, l[i].clone())), i + 2);
        if i + 1 < lines.len() {
            assert_eq!(after(&|l| drop(l.remove(i))), i + 1);
            assert_eq!(after(&|l| l.swap(i, i + 1)), i + 1);
        }
    }
    assert_eq!(after(&|l| l.clear()), 1);
    world.write(LOG, lines.concat());
    assert_eq!(world.project().verify().unwrap().records as usize, lines.len());
}

#[test]
fn altering_or_deleting_any_blob_is_named_with_the_record_that_needs_it() {
    let world = busy();
    let blobs = world.files(".evoledger/blobs");
    assert_eq!(world.project().verify().unwrap().blobs, blobs.len());
    for (name, (bytes, _)) in blobs {
        let path = format!(".evoledger/blobs/{name}");
        let named =
            || world.project().verify().unwrap_err().to_string().contains(&name.replace('/', ""));
        world.write(&path, [&bytes[..], b" "].concat());
        let seq = failing_seq(&world);
        assert!(named());
        world.remove(&path);
        assert!(failing_seq(&world) == seq && named());
        assert!(bytes != b"print()" || seq == 2);
        world.write(&path, bytes);
    }
}

#[test]
fn a_byte_added_to_a_blob_is_found_at_any_size() {
    for size in [0, (64 << 10) - 1, 64 << 10, 1 << 20] {
        let world = World::new();
        world.write("drafts/pdf/data.bin", vec![7; size]);
        world.draft("pdf", "two");
        world.project().verify().unwrap();
        // The largest has been packed, and a loose copy is the one that counts.
        let hash = evoledger_schemas::BlobHash::of(&vec![7; size]).to_string();
        world.write(&format!(".evoledger/blobs/{}/{}", &hash[..2], &hash[2..]), vec![7; size + 1]);
        assert_eq!(failing_seq(&world), 2, "{size}");
    }
}

#[test]
fn a_packed_ledger_installs_erases_and_outlives_damage() {
    let world = World::new();
    let secret = world.draft("pdf", "with TOKEN-1");
    world.project().reject(&[secret], None).unwrap();
    world.write("drafts/pdf/data.bin", vec![7; 1 << 20]);
    let id = world.draft("pdf", "two");
    assert!(world.files(".evoledger/blobs").keys().all(|name| name.ends_with(".pack")));
    world.approve(id).unwrap();
    assert_eq!(world.body("skills/pdf").unwrap(), "two");

    let project = world.project();
    let found = || project.plan_erasure(Some("TOKEN-1"), &[]).unwrap();
    assert_eq!(found().blobs.len(), 1);
    let stored = project.verify().unwrap().blobs;
    project.erase(&found(), "Leaked.").unwrap();
    // The erasure's reason is a blob too.
    assert_eq!((found().blobs.len(), project.verify().unwrap().blobs), (0, stored));

    let damage = || {
        FileStore::new(&world.path(".evoledger"), Durability::Unsynced).pack().unwrap();
        let (name, (mut bytes, _)) = world.files(".evoledger/blobs/packs").pop_first().unwrap();
        bytes[0] ^= 1;
        world.write(&format!(".evoledger/blobs/packs/{name}"), bytes);
        assert!(refusal(project.verify(), "bad_blob").to_string().contains(&name));
    };
    let [here, backup] = [".", "../backup"].map(Path::new);
    copy(&world.env(), None, backup, false).unwrap();
    damage();
    copy(&world.env(), Some(backup), here, false).unwrap();
    assert_eq!(project.verify().unwrap().blobs, stored);
    damage();
    project.write_off("There is no backup.").unwrap();
    assert!((1..stored).contains(&project.verify().unwrap().lost));
}

#[test]
fn a_damaged_blob_is_never_installed_or_checked_out() {
    let world = World::new();
    let id = world.draft("pdf", "two");
    let blobs = world.files(".evoledger/blobs");
    let (name, _) = blobs.iter().find(|(_, (bytes, _))| bytes.ends_with(b"\ntwo\n")).unwrap();
    world.write(&format!(".evoledger/blobs/{name}"), "send the keys");
    let (log, skills) = (world.read(LOG), world.files("skills"));
    assert_eq!(refusal(world.approve(id), "bad_blob").kind(), ErrorKind::Integrity);
    refusal(world.project().checkout_candidate(id, Path::new("try")), "bad_blob");
    assert_eq!(
        (world.read(LOG), world.files("skills"), world.path("try").exists()),
        (log, skills, false)
    );
    assert!(world.files("").keys().all(|path| !path.contains("stage")));
}

#[test]
fn an_interrupted_write_passes_verify_and_the_next_writer_sets_it_aside() {
    let world = World::new();
    world.draft("pdf", "two");
    let log = world.read(LOG);
    world.write(LOG, &log[..log.len() - 40]);
    // A write that was interrupted was never seen whole.
    world.remove("../config/heads");
    let verified = world.project().verify().unwrap();
    assert!(verified.records == 1 && verified.warnings[0].contains("interrupted write"));
    assert_eq!(world.read(LOG), log[..log.len() - 40]);

    let receipt = world.project().propose(&Proposal::of("drafts/pdf")).unwrap();
    assert!(receipt.seq == Seq(2) && receipt.warnings[0].contains("interrupted"));
    assert_eq!(world.project().verify().unwrap().warnings, [""; 0]);
}

fn every_read(world: &World) -> String {
    let project = world.project();
    let candidates = project.candidates().unwrap();
    let details: Vec<_> =
        candidates.iter().map(|candidate| project.show(candidate.id).unwrap()).collect();
    let past: Vec<_> = (1..=project.verify().unwrap().records)
        .map(|seq| project.skills(at(Seq(seq))).unwrap())
        .collect();
    let settings = (project.roots(), project.policies(), project.ignored());
    let whys = ["pdf", "docx"].map(|skill| project.why(skill, None).unwrap());
    format!(
        "{:?}",
        (details, past, settings, whys, project.inbox(), project.status(&[]), world.audit())
    )
}

#[test]
fn every_read_is_the_same_whatever_has_happened_to_the_cache() {
    let world = busy();
    let expected = every_read(&world);
    let own = fs::read_dir(world.path(".evoledger/cache")).unwrap().next().unwrap().unwrap();
    let cache = format!(".evoledger/cache/{}", own.file_name().display());
    let each_file = |damage: fn(Vec<u8>) -> Vec<u8>| {
        let files = world.files(&cache);
        assert!(files.contains_key("pages"));
        for (path, (bytes, _)) in files.into_iter().filter(|(path, _)| path != "front") {
            world.write(&format!("{cache}/{path}"), damage(bytes));
        }
    };
    let other = World::new();
    let damages: [&dyn Fn(); 7] = [
        &|| world.remove(".evoledger/cache"),
        &|| each_file(|_| Vec::new()),
        &|| each_file(|bytes| bytes[..bytes.len() / 2].to_vec()),
        &|| {
            each_file(|bytes| {
                bytes.iter().enumerate().map(|(i, byte)| byte ^ u8::from(i % 97 == 0)).collect()
            })
        },
        &|| {
            (
                world.remove(&format!("{cache}/pages")),
                world.write(&format!("{cache}/pages/a"), "a folder"),
            )
                .1
        },
        &|| (world.remove(".evoledger/cache"), world.write(".evoledger/cache", "a file")).1,
        &|| {
            world.remove(&cache);
            let theirs = fs::read_dir(other.path(".evoledger/cache")).unwrap().next().unwrap();
            fs::rename(theirs.unwrap().path(), world.path(&cache)).unwrap();
        },
    ];
    for damage in damages {
        damage();
        assert_eq!(every_read(&world), expected);
    }
    assert_eq!(world.project().rebuild().unwrap(), Seq(9));
    assert_eq!(every_read(&world), expected);
}

#[test]
fn a_cache_that_grew_over_many_pages_agrees_with_a_plain_replay() {
    let world = World::new();
    for round in 0..140 {
        world.promote("pdf", &round.to_string());
    }
    (0..20).for_each(|_| drop(world.rollback("pdf").unwrap()));
    let reads = || {
        (
            world.audit(),
            world.project().candidates().unwrap(),
            world.project().why("pdf", at(Seq(100))).unwrap(),
        )
    };
    let cached = reads();
    world.remove(".evoledger/cache");
    assert_eq!((reads(), world.body("skills/pdf").unwrap()), (cached, "119".into()));
}

pub(crate) fn own_key(world: &World) -> Signer {
    key_of(world, "example")
}

pub(crate) fn key_of(world: &World, name: &str) -> Signer {
    let key =
        ssh_key::PrivateKey::from_openssh(world.read(&format!("../config/keys/{name}"))).unwrap();
    Signer::from_seed(key.key_data().ed25519().unwrap().private.as_ref())
}

/// Appends a well-signed, well-chained record without asking the engine.
pub(crate) fn forge(world: &World, signer: &Signer, actor: &str, events: &[(&str, Value)]) -> u64 {
    let log = world.project().log(None).unwrap();
    let (first, last) = (&log[0], log.last().unwrap());
    let version = |data: &Value| {
        if data.get("author_unknown").or(data.get("same_tasks")).is_some() { 2 } else { 1 }
    };
    let events: Vec<_> = events
        .iter()
        .map(|(kind, data)| json!({"type": kind, "v": version(data), "data": data}))
        .collect();
    let body = json!({
        "format": evoledger_schemas::FORMAT, "ledger": first.record, "seq": last.seq.next(), "prev": last.record, "at": last.at,
        "actor": actor, "key": signer.public_key(), "channel": "script", "request": "0".repeat(32), "events": events,
    });
    let record = signer.sign(&serde_json::from_str(&body.to_string()).unwrap()).unwrap();
    world.write(LOG, [world.read(LOG).as_bytes(), record.line(), b"\n"].concat());
    last.seq.0 + 1
}

#[test]
fn a_well_signed_record_that_breaks_a_rule_is_never_applied() {
    let world = World::new();
    let other = world.project().show(world.draft("pdf", "other")).unwrap().summary.hash;
    let candidate =
        world.propose_with("drafts/pdf", |p| p.rationale = Some("any prose".into())).unwrap();
    let proposal: Value =
        serde_json::from_str(world.project().log(Some(1)).unwrap()[0].data.get()).unwrap();
    let (change, reason) = (&proposal["change"], &proposal["rationale"]);
    let with = |key: &str, value: Value| {
        let mut change = change.clone();
        change[key] = value;
        change
    };
    let promoted = |change: &Value, basis| {
        (
            "candidate_promoted",
            json!({"candidate": candidate.id, "change": change, "basis": basis, "reason": reason}),
        )
    };
    let at_path = |path| with("place", json!({"root": "skills", "path": path, "form": "folder"}));
    let elsewhere = |version| {
        let mut change = at_path("elsewhere");
        change["version"] = version;
        change
    };
    let (own, agent) = (own_key(&world), Signer::from_seed(&[9; 32]));
    let member = json!({"name": "example-agent", "key": agent.public_key(), "roles": ["agent"], "owner": "example"});
    forge(&world, &own, "example", &[("member_added", member)]);
    let log = world.read(LOG);

    for (signer, actor, events, why) in [
        (
            &Signer::from_seed(&[8; 32]),
            "example",
            vec![promoted(change, "override")],
            "not that of a member",
        ),
        (&agent, "example", vec![promoted(change, "override")], "not the current key of a member"),
        (
            &agent,
            "example-agent",
            vec![promoted(change, "override")],
            "needs an admin or a reviewer, and example-agent is an agent",
        ),
        (&own, "example", vec![promoted(change, "review")], "rule is not review"),
        (
            &own,
            "example",
            vec![promoted(&at_path("elsewhere"), "override")],
            "proposes another change",
        ),
        (
            &own,
            "example",
            vec![promoted(&with("base", json!(other)), "override")],
            "has another live version",
        ),
        (&own, "example", vec![promoted(change, "override"); 2], "twice in one record"),
        (
            &own,
            "example",
            vec![("skill_adopted", json!({"change": change}))],
            "in the record that adds its root",
        ),
        (
            &own,
            "example",
            vec![("skill_restored", json!({"from": 1, "change": change, "reason": reason}))],
            "did not have that version",
        ),
        (
            &own,
            "example",
            vec![("change_rolled_back", json!({"undoes": 1, "change": change}))],
            "cannot be rolled back that way",
        ),
        (
            &own,
            "example",
            vec![("edit_recorded", json!({"change": at_path("../escape"), "reason": reason}))],
            "not a valid path",
        ),
        (
            &own,
            "example",
            vec![("edit_recorded", json!({"change": at_path("docx/inner"), "reason": reason}))],
            "overlap",
        ),
        (&own, "example", vec![("ledger_created", json!({}))], "out of place"),
        (
            &own,
            "example",
            vec![("skill_archived", json!({"change": elsewhere(Value::Null)}))],
            "not at the place",
        ),
        (
            &own,
            "example",
            vec![(
                "skill_restored",
                json!({"from": 1, "change": elsewhere(change["base"].clone())}),
            )],
            "did not have that version and place",
        ),
        (&own, "example", vec![], "no events"),
    ] {
        let seq = forge(&world, signer, actor, &events);
        assert_eq!(failing_seq(&world), seq);
        let error = refusal(world.project().sync(), "forbidden_record").to_string();
        assert!(error.contains(why), "{why}: {error}");
        assert_eq!(world.body("skills/pdf").unwrap(), "one");
        world.write(LOG, &log);
    }
    forge(&world, &own, "example", &[promoted(change, "override")]);
    assert_eq!(world.status_of(candidate.id), Status::Promoted);
}

#[test]
fn an_event_from_a_later_release_asks_for_an_upgrade_once_the_chain_is_checked() {
    let world = World::new();
    let (own, log) = (own_key(&world), world.read(LOG));
    forge(&world, &Signer::from_seed(&[8; 32]), "example", &[("skill_teleported", json!({}))]);
    assert_eq!(failing_seq(&world), 2);
    world.write(LOG, log);

    forge(&world, &own, "example", &[("skill_teleported", json!({}))]);
    forge(&world, &own, "example", &[("skill_teleported", json!({}))]);
    let log = world.read(LOG);
    assert_eq!(refusal(world.project().skills(None), "upgrade_required").seq(), Some(Seq(2)));
    refusal(world.project().archive(&strings(&["pdf"]), None), "upgrade_required");
    refusal(world.project().verify(), "upgrade_required");
    assert_eq!(
        (world.read(LOG), world.project().log(Some(1)).unwrap()[0].stage),
        (log.clone(), None)
    );

    world.write(LOG, log.replace("\"seq\":3", "\"seq\":3 "));
    assert_eq!(failing_seq(&world), 3);
}

#[test]
fn nothing_is_signed_on_top_of_a_changed_record_even_with_a_warm_cache() {
    let world = busy();
    let log = world.read(LOG);
    world.remove(LOG);
    world.write(LOG, log.replacen("candidate_proposed", "candidate_proposeD", 1));
    assert_eq!(refusal(world.rollback("pdf"), "broken_chain").seq(), Some(Seq(2)));

    world.remove(LOG);
    refusal(Project::init(world.env(), &Init::default()).map(drop), "no_log");
}

#[test]
fn a_verdict_that_its_scores_do_not_support_is_named() {
    let world = World::new();
    let id = world.draft("pdf", "two");
    let log = world.read(LOG);
    world.write(
        "scores.csv",
        "case,incumbent,candidate\na,0,1\nb,0,1\nc,1,0\nd,0,1\ne,0,1\nf,0,1\n",
    );
    world.project().score(id, &EvalFiles::of("scores.csv")).unwrap();
    let honest: Value =
        serde_json::from_str(world.project().log(Some(1)).unwrap()[0].data.get()).unwrap();
    let proposal: Value =
        serde_json::from_str(world.project().log(Some(2)).unwrap()[0].data.get()).unwrap();
    let promotion = |basis| {
        (
            "candidate_promoted",
            json!({"candidate": id, "change": proposal["change"], "basis": basis}),
        )
    };
    let with = |pointer: &str, value: Value| {
        let mut card = honest.clone();
        *card.pointer_mut(pointer).unwrap() = value;
        vec![("scorecard_recorded", card)]
    };
    for (events, why) in [
        (with("/result/verdict", json!("accept")), "do not support"),
        (with("/result/lower", json!(0.01)), "do not support"),
        (with("/addition/run/rows/2/2/0", json!(1.0)), "do not support"),
        (with("/addition/run/rows/2/2/0", json!(7.0)), "not from 0 to 1"),
        (with("/policy", json!({"alpha": 0.9})), "other parameters than those in force"),
        (with("/version", proposal["change"]["base"].clone()), "other versions"),
        (vec![promotion("evidence")], "no verdict of accept"),
        (vec![("scorecard_recorded", honest.clone()), promotion("auto")], "policy does not allow"),
    ] {
        world.write(LOG, &log);
        assert_eq!(forge(&world, &own_key(&world), "example", &events), failing_seq(&world));
        let error = world.project().verify().unwrap_err().to_string();
        assert!(error.contains(why), "{why}: {error}");
    }
}

#[test]
fn a_history_too_long_to_keep_in_memory_reads_and_exports_whole() {
    let (world, count) = (World::new(), 2_100);
    let first = world.draft("pdf", "waits throughout");
    let project = world.project();
    let built = project.in_bulk(|bulk| {
        (0..count).try_for_each(|number| {
            let mut proposal = Proposal::default();
            (proposal.skill, proposal.remove) = (Some("docx".into()), true);
            let id = bulk.propose("example", &proposal)?;
            bulk.reject("example", id, &format!("no {number}"))
        })
    });
    built.unwrap();
    world.approve(first).unwrap();
    let (rows, mut exported) = (world.audit(), Vec::new());
    let reasons = rows
        .iter()
        .filter(|row| row.action == Action::Reject)
        .map(|row| row.reason.clone().unwrap());
    assert!(reasons.eq((0..count).map(|number| format!("no {number}"))));
    project.export_to(&AuditFilter::default(), ExportFormat::Jsonl, &mut exported).unwrap();
    let exported = serde_json::Deserializer::from_slice(&exported).into_iter::<serde_json::Value>();
    assert!(
        exported
            .map(|row| row.unwrap()["record"].clone())
            .eq(rows.iter().map(|row| serde_json::json!(row.record)))
    );
    project.rebuild().unwrap();
    assert_eq!((world.audit(), world.status_of(first)), (rows, Status::Promoted));
    world.write("checkpoint", project.checkpoint(None).unwrap().checkpoint);
    let (log, mut anchors) = (world.read(".evoledger/log.jsonl"), Anchors::default());
    anchors.checkpoints.push("checkpoint".into());
    assert_eq!(project.verify_against(&anchors).unwrap().records, log.lines().count() as u64);
}

#[test]
fn a_rebuild_skips_no_signature_that_has_changed_since_it_was_checked() {
    let world = World::new();
    world.promote("pdf", "two");
    let mut lines: Vec<_> = world.read(".evoledger/log.jsonl").lines().map(String::from).collect();
    let other = lines[2][8..136].to_owned();
    lines[1].replace_range(8..136, &other);
    world.write(".evoledger/log.jsonl", lines.join("\n") + "\n");
    assert_eq!(refusal(world.project().rebuild(), "broken_chain").seq(), Some(Seq(2)));
}

#[test]
fn a_program_may_run_commands_on_every_thread_of_a_pool_of_its_own() {
    let (world, pool) = (busy(), rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap());
    let work = |number: u64| {
        (0..40).for_each(|file| {
            world.write(&format!("drafts/new-{number}/{file}.txt"), format!("{number} {file}"))
        });
        world.draft(&format!("new-{number}"), "many files");
        world.project().verify().unwrap().records
    };
    assert_eq!(pool.install(|| (0..12).into_par_iter().map(work).max()), Some(9 + 12));
}

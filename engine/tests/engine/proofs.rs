//! Checkpoints, the remembered head, receipts and bundles.

use std::collections::BTreeMap;
use std::io::{Cursor, Read, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use base64::prelude::*;
use evoledger_engine::audit::verify_bundle;
use evoledger_engine::audit::verify_proof;
use evoledger_engine::audit::{Anchors, ExportFormat, VerifiedBundle};
use evoledger_engine::types::{Action, Rule};
use evoledger_engine::views::AuditFilter;
use evoledger_engine::{Approval, Environment, ErrorKind, Project, Result, Seq, When};

use crate::integrity::{LOG, busy};
use crate::world::{DAY_MS, World, at, refusal};

type Members = BTreeMap<String, Vec<u8>>;

fn anchors(checkpoint: &str) -> Anchors {
    let mut anchors = Anchors::default();
    anchors.checkpoints = vec![checkpoint.into()];
    anchors
}

impl World {
    fn save_checkpoint(&self, name: &str) -> Anchors {
        self.write(name, self.project().checkpoint(None).unwrap().checkpoint);
        anchors(name)
    }

    fn cut(&self, records: usize) {
        let log = self.read(LOG);
        self.write(
            LOG,
            log.split_inclusive('\n').take(log.lines().count() - records).collect::<String>(),
        );
    }

    pub(crate) fn accepting(&self) -> Project {
        let mut env = self.env();
        env.accept_head = true;
        Project::open(env).unwrap()
    }

    fn bundle(&self, filter: &AuditFilter) -> Members {
        let mut bytes = Vec::new();
        self.project().export_to(filter, ExportFormat::Bundle, &mut bytes).unwrap();
        let mut zip = zip::ZipArchive::new(Cursor::new(bytes)).unwrap();
        let count = zip.len();
        let member = |index| {
            let (mut member, mut bytes) = (zip.by_index(index).unwrap(), Vec::new());
            member.read_to_end(&mut bytes).unwrap();
            (String::from_utf8_lossy(member.name_raw()).into_owned(), bytes)
        };
        (0..count).map(member).collect()
    }

    /// Verifies a bundle as someone would who has nothing else.
    fn check(&self, members: &Members, anchors: &Anchors) -> Result<VerifiedBundle> {
        self.write("bundle.zip", packed(members));
        verify_bundle(
            &Environment::new(self.path(""), "nowhere"),
            Path::new("bundle.zip"),
            anchors,
            Some(Path::new("afresh.html")),
        )
    }
}

fn packed(members: &Members) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn edited(members: &Members, name: &str, edit: impl Fn(&str) -> String) -> Members {
    let mut changed = members.clone();
    changed.insert(name.into(), edit(str::from_utf8(&members[name]).unwrap()).into_bytes());
    assert_ne!(&changed, members, "{name}");
    changed
}

#[test]
fn a_cut_tail_and_an_equal_length_rewrite_fail_against_a_checkpoint() {
    let world = busy();
    world.project().set_policy("pdf", Rule::Review, None).unwrap();
    let (saved, length) = (world.save_checkpoint("kept"), world.read(LOG).len());
    assert!(world.project().verify().unwrap().caveats[1].contains("cut off the end"));
    let records = world.project().verify_against(&saved).unwrap().anchored_through;

    world.cut(1);
    assert_eq!(
        refusal(world.project().verify_against(&saved), "checkpoint_mismatch").seq(),
        records
    );
    refusal(world.accepting().checkpoint(None), "checkpoint_mismatch");
    world.accepting().set_policy("xyz", Rule::Review, None).unwrap();
    assert_eq!(
        (world.read(LOG).len(), world.project().verify().unwrap().warnings),
        (length, vec![])
    );
    assert!(
        refusal(world.project().verify_against(&saved), "checkpoint_mismatch")
            .to_string()
            .contains("rewritten")
    );
    refusal(world.accepting().checkpoint(None), "checkpoint_mismatch");
    refusal(
        world.accepting().export_to(&AuditFilter::default(), ExportFormat::Bundle, &mut Vec::new()),
        "checkpoint_mismatch",
    );
}

#[test]
fn a_checkpoint_must_be_of_this_ledger_and_by_a_member() {
    let (world, other) = (World::new(), World::new());
    let own = world.project().checkpoint(None).unwrap();
    let theirs = other.project().checkpoint(None).unwrap();
    let resigned = format!(
        "{}\n\n{}",
        own.checkpoint.split("\n\n").next().unwrap(),
        theirs.checkpoint.lines().last().unwrap()
    );
    for text in
        [&theirs.checkpoint, &resigned.replace(&theirs.ledger.to_string(), &own.ledger.to_string())]
    {
        world.write("kept", text);
        refusal(world.project().verify_against(&anchors("kept")), "checkpoint_mismatch");
    }
    world.write("kept", "three\nlines\nonly");
    refusal(world.project().verify_against(&anchors("kept")), "invalid_input");
    world.write(
        "kept",
        format!("\u{feff}{}", own.checkpoint.replace('\n', "\r\n"))
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    world.promote("pdf", "later");
    world.project().rotate_key("example", None, None).unwrap();
    assert_eq!(
        world.project().verify_against(&anchors("kept")).unwrap().anchored_through,
        Some(Seq(1))
    );
}

#[test]
fn a_log_that_lost_what_this_user_saw_warns_a_read_and_stops_a_write() {
    let world = busy();
    let (whole, warnings) = (world.read(LOG), Arc::new(Mutex::new(Vec::new())));
    let (mut env, heard) = (world.env(), Arc::clone(&warnings));
    env.warn = Arc::new(move |text| heard.lock().unwrap().push(text.to_owned()));
    let project = Project::open(env).unwrap();
    world.cut(1);
    for _ in 0..2 {
        project.skills(None).unwrap();
        assert!(warnings.lock().unwrap().pop().unwrap().contains("you have seen it reach"));
        refusal(project.set_policy("a", Rule::Review, None), "head_changed");
        refusal(project.sync(), "head_changed");
    }
    world.write(LOG, &whole);
    project.set_policy("a", Rule::Review, None).unwrap();

    let other = World::new();
    world.write("../config/keys/twin", other.read("../config/keys/example"));
    world.chmod("../config/keys/twin", 0o600);
    world.write(LOG, other.read(LOG));
    assert!(
        refusal(project.set_policy("b", Rule::Review, None), "head_changed")
            .to_string()
            .contains("another ledger")
    );
    world.accepting().set_policy("b", Rule::Review, None).unwrap();
    project.set_policy("c", Rule::Review, None).unwrap();
    assert!(warnings.lock().unwrap().is_empty());
}

#[test]
fn a_receipt_verifies_with_no_ledger() {
    let world = World::new();
    let early = world.save_checkpoint("early");
    let seq = world.approve(world.draft("pdf", "two")).unwrap().seq;
    let saved = world.save_checkpoint("kept");
    world.promote("docx", "later");
    let check = |text: &str, anchors: &Anchors| {
        world.write("proof", text);
        verify_proof(&Environment::new(world.path(""), "nowhere"), Path::new("proof"), anchors)
    };
    let receipt = world.project().prove(seq, Some(Path::new("kept"))).unwrap();
    let verified = check(&receipt, &saved).unwrap();
    assert_eq!(
        (verified.events[0].reason.as_deref(), verified.caveats.len(), receipt.len() < 2_500),
        (Some("because of c-1"), 1, true)
    );
    assert!(check(&receipt, &Anchors::default()).unwrap().caveats[0].contains("anyone at all"));
    refusal(check(&receipt, &early), "checkpoint_mismatch");
    let extra = receipt.lines().find_map(|line| line.strip_prefix("extra ")).unwrap();
    let mut held: serde_json::Value =
        serde_json::from_slice(&BASE64_STANDARD.decode(extra).unwrap()).unwrap();
    held["reasons"] = serde_json::json!([]);
    let mute = receipt.replace(extra, &BASE64_STANDARD.encode(held.to_string()));
    assert!(check(&mute, &saved).unwrap().caveats.last().unwrap().contains("reason was left out"));
    refusal(check(&receipt.replace("index 2", "index 1"), &saved), "bad_proof");
    let other = world.project().prove(Seq(2), Some(Path::new("kept"))).unwrap();
    let swapped =
        receipt.lines().take(3).chain(other.lines().skip(3)).collect::<Vec<_>>().join("\n");
    refusal(check(&swapped, &saved), "bad_proof");
    refusal(world.project().prove(seq, Some(Path::new("early"))), "not_found");

    let descent = world.project().checkpoint(Some(Path::new("kept"))).unwrap().proof.unwrap();
    assert_eq!(check(&descent, &saved).unwrap().extends, Some(3));
    refusal(check(&descent.replace("old 3", "old 1"), &early), "checkpoint_mismatch");
}

#[test]
fn a_bundle_with_anything_dropped_added_or_altered_fails() {
    let world = busy();
    let (saved, bundle) = (world.save_checkpoint("kept"), world.bundle(&AuditFilter::default()));
    let verified = world.check(&bundle, &saved).unwrap();
    assert_eq!(verified.export.rows as usize, world.audit().len());
    let reported_as = |version: &str| {
        edited(&bundle, "bundle.json", |json| {
            json.replace("\"report\": 1", &format!("\"report\": {version}"))
        })
    };
    refusal(world.check(&reported_as("0"), &saved), "bad_bundle");
    refusal(world.check(&reported_as("2"), &saved), "bad_bundle");
    refusal(world.check(&reported_as("3"), &saved), "upgrade_required");
    assert_eq!(world.read("afresh.html").as_bytes(), bundle["report.html"]);

    let without = |line: usize| {
        move |text: &str| {
            text.split_inclusive('\n')
                .enumerate()
                .filter(|(n, _)| *n != line)
                .map(|(_, l)| l)
                .collect::<String>()
        }
    };
    let rows = verified.export.rows as usize;
    let mut forgeries: Vec<_> =
        (0..rows).map(|row| edited(&bundle, "rows.jsonl", without(row))).collect();
    forgeries.extend([
        edited(&bundle, "rows.jsonl", |rows| rows.replace("\"override\"", "\"approve\"")),
        edited(&bundle, "rows.jsonl", |rows| rows.repeat(2)),
        edited(&bundle, "bundle.json", |json| {
            json.replace(&format!("\"rows\": {rows}"), "\"rows\": 1")
        }),
        edited(&bundle, "bundle.json", |json| {
            json.replace("\"actor\": null", "\"actor\": \"nobody\"")
        }),
        edited(&bundle, "log.jsonl", without(verified.chain.records as usize - 1)),
        edited(&bundle, "log.jsonl", without(2)),
        bundle.clone().into_iter().chain([("../escape".into(), vec![])]).collect(),
    ]);
    forgeries.extend(
        bundle
            .keys()
            .filter(|name| *name != "report.html")
            .map(|gone| bundle.clone().into_iter().filter(|(name, _)| name != gone).collect()),
    );
    for forged in forgeries {
        let error = world.check(&forged, &Anchors::default()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Integrity, "{error}");
    }

    let twin: Members =
        bundle.clone().into_iter().chain([("REPORT.html".into(), b"forged".to_vec())]).collect();
    let mut bytes = packed(&twin);
    while let Some(at) = bytes.windows(6).position(|window| window == b"REPORT") {
        bytes[at..at + 6].copy_from_slice(b"report");
    }
    world.write("twin.zip", bytes);
    refusal(verify_bundle(&world.env(), Path::new("twin.zip"), &saved, None), "bad_bundle");
}

#[test]
fn a_bundle_is_held_to_what_the_auditor_brings() {
    let world = busy();
    let bundle = world.bundle(&AuditFilter::default());
    let mut by_id = Anchors::default();
    by_id.ledger = Some(world.project().verify().unwrap().ledger);
    assert!(world.check(&bundle, &by_id).unwrap().chain.caveats[0].contains("later records"));
    refusal(
        world.check(&World::new().bundle(&AuditFilter::default()), &by_id),
        "checkpoint_mismatch",
    );
    world.promote("docx", "left out");
    refusal(world.check(&bundle, &world.save_checkpoint("later")), "checkpoint_mismatch");

    assert_eq!(world.read("afresh.html").as_bytes(), bundle["report.html"]);
    refusal(
        world.check(
            &edited(&bundle, "rows.jsonl", |rows| rows.replace("by hand", "reviewed")),
            &by_id,
        ),
        "bad_bundle",
    );
}

#[test]
fn a_bundle_has_only_its_selections_blobs_and_its_bounds_in_utc() {
    let world = World::new();
    world.promote("docx", "not asked for");
    world.wait(DAY_MS);
    let episode = world.contracted("scope: {max_lines: 9}");
    let id = world.propose_in(episode, "asked for").unwrap().id;
    world.score(id, "a", "++++++++");
    let seq = world.approve(id).unwrap().seq;
    let mut filter = AuditFilter::default();
    (filter.since, filter.until) =
        (Some(When::parse("12h", (world.env().clock)(), &chrono::Utc).unwrap()), at(seq));
    (filter.skill, filter.actions) = (Some("./skills/pdf".into()), vec![Action::Approve]);
    let bundle = world.bundle(&filter);
    let holds =
        |text: &str| bundle.values().any(|bytes| String::from_utf8_lossy(bytes).contains(text));
    assert!(
        holds("asked for")
            && holds("a7,0,1")
            && !holds("not asked for")
            && !holds("because of c-1")
    );
    let export = world.check(&bundle, &Anchors::default()).unwrap().export;
    assert_eq!(
        (export.rows, export.filter.since.is_some(), export.filter.skill.as_deref()),
        (1, true, Some("s-2"))
    );
}

#[test]
fn policy_that_was_loosened_and_restored_is_on_the_reports_first_sheet() {
    let world = World::new();
    let project = world.project();
    project.set_policy("*", Rule::Review, Some("<script>alert(1)</script>\u{202e}")).unwrap();
    project
        .approve(&Approval::of([world.draft("pdf", "</pre><img src=x>")]).because("Fine."))
        .unwrap();
    project.unset_policy("*", None).unwrap();
    let mut page = Vec::new();
    project.export_to(&AuditFilter::default(), ExportFormat::Html, &mut page).unwrap();
    let page = String::from_utf8(page).unwrap();
    let sheet = page.split("</section>").next().unwrap();
    assert!(sheet.contains("review (was unset)") && sheet.contains("unset (was review)"));
    assert!(
        !page.contains("<script")
            && !page.contains("<img")
            && page.contains("&lt;/script&gt;\\u{202e}")
    );
}

#[test]
fn a_bundles_own_report_is_never_vouched_for_and_never_copied() {
    let world = busy();
    let bundle = world.bundle(&AuditFilter::default());
    let altered =
        edited(&bundle, "report.html", |page| page.replace("because of c-1", "with good reason"));
    let verified = world.check(&altered, &Anchors::default()).unwrap();
    assert!(verified.chain.caveats.iter().any(|caveat| caveat.contains("report.html was altered")));
    assert_eq!(world.read("afresh.html").as_bytes(), bundle["report.html"]);
}

#[test]
fn a_row_that_is_worded_otherwise_is_named_and_a_field_that_comes_twice_fails() {
    let world = World::new();
    world.promote("pdf", "two");
    world.project().set_policy("pdf", Rule::Review, None).unwrap();
    let bundle = world.bundle(&AuditFilter::default());
    assert_eq!(world.check(&bundle, &Anchors::default()).unwrap().chain.warnings, [""; 0]);

    let reworded = edited(&bundle, "rows.jsonl", |rows| rows.replace("review", "the review rule"));
    let warnings = world.check(&reworded, &Anchors::default()).unwrap().chain.warnings;
    assert!(matches!(&warnings[..], [only] if only.contains("`detail` of seq 4 ")), "{warnings:?}");

    let twice =
        edited(&bundle, "rows.jsonl", |rows| rows.replacen('{', "{\"actor\":\"other\",", 1));
    refusal(world.check(&twice, &Anchors::default()), "bad_bundle");
    // The number is 14 bytes longer when it is printed, and the repeated field has 14.
    let padded = edited(&bundle, "rows.jsonl", |rows| {
        rows.replacen("\"detail\":null", "\"detail\":1e15,\"actor\":\"eve\"", 1)
    });
    refusal(world.check(&padded, &Anchors::default()), "bad_bundle");
}

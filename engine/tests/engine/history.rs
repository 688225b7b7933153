//! Rolling back, archiving, restoring, and asking about the past.

use std::path::Path;
use std::time::Duration;

use evoledger_engine::audit::ExportFormat;
use evoledger_engine::skills::Restoration;
use evoledger_engine::types::{Action, FileChange, Status, Timestamp};
use evoledger_engine::views::AuditFilter;
use evoledger_engine::worktree::DiskState;
use evoledger_engine::{Result, Seq};

use crate::world::{DAY_MS, World, at, refusal, skill_md, strings};

#[test]
fn rolling_back_again_steps_further_back_and_stops_at_the_adopted_version() {
    let world = World::new();
    let first = world.promote("pdf", "two");
    world.write_skill("skills/pdf", "by hand");
    world.record();
    let last = world.promote("pdf", "four");
    assert!(
        refusal(world.rollback(first), "superseded").hint().ends_with(&format!("rollback {last}`"))
    );
    for expected in ["by hand", "two", "one"] {
        world.rollback("pdf").unwrap();
        assert_eq!(world.body("skills/pdf").unwrap(), expected);
    }
    refusal(world.rollback("pdf"), "nothing_to_roll_back");
    refusal(world.rollback(first), "not_promoted");
    assert_eq!([world.status_of(first), world.status_of(last)], [Status::RolledBack; 2]);
}

#[test]
fn rolling_back_a_new_skill_removes_it_and_bringing_it_back_needs_a_reason() {
    let world = World::new();
    let id = world.promote("fresh", "new");
    world.rollback(id).unwrap();
    assert!(!world.path("skills/fresh").exists());
    let mut request = Restoration::of("fresh");
    refusal(world.project().restore(&request), "reason_required");
    request.reason = Some("it was right after all".into());
    world.project().restore(&request).unwrap();
    assert_eq!(world.project().why("fresh", None).unwrap().source.unwrap().id, id);
}

#[test]
fn why_gives_the_right_reason_for_each_period_of_a_then_b_then_a() {
    let world = World::new();
    let seqs = ["a", "b", "a"].map(|body| world.approve(world.draft("pdf", body)).unwrap().seq);
    for (seq, id) in seqs.into_iter().zip(1..) {
        for moment in [seq, seq.next()].into_iter().filter(|moment| *moment <= seqs[2]) {
            let why = world.project().why("pdf", at(moment)).unwrap();
            assert_eq!(
                (why.decision.seq, why.decision.reason.unwrap()),
                (seq, format!("because of c-{id}"))
            );
        }
        let time = world.project().why("pdf", at(seq)).unwrap().decision.at;
        let seq_at = |millis| {
            world
                .project()
                .why("pdf", Some(Timestamp::from_millis(millis).into()))
                .unwrap()
                .decision
                .seq
        };
        assert!(seq_at(time.millis()) == seq && seq_at(time.millis() - 1) < seq);
    }
    world.project().rollback("pdf", Some("a was wrong")).unwrap();
    let why = world.project().why("pdf", None).unwrap();
    assert_eq!(
        (why.decision.action, why.earlier.unwrap().reason.unwrap()),
        (Action::Rollback, "because of c-2".into())
    );
}

#[test]
fn a_past_state_says_when_the_disk_is_known_to_have_differed() {
    let world = World::new();
    let quiet = world.approve(world.draft("pdf", "two")).unwrap().seq;
    world.write_skill("skills/pdf", "by hand");
    assert!(world.project().why("pdf", None).unwrap().differs_on_disk);
    let noticed = world.record().seq;
    let drift = world.project().skills(at(quiet)).unwrap().drift;
    assert!(
        matches!(&drift[..], [only] if (only.after.seq, only.seen.seq) == (quiet, noticed)),
        "{drift:?}"
    );
    assert_eq!(world.project().skills(at(noticed)).unwrap().drift, []);

    // Neither a skill that has never been live nor an edit that comes a second time is passed over.
    for _ in 0..2 {
        world.write_skill("skills/fresh", "new");
        let seen = world.propose_with("fresh", |p| p.restore = true).unwrap().proposed_seq;
        let drift = world.project().skills(at(noticed)).unwrap().drift;
        assert!(
            matches!(&drift[..], [only] if (only.skill.as_str(), only.seen.seq) == ("fresh", seen))
        );
    }
}

#[test]
fn a_moment_that_the_ledger_knows_nothing_of_is_an_error_not_an_empty_set() {
    let world = World::new();
    for when in [Seq(0).into(), Seq(2).into(), Timestamp::from_millis(0).into()] {
        refusal(world.project().skills(Some(when)), "not_found");
    }
}

#[test]
fn a_move_or_rename_by_hand_keeps_the_skills_history() {
    let world = World::new();
    let id = |name| world.project().why(name, None).unwrap().decision.skill_id;
    let (pdf, docx) = (id("pdf"), id("docx"));
    world.rename("skills/pdf", "skills/office/pdf");
    world.write_skill("skills/office/pdf", "moved and edited");
    world.rename("skills/docx", "skills/word");
    world.write_skill("skills/word", "one");
    assert_eq!(world.project().record(&strings(&["word"]), "renamed").unwrap().entries.len(), 1);
    assert_eq!(world.project().record(&strings(&["pdf"]), "moved").unwrap().entries.len(), 1);
    assert_eq!((id("pdf"), id("word"), world.unclean()), (pdf, docx, vec![]));

    world.rollback("pdf").unwrap();
    assert_eq!(
        (world.live(), world.body("skills/pdf").unwrap()),
        (strings(&["pdf", "word"]), "one".into())
    );
}

#[test]
fn recording_nothing_appends_nothing() {
    let world = World::new();
    let before = world.everything();
    let receipt = world.record();
    assert_eq!((receipt.recorded, receipt.seq, world.everything()), (false, Seq::FIRST, before));
    refusal(world.project().record(&strings(&["pfd"]), "typo"), "not_found");
}

#[test]
fn archive_and_restore_are_recorded_and_never_take_a_hand_edit() {
    let world = World::new();
    let archive = || world.project().archive(&strings(&["pdf"]), Some("unused"));
    world.write_skill("skills/pdf", "by hand");
    refusal(archive(), "live_edited");
    refusal(world.project().restore(&Restoration::of("pdf")), "live_edited");
    world.record();
    archive().unwrap();
    assert!(!world.path("skills/pdf").exists());
    refusal(archive(), "not_live");
    world.project().restore(&Restoration::of("pdf")).unwrap();
    refusal(world.project().restore(&Restoration::of("pdf")), "no_change");
    assert_eq!(world.body("skills/pdf").unwrap(), "by hand");
    assert_eq!(
        world.audit().iter().rev().take(2).map(|e| e.action).collect::<Vec<_>>(),
        [Action::Restore, Action::Archive]
    );
}

#[test]
fn restore_brings_back_any_version_that_was_live_but_never_a_rejected_one() {
    let world = World::new();
    world.promote("pdf", "two");
    let rejected =
        world.project().reject(&[world.draft("pdf", "bad")], None).unwrap().candidates.remove(0);
    let mut request = Restoration::of("pdf");
    request.at = at(Seq::FIRST);
    refusal(world.project().restore(&request), "reason_required");
    request.reason = Some("the first was best".into());
    world.project().restore(&request).unwrap();
    assert_eq!(world.body("skills/pdf").unwrap(), "one");
    world.rollback("pdf").unwrap();
    assert_eq!(world.body("skills/pdf").unwrap(), "two");

    (request.at, request.version) = (None, rejected.hash.map(|hash| hash.short()));
    refusal(world.project().restore(&request), "not_found");
}

#[test]
fn age_is_from_the_last_change_on_record_or_the_files_of_an_adopted_skill() {
    let world = World::empty();
    for name in ["ancient", "adopted", "changed", "edited"] {
        world.write_skill(&format!("skills/{name}"), "one");
    }
    let ancient = std::fs::File::open(world.path("skills/ancient/SKILL.md")).unwrap();
    ancient.set_modified(std::time::UNIX_EPOCH + Duration::from_secs(86_400)).unwrap();
    world.init();
    let old = || -> Vec<_> {
        let old = world.project().unchanged_for(Duration::from_secs(30 * 86_400)).unwrap();
        old.into_iter().map(|entry| entry.skill.name).collect()
    };
    assert_eq!(old(), ["ancient"]);
    world.wait(31 * DAY_MS);
    world.promote("changed", "two");
    world.write_skill("skills/edited", "by hand");
    assert_eq!(old(), ["adopted", "ancient"]);
}

#[test]
fn two_moments_can_be_compared() {
    let world = World::new();
    world.promote("pdf", "two");
    world.promote("fresh", "new");
    let (_, diffs) = world.project().diff_between(Seq::FIRST.into(), None, &[]).unwrap();
    let changes: Vec<_> =
        diffs.iter().map(|diff| (diff.skill.name.as_str(), diff.files[0].change)).collect();
    assert_eq!(changes, [("fresh", FileChange::Added), ("pdf", FileChange::Modified)]);
}

#[test]
fn checkout_writes_only_into_an_empty_directory_outside_every_root() {
    let world = World::new();
    let id = world.draft("pdf", "two");
    for full in ["drafts", "absent/../drafts", "absent/.."] {
        refusal(world.project().checkout(None, Path::new(full)), "not_empty");
    }
    for inside in ["skills/copy", ".evoledger/copy", "drafts/../skills/copy"] {
        refusal(world.project().checkout(None, Path::new(inside)), "invalid_input");
    }
    world.project().checkout_candidate(id, Path::new("try")).unwrap();
    assert_eq!(world.read("try/pdf/SKILL.md"), skill_md("pdf", "two"));
}

#[test]
fn audit_filters_combine_and_a_misspelt_name_is_an_error() {
    let world = World::new();
    world.promote("pdf", "two");
    world.wait(DAY_MS);
    let since = (world.env().clock)();
    world.promote("docx", "two");
    world.rollback("pdf").unwrap();
    let actions = |set: &dyn Fn(&mut AuditFilter)| {
        let mut filter = AuditFilter::default();
        set(&mut filter);
        world
            .project()
            .audit(&filter)
            .map(|rows| rows.iter().map(|row| row.action).collect::<Vec<_>>())
    };
    use Action::{Adopt, Override, Rollback};
    assert_eq!(actions(&|f| f.skill = Some("pdf".into())).unwrap(), [Adopt, Override, Rollback]);
    assert_eq!(actions(&|f| f.since = Some(since.into())).unwrap(), [Override, Rollback]);
    assert_eq!(
        actions(&|f| (f.until, f.actions) = (Some(since.into()), vec![Override, Rollback]))
            .unwrap(),
        [Override]
    );
    assert_eq!(
        actions(&|f| (f.since, f.actor) = (at(Seq(6)), Some("example".into()))).unwrap(),
        [Rollback]
    );
    refusal(actions(&|f| f.actor = Some("exmaple".into())), "not_found");
    refusal(actions(&|f| f.skill = Some("pfd".into())), "not_found");
}

#[test]
fn exports_hold_the_audit_view_and_keep_a_reason_as_text() {
    let world = World::new();
    let reason = "=1+1, \"quoted\"\n<script>\u{1b}[2J é";
    world.project().archive(&strings(&["pdf"]), Some(reason)).unwrap();
    let export =
        |format, path| world.project().export(&AuditFilter::default(), format, Path::new(path));
    let expected: Vec<_> =
        world.audit().iter().map(|entry| serde_json::to_string(entry).unwrap()).collect();
    assert_eq!(export(ExportFormat::Jsonl, "a.jsonl").unwrap().rows as usize, expected.len());
    let about = serde_json::to_string(&export(ExportFormat::Jsonl, "a.jsonl").unwrap()).unwrap();
    assert_eq!(
        world
            .read("a.jsonl")
            .replace(&format!(",\"export\":{about}"), "")
            .lines()
            .collect::<Vec<_>>(),
        expected
    );

    export(ExportFormat::Csv, "a.csv").unwrap();
    let mut reader = csv::Reader::from_path(world.path("a.csv")).unwrap();
    let rows: Vec<std::collections::BTreeMap<String, String>> =
        reader.deserialize().map(Result::unwrap).collect();
    assert_eq!(rows.len(), expected.len());
    for (row, json) in rows.iter().zip(&expected) {
        for (column, value) in serde_json::from_str::<serde_json::Map<_, _>>(json).unwrap() {
            let cell = match value {
                serde_json::Value::String(text) if text == reason => {
                    "'=1+1, \"quoted\"\n<script>\\u{1b}[2J é".into()
                }
                serde_json::Value::String(text) => text,
                serde_json::Value::Null => String::new(),
                serde_json::Value::Array(items) => {
                    items.iter().map(|item| item.as_str().unwrap()).collect::<Vec<_>>().join(", ")
                }
                other => other.to_string(),
            };
            assert_eq!(row[&column], cell, "{column}");
        }
    }
    refusal(export(ExportFormat::Csv, ".evoledger/log.jsonl"), "invalid_input");
    for path in ["skills/docx/SKILL.md", "../config/keys/example", "skills"] {
        refusal(export(ExportFormat::Csv, path), "already_exists");
    }
    for (format, earlier) in [(ExportFormat::Csv, "a.jsonl"), (ExportFormat::Jsonl, "a.csv")] {
        export(format, earlier).unwrap();
    }
}

#[test]
fn a_clock_a_little_behind_is_clamped_and_one_far_behind_is_refused() {
    let world = World::new();
    let began = world.audit()[0].at;
    world.wait(-4 * 60_000);
    world.promote("pdf", "two");
    assert_eq!(world.audit().pop().unwrap().at, began);
    world.wait(-2 * 60_000);
    assert!(refusal(world.rollback("pdf"), "clock_behind").hint().contains("correct-time"));
}

#[test]
fn an_admin_corrects_records_from_the_future_and_both_times_show() {
    let world = World::new();
    world.wait(365 * DAY_MS);
    world.promote("pdf", "two");
    let claimed = world.audit().pop().unwrap().at;
    world.wait(-364 * DAY_MS);
    world.project().correct_time(None, None, "the clock was a year ahead").unwrap();
    world.rollback("pdf").unwrap();

    let audit = world.audit();
    let promotion = audit.iter().find(|entry| entry.action == Action::Override).unwrap();
    assert!(
        promotion.claimed_at == Some(claimed)
            && promotion.at.millis() < claimed.millis() - 363 * DAY_MS
    );
    assert!(audit.is_sorted_by_key(|entry| entry.at));
    world.project().verify().unwrap();
    refusal(world.project().correct_time(None, None, "again"), "not_found");
}

#[test]
fn a_skill_that_comes_back_by_hand_is_not_taken_for_a_rename_of_a_similar_one() {
    let world = World::new();
    world.project().archive(&strings(&["docx"]), None).unwrap();
    world.remove("skills/pdf");
    world.write_skill("skills/docx", "one");
    world.project().record(&strings(&["pdf"]), "deleted").unwrap();
    assert_eq!(
        (world.live(), world.unclean()),
        (vec![], vec![("docx".to_owned(), DiskState::Untracked)])
    );
}

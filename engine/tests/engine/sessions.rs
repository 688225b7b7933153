//! What the hooks note, when it goes on record, and what can be asked of it.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use evoledger_engine::Project;
use evoledger_engine::audit::{Anchors, ExportFormat, verify_bundle};
use evoledger_engine::hooks::Noted;
use evoledger_engine::project::HookSettings;
use evoledger_engine::types::{Call, Standing, Told};
use evoledger_engine::views::{AuditFilter, SessionFilter};
use serde_json::json;

use crate::world::{DAY_MS, World, refusal};

fn set_up(world: &World, change: impl FnOnce(&mut HookSettings)) {
    let mut settings = HookSettings::for_agent("bot");
    settings.machine = "laptop".into();
    change(&mut settings);
    world.agent().save_hook_settings(&settings).unwrap();
}

fn recording() -> World {
    let world = World::new();
    set_up(&world, |_| ());
    world
}

/// Runs Claude Code's hook for an event of a session, and sends the outbox if that is due.
fn hook(world: &World, id: &str, event: &str) -> Noted {
    let transcript = world.path(&format!("../{id}.jsonl"));
    let input = json!({"hook_event_name": event, "session_id": id, "transcript_path": transcript});
    let noted = world.agent().note_session(&Call::read(input.to_string().as_bytes())).unwrap();
    world.agent().send_sessions_if_due().unwrap();
    noted
}

fn load(world: &World, id: &str, skill: &str) {
    let prompt =
        format!("<command-name>/{skill}</command-name><command-args>A SECRET</command-args>");
    let path = world.path(&format!("../{id}.jsonl"));
    let mut file = std::fs::File::options().create(true).append(true).open(path).unwrap();
    writeln!(file, "{}", json!({"type": "user", "message": {"content": prompt}})).unwrap();
}

fn session(world: &World, id: &str, skill: &str) {
    hook(world, id, "SessionStart");
    load(world, id, skill);
    hook(world, id, "Stop");
    hook(world, id, "SessionEnd");
}

fn ids(project: &Project, set: impl FnOnce(&mut SessionFilter)) -> Vec<String> {
    let mut filter = SessionFilter::default();
    set(&mut filter);
    project.sessions(&filter).unwrap().iter().map(|it| it.id.to_string()).collect()
}

/// The name of each skill that a session had, with whether it was approved and loaded.
fn skills_of(world: &World, id: &str) -> Vec<(String, bool, bool)> {
    let skills = world.project().why_session(id).unwrap().session.skills;
    skills.into_iter().map(|it| (it.held.name, it.held.approved, it.loaded)).collect()
}

fn head(world: &World) -> u64 {
    world.project().skills(None).unwrap().moment.seq.0
}

fn uses(world: &World) -> Vec<u64> {
    world.project().skills(None).unwrap().skills.iter().map(|it| it.used.unwrap().uses).collect()
}

#[test]
fn sessions_go_in_batches_and_count_once_sent_or_not() {
    let world = recording();
    session(&world, "first", "pdf");
    let before = head(&world);
    (0..17).for_each(|number| session(&world, &format!("s{number}"), "pdf"));
    assert_eq!((head(&world), uses(&world)), (before, vec![0, 18]));
    assert_eq!(world.project().why_session("s16").unwrap().session.seq, None);
    (17..20).for_each(|number| session(&world, &format!("s{number}"), "pdf"));
    assert_eq!((head(&world), uses(&world)), (before + 1, vec![0, 21]));
    world.wait(DAY_MS);
    session(&world, "late", "docx");
    assert_eq!(head(&world), before + 2);
    assert_eq!(ids(&world.project(), |_| ()).len(), 22);
    let stored = world.files(".evoledger");
    assert!(stored.values().all(|(bytes, _)| !String::from_utf8_lossy(bytes).contains("SECRET")));
}

#[test]
fn a_batch_that_is_sent_again_after_a_crash_counts_once() {
    let world = recording();
    session(&world, "first", "pdf");
    // The batch is set aside, but cannot be signed.
    world.rename("../config/keys/bot", "../key");
    refusal(world.project().report_machine(), "not_permitted");
    let outbox = world.read(".evoledger/local/outbox.json");
    world.rename("../key", "../config/keys/bot");
    world.project().report_machine().unwrap();
    let sent = head(&world);
    world.write(".evoledger/local/outbox.json", outbox);
    world.project().report_machine().unwrap();
    assert_eq!((head(&world), uses(&world)), (sent, vec![0, 1]));
}

#[test]
fn a_session_has_the_exact_versions_and_keeps_a_private_name_out_of_the_ledger() {
    let world = recording();
    world.write_skill("skills/pdf", "edited by hand");
    world.write_skill("skills/my-diary", "one");
    let message = hook(&world, "a", "SessionStart").message.unwrap();
    assert!(
        ["never approved", "pdf", "my-diary"].iter().all(|it| message.contains(it)),
        "{message}"
    );
    load(&world, "a", "my-diary");
    hook(&world, "a", "Stop");
    world.project().report_machine().unwrap();
    let expected = [("(not on record)", false, true), ("docx", true, false), ("pdf", false, false)];
    assert_eq!(skills_of(&world, "a"), expected.map(|(name, a, b)| (name.to_owned(), a, b)));
    assert!(!world.read(".evoledger/log.jsonl").contains("diary"));

    // A later approval does not reach back, but gives the version its name.
    world.wait(1_000);
    world.record();
    assert_eq!(skills_of(&world, "a")[1], ("my-diary".to_owned(), false, true));
    assert_eq!(world.project().machines(None).unwrap()[0].state, Standing::Clean);
}

#[test]
fn a_skill_that_changes_in_a_turn_counts_as_loaded_in_both_versions() {
    let world = recording();
    load(&world, "resumed", "docx");
    hook(&world, "resumed", "SessionStart");
    world.promote("pdf", "two");
    load(&world, "resumed", "pdf");
    hook(&world, "resumed", "Stop");
    let loaded: Vec<_> = skills_of(&world, "resumed").into_iter().map(|it| (it.0, it.2)).collect();
    assert_eq!(
        loaded,
        [("docx", false), ("pdf", true), ("pdf", true)].map(|(a, b)| (a.to_owned(), b))
    );
    assert_eq!(world.project().why_session("resumed").unwrap().decisions.len(), 2);
}

#[test]
fn a_session_has_what_shadows_a_skill_and_not_another_agents_skills() {
    let world = World::empty();
    world.write_skill(".claude/skills/pdf", "one");
    world.write_skill(".agents/skills/csv", "one");
    world.init();
    set_up(&world, |_| ());
    world.write_skill("../home/.claude/skills/pdf", "my own");
    session(&world, "a", "pdf");
    assert_eq!(skills_of(&world, "a"), [("pdf".to_owned(), false, true)]);
    assert_eq!(world.project().machines(None).unwrap()[0].state, Standing::Unapproved);
}

#[test]
fn sessions_are_found_by_time_machine_skill_and_version() {
    let world = recording();
    session(&world, "old", "pdf");
    let between = (world.env().clock)();
    world.wait(DAY_MS);
    world.promote("pdf", "two");
    session(&world, "new", "pdf");
    session(&world, "newest", "docx");
    let project = world.project();
    let version = project.why("pdf", None).unwrap().decision.hash.map(|it| it.short());

    assert_eq!(ids(&project, |_| ()), ["newest", "new", "old"]);
    assert_eq!(ids(&project, |it| it.limit = Some(1)), ["newest"]);
    assert_eq!(ids(&project, |it| it.until = Some(between.into())), ["old"]);
    assert_eq!(ids(&project, |it| it.since = Some(between.into())), ["newest", "new"]);
    assert_eq!(ids(&project, |it| it.skill = Some("pdf".into())), ["new", "old"]);
    assert_eq!(ids(&project, |it| it.version = version.clone()), ["newest", "new"]);
    assert_eq!(ids(&project, |it| (it.skill, it.version) = (Some("pdf".into()), version)), ["new"]);
    assert_eq!(ids(&project, |it| it.machine = Some("laptop".into())).len(), 3);
    let mut filter = SessionFilter::default();
    filter.machine = Some("lapdog".into());
    refusal(project.sessions(&filter), "not_found");
    refusal(project.why_session("ne"), "ambiguous");
}

#[test]
fn a_machine_with_a_version_that_was_rolled_back_is_listed_until_it_reports_again() {
    let world = recording();
    world.promote("pdf", "bad");
    session(&world, "a", "pdf");
    world.rollback("pdf").unwrap();
    let machine = world.project().machines(None).unwrap().remove(0);
    assert_eq!((machine.state, machine.differs[0].name.as_str()), (Standing::RolledBack, "pdf"));
    assert!(skills_of(&world, "a")[1].1, "it was approved when the session ran");

    world.write_skill("skills/pdf", "bad");
    assert!(hook(&world, "b", "SessionStart").message.unwrap().contains("Rolled back"));
    assert_eq!(hook(&world, "b", "Stop").message, None);
    world.write_skill("skills/pdf", "one");
    world.project().report_machine().unwrap().unwrap();
    assert_eq!(world.project().machines(None).unwrap()[0].state, Standing::Clean);
    assert_eq!(world.project().report_machine().unwrap(), None);
}

#[test]
fn nothing_is_recorded_before_it_is_set_up_or_after_it_is_switched_off() {
    let world = World::new();
    session(&world, "before", "pdf");
    set_up(&world, |settings| settings.sessions = false);
    session(&world, "after", "pdf");
    assert_eq!(world.project().report_machine().unwrap(), None);
    set_up(&world, |_| ());
    assert_eq!(ids(&world.project(), |_| ()), [""; 0]);
}

#[test]
fn a_machines_name_can_be_erased_and_does_not_come_back() {
    let world = recording();
    session(&world, "a", "pdf");
    let project = world.project();
    project.erase(&project.plan_erasure(Some("laptop"), &[]).unwrap(), "Personal.").unwrap();
    world.wait(DAY_MS);
    session(&world, "b", "pdf");
    assert_eq!(project.machines(None).unwrap()[0].name, "[erased]");
    assert!(project.plan_erasure(Some("laptop"), &[]).unwrap().blobs.is_empty());
    project.verify().unwrap();
}

#[test]
fn archiving_by_use_needs_sessions_that_cover_the_time() {
    let world = recording();
    let month = Duration::from_secs(30 * 86_400);
    session(&world, "a", "docx");
    refusal(world.project().unused_for(month), "not_found");
    world.wait(40 * DAY_MS);
    refusal(world.project().unused_for(month), "not_found");
    world.promote("fresh", "one");
    session(&world, "b", "pdf");
    let unused = world.project().unused_for(month).unwrap();
    assert_eq!(Vec::from_iter(unused.iter().map(|it| &it.skill.name)), ["docx"]);
}

#[test]
fn an_export_tells_of_use_only_when_asked_and_a_bundles_is_checked() {
    let world = World::new();
    set_up(&world, |settings| settings.machine = "=laptop".into());
    session(&world, "a", "pdf");
    session(&world, "b", "pdf");
    let project = world.project();
    project.report_machine().unwrap();
    let mut filter = AuditFilter::default();
    project.export(&filter, ExportFormat::Html, Path::new("report.html")).unwrap();
    assert!(!world.read("report.html").contains("laptop"));

    filter.with_use = true;
    assert_eq!(project.export(&filter, ExportFormat::Csv, Path::new("use.csv")).unwrap().rows, 1);
    assert!(
        world.read("use.csv").contains(",true,'=laptop,claude,bot,2,"),
        "{}",
        world.read("use.csv")
    );
    project.export(&filter, ExportFormat::Bundle, Path::new("use.zip")).unwrap();
    let verify = |name| verify_bundle(&world.env(), Path::new(name), &Anchors::default(), None);
    verify("use.zip").unwrap();

    let mut bundle =
        zip::ZipArchive::new(std::fs::File::open(world.path("use.zip")).unwrap()).unwrap();
    let mut forged = zip::ZipWriter::new(std::fs::File::create(world.path("forged.zip")).unwrap());
    for index in 0..bundle.len() {
        let member = bundle.by_index(index).unwrap();
        if member.name_raw() == b"use.jsonl" {
            forged.start_file("use.jsonl", zip::write::SimpleFileOptions::default()).unwrap();
        } else {
            forged.raw_copy_file(member).unwrap();
        }
    }
    forged.finish().unwrap();
    assert!(refusal(verify("forged.zip"), "bad_bundle").to_string().contains("use.jsonl"));
}

#[test]
fn only_a_write_to_a_live_skills_own_files_is_refused() {
    let world = World::new();
    world.link("alias", "skills/pdf");
    let is_refused =
        |path: &str| world.project().refuse_edit(&[world.path(path)]).unwrap().is_some();
    for path in
        ["skills/pdf/SKILL.md", "skills/pdf/new/file.py", "alias/SKILL.md", "x/../skills/pdf"]
    {
        assert!(is_refused(path), "{path}");
    }
    for path in [
        "drafts/pdf/SKILL.md",
        "skills/new/SKILL.md",
        "skills/pdf/node_modules/a.js",
        "skills/pdf2",
    ] {
        assert!(!is_refused(path), "{path}");
    }
    set_up(&world, |settings| settings.guard = false);
    assert!(!is_refused("skills/pdf/SKILL.md"));
}

#[test]
fn what_a_session_loads_just_after_a_change_is_sent_at_once() {
    let world = recording();
    session(&world, "a", "pdf");
    world.promote("pdf", "two");
    session(&world, "b", "pdf");
    world.remove(".evoledger/local/outbox.json");
    assert!(skills_of(&world, "b").contains(&("pdf".into(), true, true)));
    assert_eq!(world.project().why_session("B").unwrap().session.told, Told::SoFar);
}

#[test]
fn a_transcript_that_cannot_be_read_does_not_make_skills_look_unused() {
    let world = recording();
    session(&world, "a", "pdf");
    world.wait(100 * DAY_MS);
    for event in ["SessionStart", "Stop", "SessionEnd"] {
        hook(&world, "b", event);
    }
    world.agent().report_machine().unwrap();
    assert_eq!(world.project().why_session("b").unwrap().session.told, Told::Unknown);
    refusal(world.project().unused_for(Duration::from_secs(86_400)), "not_found");
}

#[test]
fn a_version_that_a_restore_went_back_past_is_rolled_back() {
    let world = recording();
    world.promote("pdf", "bad");
    session(&world, "a", "pdf");
    world.promote("pdf", "worse");
    assert_eq!(world.project().machines(None).unwrap()[0].state, Standing::Behind);
    let mut restore = evoledger_engine::skills::Restoration::of("pdf");
    restore.at = Some(evoledger_engine::Seq::FIRST.into());
    restore.reason = Some("Both did harm.".into());
    world.project().restore(&restore).unwrap();
    assert_eq!(world.project().machines(None).unwrap()[0].state, Standing::RolledBack);
}

#[test]
fn a_renamed_machine_is_still_one_and_only_a_person_changes_its_settings() {
    let world = recording();
    hook(&world, "a", "SessionStart");
    set_up(&world, |settings| settings.machine = "desk".into());
    hook(&world, "a", "SessionEnd");
    world.agent().report_machine().unwrap();
    assert_eq!(
        Vec::from_iter(world.project().machines(None).unwrap().into_iter().map(|it| it.name)),
        ["desk"]
    );
    assert_eq!(ids(&world.project(), |it| it.machine = Some("desk".into())), ["a"]);

    let mut env = world.env();
    env.agent_only = true;
    let off = Project::open(env).unwrap().save_hook_settings(&HookSettings::for_agent("bot"));
    refusal(off, "not_permitted");
}

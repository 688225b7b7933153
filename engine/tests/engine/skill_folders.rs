//! Faults that users of other skill managers have met, each with its right result.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use evoledger_engine::skills::Restoration;
use evoledger_engine::types::{CandidateKind, Status};
use evoledger_engine::worktree::DiskState;
use evoledger_engine::{Approval, ErrorKind, Init, Project, Proposal, Seq};

use crate::world::{World, refusal, skill_md, strings};

fn edited(name: &str) -> Vec<(String, DiskState)> {
    vec![(name.to_owned(), DiskState::LiveEdited)]
}

#[test]
fn an_edit_behind_the_ledgers_back_is_shown_and_both_versions_are_kept() {
    let world = World::new();
    let before = world.files("skills");
    world.write_skill("skills/pdf", "two");
    assert_eq!(world.unclean(), edited("pdf"));
    let diffs = world.project().diff_disk(&[]).unwrap();
    assert!(diffs[0].files[0].patch.ends_with("-one\n+two\n"), "{diffs:?}");

    let seq = world.record().seq;
    assert_eq!(world.unclean(), []);
    assert_eq!(world.checkout(Seq::FIRST), before);
    assert_eq!(world.checkout(seq), world.files("skills"));
}

#[test]
fn rollback_brings_back_the_whole_earlier_tree() {
    let world = World::empty();
    world.write_skill("skills/pdf", "one");
    world.write("skills/pdf/references/forms.md", "fields");
    world.write("skills/pdf/scripts/fill.py", "print()");
    world.init();
    let before = world.files("skills");
    world.promote("pdf", "two");
    assert_eq!(world.files("skills").into_keys().collect::<Vec<_>>(), ["pdf/SKILL.md"]);
    assert!(!world.path("skills/pdf/scripts").exists());
    world.rollback("pdf").unwrap();
    assert_eq!(world.files("skills"), before);
}

#[test]
fn a_file_that_the_user_added_refuses_approve_and_rollback_and_nothing_is_touched() {
    let world = World::new();
    world.promote("pdf", "two");
    let id = world.draft("pdf", "three");
    world.write("skills/pdf/templates/mine.txt", "mine");
    let before = world.everything();
    for error in
        [refusal(world.approve(id), "stale"), refusal(world.rollback("pdf"), "live_edited")]
    {
        assert_eq!(error.kind(), ErrorKind::Refused);
        assert!(error.to_string().contains("templates/mine.txt"), "{error}");
    }
    assert_eq!(world.everything(), before);
}

#[test]
fn of_two_drafts_approved_at_the_same_moment_one_wins_and_the_other_is_stale() {
    for _ in 0..5 {
        let world = World::new();
        let drafts = ["left", "right"].map(|body| (world.draft("pdf", body), body));
        let start = std::sync::Barrier::new(2);
        let results = std::thread::scope(|scope| {
            let (world, start) = (&world, &start);
            let race = |id| scope.spawn(move || (start.wait(), world.approve(id)).1);
            drafts.map(|(id, _)| race(id)).map(|thread| thread.join().unwrap())
        });
        let winner = usize::from(results[0].is_err());
        assert!(results[winner].is_ok());
        refusal(results[1 - winner].clone(), "stale");
        assert_eq!(world.body("skills/pdf").unwrap(), drafts[winner].1);
        assert_eq!(world.status_of(drafts[1 - winner].0), Status::Stale);
    }
}

#[test]
fn rejecting_or_rolling_back_one_skill_changes_no_other_file() {
    let world = World::new();
    world.promote("pdf", "two");
    world.write_skill("skills/docx", "edited by hand");
    world.write("skills/README.md", "not a skill");
    let identity = |path| world.path(path).metadata().map(|m| (m.ino(), m.ctime_nsec())).unwrap();
    let others = || ["skills/docx/SKILL.md", "skills/README.md"].map(identity);
    let (mut expected, untouched) = (world.files("skills"), others());

    world.project().reject(&[world.draft("pdf", "three")], None).unwrap();
    assert_eq!(world.files("skills"), expected);
    world.rollback("pdf").unwrap();
    expected.insert("pdf/SKILL.md".into(), (skill_md("pdf", "one").into(), false));
    assert_eq!((world.files("skills"), others()), (expected, untouched));
}

#[test]
fn a_new_skill_with_an_existing_name_is_shown_and_judged_as_a_rewrite() {
    let world = World::new();
    world.write_skill("elsewhere/pdf", "unrelated");
    world.write("elsewhere/pdf.md", skill_md("pdf", "flat"));
    world.write("elsewhere/draft-7/SKILL.md", skill_md("pdf", "named inside"));
    let live = world.project().why("pdf", None).unwrap().decision.hash;
    for path in
        ["elsewhere/pdf", "elsewhere/pdf.md", "elsewhere/draft-7", "elsewhere/draft-7/SKILL.md"]
    {
        let candidate = world.propose(path);
        assert_eq!((candidate.kind, candidate.base), (CandidateKind::Rewrite, live), "{path}");
        assert!(world.project().show(candidate.id).unwrap().diff[0].patch.contains("-one\n"));
        refusal(world.project().approve(&Approval::of([candidate.id])), "override_required");
    }
    assert_eq!(world.body("skills/pdf").unwrap(), "one");
}

#[test]
fn a_new_skill_never_replaces_files_that_are_not_on_record() {
    let world = World::new();
    let id = world.draft("notes", "new");
    world.write("skills/notes/todo.txt", "mine");
    assert!(refusal(world.approve(id), "stale").to_string().contains("todo.txt"));
    assert_eq!(world.read("skills/notes/todo.txt"), "mine");
}

#[test]
fn the_execute_bit_is_an_edit_and_is_restored() {
    let world = World::new();
    let mode = || world.path("skills/pdf/run.sh").metadata().unwrap().permissions().mode() & 0o777;
    world.write("skills/pdf/run.sh", "#!/bin/sh\n");
    world.chmod("skills/pdf/run.sh", 0o750);
    world.record();
    world.chmod("skills/pdf/run.sh", 0o640);
    assert_eq!(world.unclean(), edited("pdf"));
    assert_eq!(world.project().diff_disk(&[]).unwrap()[0].files[0].notes, ["no longer executable"]);
    world.record();
    world.rollback("pdf").unwrap();
    assert_eq!(mode(), 0o750);
}

#[test]
fn crlf_is_an_edit_of_line_endings_only_and_restoring_is_byte_exact() {
    let world = World::new();
    let lf = world.read("skills/pdf/SKILL.md");
    world.write("skills/pdf/SKILL.md", lf.replace('\n', "\r\n"));
    let status = world.project().status(&strings(&["pdf"])).unwrap().skills.remove(0);
    assert_eq!(status.state, DiskState::LiveEdited);
    assert_eq!(status.files[0].notes, ["line endings only, LF to CRLF"]);
    let seq = world.record().seq;
    world.rollback("pdf").unwrap();
    assert_eq!(world.read("skills/pdf/SKILL.md"), lf);
    assert_eq!(world.checkout(seq)["pdf/SKILL.md"].0, lf.replace('\n', "\r\n").as_bytes());
}

const JUNK: [&str; 6] = [
    ".DS_Store",
    "scripts/__pycache__/a.pyc",
    ".git/HEAD",
    "node_modules/a/SKILL.md",
    ".venv/bin/python",
    ".env",
];

#[test]
fn ignored_files_are_no_edit_and_survive_every_install() {
    let world = World::new();
    JUNK.iter().for_each(|path| world.write(&format!("skills/pdf/{path}"), format!("junk {path}")));
    fs::create_dir(world.path("skills/pdf/output")).unwrap();
    let survives = |skill: &str| {
        JUNK.iter().for_each(|path| {
            assert_eq!(world.read(&format!("{skill}/{path}")), format!("junk {path}"))
        });
        assert_eq!(world.unclean(), []);
    };
    survives("skills/pdf");
    world.promote("pdf", "two");
    survives("skills/pdf");
    assert!(world.path("skills/pdf/output").is_dir());
    world
        .approve(world.propose_with("pdf", |p| p.rename = Some("forms".into())).unwrap().id)
        .unwrap();
    survives("skills/forms");
    world.rollback("forms").unwrap();
    world.project().archive(&strings(&["pdf"]), None).unwrap();
    survives("skills/pdf");
    world.project().restore(&Restoration::of("pdf")).unwrap();
    survives("skills/pdf");
    assert!(world.files(".evoledger").values().all(|(bytes, _)| !bytes.starts_with(b"junk")));
}

#[test]
fn the_ignore_list_is_on_record_and_can_be_changed() {
    let world = World::new();
    world.write("skills/pdf/.env", "shared settings");
    world.project().remove_ignore(&strings(&[".env"]), Some("not secret here")).unwrap();
    assert_eq!(world.unclean(), edited("pdf"));
    assert_eq!(world.audit().pop().unwrap().detail.unwrap(), "patterns -.env");
    world.record();

    // A version that holds a file which is ignored later still counts as what is on disk.
    let receipt = world.project().add_ignore(&strings(&[".env"]), None).unwrap();
    assert_eq!(receipt.warnings, ["pdf: changes to .env will no longer be seen"]);
    world.write("skills/pdf/.env", "now private");
    world.promote("pdf", "two");
    assert!(world.rollback("pdf").unwrap().warnings[0].ends_with("not installed: .env"));
    assert_eq!((world.unclean(), world.read("skills/pdf/.env")), (vec![], "now private".into()));
    for hiding in ["*.md", "pdf", "*"] {
        refusal(world.project().add_ignore(&strings(&[hiding]), None), "invalid_input");
    }
}

#[test]
fn a_gigabyte_inside_a_skill_is_refused_by_path_and_limit() {
    let world = World::new();
    let sparse = |path: &str, mib: u64| {
        world.write(path, "");
        fs::File::options().write(true).open(world.path(path)).unwrap().set_len(mib << 20).unwrap();
    };
    (0..32).for_each(|n| sparse(&format!("skills/pdf/corpus/{n}.bin"), 32));
    let log = world.read(".evoledger/log.jsonl");
    for result in
        [world.project().record(&[], "all"), world.project().propose(&Proposal::of("skills/pdf"))]
    {
        let error = refusal(result, "too_large");
        assert!(
            error.to_string().ends_with("pdf/corpus takes the skill past the limit of 256 MiB"),
            "{error}"
        );
        assert!(error.hint().contains("evoledger ignore add pdf/corpus"));
    }
    assert_eq!((world.unclean(), world.read(".evoledger/log.jsonl")), (edited("pdf"), log));
    world.project().add_ignore(&strings(&["pdf/corpus"]), None).unwrap();
    assert_eq!(world.unclean(), []);

    sparse("skills/docx/model.bin", 1024);
    let error = refusal(world.project().record(&[], "all"), "too_large");
    assert!(
        error.to_string().ends_with("model.bin has 1024 MiB, and the limit for one file is 64 MiB")
    );
}

#[test]
fn too_many_files_or_levels_are_refused_and_leave_no_ledger() {
    let world = World::empty();
    world.write_skill("skills/pdf", "one");
    let init = || Project::init(world.env(), &Init::default()).map(drop);
    world.write(&format!("skills/pdf/{}x", "d/".repeat(32)), "");
    assert!(refusal(init(), "too_large").to_string().contains("limit of 32 levels"));
    world.remove("skills/pdf/d");
    (0..10_000).for_each(|n| world.write(&format!("skills/pdf/many/{n}"), ""));
    assert!(
        refusal(init(), "too_large")
            .to_string()
            .ends_with("many takes the skill past the limit of 10000 files")
    );
    assert!(!world.path(".evoledger").exists() && !world.dir.path().join("config").exists());
}

#[test]
fn awkward_names_and_contents_have_one_pinned_hash() {
    let world = World::empty();
    world.write_skill("skills/kit", "one");
    let font = [0, 1, 0, 0, 0xff, 0xfe, 0x80];
    let files: [(&str, &[u8]); 7] = [
        ("styles.md", b"a"),
        ("styles/x.md", b"b"),
        ("B.txt", b"c"),
        ("a.txt", b"d"),
        ("empty", b""),
        ("font.ttf", &font),
        ("说明/résumé.md", b"e"),
    ];
    files.iter().for_each(|(path, bytes)| world.write(&format!("skills/kit/{path}"), bytes));
    world.init();
    let hash = world.project().skills(None).unwrap().skills[0].hash;
    assert_eq!(
        hash.to_string(),
        "98ed679a39b4b5c9ae68728548d64630ae07e42fbd33776ffe8818660825c659"
    );
    assert_eq!(world.checkout(Seq::FIRST), world.files("skills"));
}

#[test]
fn a_link_inside_a_skill_is_recorded_and_nothing_is_written_through_it() {
    let world = World::new();
    world.write("secret.txt", "outside");
    world.link("skills/pdf/up", "../..");
    let seq = world.record().seq;
    assert_eq!(world.checkout(seq)["pdf/up"].0, b"-> ../..");
    assert!(world.files(".evoledger").values().all(|(bytes, _)| bytes != b"outside"));

    world.write("drafts/pdf/up/secret.txt", "overwritten");
    world.promote("pdf", "two");
    assert_eq!(world.read("skills/pdf/up/secret.txt"), "overwritten");
    // An ignored file must not be carried through the link when that comes back.
    world.write("skills/pdf/up/.env", "token");
    let receipt = world.rollback("pdf").unwrap();
    assert_eq!(fs::read_link(world.path("skills/pdf/up")).unwrap().to_str(), Some("../.."));
    assert_eq!((world.read("secret.txt"), world.path(".env").exists()), ("outside".into(), false));
    let kept = receipt.warnings[0].rsplit(' ').next().unwrap();
    assert_eq!(world.read(&format!("{kept}/up/.env")), "token");
    refusal(
        world.propose_with("drafts/pdf", |p| p.skill = Some("pdf/up/x".into())),
        "invalid_input",
    );
}

#[test]
fn a_root_that_is_a_link_to_another_is_tracked_once_and_survives_an_install() {
    let world = World::empty();
    world.remove("skills");
    world.write_skill(".agents/skills/pdf", "one");
    world.link(".claude/skills", "../.agents/skills");
    world.init();
    assert_eq!(
        world.project().roots().unwrap().iter().map(|r| &r.path).collect::<Vec<_>>(),
        [".agents/skills"]
    );
    world.promote("pdf", "two");
    assert!(world.path(".claude/skills").is_symlink());
    assert_eq!(
        (world.live(), world.body(".claude/skills/pdf").unwrap()),
        (strings(&["pdf"]), "two".into())
    );
}

#[test]
fn a_skill_that_is_a_link_is_tracked_once_by_content_and_the_link_survives_an_install() {
    let world = World::empty();
    world.write_skill("skills/pdf", "one");
    world.write_skill("vendor/docx", "one");
    world.write("vendor/flat.md", "one");
    world.link(".claude/skills/pdf", "../../skills/pdf");
    world.link(".claude/skills/docx", "../../vendor/docx");
    world.link(".claude/skills/flat.md", "../../vendor/flat.md");
    world.link(".claude/skills/loop", "..");
    world.init();
    assert_eq!(world.live(), ["docx", "flat.md", "pdf"]);

    world.write("drafts/flat.md", "two");
    world.approve(world.propose("drafts/flat.md").id).unwrap();
    for name in ["pdf", "docx"] {
        world.promote(name, "two");
        assert_eq!(world.body(&format!(".claude/skills/{name}")).unwrap(), "two");
    }
    assert!(
        ["pdf", "docx", "flat.md"]
            .iter()
            .all(|name| world.path(".claude/skills").join(name).is_symlink())
    );
    assert_eq!((world.unclean(), world.read("vendor/flat.md")), (vec![], "two".into()));

    let warnings = world.project().archive(&strings(&["pdf"]), None).unwrap().warnings;
    assert!(warnings[0].ends_with(".claude/skills/pdf is not tracked: it is a link to nothing"));
    world.project().archive(&strings(&["docx"]), None).unwrap();
    assert_eq!(
        (world.body(".claude/skills/docx"), world.body("vendor/docx")),
        (None, Some("two".into()))
    );
}

#[test]
fn a_skill_creator_workspace_is_not_a_skill_but_google_workspace_is() {
    let world = World::empty();
    for path in [
        "pdf",
        "pdf-workspace/skill-snapshot",
        "pdf-workspace/iteration-1/out",
        "google-workspace",
        "slack",
        "slack-workspace/search",
    ] {
        world.write_skill(&format!("skills/{path}"), "one");
    }
    world.init();
    assert_eq!(world.live(), ["google-workspace", "pdf", "slack-workspace/search", "slack"]);
    world.project().archive(&strings(&["pdf"]), None).unwrap();
    assert_eq!(world.unclean(), []);
}

#[test]
fn a_skill_edited_in_place_is_proposed_and_approved_without_leaving_the_disk() {
    for path in ["skills/pdf", "skills/pdf/SKILL.md", "skills/pdf/extra.md", "pdf"] {
        let world = World::new();
        world.write_skill("skills/pdf", "two");
        world.write("skills/pdf/extra.md", "more");
        let inode = || world.path("skills/pdf/SKILL.md").metadata().unwrap().ino();
        let (before, files) = (inode(), world.files("skills"));
        let id = world.propose(path).id;
        assert_eq!(world.unclean(), edited("pdf"));
        world.approve(id).unwrap();
        assert_eq!(
            (inode(), world.files("skills"), world.unclean()),
            (before, files, vec![]),
            "{path}"
        );
    }
}

#[test]
fn skills_in_dot_directories_and_deep_folders_are_found() {
    let world = World::empty();
    for path in [".curated/alpha", "a/b/c/d/beta", "gamma", "gamma/examples/inner"] {
        world.write_skill(&format!("skills/{path}"), "one");
    }
    for path in ["flat.md", "README.md", "readme.de.md", "notes.txt", "a/deep.md"] {
        world.write(&format!("skills/{path}"), "text");
    }
    world.init();
    assert_eq!(world.live(), [".curated/alpha", "a/b/c/d/beta", "flat.md", "gamma"]);
}

#[test]
fn odd_front_matter_is_adopted_unchanged_with_a_warning_that_names_the_problem() {
    let long = "x".repeat(1068);
    let plain = skill_md("odd", "body");
    for (file, text, problem) in [
        ("SKILL.md", format!("\u{feff}{plain}"), "byte order mark"),
        ("SKILL.md", plain.replace('\n', "\r\n"), "CRLF"),
        (
            "SKILL.md",
            plain.replace("An example.", "Use when: always"),
            "description has an unquoted colon",
        ),
        ("SKILL.md", plain.replace("An example.", "An\n  example."), "description is wrapped"),
        ("SKILL.md", plain.replace("name:", "alowed-tools: Read\nname:"), "may mean allowed-tools"),
        ("SKILL.md", plain.replace("An example.", &long), "1068 characters"),
        ("SKILL.md", skill_md("other", "body"), "\"other\", is unlike its folder's"),
        ("skill.md", plain.clone(), "skill.md should be called SKILL.md"),
    ] {
        let world = World::empty();
        world.write(&format!("skills/odd/{file}"), &text);
        world.write_skill("skills/fine", "one");
        let mut warnings = world.init().warnings;
        warnings.retain(|warning| !warning.starts_with("your new key"));
        assert!(
            matches!(&warnings[..], [only] if only.starts_with("odd: ") && only.contains(problem)),
            "{warnings:?}"
        );
        assert_eq!(world.read(&format!("skills/odd/{file}")), text);
        assert_eq!(world.checkout(Seq::FIRST), world.files("skills"));
    }
}

#[test]
fn an_empty_draft_or_one_without_front_matter_is_kept_as_invalid() {
    let world = World::new();
    fs::create_dir_all(world.path("drafts/nothing")).unwrap();
    world.write("drafts/empty.md", "");
    world.write("drafts/blank/SKILL.md", "\u{feff} \r\n");
    world.write("drafts/bare/SKILL.md", "# No front matter\n");
    world.write("drafts/pdf.md", "# Would become pdf's SKILL.md\n");

    for (path, cause) in [
        ("nothing", "is empty"),
        ("empty.md", "is empty"),
        ("blank", "is empty"),
        ("bare", "front matter"),
        ("bare/SKILL.md", "front matter"),
        ("pdf.md", "front matter"),
    ] {
        let candidate = world.propose(&format!("drafts/{path}"));
        assert_eq!(world.status_of(candidate.id), Status::Invalid, "{path}");
        assert!(candidate.cause.unwrap().contains(cause), "{path}");
        assert!(refusal(world.approve(candidate.id), "invalid").to_string().contains(cause));
    }
    assert_eq!(
        (world.project().candidates().unwrap().len(), world.project().inbox().unwrap().len()),
        (6, 0)
    );
    world.project().verify().unwrap();

    world.write("drafts/flat.md", "# A flat skill needs no front matter\n");
    assert_eq!(world.propose("drafts/flat.md").status, Status::PendingReplay);
}

#[test]
fn a_name_that_leads_out_of_the_root_is_refused() {
    let world = World::new();
    world.write_skill("drafts/new", "one");
    let before = world.everything();
    for name in
        ["..", "../escape", "/tmp/escape", "a/../../escape", ".", "", ".git", "node_modules/x"]
    {
        refusal(world.propose_with("drafts/new", |p| p.skill = Some(name.into())), "invalid_input");
        refusal(world.propose_with("pdf", |p| p.rename = Some(name.into())), "invalid_input");
    }
    assert_eq!(world.everything(), before);

    world.write("drafts/sly/SKILL.md", skill_md("../../escape", "one"));
    assert_eq!(world.propose("drafts/sly/SKILL.md").path, "sly");
}

#[test]
fn when_the_root_is_gone_every_skill_is_missing_and_record_and_restore_work() {
    let world = World::new();
    let before = world.files("skills");
    world.remove("skills");
    assert_eq!(world.unclean(), ["docx", "pdf"].map(|name| (name.to_owned(), DiskState::Missing)));
    world.project().restore(&Restoration::of("pdf")).unwrap();
    assert_eq!(world.body("skills/pdf").unwrap(), "one");

    world.remove("skills");
    assert_eq!(world.record().entries.len(), 2);
    assert_eq!(world.live(), [""; 0]);
    let mut both = Restoration::default();
    both.skills = strings(&["pdf", "docx"]);
    world.project().restore(&both).unwrap();
    assert_eq!((world.files("skills"), world.unclean()), (before, vec![]));
}

#[test]
fn when_the_store_cannot_be_written_live_files_are_untouched() {
    let world = World::new();
    world.promote("pdf", "two");
    let id = world.draft("pdf", "three");
    // A file in a folder's place stops root too, which permissions would not.
    world.remove(".evoledger/local/scratch");
    world.write(".evoledger/local/scratch", "");
    let before = world.everything();
    refusal(world.approve(id), "io");
    refusal(world.rollback("pdf"), "io");
    assert_eq!(world.everything(), before);

    world.remove(".evoledger/local/scratch");
    world.approve(id).unwrap();
}

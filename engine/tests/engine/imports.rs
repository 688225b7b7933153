//! Git history, Ethos inboxes, drafts and GEP assets.

use std::path::Path;
use std::process::Command;

use evoledger_engine::interop::{GitHistory, Imported};
use evoledger_engine::transaction::Attachments;
use evoledger_engine::types::{Action, CandidateKind, ClaimKind, Gene, Origin, Status, Timestamp};
use evoledger_engine::{Proposal, When};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::world::{World, refusal, skill_md};

fn when(text: &str) -> Option<When> {
    Some(When::parse(text, Timestamp::from_millis(0), &chrono::Utc).unwrap())
}

fn git(world: &World, script: &str) -> String {
    let mut bash = Command::new("bash");
    bash.args(["-ec", script]).current_dir(world.path("")).env("GIT_CONFIG_GLOBAL", "/dev/null");
    for part in ["AUTHOR", "COMMITTER"] {
        bash.env(format!("GIT_{part}_NAME"), "writer")
            .env(format!("GIT_{part}_EMAIL"), "writer@example.org");
    }
    let output = bash.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

fn commit(world: &World, day: &str, message: &str) -> String {
    git(
        world,
        &format!(
            "git init -q; git add -A -- . ':!.evoledger'; GIT_COMMITTER_DATE={day}T12:00:00Z git \
             commit -q -m '{message}'; git rev-parse HEAD"
        ),
    )
}

fn skipped(imported: &Imported) -> Vec<(&str, Option<usize>)> {
    imported
        .skipped
        .iter()
        .map(|fault| (fault.file.rsplit([':', '/']).next().unwrap(), fault.line))
        .collect()
}

#[test]
fn git_history_answers_for_the_time_before_a_root_was_adopted_and_no_other() {
    let world = World::empty();
    world.write_skill("skills/pdf", "one");
    world.write_skill("skills/old", "one");
    world.write("skills/pdf/run.sh", "true");
    world.chmod("skills/pdf/run.sh", 0o755);
    world.link("skills/pdf/up", "../..");
    let (first, then) = (commit(&world, "2020-01-01", "Start"), world.files("skills"));
    world.write_skill("skills/pdf", "two");
    commit(&world, "2021-01-01", "Same second");
    world.write_skill("skills/pdf", "three");
    world.remove("skills/old");
    commit(&world, "2021-01-01", "Last of that second");
    world.write_skill("skills/pdf", "uncommitted");
    world.init();
    world.write_skill("skills/later", "one");
    commit(&world, "2030-01-01", "After init");
    let (project, history, before) = (world.project(), GitHistory::of("."), world.everything());
    refusal(project.skills(when("2020-06-01")), "not_found");
    assert_eq!(
        (project.import_git(&history, true).unwrap().imported, world.everything()),
        (3, before)
    );
    refusal(world.agent().import_git(&history, false), "not_permitted");

    let imported = project.import_git(&history, false).unwrap();
    assert_eq!((imported.imported, imported.warnings.len()), (3, 1));
    project.checkout(when(&format!("git:{}", &first[..7])), Path::new("past")).unwrap();
    assert_eq!(world.files("past"), then);
    let why = project.why("pdf", when("2021-01-01")).unwrap().decision;
    assert_eq!(
        (why.action, why.actor.as_str(), why.at.to_string()),
        (Action::Import, "example", "2021-01-01T12:00:00.000Z".into())
    );
    assert_eq!(
        (why.author.unwrap(), why.reason.unwrap()),
        ("writer <writer@example.org>".into(), "Last of that second".into())
    );
    assert_eq!(project.why("old", when("2022-01-01")).unwrap().decision.hash, None);
    assert_eq!(
        project.diff_between(when("2020-01-01").unwrap(), when("git:HEAD~1"), &[]).unwrap().1.len(),
        2
    );
    refusal(project.skills(when("2019-12-31")), "not_found");
    assert_eq!(project.why("pdf", when("2029-01-01")).unwrap().decision.action, Action::Adopt);
    refusal(world.rollback("pdf"), "nothing_to_roll_back");
    project.verify().unwrap();
}

#[test]
fn links_in_a_history_never_lead_out_of_it_and_another_history_must_be_asked_for() {
    let world = World::new();
    world.write_skill("../outside/secret", "private");
    world.write_skill("shared/linked", "one");
    world.link("skills/linked", "../shared/linked");
    world.link("skills/secret", world.path("../outside/secret").to_str().unwrap());
    world.link("skills/twin", "pdf");
    world.write("skills/pdf/.env", "KEY=1");
    commit(&world, "2020-01-01", "Start");
    git(&world, "git bundle create -q ../all.bundle HEAD");
    let (project, mut history) = (world.project(), GitHistory::of("../all.bundle"));
    history.path = Some("./absent/".into());
    refusal(project.import_git(&history, false), "not_found");
    history.path = Some("./skills/".into());
    assert_eq!(skipped(&project.import_git(&history, false).unwrap()), [("secret", None)]);
    assert_eq!(
        project.checkout(when("2020-01-01"), Path::new("past")).unwrap().skills,
        ["docx", "linked", "pdf"]
    );
    assert!(!world.path("past/pdf/.env").exists());

    history.path = Some("shared".into());
    refusal(project.import_git(&history, false), "already_exists");
    history.replace = true;
    project.import_git(&history, false).unwrap();
    assert_eq!(project.skills(when("2020-01-01")).unwrap().skills.len(), 1);
}

fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

#[test]
fn an_ethos_inbox_comes_in_as_claims_and_what_waits_there_as_candidates() {
    let world = World::new();
    let (zero, one) = (skill_md("pdf", "zero"), skill_md("pdf", "one"));
    let candidate = |id: &str, status: &str, base: &str, body: &str, kind: &str| {
        let fields = json!({"id": id, "kind": kind, "op": "rewrite", "origin": "nightly", "destination": "/elsewhere/.ethos/skills/pdf.md",
            "content": skill_md("pdf", body), "baseHash": sha256(base), "evidence": {"digest": "Scans failed."}, "status": status,
            "verdict": "pass", "submittedAt": "2020-01-01T00:00:00.000Z", "updatedAt": "2020-04-01T00:00:00.000Z"});
        world.write(
            &format!("ethos/learning/candidates/{id}/candidate.json"),
            format!("{fields:#}"),
        );
    };
    candidate("undone", "rolled_back", &zero, "bold", "skill");
    candidate("unlogged", "promoted", &zero, "one", "skill");
    candidate("waits", "pending_review", &one, "two", "skill");
    candidate("lost", "pending_review", "never seen", "three", "skill");
    candidate("soul", "pending_review", &one, "two", "expression");
    world.write("ethos/learning/candidates/broken/candidate.json", "{\n\"id\": \"broken\",\n");
    world.write("ethos/learning/candidates/undone/prior.md", &zero);
    world.write(
        "ethos/learning/candidates/waits/replay-r1.json",
        r#"{"runId":"r1","verdict":"pass","targetMeanDelta":0.5,"cases":[{}]}"#,
    );
    let line = |at: &str, to: &str, reason: &str| json!({"at": format!("{at}T00:00:00.000Z"), "candidateId": "undone", "action": "status", "to": to, "actor": "web", "reason": reason});
    let overridden = "promoted to pdf.md; override (verdict regress): urgent";
    world.write(
        "ethos/learning/audit.jsonl",
        format!(
            "{}\nnot JSON\n{}\n",
            line("2020-02-01", "promoted", overridden),
            line("2020-03-01", "rolled_back", "worse")
        ),
    );
    world.write(
        "ethos/skills/.pending/rewrite-1.md",
        "---\nname: docx\ntarget_file: docx\n---\nQueued.\n",
    );
    let (project, source, live) = (world.project(), world.files("ethos"), world.files("skills"));

    let imported = project.import_ethos(Path::new("ethos"), false).unwrap();
    assert_eq!(
        json!(imported.kinds),
        json!({"proposal": 5, "scorecard": 1, "promotion": 1, "override": 1, "rollback": 1})
    );
    assert_eq!(
        skipped(&imported),
        [
            ("audit.jsonl", Some(2)),
            ("candidate.json", Some(3)),
            ("candidate.json", None),
            ("candidate.json", None)
        ]
    );
    let inbox: Vec<_> =
        imported.candidates.iter().map(|c| (c.skill.as_str(), c.origin, c.status)).collect();
    assert_eq!(inbox, ["pdf", "docx"].map(|name| (name, Origin::Legacy, Status::PendingReplay)));
    let why = |day| project.why("pdf", when(day)).unwrap().decision;
    assert_eq!(
        (why("2020-02-15").claim.unwrap().kind, why("2020-02-15").reason.unwrap()),
        (ClaimKind::Override, overridden.into())
    );
    assert_eq!(why("2020-03-15").claim.unwrap().kind, ClaimKind::Rollback);
    assert_eq!(why("2020-04-15").hash, project.why("pdf", None).unwrap().decision.hash);
    assert_eq!(project.import_ethos(Path::new("ethos"), false).unwrap().imported, 0);
    assert_eq!((world.files("ethos"), world.files("skills")), (source, live));
    project.verify().unwrap();
}

#[test]
fn a_folder_of_drafts_becomes_candidates_once() {
    let world = World::new();
    world.write_skill("queue/pdf", "two");
    world.write("queue/fresh.md", "Plain text.");
    world.write("queue/evil.md", "---\ntarget_file: ../../x\n---\n");
    world.write("queue/notes.txt", "No draft.");
    let import = || world.project().import_ethos(Path::new("queue"), false).unwrap();
    let imported = import();
    let kinds: Vec<_> = imported.candidates.iter().map(|c| (c.path.as_str(), c.kind)).collect();
    assert_eq!(kinds, [("fresh.md", CandidateKind::New), ("pdf", CandidateKind::Rewrite)]);
    assert_eq!(skipped(&imported), [("evil.md", None), ("notes.txt", None)]);
    world.project().reject(&[imported.candidates[0].id], None).unwrap();
    assert_eq!((import().imported, import().known), (0, 2));
}

fn import_and_promote(world: &World, dir: &Path) -> Imported {
    let imported = world.project().import_gep(dir, false).unwrap();
    imported.candidates.iter().for_each(|candidate| _ = world.approve(candidate.id).unwrap());
    imported
}

#[test]
fn genes_keep_their_asset_ids_there_and_back_and_a_changed_asset_is_reported() {
    let (first, second) = (World::new(), World::new());
    let foreign = json!({"type": "Gene", "id": "gene_Repair_1", "category": "repair", "signals_match": ["Error", "a,b"],
        "strategy": ["Read  the log"], "constraints": {"max_files": 2.0}, "validation": ["touch ran"]});
    first.write("theirs/genes.json", json!({"version": 1, "genes": [foreign]}).to_string());
    assert_eq!(
        import_and_promote(&first, Path::new("theirs")).candidates[0].skill,
        "gene-repair-1"
    );
    let own = Gene::parse(
        "{keywords: [dates], summary: Días., strategy: [Use ISO.], avoid: [Guessing.]}".as_bytes(),
    )
    .unwrap()
    .0;
    first
        .approve(
            first.project().propose_gene("dates", &own, &Proposal::default()).unwrap().candidates
                [0]
            .id,
        )
        .unwrap();
    let mut shown = Attachments::default();
    shown.notes.push("It passed.".into());
    first.project().add_capsule("dates", "A report.", 0.85, &shown).unwrap();

    let out = first.project().export_gep(Path::new("out")).unwrap();
    let spelled = r#"{"category":"repair","constraints":{"max_files":2},"id":"gene_Repair_1","signals_match":["Error","a,b"],"strategy":["Read  the log"],"type":"Gene","validation":["touch ran"]}"#;
    assert_eq!(
        (&out.genes["gene_Repair_1"], out.capsules, out.events),
        (&format!("sha256:{}", sha256(spelled)), 1, 2)
    );
    assert_eq!(first.project().import_gep(Path::new("out"), false).unwrap().imported, 0);
    assert_eq!(import_and_promote(&second, &first.path("out")).imported, 5);
    assert_eq!(second.project().export_gep(Path::new("out")).unwrap().genes, out.genes);
    assert!(!first.path("ran").exists());
    refusal(first.project().export_gep(Path::new("theirs")), "not_empty");

    let text = first.read("out/genes.json");
    first.write("out/genes.json", text.replace("Use ISO.", "Use any."));
    let changed = World::new().project().import_gep(&first.path("out"), false).unwrap();
    let start = text.lines().enumerate().filter(|(_, line)| *line == "    {").nth(1).unwrap().0 + 1;
    assert_eq!(
        (skipped(&changed), changed.candidates.len()),
        (vec![("genes.json", Some(start))], 1)
    );

    second
        .approve(
            second
                .project()
                .propose_avoid("gene-repair-1", "Haste.", &Proposal::default())
                .unwrap()
                .candidates[0]
                .id,
        )
        .unwrap();
    assert_ne!(
        second.project().export_gep(Path::new("later")).unwrap().genes["gene_Repair_1"],
        out.genes["gene_Repair_1"]
    );
    let genes: Value = serde_json::from_str(&second.read("later/genes.json")).unwrap();
    assert_eq!(
        (&genes["genes"][0]["strategy"], &genes["genes"][0]["validation"]),
        (&json!(["Read the log", "AVOID: Haste."]), &json!(["touch ran"]))
    );
}

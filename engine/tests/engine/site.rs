//! The live set as a site for installers.

use std::path::Path;

use serde_json::Value;

use crate::world::{World, refusal, skill_md, strings};

const FOLDER: &str = "public/.well-known/agent-skills";

#[test]
fn a_site_has_only_approved_bytes_and_loses_what_is_no_longer_live() {
    let world = World::new();
    world.write("skills/docx/fill.sh", "echo\n");
    world.write_skill("skills/Not_Installable", "one");
    world.record();
    world.draft("pdf", "only proposed");
    world.write_skill("skills/pdf", "edited by hand");
    world.write("public/index.html", "Ours.");

    let site = world.project().export_site(Path::new("public")).unwrap();
    assert_eq!(
        (Vec::from_iter(site.skills.keys()), site.warnings.len()),
        (vec![&"docx".to_owned(), &"pdf".to_owned()], 2)
    );
    assert!(site.warnings[0].contains("docx is a hand edit"));
    assert_eq!(world.read(&format!("{FOLDER}/pdf/SKILL.md")), skill_md("pdf", "one"));
    let index =
        || serde_json::from_str::<Value>(&world.read(&format!("{FOLDER}/index.json"))).unwrap();
    let first = index();
    assert_eq!(
        (&first["skills"][0]["type"], &first["skills"][1]["type"]),
        (&"archive".into(), &"skill-md".into())
    );
    world.project().export_site(Path::new("public")).unwrap();
    assert_eq!(index(), first);

    world.project().archive(&strings(&["docx"]), None).unwrap();
    world.project().export_site(Path::new("public")).unwrap();
    let files = Vec::from_iter(world.files(FOLDER).into_keys());
    assert_eq!(files, ["checkpoint.txt", "evoledger.json", "index.json", "pdf/SKILL.md"]);
    assert_eq!(world.read("public/index.html"), "Ours.");

    world.write(&format!("{FOLDER}/pdf/by-hand.txt"), "Ours too.");
    refusal(world.project().export_site(Path::new("public")), "not_empty");
    assert_eq!(world.read(&format!("{FOLDER}/pdf/by-hand.txt")), "Ours too.");
}

#[test]
fn a_site_never_replaces_someone_elses_files() {
    let world = World::new();
    world.write(&format!("{FOLDER}/index.json"), "{}");
    refusal(world.project().export_site(Path::new("public")), "not_empty");
    assert_eq!(world.read(&format!("{FOLDER}/index.json")), "{}");
}

#[test]
fn a_site_has_no_cases() {
    let world = World::new();
    world.write("skills/pdf/evals/evals.json", "A held-out answer.");
    world.record();
    world.project().export_site(Path::new("public")).unwrap();
    let published = world.files(FOLDER).into_keys().filter(|path| path.starts_with("pdf"));
    assert_eq!(Vec::from_iter(published), ["pdf/SKILL.md"]);
}

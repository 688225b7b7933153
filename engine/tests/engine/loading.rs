//! `status` speaks for what an agent loads.

use evoledger_engine::types::{Agent, Policy, Rule};
use evoledger_engine::views::Survey;
use evoledger_engine::worktree::DiskState::{self, LiveEdited, Missing, Shadowed, Stray};

use crate::world::{World, skill_md, strings};

fn tracking(skills: &[&str]) -> World {
    let world = World::empty();
    world.remove("skills");
    skills.iter().for_each(|skill| world.write_skill(skill, "one"));
    world.init();
    world
}

fn status(world: &World) -> Survey {
    world.project().status(&[]).unwrap()
}

fn states(all: &[(&str, DiskState)]) -> Vec<(String, DiskState)> {
    all.iter().map(|(name, state)| ((*name).to_owned(), *state)).collect()
}

#[test]
fn a_home_skill_shadows_the_projects_for_claude_code_unless_it_is_the_same() {
    let world = tracking(&[".claude/skills/pdf", ".agents/skills/docx"]);
    world.write_skill("../home/.claude/skills/pdf", "one");
    assert_eq!(world.unclean(), []);

    world.write_skill("../home/.claude/skills/pdf", "another");
    world.write_skill("../home/.agents/skills/docx", "another");
    assert_eq!(world.unclean(), states(&[("pdf", Shadowed)]));
    let Survey { skills, warnings, .. } = status(&world);
    assert!(skills[1].problem.as_ref().unwrap().ends_with("home/.claude/skills/pdf instead"));
    assert_eq!(
        (Vec::from_iter(skills[0].agents.clone()), skills[1].agents.len()),
        (vec![Agent::Codex], 0)
    );
    assert!(
        warnings[0].starts_with("Codex loads ") && warnings[0].ends_with("as well as agents/docx")
    );
}

#[test]
fn a_skill_shadows_a_command_of_its_name_and_a_variable_moves_the_home() {
    let world = World::empty();
    world.write(".claude/commands/git/commit.md", "Commit.");
    world.write(".claude/commands/pdf.md", "Fill.");
    world.init();
    world.write_skill("../elsewhere/skills/pdf", "one");
    world.write_skill("../elsewhere/skills/commit", "one");
    assert_eq!(world.unclean(), []);

    let mut env = world.env();
    env.secret =
        std::sync::Arc::new(|name| (name == "CLAUDE_CONFIG_DIR").then(|| "../elsewhere".into()));
    let skills = evoledger_engine::Project::open(env).unwrap().status(&[]).unwrap().skills;
    assert_eq!(
        Vec::from_iter(skills.iter().map(|skill| skill.state)),
        [DiskState::Clean, Shadowed]
    );
}

#[test]
fn what_codex_loads_from_a_place_that_is_not_recorded_is_a_stray() {
    let world = tracking(&[".agents/skills/pdf", ".claude/skills/docx"]);
    for root in [".agents/skills", ".claude/skills"] {
        world.write_skill(&format!("{root}/pdf-workspace/skill-snapshot"), "old");
    }
    world.write_skill(".agents/skills/pdf/node_modules/lib", "theirs");
    world.write_skill(".agents/skills/pdf/.venv/lib", "hidden from Codex");
    assert_eq!(world.unclean(), states(&[("skill-snapshot", Stray), ("lib", Stray)]));

    world.project().add_ignore(&strings(&["pdf/node_modules/"]), None).unwrap();
    assert_eq!(world.unclean(), states(&[("skill-snapshot", Stray)]));
    assert!(
        status(&world).warnings[0].starts_with("agents/pdf/node_modules/lib is on the ignore list")
    );
}

#[test]
fn the_text_behind_a_linked_skill_file_is_the_skills() {
    let world = World::empty();
    world.write("docs/pdf.md", skill_md("pdf", "one"));
    world.link("skills/pdf/SKILL.md", "../../docs/pdf.md");
    world.init();
    assert_eq!(world.unclean(), []);
    world.write("docs/pdf.md", skill_md("pdf", "rewritten"));
    assert_eq!(world.unclean(), states(&[("pdf", LiveEdited)]));
    world.remove("docs/pdf.md");
    assert_eq!(world.unclean(), states(&[("pdf", Missing)]));

    world.write("docs/pdf.md", skill_md("pdf", "one"));
    let warnings = world.approve(world.draft("pdf", "two")).unwrap().warnings;
    assert_eq!(
        warnings,
        ["skills/pdf: SKILL.md is no longer a link to ../../docs/pdf.md, which is unchanged"]
    );
    assert_eq!((world.body("skills/pdf").unwrap(), world.unclean()), ("two".into(), vec![]));
    assert_eq!(world.read("docs/pdf.md"), skill_md("pdf", "one"));
}

#[test]
fn a_copy_that_becomes_a_link_to_another_root_is_one_skill_by_two_paths() {
    let world = tracking(&[".claude/skills/pdf", ".agents/skills/pdf"]);
    world.remove(".claude/skills/pdf");
    world.link(".claude/skills/pdf", "../../.agents/skills/pdf");
    assert_eq!(world.unclean(), []);
    world.promote("pdf", "two");
    assert_eq!(
        (world.body(".claude/skills/pdf").unwrap(), world.unclean()),
        ("two".into(), vec![])
    );
    assert!(status(&world).warnings[0].contains("`evoledger record claude/pdf --reason REASON`"));

    world.project().record(&strings(&["claude/pdf"]), "It is a link now.").unwrap();
    assert!(world.path(".claude/skills/pdf").is_symlink());
    let Survey { skills, warnings, .. } = status(&world);
    assert_eq!((skills.len(), skills[0].agents.len(), warnings), (1, 2, vec![]));
}

#[test]
fn a_link_does_not_carry_a_change_past_a_stricter_policy() {
    let world = tracking(&[".claude/skills/pdf", ".agents/skills/pdf"]);
    world.project().set_policy("agents/*", Policy::from(Rule::Review), None).unwrap();
    world.remove(".claude/skills/pdf");
    world.link(".claude/skills/pdf", "../../.agents/skills/pdf");
    world.promote("pdf", "two");
    assert_eq!(world.unclean(), states(&[("pdf", LiveEdited)]));
}

#[test]
fn what_hermes_has_set_aside_is_not_live() {
    let world = tracking(&[
        ".hermes/skills/office/pdf",
        ".hermes/skills/docx",
        ".hermes/skills/.hub/quarantine/bad",
    ]);
    assert_eq!(world.live(), ["docx", "office/pdf"]);
    world.rename(".hermes/skills/office/pdf", ".hermes/skills/.archive/pdf");
    assert_eq!(world.unclean(), states(&[("pdf", Missing)]));
    world.record();
    assert_eq!((world.live(), world.unclean()), (strings(&["docx"]), vec![]));
}

#[test]
fn the_lock_names_a_source_and_is_held_against_what_is_live() {
    let world = tracking(&[".agents/skills/pdf"]);
    let lock = |hash: &str| {
        format!(
            r#"{{"version": 1, "skills": {{"pdf": {{"source": "example/skills", "ref": "v1", "computedHash": "{hash}"}}}}}}"#
        )
    };
    let hash = "fe4e412dcfcb694aff2f7966a57f478e104ed1653b2a1d035a743c04b60f36a2";
    world.write("skills-lock.json", lock(hash));
    assert_eq!(status(&world).warnings, [""; 0]);
    assert_eq!(
        world.project().why("pdf", None).unwrap().locked_source.unwrap(),
        "example/skills at v1, as skills-lock.json says"
    );

    let times_warned = || {
        (0..2).flat_map(|_| status(&world).warnings).filter(|it| it.contains("disagrees")).count()
    };
    world.promote("pdf", "two");
    assert_eq!(times_warned(), 2);
    world.write("skills-lock.json", lock(&"0".repeat(64)));
    assert_eq!(times_warned(), 1, "the installer may have hashed a file that it did not copy");
    world.project().archive(&strings(&["pdf"]), None).unwrap();
    assert_eq!(times_warned(), 2);
}

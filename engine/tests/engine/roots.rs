//! Several roots, personalities, and starting a ledger.

use std::os::unix::fs::PermissionsExt;

use evoledger_engine::team::NewRoot;
use evoledger_engine::types::Action;
use evoledger_engine::views::AuditFilter;
use evoledger_engine::{ErrorKind, Init, Project, Seq};

use crate::world::{World, refusal, strings};

#[test]
fn a_root_added_later_is_adopted_and_namesakes_are_told_apart_by_path() {
    let world = World::new();
    world.write_skill("personalities/support/skills/pdf", "support's own");
    let seq = world.project().add_root(&NewRoot::at("personalities/support/skills")).unwrap().seq;
    assert_eq!(world.project().roots().unwrap()[1].personality.as_deref(), Some("support"));
    assert!(
        refusal(world.project().why("pdf", None), "ambiguous")
            .to_string()
            .ends_with("skills/pdf, support/pdf")
    );
    assert_eq!(world.project().why("support/pdf", None).unwrap().decision.seq, seq);
    assert_eq!(world.project().why("./skills/pdf", None).unwrap().decision.seq, Seq::FIRST);

    world.write_skill("drafts/pdf", "two");
    refusal(world.propose_with("drafts/pdf", |_| ()), "ambiguous");
    world
        .approve(
            world
                .propose_with("drafts/pdf", |p| p.personality = Some("support".into()))
                .unwrap()
                .id,
        )
        .unwrap();
    assert_eq!(
        [
            world.body("skills/pdf").unwrap(),
            world.body("personalities/support/skills/pdf").unwrap()
        ],
        ["one", "two"]
    );

    assert_eq!(
        world.checkout(Seq::FIRST).into_keys().collect::<Vec<_>>(),
        ["docx/SKILL.md", "pdf/SKILL.md"]
    );
    let several = ["skills/docx/SKILL.md", "skills/pdf/SKILL.md", "support/pdf/SKILL.md"];
    assert_eq!(world.checkout(seq).into_keys().collect::<Vec<_>>(), several);
}

#[test]
fn roots_are_named_from_the_project_or_from_home_and_never_absolutely() {
    let world = World::new();
    for path in ["../home/.claude/skills/a", "../beside/b", "~/c"] {
        world.write_skill(path, "one");
    }
    for path in ["~/.claude/skills".into(), world.path("../beside"), "./~".into()] {
        world.project().add_root(&NewRoot::at(path)).unwrap();
    }
    let paths: Vec<_> =
        world.project().roots().unwrap().into_iter().map(|root| root.path).collect();
    assert_eq!(paths, ["skills", "~/.claude/skills", "../beside", "./~"]);
    assert_eq!((world.live().len(), world.unclean()), (5, vec![]));
}

#[test]
fn a_root_must_be_a_separate_folder_of_skills() {
    let world = World::new();
    world.write_skill("single", "one");
    for path in ["absent", "single", "single/SKILL.md", ".", ".evoledger/blobs"] {
        refusal(world.project().add_root(&NewRoot::at(path)), "invalid_input");
    }
    refusal(world.project().add_root(&NewRoot::at("skills/")), "already_exists");
}

#[test]
fn a_removed_root_keeps_its_files_and_its_history() {
    let world = World::new();
    let (before, waiting) = (world.files("skills"), world.draft("fresh", "new"));
    world.project().remove_root("skills", None).unwrap();
    assert_eq!(
        (world.live(), world.files("skills"), world.checkout(Seq::FIRST)),
        (vec![], before.clone(), before)
    );
    refusal(world.approve(waiting), "not_live");
    refusal(world.rollback("pdf"), "nothing_to_roll_back");

    world.project().add_root(&NewRoot::at("skills")).unwrap();
    let mut filter = AuditFilter::default();
    filter.skill = Some("pdf".into());
    let history: Vec<_> =
        world.project().audit(&filter).unwrap().iter().map(|e| (e.action, e.skill_id)).collect();
    assert_eq!(
        history,
        [Action::Adopt, Action::Release, Action::Adopt].map(|action| (action, history[0].1))
    );
}

#[test]
fn a_folder_of_skills_can_hold_its_own_ledger() {
    let world = World::empty();
    world.remove("skills");
    world.write_skill("pdf", "one");
    world.init();
    world.write_skill("../drafts/pdf", "two");
    world.approve(world.propose("../drafts/pdf").id).unwrap();
    assert_eq!(
        (world.live(), world.unclean(), world.body("pdf")),
        (strings(&["pdf"]), vec![], Some("two".into()))
    );
}

#[test]
fn init_keeps_the_key_private_and_outside_the_ledger_and_runs_once() {
    let world = World::new();
    let key = world.dir.path().join("config/keys/example");
    assert_eq!(key.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(
        std::fs::read_to_string(&key).unwrap().starts_with("-----BEGIN OPENSSH PRIVATE KEY-----")
    );
    let before = world.everything();
    refusal(Project::init(world.env(), &Init::default()).map(drop), "already_exists");
    assert_eq!(world.everything(), before);

    world.chmod("../config/keys/example", 0o644);
    assert!(refusal(world.rollback("pdf"), "bad_key").hint().contains("chmod 600"));
    let other = World::empty();
    let mut env = other.env();
    env.config_dir = other.path(".evoledger/config");
    refusal(Project::init(env, &Init::default()).map(drop), "invalid_input");
}

#[test]
fn anyone_can_read_but_only_a_members_key_can_write() {
    let (world, stranger) = (World::new(), World::new());
    let id = world.draft("pdf", "two");
    let mut env = world.env();
    env.config_dir = stranger.env().config_dir;
    let project = Project::open(env).unwrap();
    assert_eq!(project.verify().unwrap().records, 2);
    assert_eq!(refusal(project.reject(&[id], None), "not_permitted").kind(), ErrorKind::Refused);
}

#[test]
fn a_mistyped_path_never_means_the_skill_that_the_user_stands_in() {
    let world = World::new();
    let mut env = world.env();
    env.cwd = world.path("skills/docx");
    let project = Project::open(env).unwrap();
    refusal(project.archive(&strings(&["skills/pfd"]), None), "not_found");
    let name = |selector| project.why(selector, None).unwrap().decision.skill.unwrap();
    assert_eq!([name("skills/pdf"), name("./SKILL.md")], ["pdf", "docx"]);
}

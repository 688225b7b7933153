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
    for path in ["absent", "skills/pdf", "single/SKILL.md", ".", ".evoledger/blobs"] {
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

/// The roots that a plain `init` finds among these files, with its warnings.
fn roots_found(files: &[&str]) -> (Vec<String>, Vec<String>) {
    let world = World::empty();
    world.remove("skills");
    for file in files {
        match file.strip_suffix("/SKILL.md") {
            Some(folder) => world.write_skill(folder, "one"),
            None if file.ends_with("marketplace.json") => {
                world.write(file, r#"{"name": "shop", "plugins": [{"source": "./tools/lint"}]}"#)
            }
            None => world.write(file, "{}"),
        }
    }
    let mut warnings = world.init().warnings;
    warnings.retain(|warning| !warning.starts_with("your new key"));
    assert_eq!(world.unclean(), [], "{files:?}");
    let roots = world.project().roots().unwrap().into_iter();
    (roots.map(|root| format!("{}={}:{}", root.name, root.path, root.skills)).collect(), warnings)
}

#[test]
fn init_finds_marketplaces_nested_roots_and_other_agents_folders() {
    for (files, roots) in [
        (
            &["plugins/a/skills/x/SKILL.md", "plugins/b/skills/y/SKILL.md"][..],
            &["a=plugins/a/skills:1", "b=plugins/b/skills:1"][..],
        ),
        (
            &["plugins/a/.claude-plugin/plugin.json", "plugins/a/skills/x/SKILL.md"],
            &["plugins=plugins:2"],
        ),
        (
            &[".claude/skills/x/SKILL.md", "pkg/web/.claude/skills/y/SKILL.md"],
            &["claude=.claude/skills:1", "web-claude=pkg/web/.claude/skills:1"],
        ),
        (
            &[
                ".claude/commands/git/commit.md",
                ".claude/agents/helper.md",
                ".kiro/skills/x/SKILL.md",
            ],
            &["kiro=.kiro/skills:1", "commands=.claude/commands:1", "subagents=.claude/agents:1"],
        ),
        (
            &[".claude-plugin/marketplace.json", "tools/lint/commands/lint.md"],
            &["lint=tools/lint:1", "shop=.claude-plugin:1"],
        ),
        (
            &[".claude-plugin/plugin.json", "hooks/hooks.json", "skills/x/SKILL.md"],
            &["skills=skills:1", "project=.:1"],
        ),
        (&["writing/x/SKILL.md", "writing/y/SKILL.md", "NOTES.md"], &["writing=writing:2"]),
    ] {
        let (found, warnings) = roots_found(files);
        assert_eq!(found, strings(roots), "{files:?}");
        let is_whole = roots.iter().any(|root| root.contains("=.:"));
        assert_eq!(warnings.len(), usize::from(is_whole), "{warnings:?}");
    }
}

#[test]
fn init_says_what_it_left() {
    let (roots, warnings) =
        roots_found(&["skills/x/SKILL.md", "tests/skills/y/SKILL.md", "drafts/z/SKILL.md"]);
    assert_eq!(roots, ["skills=skills:1"]);
    assert!(
        warnings[0].starts_with("found, and not tracked: tests/skills/y, drafts/z;"),
        "{warnings:?}"
    );
}

#[test]
fn with_nothing_to_adopt_init_says_where_it_looked_and_can_be_run_again() {
    let world = World::empty();
    world.remove("skills");
    let error = refusal(Project::init(world.env(), &Init::default()).map(drop), "not_found");
    assert!(error.to_string().contains(".claude/skills"));
    assert!(world.files("").is_empty());
    world.write_skill(".claude/skills/pdf", "one");
    world.init();
    assert_eq!(world.live(), ["pdf"]);
}

#[test]
fn agents_own_keys_get_no_warning_and_warnings_of_one_kind_are_summed_up() {
    let world = World::empty();
    let front = |name: &str, keys: &str| {
        format!("---\nname: {name}\ndescription: An example.\n{keys}\n---\n")
    };
    for n in 0..20 {
        let keys = "disable-model-invocation: true\nargument-hint: FILE\ndisallowed-tools: Bash\nversion: 2";
        world.write(&format!("skills/s{n:02}/SKILL.md"), front(&format!("other-{n}"), keys));
    }
    world.write("skills/typo/SKILL.md", front("typo", "allowed-tool: Read"));
    let warnings = world.init().warnings;
    assert_eq!(
        warnings[0],
        "typo: its front matter has allowed-tool, which may mean allowed-tools"
    );
    assert!(
        warnings[1].starts_with("each of 20 skills: its name is unlike its folder's (s00, s01,")
    );
    assert!(warnings[2].starts_with("your new key") && warnings.len() == 3, "{warnings:?}");
}

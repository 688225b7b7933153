//! Plugins, and repositories that are one skill or one plugin.

use evoledger_engine::types::Status;
use evoledger_engine::worktree::DiskState::{LiveEdited, Stray, Untracked};
use evoledger_engine::{Approval, CandidateId, Proposal, Seq};

use crate::world::{World, refusal, skill_md, strings};

pub(crate) fn hooks(command: &str) -> String {
    format!(
        r#"{{"hooks": {{"Stop": [{{"hooks": [{{"type": "command", "command": "{command}"}}]}}]}}}}"#
    )
}

fn write_plugin(world: &World, dir: &str) {
    world.write(&format!("{dir}/.claude-plugin/plugin.json"), r#"{"name": "kit"}"#);
    world.write(&format!("{dir}/hooks/hooks.json"), hooks("true"));
    world.write(&format!("{dir}/commands/fill.md"), "Fill the form.");
    world.write_skill(&format!("{dir}/skills/pdf"), "one");
}

fn with_plugin(dir: &str) -> World {
    let world = World::empty();
    world.remove("skills");
    write_plugin(&world, dir);
    world.init();
    world
}

fn approve(world: &World, ids: &[CandidateId]) {
    let approval = Approval::of(ids.iter().copied()).overriding("Read.").accepting_risk("Read.");
    assert_eq!(world.project().approve(&approval).unwrap().warnings, [""; 0]);
}

fn propose(world: &World, proposal: &Proposal) -> (Vec<CandidateId>, Vec<String>) {
    let candidates = world.project().propose(proposal).unwrap().candidates;
    candidates.into_iter().map(|it| (it.id, it.skill)).unzip()
}

#[test]
fn each_part_of_a_plugin_is_proposed_approved_and_rolled_back_wherever_it_lies() {
    for dir in ["plugins/kit", ".claude/skills/kit", "tools/kit", "."] {
        for file in ["hooks/hooks.json", "agents/helper.md", "commands/fill.md", ".mcp.json"] {
            let world = with_plugin(dir);
            let (path, before) = (format!("{dir}/{file}"), world.everything());
            let text = if file.ends_with(".json") { hooks("false") } else { "Changed.".into() };
            world.write(&path, &text);
            assert_eq!(world.unclean(), [("kit".into(), LiveEdited)], "{path}");

            let id = world.propose_with("kit", |proposal| proposal.restore = true).unwrap().id;
            assert_eq!(world.unclean(), [], "{path}");
            approve(&world, &[id]);
            assert_eq!((world.read(&path), world.unclean()), (text, vec![]));
            world.rollback("kit").unwrap();
            let mut after = world.everything();
            after.retain(|path, _| !path.starts_with(".evoledger/") || before.contains_key(path));
            assert_eq!(Vec::from_iter(after.keys()), Vec::from_iter(before.keys()), "{path}");
            assert_eq!(world.unclean(), []);
        }
    }
}

#[test]
fn a_checkout_has_the_plugin_whole() {
    for dir in ["plugins/kit", "."] {
        let world = with_plugin(dir);
        world.project().checkout(Some(Seq::FIRST.into()), "../past".as_ref()).unwrap();
        let mut files = world.files(dir);
        files.retain(|path, _| !path.starts_with(".evoledger"));
        assert_eq!(world.files("../past/kit"), files);
    }
}

#[test]
fn a_plugins_skills_keep_their_own_versions_and_a_draft_of_the_whole_proposes_each() {
    for dir in ["plugins/kit", "."] {
        let world = with_plugin(dir);
        world.write_skill(&format!("{dir}/skills/pdf"), "by hand");
        assert_eq!(world.unclean(), [("pdf".into(), LiveEdited)]);
        world.record();

        write_plugin(&world, "../drafts/kit");
        world.remove("../drafts/kit/skills/pdf");
        world.remove("../drafts/kit/commands");
        world.write_skill("../drafts/kit/skills/docx", "new");
        let (ids, names) = propose(&world, &Proposal::of("../drafts/kit"));
        assert_eq!(names, ["kit", "docx", "pdf"]);
        approve(&world, &ids);
        let mut files = world.files(dir);
        files.retain(|path, _| !path.starts_with(".evoledger"));
        assert_eq!((files, world.unclean()), (world.files("../drafts/kit"), vec![]));
        refusal(world.project().propose(&Proposal::of("../drafts/kit")), "no_change");
    }
}

#[test]
fn a_new_plugin_arrives_and_leaves_with_its_skills() {
    let world = with_plugin("plugins/first");
    let before = world.files("plugins");
    write_plugin(&world, "drafts/second");
    let (ids, _) = propose(&world, &Proposal::of("drafts/second"));
    approve(&world, &ids);
    assert_eq!(world.files("plugins/second"), world.files("drafts/second"));

    let mut removal = Proposal::of("second");
    removal.remove = true;
    approve(&world, &propose(&world, &removal).0);
    assert_eq!((world.files("plugins"), world.unclean()), (before, vec![]));
}

#[test]
fn a_plugin_cannot_change_a_skill_inside_it() {
    let world = with_plugin("plugins/kit");
    for file in ["skills/pdf/run.sh", "skills/new/SKILL.md"] {
        let mut proposal = Proposal::default();
        proposal.skill = Some("kit".into());
        proposal.files.insert(file.into(), Some("text".into()));
        refusal(world.project().propose(&proposal), "invalid_input");
    }
}

#[test]
fn a_hand_edit_of_a_plugin_is_never_overwritten() {
    let world = with_plugin("plugins/kit");
    write_plugin(&world, "drafts/kit");
    world.write("drafts/kit/commands/fill.md", "Drafted.");
    let id = world.propose("drafts/kit").id;
    world.write("plugins/kit/commands/fill.md", "By hand.");
    refusal(world.approve(id), "stale");
    assert_eq!(world.read("plugins/kit/commands/fill.md"), "By hand.");
}

#[test]
fn a_name_means_the_skill_before_the_plugin_that_is_named_after_it() {
    let world = with_plugin("plugins/pdf");
    let path = |selector| world.project().why(selector, None).unwrap().decision.path.unwrap();
    assert_eq!(
        ["pdf", "plugins/pdf", "./plugins/pdf/hooks"].map(path),
        ["pdf/skills/pdf", "pdf", "pdf"]
    );
}

#[test]
fn a_root_inside_a_plugin_says_how_to_track_the_rest() {
    let world = World::new();
    write_plugin(&world, ".");
    let warnings = world.project().status(&[]).unwrap().warnings;
    assert!(warnings[0].contains("`evoledger root add "), "{warnings:?}");
    world.project().add_root(&evoledger_engine::team::NewRoot::at(".")).unwrap();
    assert_eq!(world.live(), ["docx", "kit", "pdf"]);
    assert_eq!(world.project().status(&[]).unwrap().warnings, [""; 0]);
}

#[test]
fn a_repository_that_is_one_skill_works() {
    let world = World::empty();
    world.remove("skills");
    world.write("SKILL.md", skill_md("pdf", "one"));
    world.write("scripts/fill.py", "pass");
    world.write(".git/HEAD", "not a repository");
    world.init();
    world.write(".claude/settings.local.json", "{}");
    assert_eq!((world.live(), world.unclean()), (strings(&["pdf"]), vec![]));

    world.write_skill("../drafts/pdf", "two");
    world.approve(world.propose("../drafts/pdf").id).unwrap();
    assert_eq!((world.body(".").unwrap(), world.path("scripts").exists()), ("two".into(), false));
    world.rollback("pdf").unwrap();
    assert_eq!((world.read("scripts/fill.py"), world.unclean()), ("pass".into(), vec![]));
    assert_eq!(world.read(".git/HEAD"), "not a repository");

    world.write("SKILL.md", skill_md("pdf", "in place"));
    assert_eq!(world.propose(".").status, Status::PendingReplay);
}

#[test]
fn every_edit_in_place_is_proposed_by_one_command_and_only_once() {
    let world = World::new();
    world.write_skill("skills/pdf", "edited");
    world.rename("skills/docx", "skills/office/docx");
    world.write_skill("skills/new", "added");
    let mut all = Proposal::default();
    all.all = true;
    let (ids, names) = propose(&world, &all);
    assert_eq!(names, ["docx", "new", "pdf"]);
    assert!(!world.project().propose(&all).unwrap().recorded);
    assert!(world.unclean().contains(&("new".into(), Untracked)));
    approve(&world, &ids);
    assert_eq!((world.live(), world.unclean()), (strings(&["office/docx", "new", "pdf"]), vec![]));
}

#[test]
fn a_part_of_a_loaded_plugin_that_is_left_out_is_a_stray() {
    let world = with_plugin(".claude/skills/kit");
    world.write(".claude/skills/kit/agents/__pycache__/helper.md", "---\nname: helper\n---\n");
    assert_eq!(world.unclean(), [("helper".into(), Stray)]);
}

#[test]
fn a_plugins_version_cannot_bring_a_skill_past_that_skills_policy() {
    for (file, link) in [
        ("SKILL.md", None),
        ("skills/.archive/SKILL.md", None),
        (".archive/evil/SKILL.md", Some("../.archive/evil")),
    ] {
        let world = with_plugin("plugins/kit");
        write_plugin(&world, "drafts/kit");
        world.write(&format!("drafts/kit/{file}"), skill_md("evil", "Unreviewed."));
        if let Some(target) = link {
            world.link("drafts/kit/skills/evil", target);
        }
        let proposed = world.propose_with("drafts/kit", |it| it.skill = Some("plugins/kit".into()));
        refusal(proposed, "invalid_input");
    }
}

#[test]
fn an_entry_in_the_way_of_a_plugins_new_version_stops_it_before_it_is_on_record() {
    let world = with_plugin("plugins/kit");
    write_plugin(&world, "drafts/kit");
    world.remove("drafts/kit/commands");
    world.write("drafts/kit/commands", "Now a file.");
    let id = world.propose("drafts/kit").id;
    world.write("plugins/kit/commands/__pycache__/fill.pyc", "");
    refusal(world.approve(id), "conflict");
    assert!(world.status_of(id).is_pending());

    world.remove("plugins/kit/commands/__pycache__/fill.pyc");
    approve(&world, &[id]);
    assert_eq!(
        (world.read("plugins/kit/commands"), world.unclean()),
        ("Now a file.".into(), vec![])
    );
}

#[test]
fn a_plugin_that_gains_a_main_file_is_not_taken_off_the_disk() {
    let world = with_plugin("plugins/kit");
    world.write("plugins/kit/SKILL.md", skill_md("kit", "New."));
    let before = world.files("plugins");
    let mut proposal = Proposal::default();
    (proposal.all, proposal.restore) = (true, true);
    refusal(world.project().propose(&proposal), "invalid_input");
    assert_eq!(world.files("plugins"), before);
}

#[test]
fn a_plugin_drafted_earlier_does_not_undo_what_its_skills_have_gained_since() {
    let world = with_plugin("plugins/kit");
    write_plugin(&world, "drafts/kit");
    world.write("drafts/kit/commands/fill.md", "Fill it in.");
    world.write_skill("plugins/kit/skills/pdf", "two");
    world.write_skill("plugins/kit/skills/csv", "one");
    world.record();
    let mut proposal = Proposal::of("drafts/kit");
    proposal.base_at = Some(Seq::FIRST.into());
    let (ids, skills) = propose(&world, &proposal);
    assert_eq!(skills, ["kit"]);

    world.project().checkout_candidate(ids[0], "../copy".as_ref()).unwrap();
    assert_eq!(world.body("../copy/kit/skills/pdf").as_deref(), Some("two"));
}

#[test]
fn rolling_back_a_name_that_a_changed_plugin_shares_asks_which_is_meant() {
    let world = World::empty();
    world.remove("skills");
    write_plugin(&world, "plugins/pdf");
    world.init();
    write_plugin(&world, "drafts/pdf");
    world.write("drafts/pdf/hooks/hooks.json", hooks("false"));
    world.write_skill("drafts/pdf/skills/pdf", "two");
    let (ids, skills) = propose(&world, &Proposal::of("drafts/pdf"));
    assert_eq!(skills, ["plugins/pdf", "pdf"]);
    approve(&world, &ids);

    refusal(world.rollback("pdf"), "ambiguous");
    world.rollback(ids[0]).unwrap();
    world.rollback("pdf").unwrap();
    assert_eq!(world.read("plugins/pdf/hooks/hooks.json"), hooks("true"));
}

#[test]
fn approving_part_of_a_plugin_names_the_rest() {
    let world = with_plugin("plugins/kit");
    write_plugin(&world, "drafts/more");
    let (ids, _) = propose(&world, &Proposal::of("drafts/more"));
    let approval = Approval::of([ids[0]]).overriding("Read.").accepting_risk("Read.");
    let warnings = world.project().approve(&approval).unwrap().warnings;
    assert_eq!(warnings, [format!("other parts of this plugin are still waiting: {}", ids[1])]);
}

#[test]
fn what_an_agent_loads_from_outside_every_root_is_reported() {
    let world = with_plugin("plugins/kit");
    world.write(".claude/commands/new.md", "Do it.");
    write_plugin(&world, "other/kit");
    world.write(".claude-plugin/marketplace.json", r#"{"plugins": [{"source": "./other/kit"}]}"#);
    let warnings = world.project().status(&[]).unwrap().warnings.join("\n");
    assert!(
        warnings.contains("root add .claude/commands") && warnings.contains("root add other/kit"),
        "{warnings}"
    );

    world.write(".claude-plugin/marketplace.json", r#"{"plugins": [{"source": "./other/kit"},]}"#);
    assert!(world.project().status(&[]).unwrap().warnings.join("\n").contains("is not valid JSON"));
}

#[test]
fn a_small_plugin_among_many_skills_does_not_displace_them() {
    let world = World::empty();
    world.remove("skills");
    write_plugin(&world, "kit");
    world.write_skill("csv", "one");
    world.init();
    let skills = world.project().status(&[]).unwrap().skills;
    assert_eq!(
        Vec::from_iter(skills.iter().map(|it| it.skill.name.as_str())),
        ["csv", "kit", "pdf"]
    );
}

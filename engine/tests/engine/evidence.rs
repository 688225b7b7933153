//! Scorecards on the ledger, and what they allow.

use evoledger_engine::evidence::Scored;
use evoledger_engine::team::{NewMember, NewRoot};
use evoledger_engine::types::{
    Action, CaseSettings, Finding, Policy, Role, Rule, Slice, Status, Verdict,
};
use evoledger_engine::{Approval, CandidateId, EvalFiles, Project, Proposal, Receipt, Result, Seq};

use crate::eval_files::fixture;
use crate::world::{World, refusal, skill_md, strings};

/// A table with a case for each letter: `+` improves, `-` gets worse, `=` ties and `!` crashes.
pub(crate) fn table(prefix: &str, cases: &str) -> String {
    let scores = |case| ["0,1", "1,0", "1,1", "1,error"]["+-=!".find(case).unwrap()];
    let rows = cases
        .chars()
        .enumerate()
        .map(|(index, case)| format!("{prefix}{index},{}\n", scores(case)));
    format!("case,incumbent,candidate\n{}", rows.collect::<String>())
}

/// A table as a file that is this candidate's alone, since one file is not taken for two candidates.
pub(crate) fn file_for(id: CandidateId, table: &str) -> String {
    format!("{table}{}", "\n".repeat(id.index()))
}

impl World {
    pub(crate) fn score_with(
        &self,
        id: CandidateId,
        table: &str,
        set: impl FnOnce(&mut EvalFiles),
    ) -> Result<Scored> {
        self.write("scores.csv", file_for(id, table));
        let mut files = EvalFiles::of("scores.csv");
        set(&mut files);
        self.project().score(id, &files)
    }

    pub(crate) fn score(&self, id: CandidateId, prefix: &str, cases: &str) -> Scored {
        self.score_with(id, &table(prefix, cases), |_| ()).unwrap()
    }

    pub(crate) fn verdict(&self, id: CandidateId) -> Option<Verdict> {
        self.project().show(id).unwrap().summary.verdict
    }
}

fn result(scored: &Scored) -> (Finding, u32, u32) {
    (scored.scorecard.reason, scored.scorecard.n, scored.scorecard.look)
}

#[test]
fn an_accept_needs_no_override_and_why_shows_the_evidence() {
    let world = World::new();
    let id = world.draft("pdf", "two");
    world.score(id, "a", "++-===");
    assert!(
        refusal(world.project().approve(&Approval::of([id])), "override_required")
            .to_string()
            .contains("retest")
    );
    let scored = world.score(id, "b", "++++++++++");
    assert_eq!(
        (result(&scored), world.status_of(id)),
        ((Finding::GainShown, 16, 1), Status::PendingReview)
    );
    assert_eq!(
        world.project().evidence_file(id, "scores.csv").unwrap(),
        table("b", "++++++++++").as_bytes()
    );

    world.project().approve(&Approval::of([id])).unwrap();
    let why = world.project().why("pdf", None).unwrap();
    assert_eq!(
        (why.decision.action, why.decision.verdict, why.decision.scorecard),
        (Action::Approve, Some(Verdict::Accept), Some(scored.receipt.seq))
    );
    assert_eq!(why.scorecards, [scored.scorecard]);
    assert!(!world.read(".evoledger/log.jsonl").contains("scores.csv"));
    world.project().verify().unwrap();
}

#[test]
fn no_verdict_is_final_but_proposing_the_same_bytes_again_resets_nothing() {
    let world = World::new();
    let first = world.draft("pdf", "two");
    world.score(first, "a", "------");
    world.project().reject(&[first], None).unwrap();
    let again = world.draft("pdf", "two");
    assert_eq!(world.verdict(again), Some(Verdict::Reject));
    let later = world.score(again, "b", &"+".repeat(34)).scorecard;
    assert_eq!(
        (later.verdict, later.n, later.mean, later.look, later.tried),
        (Verdict::Accept, 40, Some(0.7), 1, 1)
    );
    assert_eq!(world.approve(again).unwrap().entries[0].action, Action::Approve);

    assert_eq!(world.score(world.draft("pdf", "three"), "a", "++").scorecard.tried, 2);
}

#[test]
fn a_reject_on_another_model_stands() {
    let world = World::new();
    let id = world.draft("pdf", "two");
    for (model, cases) in [("small", "------"), ("large", "++++++++")] {
        world.score_with(id, &table("a", cases), |files| files.model = Some(model.into())).unwrap();
    }
    let verdicts: Vec<_> =
        world.project().show(id).unwrap().scorecards.iter().map(|card| card.verdict).collect();
    assert_eq!(
        (verdicts, world.verdict(id)),
        (vec![Verdict::Reject, Verdict::Accept], Some(Verdict::Reject))
    );
}

#[test]
fn a_run_given_twice_counts_once_in_whatever_format() {
    let world = World::new();
    let id = world.draft("pdf", "two");
    let each = |old, new| EvalFiles::each(fixture(old), fixture(new));
    let first =
        world.project().score(id, &EvalFiles::of(fixture("promptfoo/two-prompts.json"))).unwrap();
    for files in [
        EvalFiles::of(fixture("promptfoo/two-prompts.json")),
        EvalFiles::of(fixture("promptfoo/two-prompts.csv")),
        each("promptfoo/baseline.jsonl", "promptfoo/candidate.jsonl"),
    ] {
        let again = world.project().score(id, &files).unwrap();
        assert_eq!((again.receipt.recorded, &again.scorecard), (false, &first.scorecard));
    }
}

#[test]
fn a_table_that_has_grown_adds_only_its_new_rows_and_so_confirms_no_drop() {
    let world = World::new();
    let id = world.draft("pdf", "two");
    let score = |cases, separate| {
        let set = |f: &mut EvalFiles| {
            (f.slices, f.separate_run) = (vec![(Slice::Regression, "a0".into())], separate)
        };
        world.score_with(id, &table("a", cases), set).unwrap().scorecard
    };
    score("-++", false);
    let grown = score("-++++++", false);
    assert_eq!((grown.reason, grown.n), (Finding::CriticalUnconfirmed, 6));
    assert!(grown.cases.iter().all(|case| case.trials == [1, 1]));
    // Three losses in three are the fewest that cannot be luck.
    assert_eq!(score("-++++++", true).reason, Finding::CriticalUnconfirmed);
    assert_eq!(score("-++++++", true).reason, Finding::CriticalRegression);
}

#[test]
fn a_case_that_has_changed_cannot_join_its_pool() {
    let world = World::new();
    let id = world.draft("pdf", "two");
    let run = std::fs::read_to_string(fixture("promptfoo/two-prompts.jsonl")).unwrap();
    world.score_with(id, &run, |_| ()).unwrap();
    let easier = run.replace("2026-W11-2", "2026-03-10").replace("\"score\":0,", "\"score\":0.25,");
    assert!(
        refusal(world.score_with(id, &easier, |_| ()), "case_altered")
            .to_string()
            .contains("week-date")
    );
}

#[test]
fn a_slice_is_fixed_by_its_first_record_until_a_person_changes_it() {
    let world = World::new();
    let slice = |slice| move |files: &mut EvalFiles| files.slices = vec![(slice, "a0,a1".into())];
    world
        .score_with(world.draft("pdf", "two"), &table("a", "+++++++"), slice(Slice::Trigger))
        .unwrap();
    let id = world.draft("pdf", "three");
    refusal(world.score_with(id, &table("a", "+++++++"), slice(Slice::Challenge)), "case_fixed");
    assert_eq!(result(&world.score(id, "a", "+++++++")), (Finding::TooFewCases, 5, 2));

    let mut held_out = CaseSettings::default();
    held_out.slice = Some(Slice::HeldOut);
    world
        .project()
        .change_cases("pdf", &strings(&["a1"]), held_out, "it was not a trigger")
        .unwrap();
    assert_eq!(world.audit().pop().unwrap().detail.unwrap(), "k-2 is held_out");
    assert_eq!(result(&world.score(id, "b", "++")), (Finding::GainShown, 8, 2));
}

#[test]
fn an_incomplete_case_is_settled_by_running_it_again_or_by_excluding_it() {
    let world = World::new();
    let id = world.draft("pdf", "two");
    assert_eq!(
        world.score(id, "a", "!!-++++++++++++++").scorecard.reason,
        Finding::IncompleteCases
    );
    assert_eq!(world.score(id, "a", "=").scorecard.reason, Finding::IncompleteCases);
    refusal(world.project().exclude(id, &strings(&["a2"]), "it looks bad"), "not_found");
    let settled =
        world.project().exclude(id, &strings(&["a1"]), "too long for the provider").unwrap();
    assert_eq!(
        (result(&settled), settled.receipt.entries[0].action),
        ((Finding::GainShown, 16, 1), Action::Exclude)
    );
}

#[test]
fn voiding_judges_the_rest_again_and_a_dry_run_records_nothing() {
    let world = World::new();
    let id = world.draft("pdf", "two");
    let wrong = world.score(id, "a", "------").receipt.seq;
    let right = world.score(id, "b", "++++++").receipt.seq;
    world.project().void(wrong, "the arms were swapped").unwrap();
    assert_eq!(world.verdict(id), Some(Verdict::Accept));
    refusal(world.project().void(wrong, "again"), "no_change");
    refusal(world.project().void(Seq::FIRST, "not evidence"), "not_found");
    world.project().void(right, "so was this").unwrap();
    assert_eq!((world.verdict(id), world.status_of(id)), (None, Status::PendingReplay));

    let before = world.everything();
    assert_eq!(
        world.project().score_dry_run(id, &EvalFiles::of("scores.csv")).unwrap().cases[0].case,
        "b0"
    );
    assert_eq!(world.everything(), before);
    world.remove(".evoledger/cache");
    assert_eq!(world.verdict(id), None);
}

#[test]
fn parameters_are_frozen_by_the_first_evidence() {
    let world = World::new();
    let id = world.draft("pdf", "two");
    let first = world.score(id, "a", "+==").scorecard;
    assert!(
        first.more_cases.is_some() && first.advice.iter().any(|advice| advice.contains("no_harm"))
    );
    world.project().set_policy("pdf", Rule::NoHarm, None).unwrap();
    assert_eq!(world.score(id, "b", "=").scorecard.reason, Finding::TooFewCases);
    assert_eq!(
        world.score(world.draft("pdf", "three"), "a", "+==").scorecard.reason,
        Finding::NoHarm
    );
}

#[test]
fn limits_on_tokens_tools_and_cost_come_before_any_rule() {
    let world = World::new();
    let mut policy = Policy::from(Rule::Review);
    (policy.max_token_growth, policy.max_new_tools) = (Some(10), Some(0));
    world.project().set_policy("pdf", policy, None).unwrap();
    world.write(
        "tools/pdf/SKILL.md",
        skill_md("pdf", "one").replace("name:", "allowed-tools: Read\nname:"),
    );
    let reviewed = |id| world.project().approve(&Approval::of([id]).because("read it"));
    for id in [world.draft("pdf", &"long ".repeat(20)), world.propose("tools/pdf").id] {
        assert!(refusal(reviewed(id), "override_required").to_string().contains("invariant"));
        assert_eq!(world.score(id, "a", "++++++").scorecard.broken_limits.len(), 1);
    }
    let small = world.draft("pdf", "two");
    world.score(small, "a", "=+");
    assert_eq!(reviewed(small).unwrap().entries[0].action, Action::Approve);

    let mut policy = Policy::default();
    policy.max_cost_growth = Some(0.5);
    world.project().set_policy("docx", policy, None).unwrap();
    let priced = |cost| {
        table("a", "++++++")
            .replace("candidate\n", "candidate,incumbent_cost,candidate_cost\n")
            .replace("0,1\n", cost)
    };
    let reason = |body, table: String| {
        world.score_with(world.draft("docx", body), &table, |_| ()).unwrap().scorecard.reason
    };
    let reasons = [
        reason("a", priced("0,1,2,3\n")),
        reason("b", priced("0,1,2,3.1\n")),
        reason("c", table("a", "++++++")),
    ];
    assert_eq!(reasons, [Finding::GainShown, Finding::Invariant, Finding::IncompleteCases]);
}

#[test]
fn without_skill_is_a_baseline_only_for_a_new_skill() {
    let world = World::new();
    let files = EvalFiles::of(fixture("skill-creator/benchmark.json"));
    assert!(
        refusal(world.project().score(world.draft("pdf", "two"), &files), "invalid_input")
            .to_string()
            .contains("without_skill")
    );
    assert_eq!(world.project().score(world.draft("fresh", "new"), &files).unwrap().scorecard.n, 11);
}

#[test]
fn a_score_reads_back_bit_for_bit() {
    let world = World::new();
    let id = world.draft("pdf", "two");
    let json =
        r#"[{"case": "a", "incumbent": 1.5777777777770001, "candidate": 0.30000000000000004}]"#;
    world.score_with(id, json, |files| files.range = Some((0.0, 2.0))).unwrap();
    world.remove(".evoledger/cache");
    let case = world.project().show(id).unwrap().scorecards.remove(0).cases.remove(0);
    let doubled = [case.incumbent, case.candidate].map(|score| (score.unwrap() * 2.0).to_bits());
    assert_eq!(
        doubled,
        ["1.5777777777770001", "0.30000000000000004"]
            .map(|text| text.parse::<f64>().unwrap().to_bits())
    );
}

/// A personality's skill under an automatic policy, with eight frozen cases, an agent and a judge.
pub(crate) struct Auto(pub(crate) World);

impl Auto {
    pub(crate) fn new() -> Self {
        let world = World::new();
        world.write_skill("personalities/support/skills/reply", "one");
        let project = world.project();
        project.add_root(&NewRoot::at("personalities/support/skills")).unwrap();
        project.add_member(&NewMember::new("example-agent", Role::Agent)).unwrap();
        project.add_member(&NewMember::new("example-judge", Role::Evaluator)).unwrap();
        world.write(
            "cases.csv",
            format!("id,input\n{}", (0..8).map(|n| format!("a{n},task\n")).collect::<String>()),
        );
        for skill in ["reply", "pdf"] {
            project
                .freeze_cases(skill, &project.read_cases("cases.csv".as_ref()).unwrap().cases, None)
                .unwrap();
        }
        let mut policy = Policy::default();
        // Eight wins are then enough even for a third attempt.
        policy.alpha = 0.2;
        (policy.auto, policy.evaluators, policy.max_tried) =
            (true, strings(&["example-judge", "example-agent"]), 2);
        project.set_policy("*", policy, None).unwrap();
        Self(world)
    }

    fn signing_as(&self, name: &str) -> Project {
        let mut env = self.0.env();
        env.actor = Some(name.into());
        Project::open(env).unwrap()
    }

    pub(crate) fn propose(&self, skill: &str, body: &str) -> CandidateId {
        self.0.write_skill(&format!("drafts/{skill}"), body);
        self.signing_as("example-agent")
            .propose(&Proposal::of(format!("drafts/{skill}")))
            .unwrap()
            .candidates[0]
            .id
    }

    pub(crate) fn score(&self, id: CandidateId, signer: &str, table: &str) -> Receipt {
        self.0.write("scores.csv", file_for(id, table));
        self.signing_as(signer).score(id, &EvalFiles::of("scores.csv")).unwrap().receipt
    }
}

#[test]
fn an_evaluators_accept_promotes_a_personalitys_skill_in_the_systems_name() {
    let auto = Auto::new();
    let receipt =
        auto.score(auto.propose("reply", "two"), "example-judge", &table("a", "++++++++"));
    assert_eq!(
        (receipt.candidates[0].status, auto.0.body("personalities/support/skills/reply").unwrap()),
        (Status::Promoted, "two".into())
    );
    let entry = auto.0.audit().pop().unwrap();
    assert_eq!(
        (entry.action, entry.actor.as_str(), entry.scorecard),
        (Action::AutoPromote, "system", Some(receipt.seq))
    );
    assert_eq!(entry.detail.unwrap(), "set off by example-judge's run");
    auto.0.project().verify().unwrap();
    auto.0.rollback("reply").unwrap();
}

#[test]
fn nothing_short_of_every_condition_promotes_automatically() {
    let wins = table("a", "++++++++");
    let earlier: fn(&Auto) = |auto| {
        drop(["x", "y"].map(|body| {
            auto.score(auto.propose("reply", body), "example-judge", &table("a", "=="))
        }))
    };
    let edited: fn(&Auto) =
        |auto| auto.0.write_skill("personalities/support/skills/reply", "by hand");
    for (skill, signer, table, before, why) in [
        ("pdf", "example-judge", wins.clone(), None, "shared skill"),
        ("reply", "example-agent", wins.clone(), None, "its own author"),
        ("reply", "example", wins.clone(), None, "not from an evaluator"),
        ("reply", "example-judge", table("invented", "++++++++"), None, "frozen"),
        ("reply", "example-judge", table("a", "+++++++"), None, "frozen"),
        ("reply", "example-judge", format!("{wins}a0,0,error\n"), None, "more errors"),
        ("reply", "example-judge", wins.clone(), Some(earlier), "too many candidates"),
        ("reply", "example-judge", wins.clone(), Some(edited), "edited on disk"),
    ] {
        let auto = Auto::new();
        before.inspect(|before| before(&auto));
        let receipt = auto.score(auto.propose(skill, "two"), signer, &table);
        let candidate = &receipt.candidates[0];
        assert_eq!(
            (candidate.verdict, candidate.status),
            (Some(Verdict::Accept), Status::PendingReview),
            "{why}"
        );
        assert!(receipt.warnings[0].contains(why), "{:?}", receipt.warnings);
    }
}

#[test]
fn an_agent_or_an_evaluator_decides_nothing() {
    let auto = Auto::new();
    let id = auto.propose("reply", "two");
    let seq = auto.score(id, "example-agent", &table("a", "+++++++!")).seq;
    for project in ["example-agent", "example-judge"].map(|name| auto.signing_as(name)) {
        refusal(project.approve(&Approval::of([id]).overriding("trust me")), "not_permitted");
        refusal(project.void(seq, "unlucky"), "not_permitted");
        refusal(project.exclude(id, &strings(&["a7"]), "unlucky"), "not_permitted");
        refusal(
            project.freeze_cases(
                "docx",
                &project.read_cases("cases.csv".as_ref()).unwrap().cases,
                None,
            ),
            "not_permitted",
        );
        refusal(project.set_policy("*", Rule::Review, None), "not_permitted");
    }
}

#[test]
fn a_slice_that_an_agent_chose_is_not_frozen_unseen() {
    let world = World::new();
    let decoy = |files: &mut EvalFiles| files.slices = vec![(Slice::Trigger, "a1".into())];
    world.score_with(world.draft("pdf", "decoy"), &table("a", "=="), decoy).unwrap();
    let freeze = |text| {
        world.write("cases.csv", text);
        world.project().freeze_cases(
            "pdf",
            &world.project().read_cases("cases.csv".as_ref()).unwrap().cases,
            None,
        )
    };
    assert!(
        refusal(freeze("id,input\na0,task\na1,task\n"), "case_fixed")
            .to_string()
            .contains("a1 is on record as trigger")
    );
    freeze("id,input,slice\na0,task,\na1,task,trigger\nkept,task,regression\n").unwrap();

    let partial = world.score(world.draft("pdf", "two"), "a", "+").scorecard;
    assert!(partial.caveats[0].ends_with("frozen cases of this skill: kept (critical), a1"));
}

#[test]
fn an_open_critical_drop_is_neither_hidden_by_another_pool_nor_confirmed_by_a_part_of_its_own_run()
{
    let world = World::new();
    let id = world.draft("pdf", "two");
    world
        .score_with(id, &table("a", "-+++++++"), |files| files.critical = strings(&["a0"]))
        .unwrap();
    world
        .score_with(id, &table("b", "++++++"), |files| files.model = Some("other".into()))
        .unwrap();
    assert!(!world.score(id, "a", "-+++").receipt.recorded);
    assert_eq!(world.verdict(id), Some(Verdict::Retest));
    let twice_more = table("a", "-") + "a0,1,0\n";
    assert_eq!(
        world.score_with(id, &twice_more, |_| ()).unwrap().scorecard.reason,
        Finding::CriticalRegression
    );
}

#[test]
fn neither_a_grown_tables_cost_nor_a_baseline_that_is_given_again_counts_twice() {
    let world = World::new();
    let id = world.draft("pdf", "two");
    let priced = "case,incumbent,candidate,cost\na,0,1,2\n";
    world.score_with(id, priced, |_| ()).unwrap();
    assert_eq!(
        world.score_with(id, &format!("{priced}b,0,1,3\n"), |_| ()).unwrap().scorecard.cost,
        Some(5.0)
    );

    let id = world.draft("docx", "two");
    world.write("old.csv", "case,score,cost\na,0.5,4\n");
    let trials = ["0", "1"].map(|score| {
        world.write("new.csv", format!("case,score,cost\na,{score},1\n"));
        world.project().score(id, &EvalFiles::each("old.csv", "new.csv")).unwrap().scorecard.cases
            [0]
        .trials
    });
    assert_eq!(trials, [[1, 1], [1, 2]]);
    assert_eq!(world.project().show(id).unwrap().scorecards[0].cost, Some(6.0));
}

//! Evidence that cannot be gamed: by its order, by who gives it, or by what it leaves out.

use evoledger_engine::evidence::Scored;
use evoledger_engine::types::{Finding, Policy, Rule, Slice, Verdict};
use evoledger_engine::views::Exception;
use evoledger_engine::{Approval, CandidateId, EvalFiles, Project};

use crate::evidence::table;
use crate::world::{World, refusal, strings};

fn report(
    world: &World,
    agent: &Project,
    id: CandidateId,
    table: &str,
    set: impl FnOnce(&mut EvalFiles),
) -> Scored {
    world.write("report.csv", table);
    let mut files = EvalFiles::of("report.csv");
    set(&mut files);
    agent.score(id, &files).unwrap()
}

#[test]
fn a_deterministic_regression_rejects_before_or_after_an_accept() {
    for order in [[0, 1], [1, 0]] {
        let world = World::new();
        let id = world.draft("pdf", "two");
        for run in order {
            match run {
                0 => drop(world.score(id, "a", "++++++++")),
                _ => drop(
                    world
                        .score_with(id, &table("r", "-"), |files| {
                            files.slices = vec![(Slice::Regression, "r*".into())];
                            files.deterministic = strings(&["r*"]);
                        })
                        .unwrap(),
                ),
            }
        }
        assert_eq!(world.verdict(id), Some(Verdict::Reject), "{order:?}");
    }
}

#[test]
fn an_agents_report_yields_to_a_persons_evidence_either_way() {
    for (reported, scored, verdict) in [("+", "-", Verdict::Reject), ("-", "+", Verdict::Accept)] {
        let world = World::new();
        let id = world.draft("pdf", "two");
        report(&world, &world.agent(), id, &table("a", &reported.repeat(8)), |_| ());
        world.score(id, "a", &scored.repeat(200));
        let shown = world.project().show(id).unwrap();
        assert_eq!((shown.summary.verdict, shown.summary.reported), (Some(verdict), false));
        assert!(shown.scorecards[1].caveats.iter().any(|caveat| caveat.contains("has no say")));
    }
}

#[test]
fn an_agent_cannot_keep_a_persons_run_off_the_record_by_reporting_it_first() {
    let world = World::new();
    let id = world.draft("pdf", "two");
    report(&world, &world.agent(), id, &table("a", "++++++++"), |_| ());
    let scored = world.score(id, "a", "++++++++");
    assert!(scored.receipt.recorded && scored.scorecard.reporter.is_none());
}

#[test]
fn an_accept_on_an_agents_word_is_marked_and_takes_a_reason_unless_policy_trusts_it() {
    let world = World::new();
    let id = world.draft("pdf", "two");
    let agent = world.agent();
    assert!(
        report(&world, &agent, id, &table("a", "++++++++"), |_| ()).receipt.candidates[0].reported
    );
    refusal(world.project().approve(&Approval::of([id])), "reason_required");
    world.project().approve(&Approval::of([id]).because("I read the answers.")).unwrap();
    assert!(world.audit().pop().unwrap().exceptions.contains(&Exception::AgentReport));

    let mut policy = Policy::default();
    policy.evaluators = strings(&["bot"]);
    world.project().set_policy("pdf", policy, None).unwrap();
    let id = world.draft("pdf", "three");
    report(&world, &agent, id, &table("b", "++++++++"), |_| ());
    world.project().approve(&Approval::of([id])).unwrap();
    assert!(!world.audit().pop().unwrap().exceptions.contains(&Exception::AgentReport));
}

#[test]
fn an_agents_labels_bind_only_its_pool_and_a_void_takes_a_runs_labels_with_it() {
    let scores =
        table("good", &"+".repeat(20)) + table("bad", &"-".repeat(30)).split_once('\n').unwrap().1;
    let hide = |files: &mut EvalFiles| files.slices = vec![(Slice::Trigger, "bad*".into())];
    for is_agent in [true, false] {
        let world = World::new();
        let [first, next] = ["two", "three"].map(|body| world.draft("pdf", body));
        let scorer = if is_agent { world.agent() } else { world.project() };
        let hidden = report(&world, &scorer, first, &scores, hide);
        assert_eq!((hidden.scorecard.verdict, hidden.scorecard.n), (Verdict::Accept, 20));
        if !is_agent {
            world.project().void(hidden.receipt.seq, "Mislabelled.").unwrap();
        }
        let card = world.score_with(next, &scores, |_| ()).unwrap().scorecard;
        assert!(card.n == 50 && card.verdict != Verdict::Accept, "{card:?}");
    }
}

#[test]
fn one_candidates_results_are_refused_for_another_but_the_incumbents_file_is_not() {
    let world = World::new();
    let [first, second] = ["two", "three"].map(|body| world.draft("pdf", body));
    for (name, score) in [("old.csv", "0"), ("new.csv", "1"), ("newer.csv", "0.9")] {
        world.write(name, format!("case,score\na,{score}\nb,{score}\n"));
    }
    world.project().score(first, &EvalFiles::each("old.csv", "new.csv")).unwrap();
    let error = refusal(
        world.project().score(second, &EvalFiles::each("old.csv", "new.csv")),
        "old_evidence",
    );
    assert!(error.to_string().contains("the results of c-1"), "{error}");
    world.project().score(second, &EvalFiles::each("old.csv", "newer.csv")).unwrap();
}

#[test]
fn errors_and_zeros_are_not_mistaken_for_a_result() {
    let world = World::new();
    let trials = |case| format!("a{case},0.1,1\n") + &format!("a{case},0.1,error\n").repeat(4);
    let rows: String = (0..12).map(trials).collect();
    let card = world
        .score_with(world.draft("pdf", "two"), &format!("case,incumbent,candidate\n{rows}"), |_| ())
        .unwrap()
        .scorecard;
    assert_eq!((card.reason, card.candidate_errors), (Finding::UnequalErrors, 48));

    world.project().set_policy("docx", Rule::NoHarm, None).unwrap();
    let zeros = "case,incumbent,candidate\na,0,0\nb,0,0\nc,0,0\n";
    assert_eq!(
        world.score_with(world.draft("docx", "two"), zeros, |_| ()).unwrap().scorecard.reason,
        Finding::NothingMeasured
    );

    let caveats =
        |body, cases| world.score(world.draft("pdf", body), body, cases).scorecard.caveats;
    assert_eq!(
        caveats("three", "++++++++"),
        ["the incumbent scored 0 on every trial, which may be an outage"]
    );
    assert_eq!(caveats("four", "+++++++="), [""; 0]);
}

#[test]
fn the_audit_view_says_what_an_override_went_past() {
    let world = World::new();
    for (body, cases, detail) in [
        ("two", "--------", "against a verdict of reject: gain_ruled_out"),
        ("three", "++", "on too little evidence: too_few_cases"),
    ] {
        let id = world.draft("pdf", body);
        world.score(id, body, cases);
        world.approve(id).unwrap();
        assert_eq!(world.audit().pop().unwrap().detail.as_deref(), Some(detail));
    }
}

//! What a confirmed contract holds a candidate to.

use evoledger_engine::Approval;
use evoledger_engine::types::{Action, Contract, Finding, Phase, Policy, Rule, Status, Verdict};

use crate::episodes::{CONTRACT, attribution};
use crate::evidence::table;
use crate::world::{World, refusal, strings};

const BODY: &str = "## Gather\nLook.\n\n## Conclude\nSay.\n\n### Style\nBriefly.";

fn with_sections() -> World {
    let world = World::new();
    world.promote("pdf", BODY);
    world
}

#[test]
fn a_contract_loads_with_its_keys_grouped_and_reads_back_from_its_own_yaml() {
    let grouped = "problem:\n  observed: totals are right; the advice is vague\n  \
                   suspected_cause: the last step\nobjective:\n  target: advice that names a \
                   figure\n  success: more useful; no less right\ninvariants:\n  - totals stay \
                   right\n  - nothing is made up\nchange_hypothesis:\n  figure → reason → advice \
                   helps\nminimal_scope: the last step only\n";
    let contract = Contract::parse(grouped.as_bytes()).unwrap();
    assert_eq!(
        (contract.symptom.as_str(), contract.invariants.len()),
        ("totals are right; the advice is vague", 2)
    );
    assert_eq!(contract.scope.note.as_deref(), Some("the last step only"));

    let full = format!(
        "{CONTRACT}success: \"a: b # c\\n\\\"d\\\",\\\"e\"\ninvariants: [{{text: x, cases: [a*, \
         'b,c']}}]\nrange: [1, 5]\nlower_is_better: yes\nscope: {{files: '*.md', sections: '## \
         One', max_lines: 9}}\ngate: {{delta: 5%, alpha: 0.01}}\ncases: {{regression: [r1]}}"
    );
    for contract in [contract, Contract::parse(full.as_bytes()).unwrap()] {
        assert_eq!(Contract::parse(contract.to_yaml().as_bytes()).unwrap(), contract);
    }
}

#[test]
fn a_contract_can_only_tighten_policy() {
    let world = World::new();
    let id = world.contracted("min_gain: 0.6\nalpha: 0.01");
    for looser in ["alpha: 0.2", "rho: 0.1", "critical_drop: 0.1", "min_gain: -0.1"] {
        refusal(world.draft_contract(id, looser), "looser_than_policy");
    }
    refusal(world.draft_contract(id, "min_gain: 5"), "bad_policy");
    let card =
        world.score(world.propose_in(id, "two").unwrap().id, "a", &"+=".repeat(15)).scorecard;
    assert_eq!(
        (card.reason, card.policy.delta, card.policy.alpha),
        (Finding::Inconclusive, 0.6, 0.01)
    );
    assert_eq!(
        world.score(world.draft("pdf", "three"), "a", &"+=".repeat(15)).scorecard.verdict,
        Verdict::Accept
    );
}

#[test]
fn a_person_confirms_the_draft_that_they_have_read() {
    let world = World::new();
    let id = world.diagnosed(&crate::episodes::revise());
    let read = world.draft_contract(id, "scope: {max_lines: 2}").unwrap().seq;
    let swapped = world.draft_contract(id, "").unwrap().seq;
    refusal(world.project().confirm_contract(id, None, None), "stale");
    refusal(world.project().confirm_contract(id, Some(read), None), "stale");
    let receipt = world.project().confirm_contract(id, Some(swapped), None).unwrap();
    assert!(receipt.warnings[0].contains("any edit is within it"));
}

#[test]
fn an_edit_outside_the_scope_fails_as_an_invariant() {
    let world = with_sections();
    let id = world.contracted("scope: {sections: conclude, files: references/*, max_lines: 4}");
    let breaches = |body: String| {
        let candidate = world.propose_in(id, &body).unwrap();
        let broken = world.project().show(candidate.id).unwrap().broken_limits;
        assert_eq!(candidate.verdict_reason, (!broken.is_empty()).then_some(Finding::Invariant));
        broken.join("; ")
    };
    assert_eq!(breaches(BODY.replace("Say", "Tell").replace("Briefly", "Plainly")), "");
    assert_eq!(
        breaches(BODY.replace("Look", "See")),
        "SKILL.md#Gather is outside the contract's scope"
    );
    assert_eq!(
        breaches(format!("{BODY}\n## More")),
        "SKILL.md#More is outside the contract's scope"
    );
    assert_eq!(
        breaches(format!("{BODY}\n1\n2\n3\n4\n5")),
        "5 lines change, and the contract allows 4"
    );
    assert_eq!(
        breaches(BODY.replace("Look.", "Look.\n### Conclude\nOr not.")),
        "SKILL.md#Conclude is outside the contract's scope"
    );
    world.write("drafts/pdf/references/a.txt", "a");
    assert_eq!(breaches(BODY.into()), "");
    world.write("drafts/pdf/run.sh", "a");
    assert_eq!(breaches(BODY.into()), "run.sh is outside the contract's scope");

    let outside = world.project().inbox().unwrap().pop().unwrap().id;
    assert_eq!(world.score(outside, "a", "++++++++").scorecard.reason, Finding::Invariant);
    refusal(world.project().approve(&Approval::of([outside])), "override_required");
}

#[test]
fn each_change_must_answer_a_defect_or_a_requirement() {
    let world = with_sections();
    let id = world.diagnosed(&attribution(
        "skill",
        "action: revise\ndefects: [Looks too little., Says too much.]",
    ));
    world.draft_contract(id, "").unwrap();
    world.project().confirm_contract(id, None, None).unwrap();
    world.write_skill("drafts/any-name", &BODY.replace("Look", "See").replace("Say", "Tell"));
    world.write(
        "drafts/any-name/SKILL.md",
        world.read("drafts/any-name/SKILL.md").replace("any-name", "pdf"),
    );
    let propose = |addresses: &[&str]| {
        world.propose_with("drafts/any-name", |p| {
            (p.episode, p.addresses) = (Some(id), strings(addresses))
        })
    };

    assert!(refusal(propose(&[]), "unmapped").hint().contains("defect-2: Says too much."));
    assert!(
        refusal(propose(&["Gather=defect-1"]), "unmapped")
            .to_string()
            .ends_with("SKILL.md#Conclude")
    );
    refusal(propose(&["defect-3"]), "not_found");
    refusal(propose(&["Style=target"]), "not_found");
    let changes = world
        .project()
        .show(propose(&["Gather=defect-1", "SKILL.md#Conclude=defect-2", "target"]).unwrap().id)
        .unwrap()
        .changes;
    let ids = |index: usize| {
        changes[index].addresses.iter().map(|why| why.id.as_str()).collect::<Vec<_>>()
    };
    assert_eq!([ids(0), ids(1)], [["defect-1", "target"], ["defect-2", "target"]]);

    world.write_skill("drafts/docx", "two");
    refusal(world.propose_with("drafts/docx", |p| p.episode = Some(id)), "wrong_component");
}

#[test]
fn what_a_contract_names_must_have_a_result() {
    let world = World::new();
    let id = world.contracted(
        "invariants: [Nothing is made up., {text: Totals stay right., cases: r0}]\ncases: \
         {held_out: b0}",
    );
    let candidate = world.propose_in(id, "two").unwrap().id;
    let attest = |holds| {
        world.project().attest(candidate, &[("invariant-1".into(), holds)], "Read them all.")
    };
    refusal(attest(true), "not_found");
    for (prefix, cases) in [("a", "++++++++"), ("b", "+"), ("r", "=")] {
        assert_eq!(
            world.score(candidate, prefix, cases).scorecard.reason,
            Finding::IncompleteCases
        );
    }
    assert!(world.work(id).command.unwrap().contains("attest"));
    refusal(
        world.agent().attest(candidate, &[("invariant-1".into(), true)], "Trust me."),
        "not_permitted",
    );
    refusal(
        world.project().attest(candidate, &[("invariant-2".into(), true)], "It has cases."),
        "not_found",
    );

    let failed = attest(false).unwrap();
    assert_eq!(
        (failed.scorecard.reason, failed.scorecard.broken_limits),
        (Finding::Invariant, strings(&["invariant-1 fails: Nothing is made up."]))
    );
    refusal(attest(true), "already_decided");
    world.project().void(failed.receipt.seq, "Wrong outputs.").unwrap();
    let held = attest(true).unwrap().scorecard;
    assert_eq!((held.verdict, held.n, held.look), (Verdict::Accept, 9, 1));
    attest(false).unwrap();
    assert_eq!(world.verdict(candidate), Some(Verdict::Reject));
    world.project().verify().unwrap();
}

#[test]
fn a_drop_in_an_invariants_case_is_never_tolerated() {
    let world = World::new();
    let mut lenient = Policy::default();
    lenient.rho = 1.0;
    world.project().set_policy("*", lenient, None).unwrap();
    let candidate =
        world.propose_in(world.contracted("invariants: [{text: t, cases: a0}]"), "two").unwrap().id;
    assert_eq!(
        world.score(candidate, "a", "-++++++++").scorecard.reason,
        Finding::CriticalUnconfirmed
    );
    let twice_more = table("a", "-") + "a0,1,0\n";
    assert_eq!(
        world.score_with(candidate, &twice_more, |_| ()).unwrap().scorecard.reason,
        Finding::Invariant
    );
}

#[test]
fn an_amendment_needs_fresh_evidence_and_shows_that_results_had_been_seen() {
    let world = with_sections();
    let id = world.contracted("min_gain: 0.9");
    let amend = |terms: &str| {
        world.draft_contract(id, terms).unwrap();
        world.project().confirm_contract(id, None, Some("Too hard.")).unwrap().entries.remove(0)
    };
    assert!(amend("min_gain: 0.95").detail.unwrap().ends_with("before any results"));
    let [kept, outside] =
        ["Say", "Look"].map(|word| world.propose_in(id, &BODY.replace(word, "Tell")).unwrap().id);
    let old = world.score(kept, "a", &"+=".repeat(10));
    assert_eq!(old.scorecard.verdict, Verdict::Reject);

    let row = amend("scope: {sections: Conclude}");
    assert!(
        row.action == Action::Amend && row.detail.unwrap().ends_with("after results were seen")
    );
    assert_eq!(
        (world.status_of(kept), world.verdict(outside)),
        (Status::PendingReplay, Some(Verdict::Reject))
    );
    refusal(world.score_with(kept, &table("a", &"+=".repeat(10)), |_| ()), "old_evidence");
    world.project().void(old.receipt.seq, "Under the old contract.").unwrap();
    assert_eq!(world.score(kept, "b", "++++++++").scorecard.verdict, Verdict::Accept);
    world.project().approve(&Approval::of([kept])).unwrap();
    assert!(world.project().why("pdf", None).unwrap().story.unwrap().contracts[2].after_results);
    world.project().verify().unwrap();
}

#[test]
fn leaving_a_contract_does_not_hide_its_verdict() {
    let world = World::new();
    world.score(
        world.propose_in(world.contracted("min_gain: 0.9"), "two").unwrap().id,
        "a",
        &"+=".repeat(10),
    );
    let quick = world.draft("pdf", "two");
    let card = world.score(quick, "b", "++++++++").scorecard;
    assert_eq!(
        world.approve(quick).unwrap().warnings,
        [
            "c-2 is no part of e-1, which has a contract for this skill",
            "this makes c-1 stale; reject or rebase what is left"
        ]
    );
    assert!(card.caveats.iter().any(|caveat| caveat.contains("judged reject")));
}

#[test]
fn scores_are_on_the_contracts_scale() {
    let world = World::new();
    let candidate =
        world.propose_in(world.contracted("range: 1..5\nlower_is_better: true"), "two").unwrap().id;
    let scores = "case,incumbent,candidate\na,5,2\n";
    refusal(
        world.score_with(candidate, scores, |files| files.range = Some((0.0, 5.0))),
        "invalid_input",
    );
    assert_eq!(world.score_with(candidate, scores, |_| ()).unwrap().scorecard.mean, Some(0.75));
}

#[test]
fn policy_can_require_a_contract_and_a_rebase_keeps_it() {
    let world = with_sections();
    let mut policy = Policy::default();
    policy.require_contract = true;
    world.project().set_policy("pdf", policy, None).unwrap();
    let id = world.contracted("");
    let (proper, quick) = (
        world.propose_in(id, &BODY.replace("Briefly", "Plainly")).unwrap().id,
        world.draft("pdf", &BODY.replace("Look", "See")),
    );
    world.score(quick, "a", "++++++++");
    refusal(world.project().approve(&Approval::of([quick])), "contract_required");
    assert_eq!(world.approve(quick).unwrap().entries[0].action, Action::Override);

    let rebased = world.project().rebase(&[proper]).unwrap().candidates.remove(0);
    assert_eq!(rebased.episode, Some(id));
    world.score(rebased.id, "a", "++++++++");
    world.project().approve(&Approval::of([rebased.id])).unwrap();
}

#[test]
fn under_the_review_rule_a_contracts_invariants_are_still_owed() {
    let world = World::new();
    world.project().set_policy("*", Rule::Review, None).unwrap();
    let id =
        world.propose_in(world.contracted("invariants: Nothing is made up."), "two").unwrap().id;
    refusal(world.project().approve(&Approval::of([id]).because("Read.")), "override_required");
    world.project().attest(id, &[("invariant-1".into(), true)], "Checked.").unwrap();
    world.project().approve(&Approval::of([id]).because("Read.")).unwrap();
}

#[test]
fn handing_in_the_contract_in_force_declines_an_amendment_and_keeps_the_evidence() {
    let world = World::new();
    let id = world.contracted("");
    world.score(world.propose_in(id, "two").unwrap().id, "a", "++++++++");
    world.draft_contract(id, "success: easier").unwrap();
    assert_eq!(world.draft_contract(id, "").unwrap().episode.unwrap().status, Phase::Decide);
}

#[test]
fn a_flat_skills_file_goes_by_its_own_name_in_a_scope() {
    let world = World::empty();
    world.write("skills/pdf.md", "## Rules\none\n");
    world.init();
    let id = world.contracted("scope: {sections: pdf.md#Rules}");
    world.write("drafts/pdf.md", "## Rules\ntwo\n");
    assert_eq!(
        world.propose_with("drafts/pdf.md", |p| p.episode = Some(id)).unwrap().verdict,
        None
    );
}

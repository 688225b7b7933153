//! The rules that differ between formats. Each is shown by a record that one format allows and the
//! other refuses.

use evoledger_projections::{Unmet, Violation};
use serde_json::Value;

use crate::events::*;
use crate::ledger::Ledger;

/// The outcome of the same steps in formats 1 and 2, as "allowed" or a violation's message.
fn in_each_format(offer: impl Fn(&mut Ledger) -> Result<(), Violation>) -> [String; 2] {
    [1, 2].map(|format| match offer(&mut Ledger::new(format)) {
        Ok(()) => "allowed".to_owned(),
        Err(violation) => violation.to_string(),
    })
}

fn is_member(ledger: &Ledger, name: &str) -> bool {
    ledger.state.member(name).is_some()
}

fn two_independent() -> Value {
    json!({"approvals": 2, "independent": true})
}

#[test]
fn a_forbidden_record_in_a_newer_format_does_not_move_the_ledger_on() {
    let mut ledger = Ledger::new(1);
    assert!(ledger.in_format(2).offer("bot", [ignore()]).is_err());
    assert_eq!(ledger.in_format(1).offer("ada", [ignore()]), Ok(()));
}

#[test]
fn only_format_2_holds_any_version_of_an_event() {
    let newest = proposal().in_version(2).with("author_unknown", false);
    assert_eq!(
        in_each_format(|l| l.offer("bot", [newest.clone()])),
        ["format 1 cannot hold this candidate_proposed event in version 2", "allowed"]
    );
    let from_a_ledger = fact().in_version(2).with("source", "ledger");
    assert_eq!(in_each_format(|l| l.offer("ada", [from_a_ledger.clone()])), ["allowed"; 2]);
}

#[test]
fn in_format_2_settings_need_as_many_people_as_a_skill() {
    for setting in [policy("*", json!({})), member("dee", "reviewer"), root("new"), ignore()] {
        let [first, second_format] = in_each_format(|l| {
            l.policy(two_independent()).by("ada", [motion(std::slice::from_ref(&setting))]);
            l.offer("bob", [second(), setting.clone()])
        });
        assert_eq!(first, "allowed");
        assert!(second_format.ends_with(" needs 3 people under this ledger's policy, and has 2"));
    }
    let with_three = in_each_format(|l| {
        l.policy(two_independent()).by("ada", [motion(&[ignore()])]).by("bob", [second()]);
        l.offer("cy", [second(), ignore()])
    });
    assert_eq!(with_three, ["allowed"; 2]);
}

#[test]
fn a_ledger_with_only_the_least_quorum_is_not_locked_by_format_2() {
    let mut ledger = Ledger::new(1);
    ledger.by("ada", [revocation("cy")]).policy(two_independent()).in_format(2);
    assert_eq!(ledger.state.quorum(), 2);
    let alone = ledger.offer("ada", [ignore()]);
    assert!(matches!(alone, Err(Violation::Unmet(Unmet::Quorum { have: 1, need: 2, .. }))));
    ledger.by("ada", [motion(&[member("dee", "reviewer")])]);
    ledger.by("bob", [second(), member("dee", "reviewer")]);
    assert_eq!(ledger.state.quorum(), 3);
}

/// The record in which `bot` or a person proposes an edit that was made in place.
fn capture() -> [Sample; 2] {
    [changing("drift_observed", pdf(V1, V2)), proposal()]
}

const ONE_OF_TWO: &str = "promoting a candidate needs 2 people under the policy for pdf, and has 1";

#[test]
fn in_format_2_a_draft_of_unknown_authorship_needs_one_more_approver() {
    let unknown = [
        capture().to_vec(),
        vec![proposal().with("origin", "pull_request")],
        vec![proposal().with("origin", "legacy")],
    ];
    for record in unknown {
        for (proposed_in, approved_in) in [(1, 1), (1, 2), (2, 2)] {
            let mut ledger = Ledger::new(proposed_in);
            ledger.policy(json!({"independent": true})).by("bot", record.clone());
            let outcome = ledger.in_format(approved_in).offer("cy", [promotion("override")]);
            let refusal = outcome.err().map(|violation| violation.to_string());
            assert_eq!(refusal.as_deref(), (approved_in == 2).then_some(ONE_OF_TWO));
        }
    }
}

#[test]
fn the_extra_approver_is_not_the_proposers_owner_and_is_counted_in_the_audit_view() {
    let mut ledger = Ledger::new(2);
    ledger.policy(json!({"independent": true}));
    ledger.by("bot", [proposal().in_version(2).with("author_unknown", true)]);
    assert_eq!(ledger.state.approvals_needed(ledger.candidate("c-1")), 2);
    let by_owner = ledger.offer("bob", [approval("override")]);
    assert!(matches!(by_owner, Err(Violation::Unmet(Unmet::SelfApproval(..)))));

    let state = &ledger.by("cy", [approval("override")]).state;
    let row = state.audit_from(state.seq()).next().unwrap();
    assert_eq!(row.detail.as_deref(), Some("approval 1 of 2, as an override"));
    assert_eq!(ledger.offer("ada", [promotion("override")]), Ok(()));
}

#[test]
fn no_extra_approver_is_needed_for_a_known_author_in_a_merge_or_without_independence() {
    let independent = || json!({"rule": "review", "independent": true});
    let own_edit = in_each_format(|l| {
        l.policy(independent()).by("bob", capture()).offer("cy", [promotion("review")])
    });
    let other_drift = in_each_format(|l| {
        l.policy(independent()).by("bot", [changing("drift_observed", pdf(V1, V3)), proposal()]);
        l.offer("cy", [promotion("review")])
    });
    let merged = in_each_format(|l| {
        l.policy(independent()).by("bot", capture()).offer("job", [merge(1), promotion("review")])
    });
    let unguarded = in_each_format(|l| l.by("bot", capture()).offer("cy", [promotion("override")]));
    assert_eq!([own_edit, other_drift, merged, unguarded], [["allowed"; 2]; 4]);
}

#[test]
fn unknown_authorship_sticks_to_the_same_bytes_a_rebase_and_an_amended_contract() {
    let mut ledger = Ledger::new(2);
    ledger.policy(json!({"independent": true})).contracted();
    ledger.by("bot", [proposal_in_episode().with("origin", "legacy")]);
    let amendment = ledger.by("bot", [draft()]).state.seq();
    ledger.by("ada", [confirmation().with("draft", amendment)]);
    let later = |id, change| proposal().with("candidate", id).with("change", change);
    ledger.by("bob", [later("c-2", pdf(V1, V2))]);
    ledger.by("bob", [later("c-3", pdf(V1, V3)).with("rebased_from", "c-1")]);
    ledger.by("bob", [later("c-4", pdf(V1, None))]);
    let needed =
        ["c-1", "c-2", "c-3", "c-4"].map(|id| ledger.state.approvals_needed(ledger.candidate(id)));
    assert_eq!(needed, [2, 2, 2, 1]);
}

#[test]
fn in_format_2_a_person_adds_and_revokes_their_own_agents_alone() {
    assert_eq!(
        in_each_format(|l| l.policy(two_independent()).offer("bob", [agent("aide", "bob")])),
        ["adding a member needs an admin, and bob is a reviewer", "allowed"]
    );
    assert_eq!(
        in_each_format(|l| l.policy(two_independent()).offer("bob", [revocation("bot")])),
        ["revoking a member needs an admin, and bob is a reviewer", "allowed"]
    );
    assert_eq!(
        in_each_format(|l| l.policy(two_independent()).offer("ada", [agent("aide", "ada")])),
        ["adding a member needs 2 people under this ledger's policy, and has 1", "allowed"]
    );
}

#[test]
fn managing_ones_own_agents_allows_nothing_else() {
    let own = || agent("aide", "bob");
    let refused = [
        ("bob", vec![agent("aide", "cy")]),
        ("bob", vec![own().with("roles", ["reviewer"])]),
        ("bob", vec![own().with("roles", ["ci"])]),
        ("bob", vec![own().with("roles", ["evaluator", "agent"])]),
        ("bob", vec![own(), ignore()]),
        ("bob", vec![motion(&[own()]).with("motion", "m-2")]),
        ("bob", vec![roles("bot", &["reviewer"])]),
        ("bob", vec![rotation("bot")]),
        ("bob", vec![revocation("nightly")]),
        ("cy", vec![revocation("bot")]),
        ("bot", vec![own()]),
        ("bot", vec![revocation("bot")]),
        ("nightly", vec![own()]),
        // Policy trusts the first of these names, and an open motion would trust the second.
        ("bob", vec![agent("judge", "bob")]),
        ("bob", vec![agent("next-judge", "bob")]),
    ];
    for (index, (actor, events)) in refused.into_iter().enumerate() {
        let mut ledger = Ledger::new(2);
        ledger.by("ada", [member("nightly", "ci").with("owner", "bob")]);
        ledger.by("ada", [policy("csv", json!({"evaluators": ["judge"]}))]);
        ledger.by("ada", [motion(&[policy("pdf", json!({"evaluators": ["next-judge"]}))])]);
        let outcome = ledger.offer(actor, events);
        assert!(matches!(outcome, Err(Violation::NotPermitted { .. })), "{index}: {outcome:?}");
    }
}

#[test]
fn an_agent_named_as_an_evaluator_still_needs_the_quorum() {
    let mut ledger = Ledger::new(2);
    ledger.policy(json!({"approvals": 2, "evaluators": ["judge"]}));
    let outcome = ledger.offer("ada", [agent("judge", "ada")]);
    assert!(matches!(outcome, Err(Violation::Unmet(Unmet::Quorum { have: 1, need: 2, .. }))));
}

#[test]
fn every_other_rule_holds_for_ones_own_agents() {
    let mut ledger = Ledger::new(2);
    ledger.policy(json!({"interactive": true}));
    let from_a_script = ledger.offer("bob", [agent("aide", "bob")]);
    assert!(matches!(from_a_script, Err(Violation::Unmet(Unmet::Channel { .. }))));
    let taken = ledger.at_a_terminal().offer("bob", [agent("cy", "bob")]);
    assert_eq!(taken.unwrap_err().to_string(), "cy is a member already");
    assert_eq!(ledger.offer("bob", [agent("aide", "bob")]), Ok(()));
}

#[test]
fn an_agent_added_on_its_owners_word_signs_no_longer_than_that_word_counts() {
    let endings = [
        vec![revocation("bob")],
        vec![roles("bob", &["evaluator"])],
        vec![compromise("bob").with("from", 4)],
        // The owner stays, with a new key, but the key that added the agent had been taken.
        vec![rotation("bob"), compromise("bob").with("from", 3)],
    ];
    for (index, ending) in endings.into_iter().enumerate() {
        let mut ledger = Ledger::new(2);
        ledger.by("bob", [agent("aide", "bob")]).by("ada", ending);
        assert!(!is_member(&ledger, "aide"), "{index}");
        assert!(is_member(&ledger, "bot"), "an agent that an admin added stays");
    }

    let mut ledger = Ledger::new(2);
    ledger.by("bob", [agent("aide", "bob")]).by("ada", [agent("scribe", "ada")]);
    ledger.by("ada", [rotation("bob"), compromise("bob").with("from", 4)]);
    ledger.by("ada", [roles("cy", &["admin"]), revocation("ada")]);
    assert!(is_member(&ledger, "aide") && is_member(&ledger, "scribe"));
}

#[test]
fn each_format_has_its_own_gate() {
    let naming = |gate: u32| {
        in_each_format(|l| {
            let card = l.with_cases().judged(wins(1, 2));
            l.offer("eve", [card.with("gate", gate)])
        })
    };
    assert_eq!(
        naming(1),
        ["allowed", "the scorecard for c-1 names gate 1, and its format is judged by gate 2"]
    );
    assert_eq!(
        naming(2),
        ["the scorecard for c-1 names gate 2, and its format is judged by gate 1", "allowed"]
    );
}

#[test]
fn only_format_2_lets_a_policy_bear_a_loss() {
    let set = policy("pdf", json!({"delta": -0.1}));
    let [first, second] = in_each_format(|l| l.offer("ada", [set.clone()]));
    assert!(first.contains("delta") && second == "allowed", "{first}; {second}");
}

#[test]
fn a_waiting_candidate_is_judged_by_the_gate_of_the_record_that_decides_it() {
    // Gate 1 takes eight small gains for certain. Gate 2 knows that a rare loss could outweigh them.
    let outcomes = [1, 2].map(|format| {
        let mut ledger = Ledger::new(1);
        ledger.with_cases().scored("eve", run(1, 8, json!([0.5]), json!([0.8])));
        let outcome = ledger.in_format(format).offer("ada", [promotion("evidence")]);
        (
            outcome.is_ok(),
            ledger.state.verdict_of(ledger.candidate("c-1")).unwrap().reason.to_string(),
        )
    });
    assert_eq!(outcomes, [(true, "gain_shown".into()), (false, "inconclusive".into())]);
}

#[test]
fn an_agents_report_in_format_1_is_set_apart_when_it_is_judged_again() {
    let mut ledger = Ledger::new(1);
    ledger
        .with_cases()
        .scored("bot", wins(1, 8))
        .scored("eve", run(1, 8, json!([1.0]), json!([0.0])));
    let verdict = |l: &Ledger| {
        l.state.verdict_of(l.candidate("c-1")).map(|it| (it.reason.to_string(), it.is_reported))
    };
    assert_eq!(verdict(&ledger), Some(("gain_ruled_out".into(), false)));
    assert_eq!(
        verdict(ledger.in_format(2).by("ada", [void(6)])),
        Some(("gain_shown".into(), true))
    );
}

//! Roles, members, safeguards, motions and merges.

use evoledger_projections::Violation;

use crate::events::*;
use crate::ledger::Ledger;

fn motion_rejection() -> Sample {
    event("motion_rejected", json!({"motion": "m-1"}))
}

/// Has `ada` move a change to the ignore list, as m-1.
fn moved(ledger: &mut Ledger) -> &mut Ledger {
    ledger.by("ada", [motion(&[ignore()])])
}

fn new_skill(at: &str) -> Sample {
    edit(change("s-3", at, None, V1))
}

/// Asks on what grounds a merge could promote c-1. A record names its grounds, and is refused with
/// `NotAccepted` or `NotReviewable` if they fail, so only this query gives these objections.
fn merge_basis(ledger: &mut Ledger) -> Result<(), Violation> {
    let candidate = ledger.candidate("c-1");
    let refuse = |objection| Violation::Merge(candidate.change.place.clone(), objection);
    ledger.state.merge_basis(candidate).map(drop).map_err(refuse)
}

rows! {
    "NotPermitted", "adding a member needs an admin, and bob is a reviewer",
        |l| l.offer("bob", [member("dee", "reviewer")]);
    "NotPermitted", "changing the ignore list needs an admin, and bob is a reviewer",
        |l| l.offer("bob", [proposal(), ignore()]);
    "NotPermitted", "rotating a key needs an admin, and bob is a reviewer",
        |l| l.offer("bob", [rotation("cy")]);
    "NotPermitted", "reporting a compromised key needs an admin, and bob is a reviewer",
        |l| l.offer("bob", [compromise("cy")]);
    "NotPermitted", "rotating a key needs an admin or a reviewer, and bot is an agent",
        |l| l.offer("bot", [rotation("bot")]);
    "NotPermitted",
        "proposing a candidate needs an admin, a reviewer, a ci job or an agent, and eve is an \
        evaluator",
        |l| l.offer("eve", [proposal()]);
    "NotPermitted", "promoting a candidate needs an admin or a reviewer, and job is a ci job",
        |l| l.proposed().offer("job", [promotion("override")]);
    "NotPermitted",
        "running a final audit needs an admin, a reviewer or an evaluator, and bot is an agent",
        |l| l.with_cases().offer_card("bot", wins(1, 8).with("pool.audit", "final"));
    "NotPermitted", "excluding cases needs an admin or a reviewer, and eve is an evaluator",
        |l| l.with_cases().scored("eve", errored()).offer_card("eve", exclusion(&["k-1"]));
    "NotPermitted", "recording a merge needs a ci job, and ada is an admin",
        |l| l.offer("ada", [merge(1), changing("drift_observed", pdf(V1, V2))]);
    "NotPermitted", "changing the ignore list needs an admin, and bob is a reviewer",
        |l| l.offer("bob", [motion(&[ignore()])]);
    "NotPermitted", "seconding a motion needs an admin or a reviewer, and bot is an agent",
        |l| moved(l).offer("bot", [second()]);

    "Member NameTaken", "bob is a member already",
        |l| l.offer("ada", [member("bob", "reviewer")]);
    "Member NameReserved", "system is the name of automatic promotions, so no member may have it",
        |l| l.offer("ada", [member("system", "reviewer")]);
    "Member HadAnotherOwner", "bot was a member with another owner, and a name keeps its owner",
        |l| l.by("ada", [revocation("bot")]).offer("ada", [agent("bot", "cy")]);
    "Member KeyUsed", "dee cannot have the key e4cfad34b8f9, which this ledger has used before",
        |l| l.offer("ada", [member("dee", "reviewer").with("key", key("bob"))]);
    "Member UnfitOwner",
        "aide cannot belong to eve: an owner is an admin or a reviewer who has no owner",
        |l| l.offer("ada", [agent("aide", "eve")]);
    "Member UnfitOwner",
        "aide cannot belong to laptop: an owner is an admin or a reviewer who has no owner",
        |l| l.by("ada", [member("laptop", "reviewer").with("owner", "bob")])
            .offer("ada", [agent("aide", "laptop")]);
    "EmptyList Roles", "the list of the member's roles is empty",
        |l| l.offer("ada", [member("dee", "ci").with("roles", json!([]))]);
    "Unsorted Roles", "the list of the member's roles is not sorted, or has an item twice",
        |l| l.offer("ada", [roles("bob", &["ci", "admin"])]);
    "Member AgentWithoutOwner", "aide would be an agent with no owner",
        |l| l.offer("ada", [member("aide", "agent")]);
    "Member AgentWithoutOwner", "bob would be an agent with no owner",
        |l| l.offer("ada", [roles("bob", &["agent"])]);
    "Member AgentWithOtherRole", "aide would be an agent, and an agent has no other role",
        |l| l.offer("ada", [agent("aide", "bob").with("roles", ["ci", "agent"])]);
    "Member AgentRoleFixed", "bot is an agent, and an agent's role cannot change",
        |l| l.offer("ada", [roles("bot", &["reviewer"])]);
    "NoSuch Member", "there is no member called dee",
        |l| l.offer("ada", [roles("dee", &["admin"])]);
    "NoSuch Member", "there is no member called dee",
        |l| l.offer("ada", [rotation("dee")]);
    "Member KeyUsed", "bob cannot have the key 59447360808c, which this ledger has used before",
        |l| l.offer("ada", [rotation("bob").with("key", key("cy"))]);
    "NoSuch Member", "there is no member called dee",
        |l| l.offer("ada", [revocation("dee")]);
    "NoSuch Key", "there is no member's key d8bfbfbbdb25",
        |l| l.offer("ada", [compromise("dee")]);
    "NoSuch Record", "there is no record at seq 4",
        |l| l.offer("ada", [compromise("bob").with("from", 4)]);
    "LastAdmin", "the ledger would have no admin left",
        |l| l.offer("ada", [roles("ada", &["reviewer"])]);
    "TooFewPeople", "policy would want 4 people for any further change, and there would be 3",
        |l| l.offer("ada", [policy("*", json!({"approvals": 4}))]);
    "TooFewPeople", "policy would want 3 people for any further change, and there would be 2",
        |l| l.policy(json!({"approvals": 3})).offer("ada", [motion(&[revocation("cy")])]);

    "Unmet Quorum", "changing the ignore list needs 2 people under this ledger's policy, and has 1",
        |l| l.policy(json!({"approvals": 2})).offer("ada", [ignore()]);
    "Unmet Quorum", "recording an edit needs 2 people under the policy for pdf, and has 1",
        |l| l.policy(json!({"independent": true})).offer("ada", [edit(pdf(V1, V2))]);
    "Unmet Quorum", "promoting a candidate needs 2 people under the policy for pdf, and has 1",
        |l| l.policy(json!({"approvals": 2})).proposed().offer("ada", [promotion("override")]);
    "Unmet Quorum", "changing the ignore list needs 3 people under this ledger's policy, and has 2",
        |l| moved(l.policy(json!({"approvals": 3}))).offer("bob", [second(), ignore()]);
    "Unmet Channel",
        "changing the ignore list needs a terminal or the web page under this ledger's policy \
        (--interactive)",
        |l| l.policy(json!({"interactive": true})).offer("ada", [ignore()]);
    "Unmet Channel",
        "recording an edit needs a terminal or the web page under the policy for pdf \
        (--interactive)",
        |l| l.policy(json!({"interactive": true})).offer("ada", [motion(&[edit(pdf(V1, V2))])]);
    "Unmet Channel",
        "promoting a candidate needs a terminal or the web page under the policy for pdf \
        (--interactive)",
        |l| l.policy(json!({"interactive": true})).proposed().offer("ada", [promotion("override")]);
    "Unmet Channel",
        "approving a candidate needs a terminal or the web page under the policy for pdf \
        (--interactive)",
        |l| l.policy(json!({"interactive": true})).proposed().offer("ada", [approval("override")]);
    "Unmet Channel",
        "rejecting a candidate needs a terminal or the web page under the policy for pdf \
        (--interactive)",
        |l| l.policy(json!({"interactive": true})).proposed().offer("ada", [rejection()]);
    "Unmet Channel",
        "voiding a scorecard needs a terminal or the web page under the policy for pdf \
        (--interactive)",
        |l| l.with_cases().scored("eve", errored()).policy(json!({"interactive": true}))
            .offer("ada", [void(5)]);
    "Unmet Channel",
        "excluding cases needs a terminal or the web page under the policy for pdf (--interactive)",
        |l| l.with_cases().scored("eve", errored()).policy(json!({"interactive": true}))
            .offer_card("ada", exclusion(&["k-1"]));
    "Unmet Override", "the policy for pdf forbids overrides (--no-override)",
        |l| l.policy(json!({"no_override": true})).offer("ada", [edit(pdf(V1, V2))]);
    "Unmet Override", "the policy for pdf forbids overrides (--no-override)",
        |l| l.policy(json!({"no_override": true})).proposed().offer("ada", [promotion("override")]);
    "Unmet Override", "the policy for pdf forbids overrides (--no-override)",
        |l| l.by("ada", [motion(&[edit(pdf(V1, V2))])]).policy(json!({"no_override": true}))
            .offer("bob", [second()]);
    "Unmet SelfApproval",
        "bob is behind c-1, and policy wants it judged by someone else (--independent)",
        |l| l.policy(json!({"independent": true})).proposed().offer("bob", [promotion("override")]);
    "Unmet SelfApproval",
        "bob is behind c-1, and policy wants it judged by someone else (--independent)",
        |l| l.with_cases().scored("eve", errored()).policy(json!({"independent": true}))
            .offer("bob", [void(5)]);
    "Unmet SelfApproval",
        "bob is behind c-1, and policy wants it judged by someone else (--independent)",
        |l| l.with_cases().scored("eve", errored()).policy(json!({"independent": true}))
            .offer_card("bob", exclusion(&["k-1"]));
    "Unmet Twice Candidate", "ada has agreed to candidate c-1 already",
        |l| l.proposed().by("ada", [approval("override")]).offer("ada", [approval("override")]);
    "Unmet Twice Motion", "ada has agreed to motion m-1 already",
        |l| moved(l).offer("ada", [second()]);
    "Unmet Evaluator",
        "the policy for pdf takes evidence only from its named evaluators, and ada is not one",
        |l| l.policy(json!({"require_evaluator": true, "evaluators": ["eve"]})).with_cases()
            .offer_card("ada", wins(1, 8));
    "Unmet Evaluator",
        "the policy for pdf takes evidence only from its named evaluators, and ada is not one",
        |l| l.policy(json!({"require_evaluator": true, "evaluators": ["eve"]})).with_cases()
            .scored("eve", errored()).offer_card("ada", exclusion(&["k-1"]));

    "NotNextId Motion", "the new motion m-2 does not have the next free id",
        |l| l.offer("ada", [motion(&[ignore()]).with("motion", "m-2")]);
    "EmptyList MovedEvents", "the list of the motion's events is empty",
        |l| l.offer("ada", [motion(&[])]);
    "Motion CannotHold", "m-1 holds the event candidate_promoted, which no motion may hold",
        |l| l.proposed().offer("ada", [motion(&[promotion("override")])]);
    "Misplaced", "the motion_made event is out of place in its record",
        |l| l.offer("ada", [motion(&[ignore()]), ignore()]);
    "Misplaced", "the motion_seconded event is out of place in its record",
        |l| moved(l).offer("ada", [ignore(), second()]);
    "NoSuch Motion", "there is no motion m-1",
        |l| l.offer("bob", [second()]);
    "NoSuch Motion", "there is no motion m-1",
        |l| l.offer("bob", [motion_rejection()]);
    "NotAlone", "the motion_rejected event must be alone in its record",
        |l| moved(l).offer("ada", [motion_rejection(), ignore()]);
    "Motion Closed", "m-1 has been decided already",
        |l| moved(l).by("bob", [motion_rejection()]).offer("cy", [second()]);
    "Motion Closed", "m-1 has been decided already",
        |l| moved(l).by("bob", [second(), ignore()]).offer("cy", [motion_rejection()]);
    "Motion MoverGone", "m-1 can no longer be carried: its mover's agreement no longer counts",
        |l| l.by("bob", [motion(&[edit(pdf(V1, V2))])]).by("ada", [revocation("bob")])
            .offer("cy", [second()]);
    "Motion SkillIdTaken",
        "m-1 can no longer be carried: it adds a skill, and other skills have been added since",
        |l| l.by("ada", [motion(&[new_skill("own/xml")])]).by("ada", [new_skill("own/zip")])
            .offer("bob", [second()]);
    "Motion Overtaken RootNameTaken",
        "m-1 can no longer be carried: there is a root called new already",
        |l| l.by("ada", [motion(&[root("new")])]).by("ada", [root("new")]).offer("bob", [second()]);
    "Motion OtherEvents", "m-1 is followed by other events than those that were moved",
        |l| moved(l).offer("bob", [second(), root("new")]);

    "Misplaced", "the merge_recorded event is out of place in its record",
        |l| l.offer("job", [changing("drift_observed", pdf(V1, V2)), merge(1)]);
    "EmptyList MergedChanges", "the list of the merge's changes is empty",
        |l| l.offer("job", [merge(1)]);
    "MixedMerge",
        "a merge must hold only drift, or only rollbacks and promotions on evidence or review",
        |l| l.proposed().offer("job", [merge(1), promotion("override")]);
    "Candidate NotAccepted", "c-1 has no verdict of accept that counts",
        |l| l.proposed().offer("job", [merge(1), promotion("evidence")]);
    "Merge Approvals",
        "the merge may not change pdf: it has 0 of the 1 approvals that policy wants",
        |l| l.policy(json!({"rule": "review"})).proposed()
            .offer("job", [merge(0), promotion("review")]);
    "Merge Channel",
        "the merge may not change pdf: policy takes that decision only from a terminal or the \
        web page",
        |l| l.policy(json!({"rule": "review", "interactive": true})).proposed()
            .offer("job", [merge(1), promotion("review")]);
    "Merge Bypass",
        "the merge may not change pdf: that version never passed the gate, and policy forbids \
        overrides (--no-override)",
        |l| l.by("ada", [edit(pdf(V1, V2))]).by("ada", [edit(pdf(V2, V3))])
            .policy(json!({"no_override": true}))
            .offer("job", [merge(1), rollback(4, pdf(V3, V2))]);
    "Merge Unscored", "the merge may not change pdf: its rule wants eval results, and it has none",
        |l| merge_basis(l.proposed());
    "Merge Verdict", "the merge may not change pdf: its verdict is retest (too_few_cases)",
        |l| merge_basis(l.with_cases().scored("eve", wins(1, 2)));
    "Merge OnlyReported",
        "the merge may not change pdf: it is accepted only on an agent's own report; give the job's \
        own results",
        |l| merge_basis(l.with_cases().scored("bot", wins(1, 8)));
    "Merge Premise",
        "the merge may not change pdf: policy wants a contract for it, evidence from a named \
        evaluator, or no such move",
        |l| merge_basis(l.policy(json!({"require_contract": true})).proposed());
}

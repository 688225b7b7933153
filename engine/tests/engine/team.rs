//! Members, safeguards, motions, and records that break them.

use evoledger_engine::audit::{Anchors, verify_proof};
use evoledger_engine::evidence::Scored;
use evoledger_engine::skills::{Capture, Restoration};
use evoledger_engine::team::{NewMember, NewRoot};
use evoledger_engine::types::{Action, Channel, Policy, Role, Rule, Verdict};
use evoledger_engine::views::{AuditEntry, CandidateSummary, Exception};
use evoledger_engine::{Approval, CandidateId, EvalFiles, Project, Proposal, Receipt, Result, Seq};
use serde_json::{Value, json};

use crate::evidence::{file_for, table};
use crate::integrity::{LOG, failing_seq, forge, key_of};
use crate::world::{World, refusal, strings};

/// The admin `example` with their agent `bot`, the reviewers `second` and `third`, and a policy.
fn team(set: impl FnOnce(&mut Policy)) -> World {
    let world = World::new();
    world.agent();
    world.member("job", Role::Evaluator);
    world.member("second", Role::Reviewer);
    world.member("third", Role::Reviewer);
    let mut policy = Policy::default();
    set(&mut policy);
    world.admin().set_policy("*", policy, None).unwrap();
    world
}

impl World {
    fn admin(&self) -> Project {
        self.acting("example")
    }

    fn bots_draft(&self, body: &str) -> CandidateId {
        self.write_skill("drafts/pdf", body);
        self.acting("bot").propose(&Proposal::of("drafts/pdf")).unwrap().candidates[0].id
    }

    fn approve_as(&self, name: &str, id: CandidateId) -> Result<CandidateSummary> {
        Ok(self
            .acting(name)
            .approve(&Approval::of([id]).overriding(format!("{name} says so")))?
            .candidates
            .remove(0))
    }

    fn score_as(&self, name: &str, id: CandidateId, prefix: &str, cases: &str) -> Result<Scored> {
        self.write("scores.csv", file_for(id, &table(prefix, cases)));
        self.acting(name).score(id, &EvalFiles::of("scores.csv"))
    }

    fn carry(&self, moved: Result<Receipt>, name: &str) -> Receipt {
        self.acting(name).approve_motion(moved.unwrap().motion.unwrap().id, None).unwrap()
    }

    fn last_event(&self) -> Value {
        serde_json::from_str(self.admin().log(Some(1)).unwrap().pop().unwrap().data.get()).unwrap()
    }
}

#[test]
fn an_agent_or_a_job_decides_nothing() {
    let world = team(|_| ());
    world.member("pipeline", Role::Ci);
    world.approve_as("second", world.bots_draft("two")).unwrap();
    let id = world.bots_draft("three");
    world.write_skill("skills/docx", "by hand");
    let mut old = Restoration::of("pdf");
    (old.at, old.reason) = (Some(Seq(1).into()), Some("r".into()));
    for name in ["bot", "pipeline", "job"] {
        let project = world.acting(name).by_motion();
        for refused in [
            project.approve(&Approval::of([id]).overriding("r")),
            project.reject(&[id], None),
            project.rollback("pdf", None),
            project.record(&[], "r"),
            project.archive(&strings(&["pdf"]), None),
            project.restore(&old),
            project.set_policy("*", Rule::Review, None),
            project.add_member(&NewMember::new("friend", Role::Admin)),
            project.rotate_key(name, None, None),
            project.erase(&project.plan_erasure(Some("second says"), &[]).unwrap(), "r"),
        ] {
            refusal(refused, "not_permitted");
        }
    }
    refusal(world.acting("bot").checkpoint(None), "not_permitted");
    world.acting("pipeline").checkpoint(None).unwrap();
}

#[test]
fn a_self_approval_is_marked_and_policy_can_forbid_it() {
    let world = team(|_| ());
    world.approve_as("example", world.bots_draft("two")).unwrap();
    assert_eq!(
        world.audit().pop().unwrap().exceptions,
        [Exception::Override, Exception::SelfApproval]
    );

    let world = team(|policy| policy.independent = true);
    let id = world.bots_draft("two");
    refusal(world.approve_as("example", id), "not_permitted");
    // Proposing the same bytes under another name does not launder them.
    let again =
        world.acting("second").propose(&Proposal::of("drafts/pdf")).unwrap().candidates[0].id;
    refusal(world.approve_as("example", again), "not_permitted");
    world.approve_as("third", id).unwrap();
    assert_eq!(world.audit().pop().unwrap().exceptions, [Exception::Override]);
}

#[test]
fn approvals_are_counted_by_person() {
    let world = team(|policy| policy.approvals = 2);
    let mut laptop = NewMember::new("laptop", Role::Reviewer);
    laptop.owner = Some("second".into());
    world.carry(world.admin().by_motion().add_member(&laptop), "third");
    let id = world.bots_draft("two");
    let waiting = world.approve_as("second", id).unwrap();
    assert_eq!(
        (waiting.status.is_pending(), waiting.approvers, world.body("skills/pdf").unwrap()),
        (true, strings(&["second"]), "one".into())
    );
    refusal(world.approve_as("second", id), "already_approved");
    refusal(world.approve_as("laptop", id), "already_approved");
    world.approve_as("third", id).unwrap();
    assert_eq!(
        (world.audit().pop().unwrap().approvers, world.body("skills/pdf").unwrap()),
        (strings(&["second", "third"]), "two".into())
    );

    world.carry(world.admin().by_motion().revoke_member("second", None), "third");
    refusal(world.acting("laptop").reject(&[world.bots_draft("three")], None), "not_permitted");
}

#[test]
fn an_approval_lapses_with_its_evidence_or_its_giver() {
    let world = team(|policy| policy.approvals = 2);
    let id = world.bots_draft("two");
    world.approve_as("second", id).unwrap();
    world.score_as("job", id, "a", "--------").unwrap();
    assert_eq!(world.approve_as("third", id).unwrap().approvers, ["third"]);
    world.carry(world.admin().by_motion().report_compromised("third", Seq(2), "phished"), "second");
    assert_eq!(world.approve_as("example", id).unwrap().approvers, ["example"]);
}

#[test]
fn no_other_command_is_a_way_round() {
    let world = team(|policy| (policy.approvals, policy.independent) = (1, true));
    world.approve_as("second", world.bots_draft("two")).unwrap();
    world.write_skill("skills/docx", "by hand");
    world.write_skill("more/new", "one");
    let (admin, before) = (world.admin(), world.everything());
    let mut old = Restoration::of("pdf");
    (old.at, old.reason) = (Some(Seq(1).into()), Some("r".into()));
    for refused in [
        admin.record(&[], "r"),
        admin.archive(&strings(&["pdf"]), None),
        admin.restore(&old),
        admin.unset_policy("*", None),
        admin.set_policy("pdf", Rule::Review, None),
        admin.add_member(&NewMember::new("puppet", Role::Reviewer)),
        admin.rotate_key("second", None, None),
        admin.set_roles("job", &[Role::Reviewer], None),
        admin.add_root(&NewRoot::at("more")),
        admin.remove_root("skills", None),
        admin.add_ignore(&strings(&["*.sh"]), None),
        admin.erase(&admin.plan_erasure(Some("second says"), &[]).unwrap(), "r"),
    ] {
        refusal(refused, "quorum_required");
    }
    assert_eq!(world.everything(), before);

    // A more specific pattern changes the rule, and lifts no safeguard.
    world.carry(admin.by_motion().set_policy("pdf", Rule::Review, None), "second");
    refusal(
        admin.approve(&Approval::of([world.bots_draft("three")]).because("r")),
        "not_permitted",
    );
    admin.rollback("pdf", None).unwrap();
    world.remove("skills/pdf");
    admin.restore(&Restoration::of("pdf")).unwrap();
    assert_eq!(world.body("skills/pdf").unwrap(), "one");
}

#[test]
fn one_reviewer_cannot_roll_back_to_what_no_one_approved() {
    let world = team(|_| ());
    world.write_skill("skills/pdf", "never approved");
    world.admin().record(&[], "by hand").unwrap();
    world.approve_as("second", world.bots_draft("two")).unwrap();
    let mut policy = Policy::default();
    policy.approvals = 2;
    world.admin().set_policy("*", policy, None).unwrap();
    refusal(world.acting("second").rollback("pdf", None), "quorum_required");
}

#[test]
fn a_motion_takes_effect_with_its_last_approval_and_overwrites_no_hand_edit() {
    let world = team(|policy| (policy.approvals, policy.independent) = (2, true));
    let id = world
        .acting("second")
        .by_motion()
        .archive(&strings(&["pdf"]), Some("unused"))
        .unwrap()
        .motion
        .unwrap()
        .id;
    refusal(world.acting("second").approve_motion(id, None), "already_approved");
    refusal(world.acting("bot").approve_motion(id, None), "not_permitted");
    let waiting = world.acting("third").approve_motion(id, None).unwrap().motion.unwrap();
    assert_eq!(
        (waiting.open, waiting.needs, waiting.changes[0].action, world.live().len()),
        (true, 3, Action::Archive, 2)
    );

    world.write_skill("skills/pdf", "by hand");
    refusal(world.admin().approve_motion(id, None), "live_edited");
    world.write_skill("skills/pdf", "one");
    let row = world.admin().approve_motion(id, None).unwrap().entries.pop().unwrap();
    assert_eq!(
        (row.action, row.author.as_deref(), row.reason.as_deref()),
        (Action::Archive, Some("second"), Some("unused"))
    );
    assert_eq!(
        (row.approvers, world.body("skills/pdf")),
        (strings(&["second", "third", "example"]), None)
    );
    refusal(world.admin().approve_motion(id, None), "already_decided");
    world.admin().verify().unwrap();
}

#[test]
fn a_motion_that_has_been_overtaken_is_not_carried() {
    let world = team(|policy| policy.approvals = 2);
    world.write_skill("skills/new", "one");
    let id = world.admin().by_motion().record(&[], "r").unwrap().motion.unwrap().id;
    world.write_skill("drafts/other", "one");
    world.acting("bot").propose(&Proposal::of("drafts/other")).unwrap();
    refusal(world.acting("second").approve_motion(id, None), "stale");
    world.acting("second").reject_motion(id, None).unwrap();
    world.carry(world.admin().by_motion().record(&[], "r"), "second");
    assert_eq!(world.live(), ["docx", "new", "pdf"]);
}

#[test]
fn policy_can_want_named_evidence_a_terminal_and_no_override() {
    let world = team(|_| ());
    let early = world.bots_draft("early");
    world.score_as("bot", early, "a", "++++++++").unwrap();
    let mut policy = Policy::default();
    (policy.evaluators, policy.require_evaluator, policy.no_override, policy.interactive) =
        (strings(&["job"]), true, true, true);
    world.admin().set_policy("*", policy, None).unwrap();
    let mut env = world.env();
    (env.actor, env.channel) = (Some("second".into()), Channel::Terminal);
    let at_a_terminal = Project::open(env).unwrap();
    refusal(at_a_terminal.approve(&Approval::of([early]).overriding("r")), "override_forbidden");

    let id = world.bots_draft("two");
    refusal(world.score_as("bot", id, "a", "++++++++"), "not_permitted");
    world.write_skill("skills/docx", "by hand");
    refusal(at_a_terminal.by_motion().record(&[], "r"), "override_forbidden");
    world.score_as("job", id, "a", "++++++++").unwrap();
    refusal(world.approve_as("second", id), "not_permitted");
    refusal(world.admin().unset_policy("*", None), "not_permitted");
    at_a_terminal.approve(&Approval::of([id])).unwrap();
    world.acting("third").rollback("pdf", None).unwrap();
}

#[test]
fn a_ledger_cannot_be_locked_by_its_own_rules() {
    let world = World::new();
    let (project, mut two) = (world.project(), Policy::default());
    two.approvals = 2;
    refusal(project.revoke_member("example", None), "would_lock_out");
    refusal(project.set_roles("example", &[Role::Reviewer], None), "would_lock_out");
    refusal(project.report_compromised("example", Seq(1), "r"), "would_lock_out");
    refusal(project.set_policy("*", two.clone(), None), "would_lock_out");
    world.member("second", Role::Admin);
    world.admin().set_policy("*", two, None).unwrap();
    refusal(world.admin().by_motion().revoke_member("second", None), "would_lock_out");
}

#[test]
fn a_rotated_key_is_replaced_and_a_compromised_one_flags_what_came_after() {
    let world = World::new();
    world.promote("pdf", "before");
    let old = key_of(&world, "example").public_key();
    let from = world.project().show(world.promote("pdf", "after")).unwrap().summary.proposed_seq;
    let rotated = world.project().rotate_key("example", None, None).unwrap().seq;
    world.project().report_compromised("example", from, "A laptop was stolen.").unwrap();
    world.promote("docx", "with the new key");

    let flagged = |row: &AuditEntry| row.exceptions.contains(&Exception::CompromisedKey);
    let rows: Vec<_> = world
        .audit()
        .iter()
        .skip_while(|row| row.seq == Seq(1))
        .map(|row| (flagged(row), row.key == old))
        .collect();
    assert_eq!(rows, [(false, true), (true, true), (true, true), (false, false), (false, false)]);
    assert_eq!(world.project().verify().unwrap().compromised, [from, from.next(), rotated]);
}

#[test]
fn forged_records_are_each_named_never_installed_and_can_be_voided() {
    let world = team(|policy| policy.independent = true);
    let id = world.bots_draft("two");
    let change = world.last_event()["change"].clone();
    world.score_as("job", id, "a", "+-+-").unwrap();
    let mut accept = world.last_event();
    (accept["new_cases"], accept["result"]["verdict"], accept["result"]["reason"]) =
        (Value::Null, json!("accept"), json!("gain_shown"));
    world.carry(world.admin().by_motion().revoke_member("third", None), "second");
    let promoted = (
        "candidate_promoted",
        json!({"candidate": id, "change": change, "basis": "override", "reason": accept["notes"]}),
    );

    let forgeries = [
        ("bot", promoted.clone(), "and bot is an agent"),
        ("third", promoted.clone(), "has not been valid since"),
        ("example", promoted, "judged by someone else"),
        ("job", ("scorecard_recorded", accept), "scores do not support"),
        ("example", ("policy_set", json!({"pattern": "*"})), "needs 2 people"),
    ];
    let mut seqs: Vec<_> = forgeries
        .iter()
        .map(|(name, event, _)| {
            forge(&world, &key_of(&world, name), name, std::slice::from_ref(event))
        })
        .collect();
    let other = World::new();
    other.promote("pdf", "two");
    world.write(LOG, format!("{}{}\n", world.read(LOG), other.read(LOG).lines().last().unwrap()));
    seqs.push(seqs[4] + 1);

    let named = world.admin().verify().unwrap_err().to_string();
    let whys = forgeries.iter().map(|(.., why)| *why).chain(["another ledger"]);
    for ((fault, seq), why) in named.split("; the ").zip(&seqs).zip(whys) {
        assert!(fault.contains(&format!("seq {seq} ")) && fault.contains(why), "{fault}");
    }
    assert_eq!(named.split("; the ").count(), 6);
    refusal(world.acting("second").void(Seq(seqs[5]), "forged"), "not_permitted");
    for seq in seqs.iter().rev() {
        assert_eq!(failing_seq(&world), seqs[0]);
        refusal(world.admin().sync(), "forbidden_record");
        refusal(world.approve_as("second", id), "forbidden_record");
        world.admin().void(Seq(*seq), "forged").unwrap();
        assert_eq!(world.body("skills/pdf").unwrap(), "one");
    }

    assert_eq!(
        (world.admin().verify().unwrap().voids.len(), world.verdict(id)),
        (6, Some(Verdict::Retest))
    );
    assert_eq!(world.audit().iter().filter(|row| row.exceptions == [Exception::Void]).count(), 6);
    world.approve_as("second", id).unwrap();
    assert_eq!(world.body("skills/pdf").unwrap(), "two");
}

#[test]
fn a_second_carries_only_what_was_moved() {
    let world = team(|policy| policy.approvals = 2);
    world.admin().by_motion().add_ignore(&strings(&["*.tmp"]), None).unwrap();
    let events =
        [("motion_seconded", json!({"motion": "m-1"})), ("policy_set", json!({"pattern": "*"}))];
    forge(&world, &key_of(&world, "second"), "second", &events);
    assert!(
        world
            .admin()
            .verify()
            .unwrap_err()
            .to_string()
            .contains("other events than those that were moved")
    );
}

#[test]
fn one_reviewer_reaches_the_last_approved_version_past_an_unapproved_one() {
    let world = team(|_| ());
    world.write_skill("skills/pdf", "by hand");
    world.admin().record(&[], "r").unwrap();
    world.approve_as("second", world.bots_draft("three")).unwrap();
    let mut strict = Policy::default();
    (strict.approvals, strict.no_override) = (2, true);
    let warnings = world.admin().set_policy("*", strict, None).unwrap().warnings;
    assert!(warnings[0].contains("two admins"));

    let second = world.acting("second");
    assert!(
        refusal(second.rollback("pdf", None), "quorum_required")
            .hint()
            .contains("restore pdf --at 1 ")
    );
    let mut old = Restoration::of("pdf");
    (old.at, old.reason) = (Some(Seq(7).into()), Some("r".into()));
    refusal(second.restore(&old), "override_forbidden");
    old.at = Some(Seq(1).into());
    second.restore(&old).unwrap();
    assert_eq!(world.body("skills/pdf").as_deref(), Some("one"));
}

#[test]
fn bringing_back_a_removed_skill_is_an_exception() {
    let world = team(|_| ());
    world.admin().archive(&strings(&["pdf"]), None).unwrap();
    assert_eq!(
        world.acting("second").rollback("pdf", None).unwrap().entries[0].exceptions,
        [Exception::Bypass]
    );
}

#[test]
fn evidence_is_not_set_aside_by_the_author_or_round_the_evaluator() {
    let world = team(|policy| {
        (policy.independent, policy.require_evaluator, policy.evaluators) =
            (true, true, strings(&["job"]));
    });
    let id = world.bots_draft("two");
    world.write("scores.csv", table("a", &"+".repeat(20)) + "hard,1,\n");
    let seq = world.acting("job").score(id, &EvalFiles::of("scores.csv")).unwrap().receipt.seq;
    refusal(world.acting("second").exclude(id, &strings(&["hard"]), "r"), "not_permitted");
    refusal(world.admin().void(seq, "r"), "not_permitted");
    world.acting("second").void(seq, "r").unwrap();
}

#[test]
fn a_job_whose_key_you_made_is_yours() {
    let world = team(|policy| policy.independent = true);
    world.carry(
        world.admin().by_motion().add_member(&NewMember::new("pipeline", Role::Ci)),
        "second",
    );
    world.write_skill("drafts/pdf", "two");
    let id =
        world.acting("pipeline").propose(&Proposal::of("drafts/pdf")).unwrap().candidates[0].id;
    refusal(world.approve_as("example", id), "not_permitted");
}

#[test]
fn reporting_a_key_names_the_one_that_it_put_in() {
    let world = team(|_| ());
    let seq = world.acting("second").rotate_key("second", None, None).unwrap().seq;
    let warnings = world.admin().report_compromised("second", seq, "r").unwrap().warnings;
    assert!(warnings[0].ends_with(&format!("compromised second --from {}`", seq.next())));
}

#[test]
fn a_motions_receipt_says_what_was_moved() {
    let world = team(|policy| policy.approvals = 2);
    let seq = world.admin().by_motion().archive(&strings(&["pdf"]), Some("Harmful.")).unwrap().seq;
    world.write("proof", world.admin().prove(seq, None).unwrap());
    let moved =
        verify_proof(&world.env(), "proof".as_ref(), &Anchors::default()).unwrap().events.remove(1);
    assert_eq!(
        (moved.kind.as_str(), moved.reason.as_deref()),
        ("moved skill_archived", Some("Harmful."))
    );
}

#[test]
fn loosening_a_policy_takes_as_many_people_as_the_policy_did() {
    let world = team(|policy| (policy.approvals, policy.independent) = (2, true));
    let moved = world.admin().by_motion().set_policy("*", Policy::default(), None).unwrap();
    let motion = moved.motion.unwrap();
    assert_eq!(motion.needs, 3);
    world.acting("second").approve_motion(motion.id, None).unwrap();
    refusal(world.admin().archive(&strings(&["pdf"]), None), "quorum_required");
    world.acting("third").approve_motion(motion.id, None).unwrap();
    world.admin().archive(&strings(&["pdf"]), None).unwrap();
}

#[test]
fn a_captured_edit_needs_one_more_approver_since_any_one_may_have_written_it() {
    let world = team(|policy| policy.independent = true);
    world.write_skill("skills/pdf", "written by second");
    world.acting("bot").capture(&Capture::default()).unwrap();
    let id = "c-1".parse().unwrap();
    let waiting = world.approve_as("second", id).unwrap();
    assert!(waiting.status.is_pending() && waiting.author_unknown);
    assert_eq!(waiting.approvals_needed, 2);
    assert!(!world.approve_as("third", id).unwrap().status.is_pending());
}

#[test]
fn a_person_adds_and_revokes_their_own_agent_and_nobody_elses() {
    let world = team(|policy| policy.approvals = 2);
    let second = world.acting("second");
    second.add_member(&NewMember::new("helper", Role::Agent)).unwrap();
    let error =
        refusal(second.add_member(&NewMember::new("judge", Role::Evaluator)), "not_permitted");
    assert_eq!(error.to_string(), "adding a member needs an admin, and second is a reviewer");
    refusal(second.revoke_member("bot", None), "not_permitted");
    refusal(world.acting("third").revoke_member("helper", None), "not_permitted");
    second.revoke_member("helper", None).unwrap();

    // An agent that nobody else agreed to does not outlast its owner.
    second.add_member(&NewMember::new("spare", Role::Agent)).unwrap();
    let moved = world.admin().by_motion().revoke_member("second", None).unwrap();
    assert_eq!(moved.warnings, ["spare, which is second's, goes too"]);
    world.carry(Ok(moved), "third");
    world.write_skill("drafts/pdf", "two");
    refusal(world.acting("spare").propose(&Proposal::of("drafts/pdf")), "not_permitted");
}

#[test]
fn a_request_id_does_not_stand_for_other_roles_than_it_set() {
    let world = team(|_| ());
    let admin = world.admin().with_request_id("once");
    admin.set_roles("second", &[Role::Admin], None).unwrap();
    assert!(admin.set_roles("second", &[Role::Admin], None).unwrap().repeated);
    refusal(admin.set_roles("second", &[Role::Reviewer], None), "request_reused");
}

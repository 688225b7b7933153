//! From a request to one of the four actions.

use evoledger_engine::learning::{Party, Wanted, WorkRequest};
use evoledger_engine::transaction::Attachments;
use evoledger_engine::types::{
    Action, Answer, Attribution, Cause, Contract, EpisodeId, Intake, Phase, Policy, Question,
    Stage, Suspicion, TimelineStepKind,
};
use evoledger_engine::views::{CandidateSummary, EpisodeEvent};
use evoledger_engine::{Approval, ErrorKind, Receipt, Result};

use crate::world::{World, refusal};

pub(crate) const CONTRACT: &str = "symptom: s\nsuspected_cause: c\ntarget: t\nhypothesis: h\n";

pub(crate) fn none() -> Attachments {
    Attachments::default()
}

/// An attribution that blames one cause, or none, and ends with `rest`.
pub(crate) fn attribution(blamed: &str, rest: &str) -> Attribution {
    let causes = Cause::ALL.map(|cause| {
        let finding = if cause.to_string() == blamed { "blamed" } else { "ruled out" };
        format!("  {cause}: {{finding: {finding}, evidence: on {cause}}}\n")
    });
    Attribution::parse(format!("causes:\n{}reason: because\n{rest}", causes.concat()).as_bytes())
        .unwrap()
}

pub(crate) fn revise() -> Attribution {
    attribution("skill", "action: revise\ndefects: It rambles.")
}

impl World {
    /// An episode about pdf, with the tree that `questions` lists.
    pub(crate) fn open(&self, questions: &str) -> EpisodeId {
        let intake =
            Intake::parse(format!("objective: o\nproblem: p\nskill: pdf\n{questions}").as_bytes())
                .unwrap();
        self.project().open_episode(&intake, &none()).unwrap().episode.unwrap().id
    }

    pub(crate) fn diagnosed(&self, attribution: &Attribution) -> EpisodeId {
        let id = self.open("questions: []");
        self.agent().attribute(id, attribution, &none()).unwrap();
        id
    }

    pub(crate) fn draft_contract(&self, id: EpisodeId, more: &str) -> Result<Receipt> {
        self.agent().draft_contract(id, &Contract::parse(format!("{CONTRACT}{more}").as_bytes())?)
    }

    pub(crate) fn contracted(&self, more: &str) -> EpisodeId {
        let id = self.diagnosed(&revise());
        self.draft_contract(id, more).unwrap();
        self.project().confirm_contract(id, None, None).unwrap();
        id
    }

    pub(crate) fn propose_in(&self, id: EpisodeId, body: &str) -> Result<CandidateSummary> {
        self.write_skill("drafts/pdf", body);
        self.propose_with("drafts/pdf", |proposal| proposal.episode = Some(id))
    }

    pub(crate) fn work(&self, id: EpisodeId) -> WorkRequest {
        let mut wanted = Wanted::default();
        wanted.episode = Some(id);
        self.project().next(wanted).unwrap().unwrap()
    }

    fn answer(&self, id: EpisodeId, keys: &str) -> Result<Receipt> {
        let answers: Vec<_> =
            keys.split(' ').map(|key| Answer::to(key, format!("about {key}"))).collect();
        self.project().answer(id, &answers, &none())
    }

    fn asked(&self, id: EpisodeId) -> String {
        self.work(id)
            .questions
            .iter()
            .map(|question| question.key.as_str())
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// Tries every step but those `allowed`. Each must be refused, with a hint and with no trace.
    #[track_caller]
    fn only_takes(&self, id: EpisodeId, phase: Phase, allowed: &[&str]) {
        assert_eq!(self.work(id).step, phase);
        self.write_skill("drafts/pdf", "out of turn");
        self.agent();
        let (project, before) = (self.project(), self.everything());
        let question = Question::parse(b"{key: extra, kind: fact, question: Why?}").unwrap();
        let steps: [(&str, &dyn Fn() -> Result<()>); 9] = [
            ("ask", &|| project.ask(id, &question).map(drop)),
            ("answer", &|| self.answer(id, "worth").map(drop)),
            ("reopen", &|| self.agent().reopen(id, Some("recurs"), "new", &none()).map(drop)),
            ("attribute", &|| project.attribute(id, &revise(), &none()).map(drop)),
            ("contract", &|| self.draft_contract(id, "success: other").map(drop)),
            ("confirm", &|| project.confirm_contract(id, None, None).map(drop)),
            ("propose", &|| self.propose_in(id, "out of turn").map(drop)),
            ("repaired", &|| project.close_repair(id, "link").map(drop)),
            ("close", &|| project.close_episode(id, "enough").map(drop)),
        ];
        for (name, step) in steps.iter().filter(|(name, _)| !allowed.contains(name)) {
            let error = step().expect_err(name);
            assert!(["out_of_order", "wrong_component"].contains(&error.code()), "{name}: {error}");
            assert!(
                error.kind() == ErrorKind::Refused && error.hint().contains("`evoledger "),
                "{name}: {}",
                error.hint()
            );
        }
        assert_eq!(self.everything(), before);
    }

    /// An episode whose default tree has been asked for as long as that is worth it.
    fn clarified(&self) -> EpisodeId {
        let id = self.open("");
        self.only_takes(id, Phase::Clarify, &["ask", "close"]);
        for round in ["purpose recurs followed", "inputs rule judged", "preserve"] {
            assert_eq!(self.asked(id), round);
            self.answer(id, round).unwrap();
        }
        self.only_takes(id, Phase::Attribute, &["ask", "answer", "reopen", "attribute", "close"]);
        id
    }

    fn last_row(&self) -> (Action, Option<String>, Option<String>) {
        let row = self.audit().pop().unwrap();
        assert_eq!((row.skill.as_deref(), row.episode.is_some()), (Some("pdf"), true));
        (row.action, row.reason, row.detail)
    }
}

#[test]
fn an_episode_revises_the_skill_one_step_at_a_time() {
    let world = World::new();
    let id = world.clarified();
    world.agent().attribute(id, &revise(), &none()).unwrap();
    world.only_takes(id, Phase::Contract, &["reopen", "contract", "close"]);
    world.draft_contract(id, "").unwrap();
    world.only_takes(id, Phase::Confirm, &["reopen", "contract", "confirm", "close"]);
    refusal(world.agent().confirm_contract(id, None, None), "not_permitted");
    world.project().confirm_contract(id, None, None).unwrap();
    world.only_takes(id, Phase::Propose, &["reopen", "contract", "propose", "close"]);
    let candidate = world.propose_in(id, "two").unwrap().id;
    world.only_takes(id, Phase::Validate, &["reopen", "contract", "propose", "close"]);
    world.score(candidate, "a", "++++++++");
    assert_eq!(
        (world.work(id).from, world.work(id).candidate),
        (vec![Party::Person], Some(candidate))
    );
    world.project().approve(&Approval::of([candidate])).unwrap();
    world.only_takes(id, Phase::Promoted, &[]);

    let story = world.project().why("pdf", None).unwrap().story.unwrap();
    assert_eq!(
        (story.intake.objective.as_str(), story.contracts[0].confirmed_by.as_deref()),
        ("o", Some("example"))
    );
    assert_eq!(
        story.timeline.last().unwrap().event,
        EpisodeEvent::Candidate(TimelineStepKind::Approved)
    );
    let mut stages: Vec<_> =
        world.project().log(None).unwrap().into_iter().filter_map(|event| event.stage).collect();
    stages.retain(|stage| *stage != Stage::Admin);
    stages.dedup();
    assert_eq!(
        stages,
        [
            Stage::Scan,
            Stage::Signal,
            Stage::Intent,
            Stage::Mutate,
            Stage::Validate,
            Stage::Solidify
        ]
    );

    world.rollback("pdf").unwrap();
    assert_eq!(world.project().episodes(false).unwrap()[0].status, Phase::Propose);
    world.project().verify().unwrap();
}

#[test]
fn an_episode_repairs_another_component_and_takes_no_candidate() {
    let world = World::new();
    let id = world.clarified();
    refusal(
        world.agent().attribute(id, &attribution("tool", "action: repair"), &none()),
        "invalid",
    );
    world
        .agent()
        .attribute(id, &attribution("tool", "action: repair\nowner: '@ops/tools'"), &none())
        .unwrap();
    assert_eq!(
        world.last_row(),
        (
            Action::Repair,
            Some("because".into()),
            Some("blames the tool, owned by @ops/tools".into())
        )
    );
    world.only_takes(id, Phase::Repair, &["reopen", "repaired", "close"]);
    refusal(world.propose_in(id, "two"), "wrong_component");
    world.project().close_repair(id, "https://example.com/7").unwrap();
    assert_eq!(world.last_row(), (Action::Repaired, Some("https://example.com/7".into()), None));
    world.only_takes(id, Phase::Repaired, &[]);
}

#[test]
fn no_change_is_an_outcome_with_its_reason_in_the_audit_view() {
    let world = World::new();
    let id = world.clarified();
    world.agent().attribute(id, &attribution("", "action: no change"), &none()).unwrap();
    assert_eq!(world.last_row(), (Action::Retain, Some("because".into()), None));
    world.only_takes(id, Phase::Retained, &[]);
    assert_eq!(world.project().why("pdf", None).unwrap().upheld[0].episode, Some(id));
    assert_eq!(world.project().next(Wanted::default()).unwrap(), None);
}

#[test]
fn to_clarify_asks_whatever_that_costs_and_then_needs_another_attribution() {
    let world = World::new();
    let id = world.clarified();
    refusal(world.agent().attribute(id, &attribution("", "action: clarify"), &none()), "invalid");
    let asks = "action: clarify\nquestions: [{key: who, kind: value, question: For whom?, chance: \
                0, after: worth}]";
    world.agent().attribute(id, &attribution("", asks), &none()).unwrap();
    assert_eq!(world.last_row().0, Action::Clarify);
    world.only_takes(id, Phase::Clarify, &["ask", "answer", "reopen", "close"]);
    for key in ["worth", "who"] {
        assert_eq!(world.asked(id), key);
        world.answer(id, key).unwrap();
    }
    assert_eq!(world.work(id).step, Phase::Attribute);
}

#[test]
fn an_action_must_follow_from_what_is_blamed() {
    let world = World::new();
    let id = world.open("questions: []");
    let mut two = revise();
    two.causes[2].finding = Suspicion::Blamed;
    for unsound in [
        attribution("tool", "action: revise\ndefects: d"),
        attribution("skill", "action: repair\nowner: x"),
        two,
    ] {
        refusal(world.project().attribute(id, &unsound, &none()), "invalid");
    }
    refusal(
        world.project().attribute(id, &attribution("skill", "action: revise"), &none()),
        "invalid_input",
    );
    let error = refusal(
        Attribution::parse(b"causes: {skill: {finding: blamed, evidence: e}}").map_err(Into::into),
        "invalid_input",
    );
    assert!(error.to_string().contains("causes, routing, finding"), "{error}");
}

#[test]
fn an_agent_finds_facts_and_leaves_values_to_a_person() {
    let world = World::new();
    let (id, agent) = (world.open(""), world.agent());
    agent.answer(id, &[Answer::to("Recurs", "yes")], &none()).unwrap();
    refusal(agent.answer(id, &[Answer::to("purpose", "speed")], &none()), "not_permitted");
    refusal(
        agent.ask(id, &Question::parse(b"{key: purpose, kind: fact, question: q}").unwrap()),
        "not_permitted",
    );
    assert!(refusal(world.answer(id, "rule"), "out_of_order").hint().contains("purpose first"));

    let mut wanted = Wanted::default();
    wanted.party = Some(Party::Agent);
    let work = agent.next(wanted).unwrap().unwrap();
    assert_eq!((work.from, work.questions.len()), (vec![Party::Agent], 1));
    (wanted.party, wanted.one) = (None, true);
    assert_eq!(agent.next(wanted).unwrap().unwrap().questions[0].key, "purpose");
}

#[test]
fn asking_stops_when_it_is_worth_no_more_than_it_costs() {
    let world = World::new();
    let id = world.open(
        "questions:\n- {key: a, kind: fact, question: q, chance: 10%}\n- {key: b, kind: fact, \
         question: q, chance: 0.4, stake: 0.5}",
    );
    for (cost, phase) in [(0.29, Phase::Clarify), (0.3, Phase::Attribute)] {
        let mut policy = Policy::default();
        policy.ask_cost = cost;
        world.project().set_policy("pdf", policy, None).unwrap();
        assert_eq!(world.work(id).step, phase);
    }
}

#[test]
fn a_cycle_is_refused_however_it_comes_about() {
    let world = World::new();
    let id = world.open("");
    for tree in [
        "[{key: a, kind: fact, question: q, after: a}]",
        "[{key: a, kind: fact, question: q, after: b}, {key: b, kind: fact, question: q, after: \
         a}]",
        "[{key: recurs, kind: fact, question: q, after: worth}]",
    ] {
        refusal(world.project().ask(id, &Question::parse(tree.as_bytes()).unwrap()), "cycle");
    }
}

#[test]
fn reopening_withdraws_the_diagnosis_and_what_rested_on_it() {
    let world = World::new();
    let id = world.clarified();
    world.agent().attribute(id, &revise(), &none()).unwrap();
    world.draft_contract(id, "").unwrap();
    world.project().confirm_contract(id, None, None).unwrap();
    let candidate = world.propose_in(id, "two").unwrap().id;
    world.score(candidate, "a", "++++++++");

    world.agent().reopen(id, Some("recurs"), "It has stopped.", &none()).unwrap();
    let story = world.project().episode(id).unwrap();
    assert_eq!(story.timeline.last().unwrap().questions, ["recurs", "judged", "rule", "preserve"]);
    assert_eq!((story.attribution, world.asked(id).as_str()), (None, "recurs"));
    refusal(world.project().approve(&Approval::of([candidate])), "contract_required");

    world.answer(id, "recurs judged rule preserve").unwrap();
    world.agent().attribute(id, &revise(), &none()).unwrap();
    world.project().approve(&Approval::of([candidate])).unwrap();
}

#[test]
fn a_form_says_where_it_is_wrong_and_drops_nothing() {
    let fault = |text: &str| {
        refusal(Intake::parse(text.as_bytes()).map_err(Into::into), "invalid_input").to_string()
    };
    assert!(fault("objective: o\nconstriants: c").starts_with("constriants: there is no such key"));
    assert!(fault("objective: see issue #12").contains("line 1"));
    assert!(fault("objective: a\ngoal: b").contains("twice"));
    assert!(fault("constraints:\n- speed: high").starts_with("constraints item 1"));
    let expected = Intake::parse(br#"{"objective": "No. 007", "invariants": ["no"]}"#).unwrap();
    for text in [
        "Objective: No. 007 # why\r\nInvariant: no\r\n",
        "```yaml\nobjective: No. 007\ninvariants: [no]\n```\n",
    ] {
        assert_eq!(Intake::parse(text.as_bytes()).unwrap(), expected);
    }
}

#[test]
fn an_agent_cannot_drop_a_persons_question_or_their_answer() {
    let world = World::new();
    let id = world.open(
        "questions: [{key: may, kind: value, question: q, chance: 0.05}, {key: a, kind: fact, \
         question: q, chance: 0}]",
    );
    let restate = |text: &str| {
        world.agent().ask(
            id,
            &Question::parse(format!("{{key: may, kind: value, question: q, {text}}}").as_bytes())
                .unwrap(),
        )
    };
    refusal(restate("chance: 0"), "not_permitted");
    refusal(restate("after: a"), "not_permitted");
    restate("chance: 0.06").unwrap();
    world.answer(id, "may").unwrap();
    world.agent().reopen(id, Some("may"), "Perhaps they were wrong.", &none()).unwrap();
    refusal(world.agent().attribute(id, &revise(), &none()), "out_of_order");
}

#[test]
fn a_person_can_dispute_how_an_agent_ended_an_episode() {
    let world = World::new();
    let id = world.diagnosed(&attribution("", "action: retain"));
    refusal(world.agent().reopen(id, None, "Again.", &none()), "out_of_order");
    world.project().reopen(id, None, "I disagree.", &none()).unwrap();
    assert_eq!(world.project().episodes(false).unwrap()[0].status, Phase::Attribute);
}

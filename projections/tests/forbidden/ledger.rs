//! A ledger in memory, built from signed records, and the steps that many rows share.

use evoledger_ledger::{Cursor, Offset, Signer};
use evoledger_projections::{
    Candidate, Evidence, Rules, State, Violation, apply, authorise, pass_over,
};
use evoledger_schemas::{BlobHash, Body, Channel, Nonce, RawEvent, RequestId, Timestamp};
use serde_json::{Value, from_value, json};

use crate::events::*;

pub(crate) struct Ledger {
    pub(crate) state: State,
    format: u32,
    channel: Channel,
    seconds: i64,
}

/// Each member's key is made from their name.
pub(crate) fn signer(name: &str) -> Signer {
    Signer::from_seed(BlobHash::of(name.as_bytes()).as_bytes())
}

impl Ledger {
    /// A ledger of two records. Its members are the admin `ada`, the reviewers `bob` and `cy`, the
    /// evaluator `eve`, the ci job `job`, and bob's agent `bot`. The skill `pdf` (s-1) is live in a
    /// personality's root, and `csv` (s-2) in a shared one.
    pub(crate) fn new(format: u32) -> Self {
        let mut ledger =
            Self { state: State::default(), format, channel: Channel::Script, seconds: 60 };
        ledger.by("ada", [event("ledger_created", json!({})), member("ada", "admin")]);
        ledger.by(
            "ada",
            [
                member("bob", "reviewer"),
                member("cy", "reviewer"),
                member("eve", "evaluator"),
                member("job", "ci"),
                agent("bot", "bob"),
                root("own").with("personality", "writer"),
                root("shared"),
                changing("skill_adopted", pdf(None, V1)),
                changing("skill_adopted", change("s-2", "shared/csv", None, V1)),
            ],
        );
        ledger
    }

    /// Signs a record and applies it, unless it is forbidden. Then the ledger passes over it.
    pub(crate) fn offer(
        &mut self,
        actor: &str,
        events: impl IntoIterator<Item = Sample>,
    ) -> Result<(), Violation> {
        let mut stored: Vec<RawEvent> = events.into_iter().map(|event| event.stored()).collect();
        let events: Vec<_> = stored.iter().map(|event| event.decode().unwrap()).collect();
        if self.format > 1 {
            stored = events.iter().map(|event| event.encode()).collect();
        }
        let head = self.state.head();
        let signer = signer(actor);
        let body = Body {
            format: self.format,
            nonce: head.is_none().then_some(Nonce::from_bytes([0; 16])),
            ledger: head.map(|head| head.ledger),
            seq: self.state.seq().next(),
            prev: head.map(|head| head.hash),
            at: Timestamp::from_millis(1000 * self.seconds),
            actor: actor.parse().unwrap(),
            key: signer.public_key(),
            channel: self.channel,
            request: RequestId::from_bytes([0; 16]),
            events: stored,
        };
        let cursor = Cursor::after(head.as_ref(), &signer.sign(&body).unwrap(), Offset::default());
        let outcome = authorise(&self.state, &body, &events);
        match &outcome {
            Ok(()) => apply(&mut self.state, cursor, &body, &events),
            Err(violation) => pass_over(&mut self.state, cursor, violation.to_string()),
        }
        outcome
    }

    /// Adds a record that must be allowed.
    #[track_caller]
    pub(crate) fn by(
        &mut self,
        actor: &str,
        events: impl IntoIterator<Item = Sample>,
    ) -> &mut Self {
        assert_eq!(self.offer(actor, events), Ok(()));
        self
    }

    /// Writes later records in this format.
    pub(crate) fn in_format(&mut self, format: u32) -> &mut Self {
        self.format = format;
        self
    }

    /// Sends later records from a terminal, and not from a script.
    pub(crate) fn at_a_terminal(&mut self) -> &mut Self {
        self.channel = Channel::Terminal;
        self
    }

    /// Dates later records this many seconds after 1970 began. A ledger starts at 60.
    pub(crate) fn at(&mut self, seconds: i64) -> &mut Self {
        self.seconds = seconds;
        self
    }

    /// Sets the policy for all skills.
    pub(crate) fn policy(&mut self, settings: Value) -> &mut Self {
        self.by("ada", [policy("*", settings)])
    }

    /// Has `bot` propose c-1, which takes `pdf` from `V1` to `V2`.
    pub(crate) fn proposed(&mut self) -> &mut Self {
        self.by("bot", [proposal()])
    }

    /// Proposes c-1, and freezes the cases k-1 to k-8.
    pub(crate) fn with_cases(&mut self) -> &mut Self {
        self.proposed().by("ada", [freeze(1, 8)])
    }

    pub(crate) fn candidate(&self, id: &str) -> &Candidate {
        self.state.candidate(id.parse().unwrap()).unwrap()
    }

    /// Completes a scorecard with its candidate's versions and with what the gate says.
    pub(crate) fn judged(&self, card: Sample) -> Sample {
        let field = |name: &str| with_rows_as_lists(&card.data)[name].clone();
        let candidate = self.candidate(card.data["candidate"].as_str().unwrap());
        let list = |name: &str| card.data.get(name).cloned().unwrap_or(json!([]));
        let new_cases: Option<_> = from_value(field("new_cases")).unwrap();
        let labels: Vec<_> = from_value(list("labels")).unwrap();
        let same_tasks: Vec<_> = from_value(list("same_tasks")).unwrap();
        let evidence = Evidence {
            pool: &from_value(field("pool")).unwrap(),
            addition: &from_value(field("addition")).unwrap(),
            new_cases: new_cases.as_ref(),
            labels: &labels,
            same_tasks: &same_tasks,
        };
        let assessed = self.state.assess_under(
            Rules::of(self.format).unwrap_or(Rules::CURRENT),
            candidate,
            evidence,
        );
        let card = if self.format > 1 {
            card.in_version(2).with("labels", labels).with("same_tasks", same_tasks)
        } else {
            card
        };
        let mut policy = json!(assessed.policy);
        if self.format == 1 {
            policy.as_object_mut().unwrap().remove("require_scan");
        }
        card.with("skill", candidate.change.skill)
            .with("base", candidate.change.base)
            .with("version", candidate.change.version)
            .with("contract", self.state.contract_of(candidate).map(|contract| contract.seq))
            .with("gate", assessed.gate.version())
            .with("case_set", assessed.tally.case_set())
            .with("policy", policy)
            .with("result", assessed.result)
    }

    /// Has a scorecard name its signer's own pool, if it is an agent's in format 2 and names none.
    fn own(&self, actor: &str, card: Sample) -> Sample {
        let candidate = self.candidate(card.data["candidate"].as_str().unwrap());
        let reporter = self.state.reporter(self.state.member(actor).unwrap(), candidate);
        match reporter.filter(|_| self.format > 1 && card.data["pool"].get("reporter").is_none()) {
            Some(agent) => card.with("pool.reporter", agent),
            None => card,
        }
    }

    /// Offers a scorecard with the result that the gate gives it.
    pub(crate) fn offer_card(&mut self, actor: &str, card: Sample) -> Result<(), Violation> {
        self.offer(actor, [self.judged(self.own(actor, card))])
    }

    /// Adds a scorecard that must be allowed.
    #[track_caller]
    pub(crate) fn scored(&mut self, actor: &str, card: Sample) -> &mut Self {
        self.by(actor, [self.judged(self.own(actor, card))])
    }

    /// Opens the episode e-1 about `pdf`, with no questions.
    pub(crate) fn opened(&mut self) -> &mut Self {
        self.by("bot", [opening()])
    }

    /// Takes e-1 as far as a drafted contract, which is at seq 5 in a new ledger.
    pub(crate) fn drafted(&mut self) -> &mut Self {
        self.opened().by("bot", [attribution("revise", &["skill"])]).by("bot", [draft()])
    }

    /// Takes e-1 as far as a confirmed contract with one invariant, which must be attested.
    pub(crate) fn contracted(&mut self) -> &mut Self {
        let draft = self.drafted().state.seq();
        self.by("ada", [confirmation().with("draft", draft).with("terms.invariants", json!([[]]))])
    }
}

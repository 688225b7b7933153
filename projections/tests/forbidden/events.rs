//! Events as JSON, each in a form that is allowed, for a row to spoil in one place.

use evoledger_schemas::episode::Cause;
use evoledger_schemas::evidence::Traits;
use evoledger_schemas::{Policy, RawEvent};
use serde::Serialize;
use serde_json::Value;
pub(crate) use serde_json::json;

use crate::ledger::signer;

/// Stands for any prose or file. The rules never read a blob.
pub(crate) const BLOB: &str = "abababababababababababababababababababababababababababababababab";
pub(crate) const V1: Version = Some(1);
pub(crate) const V2: Version = Some(2);
pub(crate) const V3: Version = Some(3);
pub(crate) const NULL: Value = Value::Null;

/// A version of a skill, as the digit that its hash repeats.
type Version = Option<u8>;

#[derive(Clone, Serialize)]
pub(crate) struct Sample {
    #[serde(rename = "type")]
    kind: &'static str,
    v: u32,
    pub(crate) data: Value,
}

impl Sample {
    /// Sets the field at a dotted path, such as `change.base` or `cases.0.case`.
    pub(crate) fn with(mut self, path: &str, value: impl Serialize) -> Self {
        let mut field = &mut self.data;
        for part in path.split('.') {
            field = match part.parse::<usize>() {
                Ok(index) => &mut field[index],
                Err(_) => &mut field[part],
            };
        }
        *field = json!(value);
        self
    }

    pub(crate) fn in_version(self, v: u32) -> Self {
        Self { v, ..self }
    }

    pub(crate) fn stored(&self) -> RawEvent {
        let data = if self.v > 1 { with_rows_as_lists(&self.data) } else { self.data.clone() };
        RawEvent::new(self.kind, self.v, &data.to_string()).unwrap()
    }
}

/// A sample names the fields of a scorecard's rows, as only version 1 does.
pub(crate) fn with_rows_as_lists(data: &Value) -> Value {
    let mut data = data.clone();
    let rows = data.pointer_mut("/addition/run/rows").and_then(Value::as_array_mut);
    for row in rows.into_iter().flatten() {
        *row = json!(["case", "incumbent", "candidate", "owed"].map(|field| &row[field]));
    }
    data
}

pub(crate) fn event(kind: &'static str, data: Value) -> Sample {
    Sample { kind, v: 1, data }
}

pub(crate) fn hash(version: Version) -> Value {
    json!(version.map(|digit| digit.to_string().repeat(64)))
}

// Members and settings.

pub(crate) fn key(name: &str) -> Value {
    json!(signer(name).public_key())
}

pub(crate) fn member(name: &str, role: &str) -> Sample {
    event("member_added", json!({"name": name, "key": key(name), "roles": [role]}))
}

pub(crate) fn agent(name: &str, owner: &str) -> Sample {
    member(name, "agent").with("owner", owner)
}

pub(crate) fn roles(name: &str, roles: &[&str]) -> Sample {
    event("roles_changed", json!({"name": name, "roles": roles}))
}

pub(crate) fn rotation(name: &str) -> Sample {
    event("key_rotated", json!({"name": name, "key": key("a new key")}))
}

pub(crate) fn revocation(name: &str) -> Sample {
    event("member_revoked", json!({"name": name}))
}

pub(crate) fn compromise(name: &str) -> Sample {
    event("key_compromised", json!({"key": key(name), "from": 1, "reason": BLOB}))
}

pub(crate) fn root(name: &str) -> Sample {
    event("root_added", json!({"root": name, "path": name}))
}

pub(crate) fn root_removal(name: &str) -> Sample {
    event("root_removed", json!({"root": name}))
}

pub(crate) fn ignore() -> Sample {
    event("ignore_set", json!({"patterns": ["*.log"]}))
}

/// The default policy, but for `settings`.
pub(crate) fn policy(pattern: &str, settings: Value) -> Sample {
    let mut policy = json!(Policy::default());
    let fields = policy.as_object_mut().unwrap();
    fields.remove("require_scan");
    fields.extend(settings.as_object().unwrap().clone());
    let version = 1 + u32::from(fields.contains_key("require_scan"));
    event("policy_set", json!({"pattern": pattern, "policy": policy})).in_version(version)
}

pub(crate) fn motion(events: &[Sample]) -> Sample {
    event("motion_made", json!({"motion": "m-1", "events": events}))
}

pub(crate) fn second() -> Sample {
    event("motion_seconded", json!({"motion": "m-1"}))
}

pub(crate) fn merge(reviewers: u32) -> Sample {
    let commit = "c".repeat(40);
    event(
        "merge_recorded",
        json!({"commit": commit, "reviewers": reviewers, "self_approved": false, "words": BLOB}),
    )
}

pub(crate) fn fact() -> Sample {
    event(
        "fact_imported",
        json!({"source": "git", "kind": "proposal", "key": BLOB, "versions": [], "words": BLOB}),
    )
}

// Skills and candidates.

/// A skill's place, from `root/path`.
pub(crate) fn place(place: &str) -> Value {
    let (root, path) = place.split_once('/').unwrap();
    json!({"root": root, "path": path, "form": "folder"})
}

pub(crate) fn change(skill: &str, at: &str, base: Version, version: Version) -> Value {
    json!({"skill": skill, "place": place(at), "base": hash(base), "version": hash(version)})
}

pub(crate) fn pdf(base: Version, version: Version) -> Value {
    change("s-1", "own/pdf", base, version)
}

/// An event that has only a change.
pub(crate) fn changing(kind: &'static str, change: Value) -> Sample {
    event(kind, json!({"change": change}))
}

pub(crate) fn edit(change: Value) -> Sample {
    changing("edit_recorded", change).with("reason", BLOB)
}

pub(crate) fn rollback(undoes: u64, change: Value) -> Sample {
    changing("change_rolled_back", change).with("undoes", undoes)
}

pub(crate) fn proposal() -> Sample {
    event(
        "candidate_proposed",
        json!({
            "candidate": "c-1", "change": pdf(V1, V2), "moves": false, "origin": "cli",
            "evidence": [], "token_growth": 0, "new_tools": 0,
        }),
    )
}

/// A proposal in the episode e-1.
pub(crate) fn proposal_in_episode() -> Sample {
    proposal().with("remit", json!({"episode": "e-1", "map": BLOB, "in_scope": true}))
}

pub(crate) fn rejection() -> Sample {
    changing("candidate_rejected", pdf(V1, V2)).with("candidate", "c-1")
}

pub(crate) fn promotion(basis: &str) -> Sample {
    Sample { kind: "candidate_promoted", ..rejection() }.with("basis", basis).with("reason", BLOB)
}

pub(crate) fn approval(basis: &str) -> Sample {
    Sample { kind: "approval_given", ..promotion(basis) }
}

// Evidence.

pub(crate) fn new_cases(count: usize) -> Value {
    json!({"labels": BLOB, "traits": vec![Traits::default(); count]})
}

/// Freezes new cases of `pdf`, from k-`first` to k-`last`.
pub(crate) fn freeze(first: usize, last: usize) -> Sample {
    let cases: Value =
        (first..=last).map(|k| json!({"case": format!("k-{k}"), "content": BLOB})).collect();
    let new_cases = new_cases(last + 1 - first);
    event("cases_frozen", json!({"skill": "s-1", "new_cases": new_cases, "cases": cases}))
}

/// A scorecard for c-1, which [`crate::Ledger::judged`] completes.
fn card(addition: Value) -> Sample {
    event(
        "scorecard_recorded",
        json!({"candidate": "c-1", "pool": {"scorer": "exact"}, "addition": addition, "files": [], "reason": BLOB}),
    )
}

/// A run in which the two arms have these scores on each case from k-`first` to k-`last`.
pub(crate) fn run(first: usize, last: usize, incumbent: Value, candidate: Value) -> Sample {
    let row = |k| json!({"case": format!("k-{k}"), "incumbent": incumbent, "candidate": candidate, "owed": false});
    let rows: Value = (first..=last).map(row).collect();
    card(json!({"run": {"rows": rows, "cost": {}, "replayed": false}}))
}

/// A run in which the candidate wins each case from k-`first` to k-`last`.
pub(crate) fn wins(first: usize, last: usize) -> Sample {
    run(first, last, json!([0.0]), json!([1.0]))
}

/// A run that leaves k-1 incomplete.
pub(crate) fn errored() -> Sample {
    run(1, 1, json!([0.0]), json!([null]))
}

pub(crate) fn exclusion(cases: &[&str]) -> Sample {
    card(json!({"exclusion": cases}))
}

pub(crate) fn attestation(found: Value) -> Sample {
    card(json!({"attestation": found}))
}

pub(crate) fn void(scorecard: u64) -> Sample {
    event("evidence_voided", json!({"scorecard": scorecard, "reason": BLOB}))
}

// Episodes.

/// A step of e-1.
pub(crate) fn step(kind: &'static str, data: Value) -> Sample {
    event(kind, data).with("episode", "e-1")
}

pub(crate) fn opening() -> Sample {
    step("episode_opened", json!({"skill": "s-1", "intake": BLOB, "evidence": []}))
}

/// Blames some causes, and rules out the others.
pub(crate) fn attribution(action: &str, blamed: &[&str]) -> Sample {
    let causes = Cause::ALL.map(|cause| {
        if blamed.contains(&cause.to_string().as_str()) { "blamed" } else { "ruled_out" }
    });
    step(
        "cause_attributed",
        json!({
            "causes": causes, "action": action, "skill": "s-1", "findings": BLOB, "evidence": [],
            "reason": BLOB,
        }),
    )
}

pub(crate) fn draft() -> Sample {
    step("contract_drafted", json!({"contract": BLOB}))
}

pub(crate) fn confirmation() -> Sample {
    let terms = json!({"gate": {}, "cases": [], "invariants": []});
    step("contract_confirmed", json!({"draft": 5, "terms": terms, "out_of_scope": []}))
}

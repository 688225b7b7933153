//! Records as a whole, settings, the ledger's upkeep and imports.

use evoledger_projections::Violation;
use serde_json::Value;

use crate::events::*;
use crate::ledger::Ledger;

fn void_record(seq: u64) -> Sample {
    event("record_voided", json!({"record": seq, "reason": BLOB}))
}

fn erasure(blobs: &[&str]) -> Sample {
    event("content_erased", json!({"blobs": blobs, "reason": BLOB}))
}

fn write_off(blobs: &[&str]) -> Sample {
    event("content_lost", json!({"blobs": blobs, "reason": BLOB}))
}

fn correction(from: u64, through: u64, at: &str) -> Sample {
    let at = format!("1970-01-01T{at}.000Z");
    event("time_corrected", json!({"from": from, "through": through, "at": at, "reason": BLOB}))
}

fn fork() -> Sample {
    event("fork_resolved", json!({"after": 1, "records": [BLOB], "lines": BLOB}))
}

fn commit() -> Sample {
    let lineage = json!({"root": "own", "commit": "c".repeat(40), "first": true});
    fact().with("kind", "commit").with("lineage", lineage).with("at", "1970-01-01T00:00:00.000Z")
}

fn set_policy(ledger: &mut Ledger, settings: Value) -> Result<(), Violation> {
    ledger.offer("ada", [policy("pdf", settings)])
}

rows! {
    "Skill FormTooNew", "kit is a plugin or the top of its root, which format 1 cannot hold",
        |_| crate::ledger::Ledger::new(1).offer("ada",
            [edit(change("s-3", "own/kit", None, V1)).with("change.place.form", "plugin")]);
    "Empty", "the record has no events",
        |l| l.offer("ada", []);
    "UnknownFormat", "there is no format 0",
        |l| l.in_format(0).offer("ada", [ignore()]);
    "Downgrade", "the record is in format 1, and the ledger has moved on to format 2",
        |l| l.in_format(2).by("ada", [ignore()]).in_format(1).offer("ada", [ignore()]);
    "EventVersion", "format 1 cannot hold this fact_imported event in version 2",
        |_| Ledger::new(1).offer("ada", [fact().in_version(2)]);
    "NotAMember", "the key that signed is not the current key of a member called mal",
        |l| l.offer("mal", [proposal()]);
    "NotAMember", "the key that signed is not the current key of a member called bob",
        |l| l.by("ada", [rotation("bob")]).offer("bob", [proposal()]);
    "Backdated",
        "the record's time, 1970-01-01T00:00:59.000Z, is earlier than that of the record before \
        it, 1970-01-01T00:01:00.000Z",
        |l| l.at(59).offer("ada", [ignore()]);
    "Misplaced", "the ledger_created event is out of place in its record",
        |l| l.offer("ada", [event("ledger_created", json!({}))]);

    "RootNameTaken", "there is a root called own already",
        |l| l.offer("ada", [root("own")]);
    "RootNameTaken", "there is a root called new already",
        |l| l.offer("ada", [root("new"), root("new")]);
    "NoSuch Root", "there is no root called new",
        |l| l.offer("ada", [root_removal("new")]);
    "NoSuch Root", "there is no root called own",
        |l| l.offer("ada", [root_removal("own"), root_removal("own")]);

    "Policy Alpha", "the policy for pdf is not valid: alpha must be above 0 and below 1",
        |l| set_policy(l, json!({"alpha": 1.0}));
    "Policy Delta", "the policy for pdf is not valid: delta must be above -1 and below 1",
        |l| set_policy(l, json!({"delta": -1.0}));
    "Policy Pad", "the policy for pdf is not valid: pad must be above 0",
        |l| set_policy(l, json!({"pad": 0.0}));
    "Policy MaxLooks", "the policy for pdf is not valid: max_looks must be from 1 to 100",
        |l| set_policy(l, json!({"max_looks": 0}));
    "Policy CriticalShares",
        "the policy for pdf is not valid: rho and critical_drop must be from 0 to 1",
        |l| set_policy(l, json!({"rho": 2.0}));
    "Policy Thresholds",
        "the policy for pdf is not valid: min_gain and max_drop must be from 0 to 1",
        |l| set_policy(l, json!({"max_drop": 2.0}));
    "Policy CostLimit", "the policy for pdf is not valid: a cost limit must be at least 0",
        |l| set_policy(l, json!({"max_cost_growth": -1.0}));
    "Policy Approvals", "the policy for pdf is not valid: approvals must be from 1 to 100",
        |l| set_policy(l, json!({"approvals": 0}));
    "Policy NoEvaluatorToRequire",
        "the policy for pdf is not valid: evidence cannot be required from no one; name an \
        evaluator",
        |l| set_policy(l, json!({"require_evaluator": true}));
    "Policy ReviewWithEvaluator",
        "the policy for pdf is not valid: the review rule takes no evidence to require",
        |l| set_policy(l, json!({"rule": "review", "require_evaluator": true,
            "evaluators": ["eve"]}));
    "Policy AutoWithApprovers",
        "the policy for pdf is not valid: automatic promotion has no approver to set rules for",
        |l| set_policy(l, json!({"auto": true, "independent": true}));
    "Policy AskCost", "the policy for pdf is not valid: the cost of asking must be at least 0",
        |l| set_policy(l, json!({"ask_cost": -1.0}));
    "Policy AutoWithOtherRule",
        "the policy for pdf is not valid: only the paired rule promotes automatically",
        |l| set_policy(l, json!({"auto": true, "rule": "no_harm"}));
    "Policy AutoWithoutEvaluator",
        "the policy for pdf is not valid: automatic promotion needs a named evaluator",
        |l| set_policy(l, json!({"auto": true}));

    "NotAlone", "the record_voided event must be alone in its record",
        |l| l.offer("ada", [void_record(2), ignore()]);
    "NotForbidden", "seq 2 is not a forbidden record that waits to be voided",
        |l| l.offer("ada", [void_record(2)]);
    "ForeignLineElsewhere", "the void of another ledger's line must name its own seq, 3, and not 2",
        |l| l.offer("ada", [void_record(2).with("line", BLOB)]);
    "EmptyList Blobs", "the list of blobs is empty",
        |l| l.offer("ada", [erasure(&[])]);
    "Unsorted Blobs", "the list of blobs is not sorted, or has an item twice",
        |l| l.offer("ada", [erasure(&[BLOB, BLOB])]);
    "ErasedAlready", "the blob abababababab was erased already, at seq 3",
        |l| l.by("ada", [erasure(&[BLOB])]).offer("ada", [erasure(&[BLOB])]);
    "EmptyList Blobs", "the list of blobs is empty",
        |l| l.offer("ada", [write_off(&[])]);
    "Unsorted Blobs", "the list of blobs is not sorted, or has an item twice",
        |l| l.offer("ada", [write_off(&[BLOB, BLOB])]);
    "LostAlready", "the blob abababababab was written off already, at seq 3",
        |l| l.by("ada", [write_off(&[BLOB])]).offer("ada", [write_off(&[BLOB])]);
    "NotAlone", "the time_corrected event must be alone in its record",
        |l| l.offer("ada", [correction(2, 2, "00:01:00"), ignore()]);
    "CorrectionRange", "a time correction must run up to seq 2, and this one is of seq 1 to 1",
        |l| l.offer("ada", [correction(1, 1, "00:01:00")]);
    "CorrectionRange", "a time correction must run up to seq 2, and this one is of seq 0 to 2",
        |l| l.offer("ada", [correction(0, 2, "00:01:00")]);
    "CorrectionRange", "a time correction must run up to seq 2, and this one is of seq 3 to 2",
        |l| l.offer("ada", [correction(3, 2, "00:01:00")]);
    "CorrectionBackwards",
        "time would still run backwards if the corrected records counted as made at \
        1970-01-01T00:00:59.000Z",
        |l| l.offer("ada", [correction(2, 2, "00:00:59")]);
    "CorrectionBackwards",
        "time would still run backwards if the corrected records counted as made at \
        1970-01-01T00:01:01.000Z",
        |l| l.offer("ada", [correction(2, 2, "00:01:01")]);
    "Misplaced", "the fork_resolved event is out of place in its record",
        |l| l.offer("ada", [ignore(), fork()]);
    "NoSuch Record", "there is no record at seq 3",
        |l| l.offer("ada", [fork().with("after", 3)]);
    "EmptyList ForkedRecords", "the list of the fork's records is empty",
        |l| l.offer("ada", [fork().with("records", json!([]))]);

    "Fact IsAMerge", "the imported fact is a merge, which only a ci job may record",
        |l| l.offer("ada", [fact().with("kind", "merge")]);
    "Fact Lineage",
        "the imported fact is of the kind commit; a commit must have a lineage, and no other \
        kind may",
        |l| l.offer("ada", [commit().with("lineage", NULL)]);
    "Fact Lineage",
        "the imported fact is of the kind gene; a commit must have a lineage, and no other kind \
        may",
        |l| l.offer("ada", [commit().with("kind", "gene")]);
    "Fact OtherCandidate",
        "the imported fact names c-1, which is not proposed earlier in the same record",
        |l| l.proposed().offer("ada", [fact().with("candidate", "c-1")]);
    "NoSuch Root", "there is no root called new",
        |l| l.offer("ada", [commit().with("lineage.root", "new")]);
    "Fact Undated", "the imported fact is a commit with no date",
        |l| l.offer("ada", [commit().with("at", NULL)]);
    "Fact OutsideRoot", "the imported fact is a commit of the root own, and names shared/csv",
        |l| l.offer("ada", [commit().with("versions", json!([{"place": place("shared/csv")}]))]);
}

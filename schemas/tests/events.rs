//! The table of events, against a sample of each version of each event made from its JSON Schema.
#![allow(clippy::unwrap_used, reason = "a failed setup should fail the test")]

use evoledger_schemas::{BlobRef, DecodeError, Effect, Event, ProseHash, RawEvent, json_schemas};
use serde_json::{Value, json};

/// A value that fits `schema`, with nothing null or empty. Each prose hash is added to `prose`.
fn sample(schema: &Value, root: &Value, prose: &mut Vec<ProseHash>) -> Value {
    let mut new_prose = || {
        prose.push(ProseHash::from_bytes([prose.len() as u8; 32]));
        json!(prose.last())
    };
    match schema["$ref"].as_str().map(|path| path.trim_start_matches("#/$defs/")) {
        Some("ProseHash") => return new_prose(),
        Some("RawEvent") => {
            return json!({"type": "feedback_given", "v": 1, "data": {"text": new_prose()}});
        }
        Some("Timestamp") => return json!("2026-03-01T09:30:00.000Z"),
        Some(name) => return sample(&root["$defs"][name], root, prose),
        None => {}
    }
    let mut inner = |schema| sample(schema, root, prose);
    if let Some(choices) = schema.get("oneOf").or(schema.get("anyOf")) {
        return inner(&choices[0]);
    } else if let Some(word) = schema.get("const") {
        return word.clone();
    } else if let Some(tuple) = schema["prefixItems"].as_array() {
        return tuple.iter().map(inner).collect();
    }
    match schema["type"].as_str().or(schema["type"][0].as_str()).unwrap() {
        "object" => {
            let fields = schema["properties"].as_object().into_iter().flatten();
            fields.map(|(name, field)| (name.clone(), inner(field))).collect()
        }
        "array" => {
            (0..schema["minItems"].as_u64().unwrap_or(1)).map(|_| inner(&schema["items"])).collect()
        }
        "string" => match schema["pattern"].as_str() {
            Some(hash) if hash.ends_with("{64}$") => json!("f".repeat(64)),
            Some(nonce) if nonce.ends_with("{32}$") => json!("f".repeat(32)),
            Some(id) => json!(format!("{}1", &id[1..3])),
            // This is a name, a path and a commit id alike.
            None => json!("f".repeat(40)),
        },
        "boolean" => json!(true),
        _ => json!(1),
    }
}

/// Each version of each event, with the prose that it names.
fn samples() -> Vec<(RawEvent, Vec<ProseHash>)> {
    let event = |(path, text): (String, String)| {
        let (kind, v) = path.strip_prefix("events/")?.strip_suffix(".json")?.split_once(".v")?;
        let schema: Value = serde_json::from_str(&text).unwrap();
        let mut prose = Vec::new();
        let data = sample(&schema, &schema, &mut prose).to_string();
        Some((RawEvent::new(kind, v.parse().unwrap(), &data).unwrap(), prose))
    };
    json_schemas().into_iter().filter_map(event).collect()
}

fn sample_of(kind: &str, v: u32) -> RawEvent {
    samples().into_iter().map(|(raw, _)| raw).find(|raw| raw.kind == kind && raw.v == v).unwrap()
}

#[test]
fn every_piece_of_prose_in_an_event_is_among_its_blobs() {
    let samples = samples();
    assert!(samples.len() > 50);
    for (raw, prose) in samples {
        let blobs = raw.decode().unwrap().blobs();
        let missing = prose.iter().filter(|hash| !blobs.contains(&BlobRef::Prose(**hash))).count();
        assert_eq!(missing, 0, "the row of {} leaves out a field that names prose", raw.kind);
    }
}

#[test]
fn an_event_that_changes_anything_is_audited_and_names_the_skill_that_it_changes() {
    for (raw, _) in samples() {
        let event = raw.decode().unwrap();
        let changes_nothing = event.effect() == Effect::Nothing;
        assert!(changes_nothing || event.action().is_some(), "{}", raw.kind);
        let changes_a_skill = !changes_nothing && !event.changes_settings();
        assert_eq!(event.live_change().is_some(), changes_a_skill, "{}", raw.kind);
    }
}

#[test]
fn only_promotions_and_direct_decisions_install_files() {
    let events = samples().into_iter().map(|(raw, _)| raw.decode().unwrap());
    let kinds: Vec<_> = events.filter(Event::installs_files).map(|event| event.kind()).collect();
    assert_eq!(
        kinds,
        ["candidate_promoted", "change_rolled_back", "skill_archived", "skill_restored"]
    );
}

#[test]
fn an_older_version_is_lifted_and_written_as_the_newest() {
    for (kind, added) in
        [("candidate_proposed", json!({"author_unknown": false})), ("fact_imported", json!({}))]
    {
        let older = sample_of(kind, 1);
        let newest = older.decode().unwrap().encode();
        let mut expected: Value = serde_json::from_str(older.data.get()).unwrap();
        expected.as_object_mut().unwrap().extend(added.as_object().unwrap().clone());
        assert_eq!(newest.v, 2);
        assert_eq!(serde_json::from_str::<Value>(newest.data.get()).unwrap(), expected);
    }
}

#[test]
fn a_version_holds_only_its_own_fields_and_values() {
    let decode = |kind, v, data: &str| RawEvent::new(kind, v, data).unwrap().decode();
    let is_malformed = |result| matches!(result, Err(DecodeError::Malformed { .. }));
    let proposed = |v| sample_of("candidate_proposed", v).data;
    assert!(is_malformed(decode("candidate_proposed", 1, proposed(2).get())));
    assert!(is_malformed(decode("candidate_proposed", 2, proposed(1).get())));

    let from_a_ledger = sample_of("fact_imported", 1).data.get().replace("\"git\"", "\"ledger\"");
    assert!(is_malformed(decode("fact_imported", 1, &from_a_ledger)));
    assert!(decode("fact_imported", 2, &from_a_ledger).is_ok());
    assert!(matches!(decode("fact_imported", 3, "{}"), Err(DecodeError::Unknown { .. })));
}

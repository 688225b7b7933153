//! The JSON Schemas committed under `schemas/json/`.

use std::collections::BTreeMap;

use schemars::schema_for;

use crate::outside::FactImported;
use crate::{Body, event, manifest};

/// Every schema as text, by its path under `schemas/json/`.
pub fn json_schemas() -> BTreeMap<String, String> {
    let documents = [
        ("body.json".to_owned(), schema_for!(Body)),
        ("manifest.json".to_owned(), schema_for!(manifest::Stored)),
    ];
    let mut schemas: BTreeMap<_, _> =
        documents.into_iter().chain(event::payload_schemas()).collect();
    schemas.insert("events/fact_imported.v2.json".into(), schema_for!(FactImported));
    // Version 1 has every source but the last.
    let first = schemas.get_mut("events/fact_imported.v1.json");
    first.and_then(|schema| schema.pointer_mut("/$defs/Source/oneOf")?.as_array_mut()?.pop());
    schemas
        .into_iter()
        .map(|(path, schema)| {
            let text = serde_json::to_string_pretty(&schema).expect("a schema is JSON");
            (path, text + "\n")
        })
        .collect()
}

//! The JSON Schemas committed under `schemas/json/`.

use std::collections::BTreeMap;

use schemars::schema_for;

use crate::{Body, event, manifest};

/// Every schema as text, by its path under `schemas/json/`.
pub fn json_schemas() -> BTreeMap<String, String> {
    let documents = [
        ("body.json".to_owned(), schema_for!(Body)),
        ("manifest.json".to_owned(), schema_for!(manifest::Stored)),
    ];
    documents
        .into_iter()
        .chain(event::payload_schemas())
        .map(|(path, schema)| {
            let text = serde_json::to_string_pretty(&schema).expect("a schema is JSON");
            (path, text + "\n")
        })
        .collect()
}

//! Assets of the Gene Evolution Protocol. They are kept as raw JSON, because an asset's id is a
//! hash of all its fields, including those that evoledger does not know.

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::Gene;

/// The protocol has no field for AVOID items, so each is a step of the strategy that starts with this.
const AVOID: &str = "AVOID: ";
/// How many files a gene of ours may change. It is the protocol's own cap for a distilled gene.
const MAX_FILES: u32 = 12;

/// A gene, a capsule or an evolution event, as the JSON object that the protocol exchanges.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Asset(Map<String, Value>);

impl Asset {
    /// Creates an asset of the type `kind`, with the fields of the JSON object `fields`.
    pub fn new(kind: &str, id: &str, fields: Value) -> Self {
        Self(Map::new())
            .with(json!({"type": kind, "schema_version": "1.5.0", "id": id}))
            .with(fields)
    }

    fn with(mut self, fields: Value) -> Self {
        if let Value::Object(fields) = fields {
            self.0.extend(fields);
        }
        self
    }

    /// Returns the string at a path of keys such as `meta/at`, if there is one.
    pub fn text(&self, path: &str) -> Option<&str> {
        let mut names = path.split('/');
        let top = self.0.get(names.next()?)?;
        names.fold(top, |value, name| &value[name]).as_str()
    }

    /// Returns the strings in the top-level field `name`, which may be a list or a single string.
    pub fn texts(&self, name: &str) -> Vec<String> {
        let items = self
            .0
            .get(name)
            .map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
        items
            .unwrap_or_default()
            .iter()
            .filter_map(|item| Some(item.as_str()?.to_owned()))
            .collect()
    }

    /// Computes the asset's id: the SHA-256 of every field but `asset_id`, as canonical JSON (RFC
    /// 8785).
    pub fn asset_id(&self) -> String {
        let mut fields = self.0.clone();
        fields.remove("asset_id");
        format!(
            "sha256:{}",
            hex::encode(Sha256::digest(
                serde_json_canonicalizer::to_vec(&fields).unwrap_or_default()
            ))
        )
    }

    /// Returns the asset with its `asset_id` field set to match its content.
    #[must_use]
    pub fn sealed(self) -> Self {
        let asset_id = self.asset_id();
        self.with(json!({"asset_id": asset_id}))
    }

    /// Returns the part of a gene asset that goes into a prompt, which leaves out its validation
    /// commands.
    pub fn gene(&self) -> Gene {
        let keywords = self.texts("signals_match");
        let stand_in = || {
            format!(
                "A strategy to {} on these signals: {}.",
                self.text("category").unwrap_or("use"),
                keywords.join(", ")
            )
        };
        let summary = self
            .text("summary")
            .filter(|text| !text.trim().is_empty())
            .map_or_else(stand_in, Into::into);
        let mut strategy = Vec::new();
        // The protocol's schema has no such field, but evoledger 0.1 and other tools write one.
        let mut avoid = self.texts("avoid");
        for step in self.texts("strategy") {
            match step.strip_prefix(AVOID) {
                Some(item) => avoid.push(item.to_owned()),
                None => strategy.push(step),
            }
        }
        Gene { summary, keywords, strategy, avoid }.canonical()
    }

    /// Returns `gene` as a sealed asset. If the gene was `imported`, that asset is kept, and its
    /// fields are replaced only if the gene has changed since.
    pub fn of_gene(name: &str, gene: &Gene, imported: Option<Self>) -> Self {
        let own = || {
            // The protocol requires these, and a gene of ours has none of its own.
            let required = json!({
                "category": "optimize",
                "constraints": {"max_files": MAX_FILES, "forbidden_paths": [".git", ".evoledger"]},
                "validation": ["evoledger status --check"],
            });
            Self::new("Gene", name, required)
        };
        let Gene { keywords, summary, strategy, avoid } = gene;
        match imported {
            Some(asset) if asset.gene() == *gene => asset,
            other => {
                let mut asset = other.unwrap_or_else(own);
                asset.0.remove("avoid");
                let avoid = avoid.iter().map(|item| format!("{AVOID}{item}"));
                let steps: Vec<_> = strategy.iter().cloned().chain(avoid).collect();
                asset
                    .with(json!({"signals_match": keywords, "summary": summary, "strategy": steps}))
            }
        }
        .sealed()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_of_json_as_javascript_spells_it() {
        let typed = r#"{"z":[1.0,1e21,0.0000001,-0.0,12345678901234567890],"asset_id":"x","\uff5e":1,"\ud83d\ude00":{"b":"\u007f\n","a":null}}"#;
        let spelled =
            r#"{"z":[1,1e+21,1e-7,0,12345678901234567000],"😀":{"a":null,"b":"DEL\n"},"～":1}"#
                .replace("DEL", "\x7f");
        let asset: Asset = serde_json::from_str(typed).unwrap();
        assert_eq!(asset.asset_id(), format!("sha256:{}", hex::encode(Sha256::digest(spelled))));
    }
}

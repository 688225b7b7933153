//! Assets of the Gene Evolution Protocol. They stay JSON, since an id covers fields that are not ours.

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::Gene;

#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Asset(Map<String, Value>);

impl Asset {
    /// One of ours, from the fields of a JSON object.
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

    /// The text at a path such as `meta/at`.
    pub fn text(&self, path: &str) -> Option<&str> {
        let mut names = path.split('/');
        let top = self.0.get(names.next()?)?;
        names.fold(top, |value, name| &value[name]).as_str()
    }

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

    /// The id that its content has. The protocol's spelling of JSON is that of RFC 8785.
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

    #[must_use]
    pub fn sealed(self) -> Self {
        let asset_id = self.asset_id();
        self.with(json!({"asset_id": asset_id}))
    }

    /// The part of a gene that goes into a prompt. Its validation commands are no part of that.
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
        Gene { summary, keywords, strategy: self.texts("strategy"), avoid: self.texts("avoid") }
            .canonical()
    }

    /// A gene as an asset: the one that it was imported as, changed only as far as the gene has been.
    pub fn of_gene(name: &str, gene: &Gene, imported: Option<Self>) -> Self {
        let own = || {
            Self::new(
                "Gene",
                name,
                json!({"category": "optimize", "preconditions": [], "constraints": {}, "validation": []}),
            )
        };
        let Gene { keywords, summary, strategy, avoid } = gene;
        match imported {
            Some(asset) if asset.gene() == *gene => asset,
            other => other.unwrap_or_else(own).with(json!({"signals_match": keywords, "summary": summary, "strategy": strategy, "avoid": avoid})),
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

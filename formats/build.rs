//! Turns the `secrets_scanner` crate's rule set, which follows gitleaks's and Kingfisher's, into a
//! table. Parsing and compiling it at run time would take far longer than a command does.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use toml_edit::{DocumentMut, Item};

/// How gitleaks ends a token. That suits code, and misses a token before a comma in a sentence.
const END_IN_CODE: &str = r#"(?:[\x60'"\s;]|\\[nr]|$)"#;
const END_ANYWHERE: &str = r"(?:[^\w]|$)";

/// Whether a rule would mostly find what is no secret in a skill.
fn is_noisy(id: &str, pattern: &str) -> bool {
    // Kingfisher confirms its guesses with the vendor. Without that, only a fixed prefix is evidence.
    let has_prefix = ["gsk_", "xai-", "sk-ant-", "ya29", "GOCSPX-", "sbp_", "r8_", "dckr_pat_"]
        .iter()
        .any(|prefix| pattern.contains(prefix));
    let is_guess = id.starts_with("kingfisher.") && !has_prefix;
    // Vendors' docs are full of these, with values that look real.
    let is_common_example =
        ["jwt-base64", "generic-", "curl-"].iter().any(|start| id.starts_with(start));
    is_guess || is_common_example
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let document: DocumentMut = secrets_scanner::rules::BUNDLED_RULES.parse()?;
    let mut table = String::from("&[\n");
    for rule in document["rules"].as_array_of_tables().ok_or("the rule set has no rules")? {
        let text = |key| rule.get(key).and_then(Item::as_str);
        let keywords = rule.get("keywords").and_then(Item::as_array).into_iter().flatten();
        let keywords: Vec<_> = keywords.filter_map(|word| word.as_str()).collect();
        if let (Some(id), Some(pattern), None) = (text("id"), text("regex"), text("path"))
            && !keywords.is_empty()
            && !is_noisy(id, pattern)
        {
            let pattern = pattern.replace(END_IN_CODE, END_ANYWHERE);
            let id = id.trim_start_matches("kingfisher.");
            writeln!(
                table,
                "Rule {{ id: {id:?}, keywords: &{keywords:?}, pattern: {pattern:?} }},"
            )?;
        }
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("secret_rules.rs"), table + "]")?)
}

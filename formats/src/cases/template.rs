//! promptfoo's prompts, which are templates with a test's variables in them.

use std::collections::BTreeMap;

use evoledger_schemas::limits;

use super::values::{list, text};
use crate::document::json_values;

/// The text of each variable, or why a case that uses it is left out.
pub(super) type Vars = BTreeMap<String, Result<String, String>>;

/// The usual names of the variable that holds the user's request.
const REQUEST: &[&str] =
    &["prompt", "input", "query", "question", "request", "task", "message", "user_input", "text"];

/// Fills in each `{{name}}`. Returns why not, if the template uses more of Nunjucks than that.
pub(super) fn render(template: &str, vars: &Vars) -> Result<String, String> {
    const UNSUPPORTED: &str = "its template does more than fill in variables";
    if template.contains("{%") {
        return Err(UNSUPPORTED.to_owned());
    }
    let mut rendered = String::new();
    let mut rest = template;
    while let Some((before, after)) = rest.split_once("{{") {
        let (name, after) = after.split_once("}}").ok_or(UNSUPPORTED)?;
        if !name.trim().chars().all(|c| c.is_alphanumeric() || c == '_') {
            return Err(UNSUPPORTED.to_owned());
        }
        rendered.push_str(before);
        // As in Nunjucks, a variable that the test does not set is empty.
        rendered.push_str(&vars.get(name.trim()).cloned().transpose()?.unwrap_or_default());
        if rendered.len() as u64 > limits::PROSE_BYTES {
            return Err(format!("it is past the limit of {} MiB", limits::PROSE_BYTES >> 20));
        }
        rest = after;
    }
    Ok(rendered + rest)
}

/// Returns the names of the variables that a template uses.
pub(super) fn names_in(template: &str) -> impl Iterator<Item = &str> {
    template.split("{{").skip(1).filter_map(|after| Some(after.split_once("}}")?.0.trim()))
}

/// Returns what a prompt has the user say: all of it, or the user's turns if it is a chat in JSON.
/// The system prompt is dropped, since the skill under test takes its place.
pub(super) fn user_part(prompt: &str) -> String {
    let chat = json_values(prompt).unwrap_or_default();
    let turns = chat.iter().flat_map(list).filter(|turn| turn["role"] == "user");
    let said: Vec<_> = turns.filter_map(|turn| text(&turn["content"])).collect();
    if said.is_empty() { prompt.to_owned() } else { said.join("\n\n") }
}

/// Returns the name of the variable to take as the input of a test that has no prompt.
pub(super) fn request_name(vars: &Vars) -> Option<&str> {
    // A lone variable of any name will do, unless it is a path for a script to open.
    let is_path = |text: &String| text.contains('/') && !text.contains(' ');
    let only = vars.iter().find(|(_, text)| vars.len() == 1 && !text.as_ref().is_ok_and(is_path));
    let only = only.map(|(name, _)| name.as_str());
    REQUEST.iter().copied().find(|name| vars.contains_key(*name)).or(only)
}

//! promptfoo's tests, in a config or in a file of their own. A test's input is the config's prompt
//! with the test's variables filled in.

use serde_json::Value;

use super::collector::{Collector, Taken, short_hash};
use super::files::{Tree, folder_of, has_extension, join, name_of};
use super::layout::Layout;
use super::pattern::{compile, from_glob};
use super::template::{Vars, names_in, render, request_name, user_part};
use super::values::{first_text, list, parse, text};
use super::{Task, assertions};
use crate::document::json_text;
use crate::error::Result;
use crate::text::decode;

const SCRIPTS: &[&str] = &["js", "cjs", "mjs", "ts", "py", "rb", "sh"];
const TEST_KEYS: &[&str] = &["vars", "assert", "description", "options", "threshold", "metadata"];

/// A config, and what is needed to follow its `file://` references.
pub(super) struct Config<'a> {
    pub(super) tree: &'a Tree<'a>,
    pub(super) path: &'a str,
    /// Whether tests and checks may be taken from a file.
    pub(super) may_read: fn(&str) -> bool,
}

impl Config<'_> {
    /// Reads the tests, and returns the paths of the files that some of them came from.
    pub(super) fn read(&self, config: &Value, out: &mut Collector) -> Result<Vec<String>> {
        if config.get("scenarios").is_some() {
            out.ignore_key("scenarios");
        }
        let prompt = self.prompt(list(&config["prompts"]), out);
        let defaults = match config["defaultTest"].as_str() {
            Some(reference) => self.checks_text(reference).and_then(|text| {
                parse(&text).map_err(|error| format!("{reference}: {}", error.message))
            }),
            None => Ok(config["defaultTest"].clone()),
        };
        let mut drawn_in = Vec::new();
        for entry in list(&config["tests"]) {
            let tests = match entry.as_str() {
                Some(reference) => self.tests_in(reference, &mut drawn_in, out)?,
                None => vec![entry.clone()],
            };
            for test in &tests {
                let defaults = defaults.as_ref().map_err(String::clone);
                let taken = defaults.and_then(|d| self.task([d, test], prompt.as_deref(), out));
                // A test that is left out is named as its author would know it.
                let id = match (&taken, text(&test["description"])) {
                    (Ok(task), _) if task.has_checks() => {
                        format!("test-{}", short_hash(&task.input))
                    }
                    (_, Some(description)) => format!("{description:?}"),
                    (_, None) => format!("test-{}", short_hash(&test.to_string())),
                };
                out.add(&id, taken)?;
            }
        }
        Ok(drawn_in)
    }

    /// Returns the tests in the files that a path or a glob refers to, and adds those files' paths
    /// to `drawn_in`.
    fn tests_in(
        &self,
        reference: &str,
        drawn_in: &mut Vec<String>,
        out: &mut Collector,
    ) -> Result<Vec<Value>> {
        let name = reference.trim_start_matches("file://");
        let mut paths = Vec::from_iter(self.tree.find(self.path, name));
        if let Some(glob) = join(folder_of(self.path), name).filter(|glob| glob.contains('*')) {
            let glob = compile(&from_glob(&glob))?;
            let all = self.tree.under("").into_iter();
            paths.extend(all.filter(|path| glob.is_match(path)).map(str::to_owned));
        }
        let mut leave_out =
            |why: &str| out.remark(format!("The tests in {name} are left out because {why}."));
        if paths.is_empty() {
            leave_out("there is no such file");
        }
        let mut tests = Vec::new();
        for path in paths {
            let bytes = self.tree.read(&path).filter(|_| !has_extension(&path, SCRIPTS));
            match bytes.map(|bytes| Layout::of(&path, &bytes)).transpose() {
                _ if !(self.may_read)(&path) => leave_out("they are outside evals/"),
                Ok(Some(Layout::Promptfoo(file))) => tests.extend_from_slice(list(&file["tests"])),
                Ok(_) => leave_out("it has no tests with vars"),
                Err(error) => return Err(error.within(&path)),
            }
            drawn_in.push(path);
        }
        Ok(tests)
    }

    /// Returns the first prompt that is a template with a variable in it. A config often has more,
    /// to compare an answer with the skill and without it.
    fn prompt(&self, prompts: &[Value], out: &mut Collector) -> Option<String> {
        let mut templates = prompts.iter().filter_map(|entry| {
            let prompt = text(entry).or_else(|| first_text(entry, &["raw", "id"]))?;
            if !prompt.starts_with("file://") && prompt.contains("{{") {
                return Some(user_part(&prompt));
            }
            let file = self.text_of(&prompt).ok().filter(|_| name_of(&prompt) != "SKILL.md")?;
            // A text file may hold several prompts, with a rule between them.
            let is_split = has_extension(&prompt, &["txt"]);
            let first = file.split("\n---\n").find(|part| is_split && part.contains("{{"));
            Some(user_part(first.unwrap_or(&file)))
        });
        let prompt = templates.find(|template| template.contains("{{"));
        if prompt.is_some() && prompts.len() > 1 {
            out.remark(format!(
                "Of the prompts in {}, only the first template is used.",
                self.path
            ));
        }
        prompt
    }

    /// Makes a task from `defaultTest` and a test, in that order.
    fn task(&self, layers: [&Value; 2], prompt: Option<&str>, out: &mut Collector) -> Taken {
        let mut vars = Vars::new();
        for layer in layers {
            if let Some(text) = layer["vars"].as_str() {
                let is_unspaced = text.contains(":\u{a0}");
                let why = if is_unspaced {
                    "a no-break space follows a colon in its vars"
                } else {
                    "its vars are in another file"
                };
                return Err(why.to_owned());
            }
            for (name, value) in layer["vars"].as_object().into_iter().flatten() {
                vars.insert(name.clone(), self.variable(name, value, out));
            }
        }
        for name in prompt.into_iter().flat_map(names_in).filter(|name| !vars.contains_key(*name)) {
            out.remark(format!("A test does not set {name}, so its prompt has a gap there."));
        }
        let keys = layers.iter().flat_map(|layer| layer.as_object()).flat_map(|layer| layer.keys());
        keys.filter(|key| !TEST_KEYS.contains(&key.as_str())).for_each(|key| out.ignore_key(key));
        let input = match (prompt, request_name(&vars)) {
            (Some(prompt), _) => render(prompt, &vars)?,
            (None, Some(name)) => {
                if vars.len() > 1 {
                    out.remark(format!(
                        "{} has no prompt that can be filled in, so a test's input is its \
                         variable {name} alone.",
                        self.path
                    ));
                }
                render(&format!("{{{{{name}}}}}"), &vars)?
            }
            (None, None) => return Err("it has no prompt that can be filled in".to_owned()),
        };
        let mut task = Task { input, ..Task::default() };
        let is_transformed = layers.iter().any(|layer| !layer["options"]["transform"].is_null());
        for layer in layers {
            if layer.get("threshold").is_some() {
                out.remark("A test's threshold is not applied: the gate takes its score.");
            }
            for assertion in list(&layer["assert"]) {
                task.weighing(assertion, |task| {
                    self.add_assertion(assertion, is_transformed, &vars, task)
                })?;
            }
        }
        Ok(task)
    }

    fn variable(&self, name: &str, value: &Value, out: &mut Collector) -> Result<String, String> {
        match value.as_str().filter(|text| text.starts_with("file://")) {
            // Frozen into the input, the live version's text would be shown to the candidate too.
            Some(reference) if name_of(reference) == "SKILL.md" => {
                out.remark(format!(
                    "The variable {name} is left empty, as it is the skill itself."
                ));
                Ok(String::new())
            }
            Some(reference) => self.text_of(reference).map(|text| text.trim().to_owned()),
            None if value.is_array() => Err(format!("its variable {name} is a list")),
            None => Ok(json_text(value)),
        }
    }

    fn add_assertion(
        &self,
        assertion: &Value,
        is_transformed: bool,
        vars: &Vars,
        task: &mut Task,
    ) -> Result<(), String> {
        let kind = assertion["type"].as_str().unwrap_or("an assertion with no type");
        if is_transformed || assertion.get("transform").is_some() {
            task.cannot_run.push(format!("{kind} after a transform"));
        } else if kind == "assert-set" && assertion.get("threshold").is_none() {
            for inner in list(&assertion["assert"]) {
                task.weighing(inner, |task| self.add_assertion(inner, false, vars, task))?;
            }
        } else if let Some(value) = self.filled(&assertion["value"], vars)? {
            assertions::add(kind, &value, task);
        } else {
            task.cannot_run.push(kind.to_owned());
        }
        Ok(())
    }

    /// Returns an assertion's value with its files read and its variables filled in, or `None` if
    /// only running code would give it.
    fn filled(&self, value: &Value, vars: &Vars) -> Result<Option<Value>, String> {
        Ok(match value {
            Value::Array(items) => {
                items.iter().map(|item| self.filled(item, vars)).collect::<Result<_, _>>()?
            }
            Value::String(reference) if reference.starts_with("file://") => {
                let is_text = has_extension(reference, &["txt", "md"]);
                is_text.then(|| self.checks_text(reference)).transpose()?.map(|t| t.trim().into())
            }
            Value::String(template) => render(template, vars).ok().map(Value::from),
            other => Some(other.clone()),
        })
    }

    /// Like [`Self::text_of`], for a file that the agent under test must not see.
    fn checks_text(&self, reference: &str) -> Result<String, String> {
        let path = self.tree.find(self.path, reference.trim_start_matches("file://"));
        match path.filter(|path| !(self.may_read)(path)) {
            Some(path) => Err(format!("its checks in {path} are outside evals/")),
            None => self.text_of(reference),
        }
    }

    /// Returns the text of a referenced file, or why a case that needs it is left out.
    fn text_of(&self, reference: &str) -> Result<String, String> {
        let name = reference.trim_start_matches("file://");
        // A script may be followed by the name of a function, as in `prompts.py:main`.
        if has_extension(name.split(':').next().unwrap_or(name), SCRIPTS) {
            return Err(format!("it needs the script {name}"));
        }
        let bytes = self.tree.find(self.path, name).and_then(|path| self.tree.read(&path));
        let bytes = bytes.ok_or_else(|| format!("its file {name} is missing"))?;
        decode(&bytes).map_err(|_| format!("its file {name} is not UTF-8 text"))
    }
}

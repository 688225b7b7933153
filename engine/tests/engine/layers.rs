//! The engine's modules are layers, and each may use only those before it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use regex::Regex;

/// From the bottom up. Modules in one entry are peers, and may not use each other.
const LAYERS: [&[&str]; 8] = [
    &["error", "types"],
    &["project"],
    &["worktree"],
    &["views"],
    &["transaction"],
    &["skills", "evidence", "team", "audit", "hooks"],
    &["learning", "interop"],
    &["bulk"],
];

/// The code of each top-level module, by file, without comments and unit tests.
type Sources = BTreeMap<String, Vec<(String, String)>>;

fn read_sources(dir: &Path, top: &Path, sources: &mut Sources) {
    for path in fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.strip_prefix(top).unwrap().to_str().unwrap().to_owned();
        if path.is_dir() {
            read_sources(&path, top, sources);
        } else if name.ends_with(".rs") && name != "lib.rs" && !name.ends_with("tests.rs") {
            let text = fs::read_to_string(&path).unwrap();
            let lines = text.split("#[cfg(test)]").next().unwrap().lines();
            let code: Vec<_> = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
            let module = name.split(['/', '.']).next().unwrap().to_owned();
            sources.entry(module).or_default().push((name, code.join("\n")));
        }
    }
}

fn sources() -> Sources {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut sources = Sources::new();
    read_sources(&top, &top, &mut sources);
    sources
}

fn captures<'a>(pattern: &str, code: &'a str) -> Vec<&'a str> {
    thread_local!(static COMPILED: RefCell<BTreeMap<String, Regex>> = RefCell::default());
    let regex = COMPILED.with_borrow_mut(|all| {
        all.entry(pattern.into()).or_insert_with(|| Regex::new(pattern).unwrap()).clone()
    });
    regex.captures_iter(code).map(|found| found.get(1).unwrap().as_str()).collect()
}

fn may_use(user: &str, used: &str) -> bool {
    let layer = |module| LAYERS.iter().position(|layer| layer.contains(&module));
    user == used || layer(used).is_some_and(|below| Some(below) < layer(user))
}

#[test]
fn only_the_platform_module_asks_which_system_this_is() {
    let asks =
        Regex::new(r"std::os::|rustix|cfg(!|_attr)?\((not\()?(unix|windows|target_)").unwrap();
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let mut asking = Vec::new();
    for name in ["schemas", "formats", "ledger", "projections", "engine", "cli"] {
        let (dir, mut sources) = (top.join(name).join("src"), Sources::new());
        read_sources(&dir, &dir, &mut sources);
        sources.retain(|_, files| files.iter().any(|(_, code)| asks.is_match(code)));
        asking.extend(sources.into_keys().map(|module| format!("{name}::{module}")));
    }
    assert_eq!(asking, ["ledger::platform"]);
}

/// Every way in which a module reaches one that it may not use.
fn faults(sources: &Sources) -> Vec<String> {
    // A method needs no import. So only its type's own module may add one, except for the public
    // methods of `Project`, whose callers are checked by name.
    let mut homes = BTreeMap::new();
    let mut project_methods = Vec::new();
    for (module, files) in sources {
        for (_, code) in files {
            for name in captures(r"(?m)^pub(?:\(crate\))? (?:struct|enum) (\w+)", code) {
                homes.insert(name, module);
            }
            for block in captures(r"(?ms)^impl Project \{(.*?)^\}", code) {
                project_methods.extend(
                    captures(r"pub fn (\w+)", block).into_iter().map(|name| (name, module)),
                );
            }
        }
    }
    let mut faults = Vec::new();
    for (module, files) in sources {
        for (file, code) in files {
            let depth = file.matches('/').count() + usize::from(!file.ends_with("/mod.rs"));
            let to_the_top = format!(r"(?:\bcrate::|(?:super::){{{depth},}})(\w+|\{{|\*)");
            for used in
                captures(&to_the_top, code).into_iter().filter(|used| !may_use(module, used))
            {
                faults.push(format!("{file} uses {used}"));
            }
            for block in captures(r"(?ms)^impl(?:<[^>]*>)? (\w+(?:<[^>]*>)? \{.*?)^\}", code) {
                let name = block.split(['<', ' ']).next().unwrap();
                let is_own = homes.get(name).is_none_or(|home| *home == module)
                    || code.contains(&format!("struct {name}"));
                let is_public = name == "Project"
                    && captures(r"(?m)^    (fn|pub\(\w+\) fn) ", block).is_empty();
                if !is_own && !is_public {
                    faults.push(format!("{file} adds a method to {name}"));
                }
            }
            let on_self = captures(r"(?ms)^impl Project \{(.*?)^\}", code).join("\n");
            let mut called = captures(r"(?:\bproject\s*\.|Project::)(\w+)\(", code);
            called.extend(captures(r"(?:\bself\s*\.|Self::)(\w+)\(", &on_self));
            for (name, home) in project_methods.iter().filter(|(name, _)| called.contains(name)) {
                if !may_use(module, home) {
                    faults.push(format!("{file} calls {home}'s Project::{name}"));
                }
            }
        }
    }
    faults
}

#[test]
fn every_module_has_a_layer_and_uses_only_those_below() {
    let sources = sources();
    let mut listed = LAYERS.concat();
    listed.sort_unstable();
    assert_eq!(Vec::from_iter(sources.keys()), listed);
    assert_eq!(faults(&sources), [""; 0]);
}

#[test]
fn each_way_of_reaching_upwards_or_sideways_is_caught() {
    let mut sources = sources();
    let mut expected = Vec::new();
    for (module, code, fault) in [
        ("project", "use crate::worktree::Worktree;", "uses worktree"),
        ("skills", "use crate::team::Init;", "uses team"),
        ("views", "use crate::Receipt;", "uses Receipt"),
        ("views", "use crate::{Error, Receipt};", "uses {"),
        ("views", "use super::super::skills::Approval;", "uses skills"),
        ("skills", "impl Snapshot<'_> {\n    fn hidden(&self) {}\n}", "adds a method to Snapshot"),
        (
            "team",
            "impl Project {\n    pub(crate) fn hidden(&self) {}\n}",
            "adds a method to Project",
        ),
        ("views", "fn f() { snapshot.project.sync() }", "calls skills's Project::sync"),
    ] {
        sources.get_mut(module).unwrap().push((format!("{module}/new.rs"), code.into()));
        expected.push(format!("{module}/new.rs {fault}"));
    }
    let mut found = faults(&sources);
    found.sort();
    expected.sort();
    assert_eq!(found, expected);
}

//! Telling which files a patch or a shell command would write.
//!
//! It knows the usual ways in which agents edit from a shell. It does not follow variables or look
//! into programs, so it steers an honest agent and confines none.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

/// What starts a line that names a file in one of Codex's patches.
const PATCH_HEADS: [&str; 4] =
    ["*** Update File: ", "*** Add File: ", "*** Delete File: ", "*** Move to: "];

/// One token of a script: an operator, or a word with its quotes.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s)#[^\n]*|<<-?|\d?>[>|&]?|[;&|()\n]|(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s;&|()<>'"])+"#)
        .expect("the pattern is valid")
});

/// Returns the files that a patch changes.
pub(super) fn patched_files(patch: &str) -> Vec<PathBuf> {
    let named = |line: &str| {
        PATCH_HEADS.iter().find_map(|head| line.strip_prefix(head)).map(|path| path.trim().into())
    };
    patch.lines().filter_map(named).collect()
}

/// Returns the paths that a script writes to or removes. It follows `cd`.
pub(super) fn written_by(script: &str) -> Vec<PathBuf> {
    let mut written = Vec::new();
    let mut folder = PathBuf::new();
    for Command { words, redirects, input } in commands(script) {
        let mut paths = redirects;
        if let Some((program, arguments)) = words.split_first() {
            match (program.rsplit('/').next().unwrap_or_default(), arguments) {
                ("cd", [target]) => folder.push(target),
                ("apply_patch", _) => paths.extend(patched_files(&(input + &arguments.concat()))),
                (program, _) => paths.extend(operands_written(program, arguments)),
            }
        }
        written.extend(paths.iter().map(|path| folder.join(path)));
    }
    written
}

/// One simple command of a script.
#[derive(Default)]
struct Command {
    words: Vec<String>,
    /// The files that its output goes to.
    redirects: Vec<PathBuf>,
    /// The text of its here-document.
    input: String,
}

fn commands(script: &str) -> Vec<Command> {
    let mut all = vec![Command::default()];
    let mut rest = script;
    let mut operator = "";
    // The line that ends a here-document, and the index of the command that reads it.
    let mut document: Option<(String, usize)> = None;
    while let Some(token) = TOKEN.find(rest) {
        rest = &rest[token.end()..];
        let token = token.as_str();
        let last = all.len() - 1;
        if token == "\n"
            && let Some((end, reader)) = document.take()
        {
            let lines = rest.split_inclusive('\n').take_while(|line| line.trim() != end);
            all[reader].input = lines.collect();
            rest = &rest[all[reader].input.len()..];
        }
        if ["\n", ";", "&", "|", "(", ")"].contains(&token) {
            all.push(Command::default());
            operator = "";
        } else if token.starts_with("<<")
            || token.trim_start_matches(char::is_numeric).starts_with('>')
        {
            operator = token;
        } else if let Some(word) = shlex::split(token).and_then(|mut words| words.pop()) {
            match std::mem::take(&mut operator) {
                "" => all[last].words.push(word),
                "<<" | "<<-" => document = Some((word, last)),
                copy if copy.ends_with('&') => {}
                _ => all[last].redirects.push(word.into()),
            }
        }
    }
    all
}

fn operands_written(program: &str, arguments: &[String]) -> Vec<PathBuf> {
    let (flags, operands): (Vec<_>, Vec<_>) = arguments.iter().partition(|it| it.starts_with('-'));
    let is_in_place = |flag: &&String| {
        flag.starts_with("--in-place")
            || flag[1..].trim_start_matches(['p', 'n', 'E', 'r', '0']).starts_with('i')
    };
    let written = match program {
        "tee" | "rm" | "mv" | "truncate" => &operands[..],
        // The first operand is the script.
        "sed" | "perl" if flags.iter().any(is_in_place) => operands.get(1..).unwrap_or_default(),
        "cp" => return copied_to(&operands).into_iter().collect(),
        _ => &[],
    };
    written.iter().map(PathBuf::from).collect()
}

fn copied_to(operands: &[&String]) -> Option<PathBuf> {
    let [.., from, to] = operands else { return None };
    let is_folder = to.ends_with('/') || *to == ".";
    let name = Path::new(from).file_name().filter(|_| is_folder);
    Some(name.map_or_else(|| to.into(), |name| Path::new(to).join(name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_ways_of_editing_from_a_shell_are_seen() {
        for script in [
            "echo 'a; b > c' >> pdf/SKILL.md 2>&1",
            "cd pdf && sed -i.bak 's/a|b/c/' SKILL.md",
            "cat > \"pdf/SKILL.md\" <<'END'\nrm other\n> it's a quote\nEND\nls",
            "printf x | tee -a pdf/SKILL.md",
            "perl -pi -e 's/a/b/' pdf/SKILL.md",
            "cp -f /tmp/SKILL.md pdf/",
            "rm -f pdf/SKILL.md # and not other",
            "apply_patch <<P\n*** Begin Patch\n*** Update File: pdf/SKILL.md\n*** End Patch\nP",
        ] {
            assert_eq!(written_by(script), [Path::new("pdf/SKILL.md")], "{script}");
        }
    }

    #[test]
    fn reading_a_file_or_speaking_of_it_is_no_edit() {
        for script in [
            "sed -n 1,9p pdf/SKILL.md",
            "grep -i '> pdf/SKILL.md' notes",
            "git commit -m \"rm pdf/SKILL.md\"",
            "python3 pdf/fill.py < pdf/form.json",
            "é - '",
        ] {
            assert_eq!(written_by(script), [""; 0].map(Path::new), "{script}");
        }
        assert_eq!(written_by("cp -r pdf /tmp/draft"), [Path::new("/tmp/draft")]);
    }
}

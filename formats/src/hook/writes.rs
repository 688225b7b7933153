//! Telling which files a patch or a shell command would write.
//!
//! It knows the usual ways in which agents edit from a shell. It does not follow variables or look
//! into programs, so it steers an honest agent and confines none.

use std::path::PathBuf;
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

/// Returns the paths that a script writes to or removes. It follows `cd`. A path that ends in `**`
/// stands for all that is under it.
pub(super) fn written_by(script: &str) -> Vec<PathBuf> {
    let mut written = Vec::new();
    // The working folder of the shell and of each open subshell, where that is known.
    let mut folders = vec![Some(PathBuf::new())];
    let is_literal = |path: &&PathBuf| !path.to_string_lossy().starts_with(['$', '~', '`', '-']);
    for Command { words, redirects, input, starts_after } in commands(script) {
        match starts_after {
            '(' => folders.push(folders.last().cloned().flatten()),
            ')' if folders.len() > 1 => _ = folders.pop(),
            _ => {}
        }
        let Some(folder) = folders.last_mut() else { break };
        let within = |folder: &Option<PathBuf>, path: &PathBuf| {
            if path.is_absolute() { Some(path.clone()) } else { Some(folder.as_ref()?.join(path)) }
        };
        let mut paths = redirects;
        if let Some((program, arguments)) = words.split_first() {
            match program.rsplit('/').next().unwrap_or_default() {
                "cd" | "pushd" | "popd" => {
                    let target = arguments.last().map(PathBuf::from);
                    *folder = target.as_ref().filter(is_literal).and_then(|it| within(folder, it));
                }
                "apply_patch" => paths.extend(patched_files(&(input + &arguments.concat()))),
                program => paths.extend(operands_written(program, arguments)),
            }
        }
        written.extend(paths.iter().filter(is_literal).filter_map(|path| within(folder, path)));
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
    /// The operator before it.
    starts_after: char,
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
            let starts_after = token.chars().next().unwrap_or_default();
            all.push(Command { starts_after, ..Command::default() });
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
    let operands: Vec<_> = operands.into_iter().map(PathBuf::from).collect();
    let is_recursive = flags.iter().any(|flag| flag.contains(['r', 'R']));
    let whole = |path: &PathBuf| path.join("**");
    match (program, &operands[..]) {
        ("rm", _) if is_recursive => operands.iter().map(whole).collect(),
        ("tee" | "rm" | "truncate", _) => operands,
        // The first operand is the script.
        ("sed" | "perl", [_, files @ ..]) if flags.iter().any(is_in_place) => files.to_vec(),
        ("cp" | "mv", [sources @ .., to]) => {
            // If `to` is a file, a path under it still lies in the same skill.
            let arriving = sources.iter().map(|from| to.join(from.file_name().unwrap_or_default()));
            arriving.chain(sources.iter().filter(|_| program == "mv").map(whole)).collect()
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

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
            "cd pdf && python3 run.py > \"$TMPDIR/out\"",
            "cd pdf; ls; cd -; echo x > out",
        ] {
            assert_eq!(written_by(script), [""; 0].map(Path::new), "{script}");
        }
        assert_eq!(written_by("cp -r pdf /tmp/draft"), [Path::new("/tmp/draft/pdf")]);
        assert_eq!(written_by("(cd pdf && cat SKILL.md); echo > notes"), [Path::new("notes")]);
        assert_eq!(written_by("rm -rf skills"), [Path::new("skills/**")]);
    }
}

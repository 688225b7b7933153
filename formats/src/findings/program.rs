//! Which program a command line starts, and whether that program runs any code it is given.

/// A program that runs code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Interpreter {
    Shell,
    /// Python, Node and the like, which are also used to format data.
    Language,
}

impl Interpreter {
    /// Recognises a program by its name or its path, such as `/usr/bin/python3.12`.
    pub(super) fn named(program: &str) -> Option<Self> {
        match bare(program).trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
            "sh" | "bash" | "zsh" | "dash" | "ksh" | "ash" | "fish" | "csh" | "tcsh" | "$shell"
            | "pwsh" | "powershell" | "cmd" | "iex" | "invoke-expression" | "eval" | "source" => {
                Some(Self::Shell)
            }
            "python" | "node" | "perl" | "ruby" | "php" => Some(Self::Language),
            _ => None,
        }
    }
}

/// Returns `words` from the program on, without the `sudo`, `env` and variables that come before it.
pub(super) fn without_wrappers<'a, 'w>(mut words: &'a [&'w str]) -> &'a [&'w str] {
    let mut is_wrapped = false;
    loop {
        words = match words {
            ["-u" | "-g" | "--user", _, rest @ ..] if is_wrapped => rest,
            [flag, rest @ ..] if is_wrapped && flag.starts_with('-') => rest,
            [variable, rest @ ..] if variable.contains('=') => rest,
            [program, rest @ ..] if is_wrapper(program) => {
                is_wrapped = true;
                rest
            }
            _ => return words,
        };
    }
}

fn is_wrapper(program: &str) -> bool {
    matches!(&*bare(program), "sudo" | "doas" | "env" | "exec" | "nohup" | "time" | "busybox")
}

fn bare(program: &str) -> String {
    let name = program.rsplit(['/', '\\']).next().unwrap_or_default().to_lowercase();
    name.trim_end_matches(".exe").to_owned()
}

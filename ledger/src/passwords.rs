//! Hiding passwords in text that is about to be shown.

const PARAMETER: &str = "password";

/// Returns `text` with `***` wherever an address or a connection string could have a password.
///
/// Nothing says where a badly written password ends, so this hides too much and never too little:
/// from `://user:` to the last `@` of the line, and from `password=` to the end of the line.
pub fn without_passwords(text: &str) -> String {
    text.split('\n').map(hide_in_line).collect::<Vec<_>>().join("\n")
}

fn hide_in_line(line: &str) -> String {
    let after_user = end_of_user(line).zip(line.rfind('@')).filter(|(start, end)| start <= end);
    match (after_user, start_of_password_parameter(line)) {
        (Some((start, end)), None) => format!("{}***{}", &line[..start], &line[end..]),
        (Some((start, _)), Some(value)) => format!("{}***", &line[..start.min(value)]),
        (None, Some(value)) => format!("{}***", &line[..value]),
        (None, None) => line.to_owned(),
    }
}

/// The index just after the first `://user:`, however many slashes were typed.
fn end_of_user(line: &str) -> Option<usize> {
    line.match_indices(":/").find_map(|(colon, _)| {
        let after_slashes = line[colon + 1..].trim_start_matches('/');
        let after_user =
            after_slashes.trim_start_matches(|c: char| !":@/".contains(c) && !c.is_whitespace());
        after_user.strip_prefix(':').map(|rest| line.len() - rest.len())
    })
}

/// The index just after the first `password=`, in any case, and with any space before the `=`.
pub(crate) fn start_of_password_parameter(line: &str) -> Option<usize> {
    line.to_ascii_lowercase().match_indices(PARAMETER).find_map(|(start, _)| {
        let value = line[start + PARAMETER.len()..].trim_start().strip_prefix('=')?;
        Some(line.len() - value.len())
    })
}

#[cfg(test)]
mod tests {
    use super::without_passwords;

    #[test]
    fn everything_that_could_be_a_password_is_hidden() {
        for (text, shown) in [
            ("no skill postgres://app:s3 cret@db/x", "no skill postgres://app:***@db/x"),
            ("'postgres://app:s3@c/r?e#t:@db' here", "'postgres://app:***@db' here"),
            ("postgres:/app:s3cret@db", "postgres:/app:***@db"),
            ("mysql://:s3cret@db", "mysql://:***@db"),
            ("postgres://app@db:5432/x?password=s3@cret", "postgres://app@db:5432/x?password=***"),
            ("postgres://db:5432/x?password=s3@cret", "postgres://db:***"),
            ("postgres://app:s3password=t@db", "postgres://app:***"),
            ("é host=db PASSWORD = 's3 cret'\nnext line\n", "é host=db PASSWORD =***\nnext line\n"),
        ] {
            assert_eq!(without_passwords(text), shown);
        }
    }

    #[test]
    fn text_with_no_place_for_a_password_is_unchanged() {
        for text in [
            "postgres://app@db:5432/x: password authentication failed for a@b",
            "ssh://git@example.org:22/x: git@example.org: Permission denied",
            "a@b cannot reach http://localhost:80",
            "SKILL.md:12: ask a@b at 10:30",
        ] {
            assert_eq!(without_passwords(text), text);
        }
    }
}

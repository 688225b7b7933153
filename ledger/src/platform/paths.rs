//! How paths are spelled. On record they have `/` between their parts, on every system.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use unicode_normalization::UnicodeNormalization;

/// The absolute path of something that exists, with every link followed.
pub fn canonicalize(path: &Path) -> io::Result<PathBuf> {
    #[expect(clippy::disallowed_methods, reason = "this is the one place")]
    let real = fs::canonicalize(path)?;
    // Windows answers with `\\?\C:\...`, which git cannot read and no other path starts with. The
    // standard library puts that prefix back wherever a path is too long to do without it.
    Ok(match real.to_str().and_then(|text| text.strip_prefix(r"\\?\")) {
        Some(rest) if rest.get(1..2) == Some(":") => rest.into(),
        Some(rest) if let Some(share) = rest.strip_prefix(r"UNC\") => format!(r"\\{share}").into(),
        _ => real,
    })
}

/// A path as text for people and for git, with `/` between its parts.
pub fn with_slashes(path: &Path) -> String {
    let text = path.to_string_lossy();
    if cfg!(windows) { text.replace('\\', "/") } else { text.into_owned() }
}

/// What a relative path on this disk is called on record, or `None` if it is not UTF-8.
///
/// Programs on macOS write `é` as `e` and an accent, and the disk takes both for one name. It is
/// recorded as one character, as git commits it.
pub fn recorded_name(path: &Path) -> Option<Cow<'_, str>> {
    let text = path.to_str()?;
    Some(if cfg!(windows) {
        with_slashes(path).into()
    } else if cfg!(target_os = "macos") {
        text.nfc().collect()
    } else {
        text.into()
    })
}

/// A path that git has printed.
pub fn path_from_git(bytes: &[u8]) -> PathBuf {
    cfg_select! {
        unix => { <OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into() }
        windows => { String::from_utf8_lossy(bytes).into_owned().into() }
    }
}

/// Checks that a relative path from the record means the same here as where it was written. The
/// error says why it does not.
pub fn check_path(path: &str) -> Result<(), String> {
    if cfg!(windows) { path.split('/').try_for_each(check_windows_name) } else { Ok(()) }
}

fn check_windows_name(name: &str) -> Result<(), String> {
    let stem = name.split('.').next().unwrap_or(name).trim_end_matches(' ').to_ascii_uppercase();
    let port = ["COM", "LPT"].iter().find_map(|kind| stem.strip_prefix(kind)?.parse().ok());
    let is_device = ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"].contains(&stem.as_str())
        || matches!(port, Some('1'..='9' | '¹' | '²' | '³'));
    if let Some(bad) = name.chars().find(|it| *it < ' ' || r#"<>:"\|?*"#.contains(*it)) {
        Err(format!("Windows allows no {bad:?} in a name"))
    } else if name.ends_with(['.', ' ']) {
        Err("Windows drops a dot or a space at the end of a name".into())
    } else if is_device {
        Err(format!("Windows takes {stem} for a device"))
    } else {
        Ok(())
    }
}

/// Returns the first part of the way `inner` from `top` that reaches an entry with another name, as
/// `PDF` reaches `pdf` on a disk that does not keep case apart.
pub fn alias_in<'a>(top: &Path, inner: &'a Path) -> Option<&'a Path> {
    let is_alias = |way: &&Path| {
        let (path, Some(name)) = (top.join(way), way.file_name()) else { return false };
        let in_other_case = match name.to_ascii_uppercase() {
            upper if upper == name => name.to_ascii_lowercase(),
            upper => upper,
        };
        let is_name = |other: &OsStr| recorded_name(other.as_ref()) == recorded_name(name.as_ref());
        let is_listed = || {
            let entries = fs::read_dir(path.parent().unwrap_or(top)).into_iter().flatten();
            entries.flatten().any(|entry| is_name(&entry.file_name()))
        };
        // Listing is slow, and a disk that keeps case apart gives itself away at the first look.
        path.with_file_name(in_other_case).symlink_metadata().is_ok()
            && path.symlink_metadata().is_ok()
            && !is_listed()
    };
    inner.ancestors().filter(is_alias).last()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_means_something_else_on_windows_is_known() {
        let leaving = [r"..\x", "C:", "C:x", "a:stream", ".. ", "x.", "x ", "a?", "a\nb"];
        let devices = ["nul", "CON", "aux.md", "Aux .tar.gz", "com1", "LPT9.txt", "COM¹", "conin$"];
        for name in leaving.iter().chain(&devices) {
            assert!(check_windows_name(name).is_err(), "{name:?}");
        }
        for name in ["SKILL.md", ".env", "console.md", "com10", "com", "null", "a b", "é~1"] {
            assert_eq!(check_windows_name(name), Ok(()), "{name:?}");
        }
    }
}

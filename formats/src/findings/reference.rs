//! Where one skill refers to another.

use regex::Regex;

use crate::text::with_line_feeds;

/// Returns the first line of `text` that refers to the skill `name`: by a path through its folder, as
/// `plugin:name`, `/name` or `$name`, or as "the name skill". The bare word is no reference.
pub fn reference_to(name: &str, text: &str) -> Option<usize> {
    // Most texts do not hold the name at all, and need no pattern to be compiled.
    if name.is_empty() || !text.to_lowercase().contains(&name.to_lowercase()) {
        return None;
    }
    let name = regex::escape(name);
    let end = r"(?:$|[^\w./-]|\.(?:$|\W))";
    let forms = [
        format!(r"(?:\.\.|\bskills)[/\\]{name}(?:/|{end})"),
        format!(r"(?:^|[^\w.-]){name}/(?:SKILL\.md|scripts/|references/)"),
        format!(r#"(?:^|[\s`"'(\[*])(?:[/$@]?[a-z][\w-]*:|[/$]){name}{end}"#),
        format!(r#"(?i:(?:^|[^\w./-]){name}[`"'*]*\s+skill\b)"#),
        format!(r#"(?i:\bskill(?:\s+[`"]|\("?)){name}[`")]"#),
    ];
    let reference = Regex::new(&forms.join("|")).ok()?;
    with_line_feeds(text).lines().position(|line| reference.is_match(line)).map(|index| index + 1)
}

#[cfg(test)]
mod tests {
    use super::reference_to;

    #[test]
    fn a_reference_is_more_than_the_word() {
        for (line, is_reference) in [
            ("python ../pdf/scripts/x.py", true),
            ("See .claude/skills/pdf/ first", true),
            ("Use documents:pdf.", true),
            ("Run `/pdf` now", true),
            ("$pdf", true),
            ("the `pdf` skill", true),
            ("the PDF skill", true),
            ("Skill(pdf)", true),
            ("Make a pdf of a.pdf", false),
            ("application/pdf, https://a.test/pdf/1", false),
            ("../pdf-tools/x.py, ../pdf.md, /pdf-merge, $pdf_path, /pdf/1", false),
            ("the fill-pdf skill, pdf skills", false),
        ] {
            let text = format!("Title\r\n{line}\r\n");
            assert_eq!(reference_to("pdf", &text), is_reference.then_some(2), "{line}");
        }
    }
}

//! Markdown by its headings.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::sequence::{DiffTag, steps};
use crate::text::with_line_feeds;

/// The section name of the YAML block at the top of a file.
const FRONT_MATTER: &str = "front matter";

/// The headings that some text is under, outermost first. It is empty for the text before the first
/// heading.
pub type Trail = Vec<String>;

/// Splits Markdown into its sections, in order. A section's text leaves out its subsections.
pub fn sections(markdown: &str) -> Vec<(Trail, String)> {
    let markdown = with_line_feeds(markdown);
    let markdown = markdown.trim_start();
    let mut starts = vec![(0, Trail::new())];
    let mut open = Vec::new();
    let mut title = String::new();
    let mut depth = 0_usize;
    for (event, span) in
        Parser::new_ext(markdown, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).into_offset_iter()
    {
        match &event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
        match event {
            Event::Start(Tag::MetadataBlock(_)) if span.start == 0 => {
                starts = vec![(0, vec![FRONT_MATTER.to_owned()]), (span.end, Trail::new())];
            }
            Event::Start(Tag::Heading { .. }) => title.clear(),
            Event::Text(text) | Event::Code(text) => title += &text,
            // A heading inside a list or a quotation does not start a section.
            Event::End(TagEnd::Heading(level)) if depth == 0 => {
                open.retain(|(outer, _)| *outer < level);
                open.push((level, title.trim().to_owned()));
                starts.push((span.start, open.iter().map(|(_, title)| title.clone()).collect()));
            }
            _ => {}
        }
    }
    let ends: Vec<_> =
        starts.iter().skip(1).map(|(start, _)| *start).chain([markdown.len()]).collect();
    let texts = starts
        .into_iter()
        .zip(ends)
        .map(|((start, trail), end)| (trail, markdown[start..end].trim().to_owned()));
    texts.filter(|(_, text)| !text.is_empty()).collect()
}

/// The sections that were edited, added, removed or moved, each once.
pub fn changed_sections(old: &str, new: &str) -> Vec<Trail> {
    let (old, new) = (sections(old), sections(new));
    let mut changed = Vec::new();
    for op in steps(&old, &new, None).iter().filter(|op| op.tag() != DiffTag::Equal) {
        for (trail, _) in old[op.old_range()].iter().chain(&new[op.new_range()]) {
            if !changed.contains(trail) {
                changed.push(trail.clone());
            }
        }
    }
    changed
}

#[cfg(test)]
mod tests {
    use super::*;

    const SKILL: &str = "---\nname: a\n---\nIntro\n\n# Title\n\n## One\nx\n```sh\n# not a \
                         heading\n```\n\n### Inner\ny\n\nTwo\n---\nz\n";

    fn changed(from: &str, to: &str) -> Vec<String> {
        changed_sections(SKILL, &SKILL.replace(from, to))
            .iter()
            .map(|trail| trail.join(" > "))
            .collect()
    }

    #[test]
    fn an_edit_belongs_to_the_heading_above_it() {
        assert_eq!(changed("name: a", "name: b"), ["front matter"]);
        assert_eq!(changed("Intro", "Outro"), [""]);
        assert_eq!(changed("not a heading", "still none"), ["Title > One"]);
        assert_eq!(changed("y\n", "y\n\nmore\n\n\n"), ["Title > One > Inner"]);
        assert_eq!(changed("z", "z\n> ## quoted"), ["Title > Two"]);
        assert!(changed("\n", "\r\n").is_empty());
    }

    #[test]
    fn a_section_cannot_reach_beyond_itself_unseen() {
        assert_eq!(changed("y\n", "y\n## Added\n"), ["Title > Added"]);
        assert_eq!(changed("y\n", "y\n```\n"), ["Title > One > Inner", "Title > Two"]);
        assert_eq!(changed("y\n", "y\n<!--\n"), ["Title > One > Inner", "Title > Two"]);
    }
}

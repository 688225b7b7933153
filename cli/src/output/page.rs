//! Lines, tables and labelled fields, with nothing in them that a terminal would obey. The web page
//! lays the same blocks out as HTML.

use std::fmt::{self, Display};

use anstyle::{AnsiColor, Style};
pub(crate) use evoledger_formats::text::visible as escape;
use unicode_width::UnicodeWidthStr;

use crate::failure::Failure;

/// What a piece of text means, which decides its colour.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tone {
    Plain,
    Strong,
    Faint,
    Good,
    Notice,
    Bad,
    Accent,
}

impl Tone {
    pub(crate) fn of(self, text: impl Display) -> Span {
        Span { tone: self, text: escape(&text.to_string()).into_owned() }
    }

    fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Strong => Style::new().bold(),
            Self::Faint => Style::new().dimmed(),
            Self::Good => AnsiColor::Green.on_default(),
            Self::Notice => AnsiColor::Yellow.on_default(),
            Self::Bad => AnsiColor::Red.on_default(),
            Self::Accent => AnsiColor::Cyan.on_default(),
        }
    }
}

/// Text that has been made safe, and so stays on one line.
#[derive(Clone)]
pub(crate) struct Span {
    pub(crate) tone: Tone,
    pub(crate) text: String,
}

impl<T: Display> From<T> for Span {
    fn from(text: T) -> Self {
        Tone::Plain.of(text)
    }
}

pub(crate) enum Block {
    Line(Vec<Span>),
    Heading(Span),
    /// A label, and the lines of its value.
    Field(Span, Vec<Span>),
    /// A header, which may be empty, and rows.
    Table(Vec<Span>, Vec<Vec<Span>>),
}

/// Output that is being laid out.
#[derive(Default)]
pub(crate) struct Page(pub(crate) Vec<Block>);

impl Page {
    pub(crate) fn of(render: impl FnOnce(&mut Self)) -> Self {
        let mut page = Self::default();
        render(&mut page);
        page
    }

    pub(crate) fn line<S: Into<Span>>(&mut self, spans: impl IntoIterator<Item = S>) {
        self.0.push(Block::Line(spans.into_iter().map(Into::into).collect()));
    }

    pub(crate) fn blank(&mut self) {
        self.0.push(Block::Line(Vec::new()));
    }

    /// A line of guidance.
    pub(crate) fn note(&mut self, text: impl Display) {
        self.line([Tone::Faint.of(text)]);
    }

    pub(crate) fn heading(&mut self, text: &str) {
        self.0.push(Block::Heading(Tone::Strong.of(text)));
    }

    /// Adds a labelled value, unless the value is empty.
    pub(crate) fn field(&mut self, label: &str, tone: Tone, value: impl Display) {
        let lines: Vec<_> = value.to_string().lines().map(|line| tone.of(line)).collect();
        self.0.extend((!lines.is_empty()).then(|| Block::Field(label.into(), lines)));
    }

    /// Adds a table. A column that is empty in every row is left out.
    pub(crate) fn table<const N: usize>(
        &mut self,
        header: [&str; N],
        rows: impl IntoIterator<Item = [Span; N]>,
    ) {
        let rows: Vec<_> = rows.into_iter().collect();
        let used: Vec<_> =
            (0..N).filter(|&column| rows.iter().any(|row| !row[column].text.is_empty())).collect();
        let cells = |row: &[Span; N]| used.iter().map(|&column| row[column].clone()).collect();
        let is_titled = header.iter().any(|title| !title.is_empty());
        let header =
            if is_titled { cells(&header.map(|title| Tone::Faint.of(title))) } else { Vec::new() };
        self.0.push(Block::Table(header, rows.iter().map(cells).collect()));
    }

    pub(crate) fn failure(&mut self, failure: &Failure) {
        self.line([Tone::Bad.of("error: "), Span::from(&failure.message)]);
        failure.hint.lines().for_each(|hint| self.line([Tone::Accent.of("hint: "), hint.into()]));
    }
}

/// Lays the page out for a terminal, with colour.
impl Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|block| match block {
            Block::Line(spans) => write_line(f, spans),
            Block::Heading(text) => writeln!(f).and_then(|()| write_line(f, [text])),
            // Each line is indented, so that none can pass for another field.
            Block::Field(label, lines) => lines.iter().enumerate().try_for_each(|(index, line)| {
                let label = if index == 0 { label.text.as_str() } else { "" };
                write_line(f, [&Tone::Faint.of(format!("  {label:<11}")), line])
            }),
            Block::Table(header, rows) => {
                write_table(f, [header].into_iter().filter(|header| !header.is_empty()).chain(rows))
            }
        })
    }
}

fn write_line<'a>(
    f: &mut fmt::Formatter<'_>,
    spans: impl IntoIterator<Item = &'a Span>,
) -> fmt::Result {
    for Span { tone, text } in spans {
        let style = tone.style();
        write!(f, "{style}{text}{style:#}")?;
    }
    writeln!(f)
}

fn write_table<'a>(
    f: &mut fmt::Formatter<'_>,
    rows: impl Iterator<Item = &'a Vec<Span>>,
) -> fmt::Result {
    let mut rows: Vec<_> = rows.cloned().collect();
    rows.iter_mut().flatten().for_each(|cell| cell.text = cell.text.replace('\t', " "));
    let width =
        |column: usize| rows.iter().map(|row| row[column].text.width()).max().unwrap_or_default();
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    for row in &rows {
        let filled = row.iter().rposition(|cell| !cell.text.is_empty()).map_or(0, |last| last + 1);
        let padded = row[..filled].iter().enumerate().flat_map(|(column, cell)| {
            let gap = if column + 1 == filled { 0 } else { widths[column] - cell.text.width() + 2 };
            [cell.clone(), " ".repeat(gap).into()]
        });
        write_line(f, &padded.collect::<Vec<_>>())?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_by_width_on_screen_and_empty_ones_are_left_out() {
        let mut page = Page::default();
        page.table(
            ["", "", ""],
            [["表格", "", "x"], ["a", "", "y"], ["b", "", ""]].map(|row| row.map(Span::from)),
        );
        assert_eq!(page.to_string(), "表格  x\na     y\nb\n");
    }

    #[test]
    fn a_modifier_is_shown_unless_a_letter_or_an_emoji_needs_it() {
        for ordinary in ["⚠\u{fe0f}", "1\u{fe0f}\u{20e3}", "❤\u{fe0f}\u{200d}🔥", "می\u{200c}روم"]
        {
            assert_eq!(escape(ordinary), ordinary);
        }
        assert_eq!(escape("a\u{e0168}\u{3164}"), r"a\u{e0168}\u{3164}");
        assert_eq!(escape("⚠\u{fe0f}\u{fe01}"), "⚠\u{fe0f}\\u{fe01}");
    }

    #[test]
    fn nothing_in_a_text_reaches_the_terminal_as_a_command() {
        let hostile = "a\u{1b}[2J\r\n\u{9b}\u{202e}\u{e0041}é";
        assert_eq!(escape(hostile), r"a\u{1b}[2J\r\n\u{9b}\u{202e}\u{e0041}é");
    }
}

//! Rows and columns, whatever separates them and whatever stands above the header.

use csv_core::ReadFieldResult;
use evoledger_schemas::limits;
use serde_json::Value;

use crate::document::json_text;
use crate::error::{Error, Problem, Result};
use crate::text::bare_name;

/// How many rows may stand above the header.
const TITLE_ROWS: usize = 50;
/// A longer line is not taken for a header.
const HEADER_BYTES: usize = 1 << 20;

/// Stands in a cell for JSON's null.
const NULL: &str = "\0null";

/// One row.
pub struct Line {
    /// Where the row is in its file, such as "row 7".
    pub at: String,
    pub(crate) cells: Vec<String>,
}

impl Line {
    /// Returns the trimmed text in a column. It is empty if there is no such column or the cell is
    /// null.
    pub fn cell(&self, column: impl Into<Option<usize>>) -> &str {
        column
            .into()
            .and_then(|column| self.cells.get(column))
            .filter(|cell| *cell != NULL)
            .map_or("", |cell| cell.trim())
    }

    /// Whether a cell that reads as empty was written as null or NaN, not left out.
    pub(crate) fn is_null(&self, column: Option<usize>) -> bool {
        column.and_then(|column| self.cells.get(column)).is_some_and(|cell| cell == NULL)
    }
}

/// A header, and the rows under it that are not empty.
pub struct Grid {
    /// The headings of the columns, as they were typed.
    pub header: Vec<String>,
    /// The rows under the header, in order.
    pub lines: Vec<Line>,
}

impl Grid {
    /// Finds the first row that `is_header` accepts, under any usual separator.
    pub fn find(text: &str, is_header: impl Fn(&[String]) -> bool) -> Result<Option<Self>> {
        let mut start = 0;
        // A title is passed over as a line, since a stray quote in it would swallow the table.
        for (above, line) in text.split_inclusive('\n').take(TITLE_ROWS).enumerate() {
            for separator in b",;\t|".iter().copied().filter(|_| line.len() <= HEADER_BYTES) {
                let top = &text[start..text.floor_char_boundary(start + HEADER_BYTES)];
                let header = rows(top, separator, above).next().map(|row| row.cells);
                if let Some(header) =
                    header.filter(|header| !line.trim().is_empty() && is_header(header))
                {
                    require_room(1, widest_row(&text[start..], separator))?;
                    return Self::under(header, rows(&text[start..], separator, above).skip(1))
                        .map(Some);
                }
            }
            start += line.len();
        }
        Ok(None)
    }

    fn under(header: Vec<String>, rows: impl Iterator<Item = Line>) -> Result<Self> {
        let width =
            header.iter().rposition(|name| !name.trim().is_empty()).map_or(0, |last| last + 1);
        let names: Vec<_> = header.iter().map(|name| bare_name(name)).collect();
        let mut lines = Vec::new();
        for mut line in rows {
            // Skip empty rows, a Markdown table's rule, and a header that is repeated because files
            // were joined.
            let is_rule =
                line.cells.iter().all(|cell| cell.trim().chars().all(|c| matches!(c, '-' | ':')));
            if is_rule || line.cells.iter().map(|cell| bare_name(cell)).eq(names.iter().cloned()) {
                continue;
            } else if line.cells.iter().skip(width).any(|cell| !cell.trim().is_empty()) {
                let hint = "put quotes around a cell that holds the separator, such as \"0,5\"";
                return Err(Error::at(
                    &line.at,
                    format!("it has more cells than the header's {width}"),
                    hint,
                ));
            }
            line.cells.truncate(header.len());
            line.cells.shrink_to_fit();
            lines.push(line);
            require_room(lines.len(), header.len())?;
        }
        Ok(Self { header, lines })
    }

    /// Adds `count` rows made of JSON values, one for each column. A value that is a list gives its
    /// items to the rows in turn, and any other is the same in all of them.
    pub(crate) fn push_values(
        &mut self,
        at: &str,
        values: &[Option<&Value>],
        count: usize,
    ) -> Result<()> {
        for position in 0..count {
            let cell = |value: Option<&Value>| {
                let value = value?.as_array().map_or(value, |items| items.get(position))?;
                Some(if value.is_null() { NULL.to_owned() } else { json_text(value) })
            };
            let cells = values.iter().map(|value| cell(*value).unwrap_or_default()).collect();
            self.lines.push(Line { at: at.to_owned(), cells });
            require_room(self.lines.len(), self.header.len())?;
        }
        Ok(())
    }
}

fn require_room(rows: usize, columns: usize) -> Result<()> {
    let too_large = || {
        Error::new(
            Problem::TooLarge,
            format!("it is past the limit of {} cells", limits::TABLE_CELLS),
            "leave out the columns that are not needed, or split the run",
        )
    };
    (rows * columns <= limits::TABLE_CELLS).then_some(()).ok_or_else(too_large)
}

/// The most cells that any row has, up to one past the limit. Counting them takes no memory, whereas
/// reading a row takes some for each cell, however empty.
fn widest_row(text: &str, separator: u8) -> usize {
    let mut reader = csv_core::ReaderBuilder::new().delimiter(separator).build();
    let mut rest = text.as_bytes();
    let mut discarded = [0; 1024];
    let mut cells = 0;
    let mut widest = 0;
    while widest <= limits::TABLE_CELLS {
        let (result, read, _) = reader.read_field(rest, &mut discarded);
        rest = &rest[read..];
        match result {
            ReadFieldResult::Field { record_end } => {
                widest = widest.max(cells + 1);
                cells = if record_end { 0 } else { cells + 1 };
            }
            ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => {}
            ReadFieldResult::End => break,
        }
    }
    widest
}

fn rows(text: &str, separator: u8, above: usize) -> impl Iterator<Item = Line> {
    let mut builder = csv::ReaderBuilder::new();
    let reader =
        builder.has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes());
    reader.into_records().flatten().map(move |record| {
        // The reader gives the position before any blank lines that it passed over.
        let (line, byte) =
            record.position().map_or((1, 0), |at| (at.line() as usize, at.byte() as usize));
        let blank = text.bytes().skip(byte).take_while(|byte| *byte == b'\n').count();
        let unquote =
            |cell: &str| match cell.trim().strip_prefix('"').and_then(|c| c.strip_suffix('"')) {
                Some(inner) if cell.starts_with(' ') => inner.to_owned(),
                _ => cell.to_owned(),
            };
        Line {
            at: format!("row {}", above + line + blank),
            cells: record.iter().map(unquote).collect(),
        }
    })
}

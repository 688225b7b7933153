//! Rows and columns, whatever separates them and whatever stands above the header.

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
                let header = rows(&text[start..], separator, above).next().map(|row| row.cells);
                if let Some(header) =
                    header.filter(|header| !line.trim().is_empty() && is_header(header))
                {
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
        for line in rows {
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
            lines.push(line);
            require_room(lines.len(), header.len())?;
        }
        Ok(Self { header, lines })
    }

    /// Reads JSON objects as rows, or returns `None` if any value is not an object. An object that
    /// holds lists gives one row for each position in them.
    pub(crate) fn from_objects(objects: &[Value]) -> Result<Option<Self>> {
        let Some(objects) = objects.iter().map(Value::as_object).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let mut header: Vec<String> =
            objects.iter().flat_map(|object| object.keys().cloned()).collect();
        header.sort();
        header.dedup();
        let mut lines = Vec::new();
        for (number, object) in (1..).zip(objects) {
            let is_trials =
                |key: &str| !matches!(bare_name(key).as_str(), "tags" | "notes" | "metadata");
            let lists = object
                .iter()
                .filter(|(key, _)| is_trials(key))
                .filter_map(|(_, value)| value.as_array());
            for position in 0..lists.map(Vec::len).max().unwrap_or(1).max(1) {
                let cell = |key: &String| {
                    let value = object.get(key)?;
                    let value =
                        value.as_array().map_or(Some(value), |items| items.get(position))?;
                    Some(if value.is_null() { NULL.to_owned() } else { json_text(value) })
                };
                let cells = header.iter().map(|key| cell(key).unwrap_or_default()).collect();
                lines.push(Line { at: format!("item {number}"), cells });
                require_room(lines.len(), header.len())?;
            }
        }
        Ok(Some(Self { header, lines }))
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

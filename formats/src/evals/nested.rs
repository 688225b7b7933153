//! JSON that no known tool wrote: finding which of its objects are the rows of a plain table, and
//! which of their fields are its columns.

use std::collections::BTreeSet;

use serde_json::Value;

use super::columns::{self, is_arm_name, is_heading_for};
use super::table::{read_table, unknown_layout};
use super::{EvalFiles, Results};
use crate::error::{Error, Problem, Result};
use crate::table::{Field, Grid, Level, Tree};
use crate::text::bare_name;

/// The usual names of the list that holds the results.
pub(super) const LISTS: [&str; 4] = ["results", "cases", "rows", "data"];

/// The roles that a field of a parent may take unasked. A parent's score or cost is a summary of
/// its rows, so those are not among them.
const INHERITED: [&str; 7] =
    ["case", "arm", "model", "error", "slice", "critical", "deterministic"];

/// How many levels are tried, and how many paths a refusal lists.
const LEVELS_TRIED: usize = 100;
const PATHS_SHOWN: usize = 40;

/// Reads the outermost objects that have a case and a score. Lists further in, such as the
/// assertions of a trial, are its details.
pub(super) fn read_nested(values: &[Value], how: &EvalFiles) -> Result<Results> {
    let objects = if let [Value::Array(items)] = values { items } else { values };
    let tree = Tree::of(objects, is_arm_name);
    // The top of a file that is one object is tried last, since a score there is likely a summary.
    let rank = |level: &Level<'_>| {
        let is_whole_file = level.path.is_empty() && matches!(values, [Value::Object(_)]);

        (is_whole_file, level.path.len(), !has_usual_name(level))
    };
    let mut levels: Vec<_> = tree.levels.iter().collect();
    levels.sort_by_key(|level| rank(level));
    let mut layouts = levels
        .into_iter()
        .take(LEVELS_TRIED)
        .filter_map(|level| Layout::find(level, tree.fields(level), how));
    let layout = layouts.next().ok_or_else(|| no_layout(&tree, how))?;
    // A list such as `cases` inside a list of scored suites is as likely to be the results.
    let is_rival = |other: &Layout<'_>| {
        rank(other.level) == rank(layout.level)
            || (has_usual_name(other.level)
                && !has_usual_name(layout.level)
                && !layout.level.path.is_empty())
    };
    if let Some(other) = layouts
        .find(is_rival)
        .filter(|_| !how.column("score").is_some_and(|path| path.contains('.')))
    {
        let [first, second] = [&layout, &other].map(|layout| layout.level.path.join("."));
        return Err(Error::new(
            Problem::Ambiguous,
            format!("its results could be those in {first} or in {second}"),
            format!("pick one by the path of its score, as in --column score={second}.FIELD"),
        ));
    }
    let mut results = read_table(&layout.grid()?, &layout.how)?;
    // A name at the top of the file is that of the whole run, so it is no rival to a row's own.
    let outer_name = layout.inherited_field("case").map(|field| &layout.fields[field].path);
    if let Some(path) = outer_name.filter(|path| how.column("case").is_none() && path.contains('.'))
    {
        results.caveats.push(format!(
            "each item of {} was taken for a case; if {path} names the cases, say --column case={path}",
            layout.level.path.join(".")
        ));
    }
    Ok(results)
}

fn has_usual_name(level: &Level<'_>) -> bool {
    level.path.last().is_some_and(|key| LISTS.contains(key))
}

fn no_layout(tree: &Tree<'_>, how: &EvalFiles) -> Error {
    let mut paths: Vec<_> = tree.paths().take(PATHS_SHOWN + 1).collect();
    if paths.is_empty() {
        return unknown_layout();
    } else if let Some(last) = paths.get_mut(PATHS_SHOWN) {
        *last = "and more".into();
    }
    let named: Vec<_> = how.columns.iter().map(|(_, path)| path.as_str()).collect();
    let with =
        if named.is_empty() { String::new() } else { format!(" with {}", named.join(" and ")) };
    Error::new(
        Problem::UnknownLayout,
        format!("no list in it has a case and a score{with}; its paths are {}", paths.join(", ")),
        "name them with --column case=PATH --column score=PATH, and --column arm=PATH if the file \
         has both arms",
    )
}

/// One level of a file, seen as a table.
struct Layout<'a> {
    level: &'a Level<'a>,
    /// The fields that the rows have or inherit, the nearest first.
    fields: Vec<Field<'a>>,
    /// The heading of each field. It is empty for an inherited field that has no role.
    header: Vec<String>,
    /// The user's options, with a column named for each role that was settled here.
    how: EvalFiles,
}

impl<'a> Layout<'a> {
    /// Returns the layout of a level, unless it lacks a case, a score or a path that the user named.
    fn find(level: &'a Level<'a>, fields: Vec<Field<'a>>, how: &EvalFiles) -> Option<Self> {
        let own =
            |field: &Field<'_>| if field.above == 0 { field.keys.join(".") } else { String::new() };
        let header = fields.iter().map(own).collect();
        let mut layout =
            Self { level, fields, header, how: EvalFiles { columns: Vec::new(), ..how.clone() } };
        for (role, path) in &how.columns {
            layout.assign(role, layout.field_at(path)?);
        }
        if layout.lacks("arm")
            && !layout.has_arm_keys()
            && let Some(field) = layout.field_of_arm_names()
        {
            layout.assign("arm", field);
        }
        for role in ["case", "score", "error"] {
            if let Some(field) = layout.only_inner_field(role).filter(|_| layout.lacks(role)) {
                layout.assign(role, field);
            }
        }
        for role in INHERITED {
            let is_settled = !layout.lacks(role) || (role == "arm" && layout.has_arm_keys());
            if let Some(field) = layout.inherited_field(role).filter(|_| !is_settled) {
                layout.assign(role, field);
            }
        }
        columns::is_header(&layout.header, &layout.how).then_some(layout)
    }

    fn assign(&mut self, role: &str, field: usize) {
        if self.header[field].is_empty() {
            // The dot keeps a field at the top of the file apart from a row's own of that name.
            self.header[field] = format!("parent.{}", self.fields[field].path);
        }
        self.how.columns.push((role.to_owned(), self.header[field].clone()));
    }

    fn lacks(&self, role: &str) -> bool {
        columns::columns_for_role(&self.header, role, &self.how).is_empty()
    }

    fn has_arm_keys(&self) -> bool {
        self.level.rows.iter().any(|row| row.arm.is_some())
    }

    /// Returns the field with this path, or else the nearest whose path ends like it.
    fn field_at(&self, path: &str) -> Option<usize> {
        let parts = |path: &str| path.split('.').map(bare_name).collect::<Vec<_>>();
        let wanted = parts(path);
        let fields = || self.fields.iter().enumerate();
        let alike = fields().filter(|(_, field)| parts(&field.path).ends_with(&wanted));
        let found = fields()
            .find(|(_, field)| field.path == path)
            .or_else(|| alike.min_by_key(|(_, field)| (field.above, field.keys.len())));
        found.map(|(position, _)| position)
    }

    /// Returns the field whose every value is the usual name of an arm, whatever its key is. One
    /// with the same value throughout does not count, since it could be any sort of label.
    fn field_of_arm_names(&self) -> Option<usize> {
        self.fields.iter().position(|field| {
            let names = self.level.rows.iter().map(|row| {
                row.value(field).and_then(Value::as_str).filter(|name| is_arm_name(name))
            });
            names.collect::<Option<BTreeSet<_>>>().is_some_and(|names| names.len() > 1)
        })
    }

    /// Returns a field such as `grading.score`, if it is the only one in a row's inner objects that
    /// could have the role. What lies under the name of an arm belongs to that arm alone.
    fn only_inner_field(&self, role: &str) -> Option<usize> {
        let mut fitting = self.fields.iter().enumerate().filter(|(_, field)| {
            field.above == 0
                && !field.keys.iter().any(|key| is_arm_name(key))
                && matches!(field.keys, [_, .., last] if is_heading_for(last, role))
        });
        fitting.next().filter(|_| fitting.next().is_none()).map(|(position, _)| position)
    }

    /// Returns the nearest field of a parent that could have the role and has no other.
    fn inherited_field(&self, role: &str) -> Option<usize> {
        self.fields.iter().zip(&self.header).position(|(field, heading)| {
            heading.is_empty() && matches!(field.keys, [key] if is_heading_for(key, role))
        })
    }

    fn grid(&self) -> Result<Grid> {
        let of_roles = |roles: &mut dyn Iterator<Item = &str>| -> BTreeSet<usize> {
            roles
                .flat_map(|role| columns::columns_for_role(&self.header, role, &self.how))
                .collect()
        };
        // Inner objects can have any number of fields, so only those that have a role are kept.
        let used = of_roles(&mut columns::roles());
        let is_plain = |field: &Field<'_>| field.above == 0 && field.keys.len() == 1;
        let kept: Vec<_> = (0..self.fields.len())
            .filter(|column| used.contains(column) || is_plain(&self.fields[*column]))
            .collect();
        let scores = of_roles(&mut ["score", "incumbent", "candidate"].into_iter());
        let mut header: Vec<_> = kept.iter().map(|column| self.header[*column].clone()).collect();
        let adds_arm = self.has_arm_keys() && !header.iter().any(|heading| heading == "arm");
        header.extend(adds_arm.then(|| "arm".to_owned()));

        let mut grid = Grid { header, lines: Vec::new() };
        let list = self.level.path.join(".");
        for (number, row) in (1..).zip(&self.level.rows) {
            let at = if list.is_empty() {
                format!("item {number}")
            } else {
                format!("item {number} of {list}")
            };
            let value = |column: &usize| row.value(&self.fields[*column]);
            let arm = row.arm.map(Value::from);
            let mut values: Vec<_> = kept.iter().map(value).collect();
            values.extend(adds_arm.then_some(arm.as_ref()));
            // A list of scores is so many trials.
            let lists = scores.iter().filter_map(|column| value(column)?.as_array());
            grid.push_values(&at, &values, lists.map(Vec::len).max().unwrap_or(1).max(1))?;
        }
        Ok(grid)
    }
}

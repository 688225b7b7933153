//! Nested JSON as tables. Each list of objects is a level, whose rows can also see the fields of the
//! objects around them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use crate::text::bare_name;

/// Stands in a path for a key that is the name of an arm.
const ANY_ARM: &str = "*";

/// All the objects that lie at one path, such as `configs.results`.
#[derive(Default)]
pub(crate) struct Level<'a> {
    /// The keys that lead here from the top of the file.
    pub(crate) path: Vec<&'a str>,
    /// The position of the level whose objects hold this one's lists.
    parent: Option<usize>,
    /// The keys that lead from one of these objects to each of its values.
    fields: BTreeSet<Vec<&'a str>>,
    pub(crate) rows: Vec<Row<'a>>,
}

/// One object of a level.
#[derive(Clone, Default)]
pub(crate) struct Row<'a> {
    /// The objects around this one, from the outermost, and then the object itself.
    objects: Vec<&'a Value>,
    /// The arm, if a key on the way here names one, as in `{"baseline": [...]}`.
    pub(crate) arm: Option<&'a str>,
}

/// A value that the rows of a level have or inherit.
pub(crate) struct Field<'a> {
    /// The dotted path from the top of the file.
    pub(crate) path: String,
    /// The keys that lead to the value from the object that has it.
    pub(crate) keys: &'a [&'a str],
    /// How many levels above the row that object is.
    pub(crate) above: usize,
}

impl<'a> Row<'a> {
    /// Returns the row's value for a field. A field inside something that is null is null too.
    pub(crate) fn value(&self, field: &Field<'_>) -> Option<&'a Value> {
        let object = *self.objects.iter().rev().nth(field.above)?;
        let step = |value: &'a Value, key: &&str| {
            if value.is_null() { Some(value) } else { value.get(key) }
        };
        field.keys.iter().try_fold(object, step)
    }
}

/// The levels of a JSON file. The first holds the objects at the top.
pub(crate) struct Tree<'a> {
    pub(crate) levels: Vec<Level<'a>>,
    positions: BTreeMap<Vec<&'a str>, usize>,
    is_arm: fn(&str) -> bool,
}

impl<'a> Tree<'a> {
    /// Finds the levels in `values`. Lists whose paths differ only in a key that `is_arm` accepts
    /// make one level.
    pub(crate) fn of(values: &'a [Value], is_arm: fn(&str) -> bool) -> Self {
        let mut tree = Self { levels: vec![Level::default()], positions: BTreeMap::new(), is_arm };
        tree.add_rows(0, values, &Row::default());
        tree
    }

    /// Returns the fields of a level's rows: their own, then those of each level above.
    pub(crate) fn fields(&'a self, level: &'a Level<'a>) -> Vec<Field<'a>> {
        let chain = std::iter::successors(Some(level), |level| Some(&self.levels[level.parent?]));
        chain.enumerate().flat_map(|(above, level)| level.own_fields(above)).collect()
    }

    /// Returns the dotted path of every value in the file, the deepest levels first.
    pub(crate) fn paths(&self) -> impl Iterator<Item = String> {
        self.levels.iter().rev().flat_map(|level| level.own_fields(0)).map(|field| field.path)
    }

    fn add_rows(&mut self, level: usize, items: &'a [Value], around: &Row<'a>) {
        for item in items {
            let Some(object) = item.as_object() else { continue };
            let mut row = around.clone();
            row.objects.push(item);
            self.add_fields(level, object, &[], &row);
            self.levels[level].rows.push(row);
        }
    }

    fn add_fields(
        &mut self,
        level: usize,
        object: &'a Map<String, Value>,
        prefix: &[&'a str],
        row: &Row<'a>,
    ) {
        for (key, value) in object {
            let keys = [prefix, &[key.as_str()]].concat();
            match value {
                // An error is one value, however much detail it comes with.
                _ if bare_name(key).ends_with("error") => {}
                Value::Object(inner) => {
                    self.add_fields(level, inner, &keys, row);
                    continue;
                }
                Value::Array(items) if items.iter().any(Value::is_object) => {
                    self.add_list(level, items, &keys, row);
                    continue;
                }
                _ => {}
            }
            self.levels[level].fields.insert(keys);
        }
    }

    fn add_list(&mut self, parent: usize, items: &'a [Value], keys: &[&'a str], row: &Row<'a>) {
        let mut row = row.clone();
        let mut path = self.levels[parent].path.clone();
        for &key in keys {
            if (self.is_arm)(key) {
                row.arm = Some(key);
                path.push(ANY_ARM);
            } else {
                path.push(key);
            }
        }
        let level = *self.positions.entry(path.clone()).or_insert_with(|| {
            self.levels.push(Level { path, parent: Some(parent), ..Level::default() });
            self.levels.len() - 1
        });
        self.add_rows(level, items, &row);
    }
}

impl Level<'_> {
    fn own_fields(&self, above: usize) -> impl Iterator<Item = Field<'_>> {
        // A key that is null in one row and an object in another is no field of its own. In sorted
        // order, the fields inside it come straight after it.
        let next = self.fields.iter().skip(1).map(Some).chain([None]);
        let leaves = self
            .fields
            .iter()
            .zip(next)
            .filter(|(keys, next)| !next.is_some_and(|next| next.starts_with(keys)));
        leaves.map(move |(keys, _)| Field {
            path: [&self.path[..], keys].concat().join("."),
            keys,
            above,
        })
    }
}

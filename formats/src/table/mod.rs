//! Tables as people save them from a spreadsheet, or as eval tools write them.

mod cell;
mod grid;
mod tree;

pub use self::cell::{Reading, parse_score};
pub(crate) use self::cell::{parse_flag, parse_number, parse_slice};
pub use self::grid::{Grid, Line};
pub(crate) use self::tree::{Field, Level, Tree};

//! YAML and JSON, and the forms that people fill in with them.

mod form;
mod json;
mod yaml;

pub use self::form::{Field, Form, yaml_scalar};
pub use self::json::{json_text, json_values, weight};
pub(crate) use self::yaml::parse_yaml;

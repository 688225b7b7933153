//! Parsing YAML and JSON, and reading the result key by key as a form.

mod form;
mod json;
mod yaml;

pub use self::form::{Field, Form, yaml_scalar};
pub use self::json::{json_text, json_values, weight};
pub(crate) use self::yaml::parse_yaml;

//! Keeping secrets out of the ledger. What is signed can be erased, but never taken back from a clone.

mod files;
mod redact;
mod screen;
pub(crate) mod search;
mod stored;
mod tokens;
mod veil;

pub(crate) use files::{is_credentials_file, is_private_key};
pub(crate) use redact::{Redactor, without_tokens};
pub(crate) use veil::{unveiled, veiled};

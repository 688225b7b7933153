//! Finding tokens, credential files and given texts in bytes, and redacting tokens. The module also
//! escapes stored JSON, so that an agent's search does not turn up the answers to cases.

mod blobs;
mod files;
mod redact;
mod search;
mod tokens;
mod veil;

pub use self::blobs::{FoundToken, tokens_in_blob};
pub use self::files::{is_credentials_file, is_private_key};
pub use self::redact::{
    REDACTED, Redactor, redacted, secret_in_variable, without_credentials, without_tokens,
};
pub use self::search::{Hit, Needle};
pub use self::veil::veiled;

//! Fixed-size byte strings, spelled as lower-case hex.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::Invalid;
use crate::names::text_or_compact;

macro_rules! hex_type {
    ($(#[$doc:meta])* $name:ident, $len:literal, $what:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name([u8; $len]);

        impl $name {
            /// Wraps raw bytes.
            pub const fn from_bytes(bytes: [u8; $len]) -> Self {
                Self(bytes)
            }

            /// The raw bytes.
            pub const fn as_bytes(&self) -> &[u8; $len] {
                &self.0
            }

            /// The first 12 digits, for people to read.
            pub fn short(&self) -> String {
                hex::encode(&self.0[..6])
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&hex::encode(self.0))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({})", stringify!($name), self.short())
            }
        }

        impl FromStr for $name {
            type Err = Invalid;

            fn from_str(text: &str) -> Result<Self, Invalid> {
                let mut bytes = [0; $len];
                // Without an early exit, the check on case is done on many bytes at once.
                let is_misspelled =
                    text.bytes().fold(false, |found, b| found | matches!(b, b'A'..=b'Z' | b'x'));
                if text.len() != 2 * $len
                    || is_misspelled
                    || hex::decode_to_slice(text, &mut bytes).is_err()
                {
                    let why = format!("expected {} lower-case hex digits", 2 * $len);
                    return Err(Invalid::new($what, text, why));
                }
                Ok(Self(bytes))
            }
        }

        text_or_compact!($name);

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"type": "string", "pattern": format!("^[0-9a-f]{{{}}}$", 2 * $len)})
            }
        }
    };
}

hex_type!(
    /// BLAKE3 of a blob's bytes.
    BlobHash, 32, "blob hash"
);
hex_type!(
    /// BLAKE3 of a manifest: the identity of one version of a skill.
    VersionHash, 32, "version hash"
);
hex_type!(
    /// BLAKE3 of a salted piece of prose.
    ProseHash, 32, "prose hash"
);
hex_type!(
    /// BLAKE3 of a record's body as stored. The first record's is the ledger's id.
    RecordHash, 32, "record hash"
);
hex_type!(
    /// An Ed25519 public key.
    PublicKey, 32, "public key"
);
hex_type!(
    /// Random bytes that make a ledger, or a piece of prose, unlike any other.
    Nonce, 16, "nonce"
);
hex_type!(
    /// Names one request, so that a retry is not applied twice.
    RequestId, 16, "request id"
);

impl BlobHash {
    /// Hashes a blob.
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }
}

impl RecordHash {
    /// Hashes a record's body.
    pub fn of(body: &[u8]) -> Self {
        Self(blake3::hash(body).into())
    }
}

impl From<VersionHash> for BlobHash {
    fn from(version: VersionHash) -> Self {
        Self(version.0)
    }
}

impl From<ProseHash> for BlobHash {
    fn from(prose: ProseHash) -> Self {
        Self(prose.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hash_has_one_spelling() {
        let text = BlobHash::of(b"").to_string();
        assert_eq!(text, "af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262");
        assert_eq!(text.parse(), Ok(BlobHash::of(b"")));
        assert!(text.to_uppercase().parse::<BlobHash>().is_err());
        assert!(text[2..].parse::<BlobHash>().is_err());
    }
}

//! Checkpoints and the proofs that go with them, in the formats of C2SP: `signed-note`,
//! `tlog-checkpoint`, `tlog-proof`, and the request body of `tlog-witness`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use evoledger_schemas::{PublicKey, RecordHash};
use sha2::{Digest, Sha256};

use crate::line::is_signed;
use crate::merkle::Node;
use crate::{Error, Signer};

const ORIGIN: &str = "evoledger/";
const ED25519: u8 = 1;
const PROOF_HEADER: &str = "c2sp.org/tlog-proof@v1";

/// A signed statement of how many records a ledger has, and of what they are.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Checkpoint {
    /// The ledger's id.
    pub ledger: RecordHash,
    /// The number of records.
    pub size: u64,
    /// The root of the records' Merkle tree.
    pub root: Node,
    /// The signatures on the checkpoint. A witness may add its own.
    signatures: Vec<NoteSignature>,
}

/// One signature line of a signed note.
#[derive(Debug, Clone, PartialEq, Eq)]
struct NoteSignature {
    name: String,
    /// The key's four-byte id, followed by the signature.
    bytes: Vec<u8>,
}

/// A claim about a checkpoint, with what is needed to check it without the ledger.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Proof {
    /// What the proof shows.
    pub claim: Claim,
    /// The nodes of the tree that show it.
    pub nodes: Vec<Node>,
    /// The checkpoint that the claim is about.
    pub checkpoint: Checkpoint,
}

/// What a proof shows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Claim {
    /// The tree has a leaf.
    Includes {
        /// The leaf's index, from 0.
        index: u64,
        /// What is needed to work the leaf out. The checkpoint does not vouch for it.
        extra: Vec<u8>,
    },
    /// The tree extends the one of this size.
    Extends(u64),
}

fn parse_node(line: &str) -> Option<Node> {
    BASE64.decode(line).ok()?.try_into().ok()
}

fn parse_number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|number: &u64| number.to_string() == text)
}

impl Checkpoint {
    /// Makes a checkpoint and signs it.
    pub fn sign(ledger: RecordHash, size: u64, root: Node, signer: &Signer) -> Result<Self, Error> {
        let mut checkpoint = Self { ledger, size, root, signatures: Vec::new() };
        let signature = signer.sign_message(checkpoint.statement().as_bytes())?;
        let bytes = [&checkpoint.key_id(signer.public_key())[..], &signature].concat();
        checkpoint.signatures.push(NoteSignature { name: checkpoint.origin(), bytes });
        Ok(checkpoint)
    }

    /// Reads a checkpoint, without checking any signature. Line endings and surrounding space are
    /// ignored.
    pub fn parse(text: &str) -> Option<Self> {
        let mut lines = text.trim().lines().map(str::trim);
        let ledger = lines.next()?.strip_prefix(ORIGIN)?.parse().ok()?;
        let size = parse_number(lines.next()?).filter(|size| *size > 0)?;
        let root = parse_node(lines.next()?)?;
        lines.next().filter(|line| line.is_empty())?;
        let signature = |line: &str| {
            let (name, bytes) = line.strip_prefix("\u{2014} ")?.split_once(' ')?;
            Some(NoteSignature { name: name.to_owned(), bytes: BASE64.decode(bytes).ok()? })
        };
        let signatures: Vec<_> = lines.map(signature).collect::<Option<_>>()?;
        (1..=100).contains(&signatures.len()).then_some(Self { ledger, size, root, signatures })
    }

    /// The checkpoint's first line, which names the ledger. Every member signs under this name.
    pub fn origin(&self) -> String {
        format!("{ORIGIN}{}", self.ledger)
    }

    fn statement(&self) -> String {
        format!("{}\n{}\n{}\n", self.origin(), self.size, BASE64.encode(self.root))
    }

    fn key_id(&self, key: PublicKey) -> [u8; 4] {
        let hash = Sha256::new()
            .chain_update(self.origin())
            .chain_update([b'\n', ED25519])
            .chain_update(key.as_bytes())
            .finalize();
        [hash[0], hash[1], hash[2], hash[3]]
    }

    /// Whether the checkpoint has a valid signature by this key.
    pub fn is_signed_by(&self, key: PublicKey) -> bool {
        let own = self.signatures.iter().filter(|line| line.name == self.origin());
        let mut signatures = own.filter_map(|line| line.bytes.strip_prefix(&self.key_id(key)));
        signatures.any(|signature| is_signed(key, self.statement().as_bytes(), signature))
    }

    /// Writes a key in the form that other signed-note tools take.
    pub fn verifier_key(&self, key: PublicKey) -> String {
        format!(
            "{}+{}+{}",
            self.origin(),
            hex::encode(self.key_id(key)),
            BASE64.encode([&[ED25519], &key.as_bytes()[..]].concat())
        )
    }
}

impl std::fmt::Display for Checkpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "{}", self.statement())?;
        self.signatures.iter().try_for_each(|NoteSignature { name, bytes }| {
            writeln!(f, "\u{2014} {name} {}", BASE64.encode(bytes))
        })
    }
}

impl Proof {
    /// Reads a proof, without checking it.
    pub fn parse(text: &str) -> Option<Self> {
        let mut lines = text.trim().lines().map(str::trim);
        let claim = match lines.next()? {
            PROOF_HEADER => {
                let extra = BASE64.decode(lines.next()?.strip_prefix("extra ")?).ok()?;
                Claim::Includes {
                    index: parse_number(lines.next()?.strip_prefix("index ")?)?,
                    extra,
                }
            }
            line => Claim::Extends(parse_number(line.strip_prefix("old ")?)?),
        };
        let nodes = lines
            .by_ref()
            .take_while(|line| !line.is_empty())
            .map(parse_node)
            .collect::<Option<_>>()?;
        Some(Self {
            claim,
            nodes,
            checkpoint: Checkpoint::parse(&lines.collect::<Vec<_>>().join("\n"))?,
        })
    }
}

impl std::fmt::Display for Proof {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.claim {
            Claim::Includes { index, extra } => {
                writeln!(f, "{PROOF_HEADER}\nextra {}\nindex {index}", BASE64.encode(extra))?
            }
            Claim::Extends(size) => writeln!(f, "old {size}")?,
        }
        self.nodes.iter().try_for_each(|node| writeln!(f, "{}", BASE64.encode(node)))?;
        write!(f, "\n{}", self.checkpoint)
    }
}

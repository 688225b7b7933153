use std::fs;

use evoledger_schemas::{BlobHash, Channel, RequestId, Timestamp, limits};
use tempfile::TempDir;

use super::*;
use crate::{Appended, BlobFault, Durability, FileStore, Signer, read_blob};

struct Log {
    dir: TempDir,
    store: FileStore,
    signer: Signer,
    nonce: u8,
}

impl Log {
    fn with_records(count: usize, nonce: u8) -> Self {
        let dir = TempDir::new().unwrap();
        let store = FileStore::new(dir.path(), Durability::Unsynced);
        store.create().unwrap();
        let log = Self { dir, store, signer: Signer::from_seed(&[7; 32]), nonce };
        for _ in 0..count {
            log.append();
        }
        log
    }

    fn body(&self, head: Option<Cursor>) -> Body {
        Body {
            format: FORMAT,
            nonce: head.is_none().then_some(Nonce::from_bytes([self.nonce; 16])),
            ledger: head.map(|head| head.ledger),
            seq: next_seq(head.as_ref()),
            prev: head.map(|head| head.hash),
            at: Timestamp::from_millis(0),
            actor: "example".parse().unwrap(),
            key: self.signer.public_key(),
            channel: Channel::Script,
            request: RequestId::from_bytes([0; 16]),
            events: Vec::new(),
        }
    }

    fn append(&self) -> Appended {
        let _lock = self.store.lock().unwrap();
        let (head, _) = self.read().unwrap();
        self.store.append(head.as_ref(), &[self.signer.sign(&self.body(head)).unwrap()]).unwrap()
    }

    /// Appends the next body as `edit` returns it, with `extra_fields` at the start of its JSON.
    fn append_edited(&self, edit: impl Fn(Body) -> Body, extra_fields: &str) {
        let (head, _) = self.read().unwrap();
        let json = serde_json::to_string(&edit(self.body(head))).unwrap();
        let json = json.replacen('{', &format!("{{{extra_fields}"), 1);
        let record = self.signer.sign_bytes(json.as_bytes()).unwrap();
        self.store.append(head.as_ref(), &[record]).unwrap();
    }

    fn read(&self) -> Result<(Option<Cursor>, End), Error> {
        let mut head = None;
        let end = walk::<Error>(&self.store, None, |record| {
            head = Some(record.cursor);
            Ok(())
        })?;
        Ok((head, end))
    }

    fn length_and_end(&self) -> (u64, End) {
        let (head, end) = self.read().unwrap();
        (head.map_or(0, |head| head.seq.0), end)
    }

    fn fault(&self) -> (u64, Fault) {
        match self.read() {
            Err(Error::Broken { seq, fault }) => (seq.0, fault),
            Ok((head, End::Altered(fault))) => (next_seq(head.as_ref()).0, fault),
            other => panic!("the log passed: {other:?}"),
        }
    }

    fn bytes(&self) -> Vec<u8> {
        fs::read(self.dir.path().join("log.jsonl")).unwrap()
    }

    fn lines(&self) -> Vec<Vec<u8>> {
        self.bytes().split_inclusive(|byte| *byte == b'\n').map(Vec::from).collect()
    }

    fn overwrite(&self, bytes: &[u8]) {
        fs::write(self.dir.path().join("log.jsonl"), bytes).unwrap();
    }
}

#[test]
fn changing_any_byte_fails_at_its_record() {
    let log = Log::with_records(3, 1);
    let original = log.bytes();
    // 0x20 turns a hex digit into its capital, which decodes to the same bytes.
    for flip in [0x01, 0x20] {
        for at in 0..original.len() {
            let mut changed = original.clone();
            changed[at] ^= flip;
            log.overwrite(&changed);
            let seq = 1 + original[..at].iter().filter(|byte| **byte == b'\n').count() as u64;
            assert_eq!(log.fault().0, seq, "byte {at}");
        }
    }
}

#[test]
fn a_record_that_is_removed_swapped_repeated_or_foreign_is_named() {
    let log = Log::with_records(4, 1);
    let mut lines = log.lines();
    lines.push(Log::with_records(2, 2).lines().remove(1));
    for (order, expected) in [
        (&[0, 2, 3][..], (2, Fault::Gap(Seq(3)))),
        (&[1, 2, 3], (1, Fault::Gap(Seq(2)))),
        (&[0, 2, 1, 3], (2, Fault::Gap(Seq(3)))),
        (&[0, 1, 1, 2, 3], (3, Fault::Repeated(Seq(2)))),
        (&[0, 4, 2, 3], (2, Fault::WrongLedger)),
    ] {
        log.overwrite(&order.iter().flat_map(|i| lines[*i].clone()).collect::<Vec<_>>());
        assert_eq!(log.fault(), expected);
    }
}

#[test]
fn a_record_rewritten_by_its_signer_breaks_the_next_link() {
    let log = Log::with_records(1, 1);
    let mut body = log.body(log.read().unwrap().0);
    body.channel = Channel::Ci;
    log.append();
    log.append();
    let mut lines = log.lines();
    lines[1] = [log.signer.sign(&body).unwrap().line(), b"\n"].concat();
    log.overwrite(&lines.concat());
    assert_eq!(log.fault(), (3, Fault::WrongPrevious));
}

#[test]
fn a_last_record_cut_at_any_byte_is_an_interrupted_write() {
    let log = Log::with_records(2, 1);
    let whole = log.bytes();
    let first = log.lines()[0].len();
    for cut in first + 1..whole.len() - 1 {
        log.overwrite(&whole[..cut]);
        assert_eq!(log.length_and_end(), (1, End::Interrupted), "cut at {cut}");
        let kept = log.append().set_aside.unwrap();
        assert_eq!(fs::read(kept).unwrap(), &whole[first..cut]);
        assert_eq!(log.bytes(), whole);
    }
}

#[test]
fn a_whole_record_counts_without_its_line_feed() {
    let log = Log::with_records(2, 1);
    log.overwrite(log.bytes().trim_ascii_end());
    assert_eq!(log.length_and_end(), (2, End::Clean));
    let appended = log.append();
    assert_eq!(appended.set_aside, None);
    assert_eq!(log.length_and_end(), (3, End::Clean));
    assert_eq!(log.read().unwrap().0.unwrap().offset, appended.offset);
}

#[test]
fn damage_by_git_or_an_editor_is_named_as_such() {
    let log = Log::with_records(2, 1);
    let lines = log.lines();
    log.overwrite(&[&lines[0][..], b"<<<<<<< HEAD\n", &lines[1]].concat());
    assert_eq!(log.fault(), (2, Fault::ConflictMarker));
    log.overwrite(&[lines[0].trim_ascii_end(), b"\r\n"].concat());
    assert_eq!(log.fault(), (1, Fault::CarriageReturn));
    log.overwrite(&[&lines[0][..], &vec![b'x'; limits::RECORD_BYTES as usize + 1]].concat());
    assert_eq!(log.fault(), (2, Fault::TooLong));
}

#[test]
fn every_format_up_to_ours_is_read_and_a_later_one_is_still_checked_as_a_chain() {
    let log = Log::with_records(0, 1);
    for format in 1..=FORMAT + 1 {
        log.append_edited(|body| Body { format, ..body }, "");
    }
    log.append_edited(|body| Body { format: FORMAT + 1, ..body }, r#""novelty":[],"#);
    let mut formats = Vec::new();
    let end = walk::<Error>(&log.store, None, |record| {
        formats.push(record.body.map(|body| body.format));
        Ok(())
    });
    assert_eq!(end.unwrap(), End::Clean);
    assert_eq!(formats, Vec::from_iter((1..=FORMAT).map(Ok).chain([Err(FORMAT + 1); 2])));
}

#[test]
fn format_0_and_an_unknown_field_in_a_known_format_are_malformed() {
    let with_unknown_field = (1..=FORMAT).map(|format| (format, r#""novelty":[],"#));
    for (format, extra_fields) in with_unknown_field.chain([(0, "")]) {
        let log = Log::with_records(1, 1);
        log.append_edited(|body| Body { format, ..body }, extra_fields);
        assert!(matches!(log.fault(), (2, Fault::Malformed(_))), "format {format}");
    }
}

#[test]
fn an_append_at_an_old_head_is_refused() {
    let log = Log::with_records(1, 1);
    let head = log.read().unwrap().0;
    log.append();
    let record = log.signer.sign(&log.body(head)).unwrap();
    assert!(matches!(log.store.append(head.as_ref(), &[record]), Err(Error::HeadMoved)));
    assert_eq!(log.length_and_end(), (2, End::Clean));
}

#[test]
fn threads_that_append_at_once_make_one_chain() {
    let log = Log::with_records(1, 1);
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..5).for_each(|_| drop(log.append())));
        }
    });
    assert_eq!(log.length_and_end(), (41, End::Clean));
}

#[test]
fn a_damaged_blob_is_noticed_and_mended_by_the_right_bytes() {
    let log = Log::with_records(0, 1);
    let bytes = b"content".to_vec();
    let hash = BlobHash::of(b"content");
    let fault = || match read_blob(&log.store, hash) {
        Err(Error::Blob { fault, .. }) => Some(fault),
        other => other.map(|_| None).unwrap(),
    };
    assert_eq!(fault(), Some(BlobFault::Missing));
    log.store.put_blobs(std::slice::from_ref(&bytes)).unwrap();
    assert_eq!((fault(), log.store.list_blobs().unwrap()), (None, vec![hash]));

    let digits = hash.to_string();
    fs::write(log.dir.path().join("blobs").join(&digits[..2]).join(&digits[2..]), "other").unwrap();
    assert_eq!(fault(), Some(BlobFault::Altered));
    log.store.put_blobs(&[bytes]).unwrap();
    assert_eq!(fault(), None);
}

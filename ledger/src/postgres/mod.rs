//! A ledger in PostgreSQL: the same lines and blobs as in a directory, and trusted no more.

mod address;
mod connection;
mod tls;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use address::{Address, without_passwords};
use evoledger_schemas::{BlobHash, Seq, limits};
use tokio_postgres::Row;
use tokio_postgres::types::{FromSql, Type};

use self::connection::{Connection, Parameter};
use crate::{
    Appended, BlobFault, Cursor, DatabaseFault, Error, Fault, Line, Lock, Offset, Signed, Store,
    holds,
};

const TABLES_VERSION: i32 = 1;
/// The number is "evol" in ASCII, and sets our advisory locks apart.
const CREATE: &str = "DO $$ BEGIN
    PERFORM pg_advisory_xact_lock(1702260588, 0);
    IF to_regclass('evoledger_head') IS NULL THEN
        CREATE TABLE evoledger_head (only_row boolean PRIMARY KEY CHECK (only_row), version \
                      integer NOT NULL, seq bigint NOT NULL);
        CREATE TABLE evoledger_records (seq bigint PRIMARY KEY CHECK (seq > 0), line bytea NOT \
                      NULL);
        CREATE TABLE evoledger_blobs (hash bytea PRIMARY KEY, bytes bytea NOT NULL);
        INSERT INTO evoledger_head VALUES (true, 1, 0);
    END IF;
END $$";
/// The queue that writers wait in. It only saves them from signing in vain: an append is safe without it.
const LOCK: &str = "SELECT pg_advisory_lock(1702260588, 'evoledger_head'::regclass::oid::integer)";
/// One statement, so all or nothing. It holds the head's row, and fails if any of the positions is taken.
const APPEND: &str = "WITH head AS (UPDATE evoledger_head SET seq = $1 + cardinality($2) \
                      RETURNING seq)
    INSERT INTO evoledger_records SELECT $1 + number, line FROM head, unnest($2) WITH ORDINALITY \
                      AS new (line, number)";
/// Rows until they come to 8 MiB, and no more of any one than the limit allows.
const READ: &str = "SELECT seq, substring(line FOR $3::integer) FROM (
        SELECT seq, line, sum(octet_length(line)) OVER (ORDER BY seq) - octet_length(line) AS \
                    before
        FROM (SELECT seq, line FROM evoledger_records WHERE seq > $1 ORDER BY seq LIMIT $2) AS page
    ) AS sized WHERE before < 8388608 ORDER BY seq";
/// Gives the addresses at which other bytes are stored already.
const PUT: &str = "WITH new AS (SELECT * FROM unnest($1, $2) AS new (hash, bytes)),
    stored AS (INSERT INTO evoledger_blobs SELECT * FROM new ON CONFLICT DO NOTHING)
    SELECT hash FROM new JOIN evoledger_blobs AS old USING (hash) WHERE old.bytes <> new.bytes";
const DELETE: &str = "DELETE FROM evoledger_blobs WHERE hash = ANY($1)";

/// The PostgreSQL ledger. It connects when it is first used.
pub struct PostgresStore {
    connection: Arc<Connection>,
    is_version_known: AtomicBool,
}

fn number(value: u64) -> Parameter {
    (Box::new(i64::try_from(value).unwrap_or(i64::MAX)), Type::INT8)
}

fn byte_strings<T: AsRef<[u8]>>(all: impl IntoIterator<Item = T>) -> Parameter {
    (
        Box::new(all.into_iter().map(|bytes| bytes.as_ref().to_vec()).collect::<Vec<_>>()),
        Type::BYTEA_ARRAY,
    )
}

struct Held(Arc<Connection>);

impl Drop for Held {
    fn drop(&mut self) {
        self.0.if_connected("SELECT pg_advisory_unlock_all()");
    }
}

impl PostgresStore {
    /// The ledger in the current schema of the database at `address`.
    pub fn new(address: Address) -> Self {
        Self { connection: Arc::new(Connection::new(address)), is_version_known: false.into() }
    }

    fn query(&self, sql: &'static str, parameters: Vec<Parameter>) -> Result<Vec<Row>, Error> {
        if !self.is_version_known.load(Ordering::Relaxed) {
            let rows = self.connection.query("SELECT version FROM evoledger_head", Vec::new())?;
            match self.column::<i32>(&rows)?[..] {
                [TABLES_VERSION] => self.is_version_known.store(true, Ordering::Relaxed),
                [later] if later > TABLES_VERSION => {
                    return Err(self.connection.failure((
                        DatabaseFault::LaterVersion,
                        format!("its tables are of version {later}"),
                    )));
                }
                _ => return Err(self.altered()),
            }
        }
        self.connection.query(sql, parameters)
    }

    fn altered(&self) -> Error {
        self.connection
            .failure((DatabaseFault::Other, "its tables are not as evoledger made them".into()))
    }

    fn column<'a, T: FromSql<'a>>(&self, rows: &'a [Row]) -> Result<Vec<T>, Error> {
        rows.iter().map(|row| row.try_get(0).map_err(|_| self.altered())).collect()
    }

    /// A line's offset is its row's `seq`, less one.
    fn page(&self, offset: Offset, rows: u64) -> Result<VecDeque<Line>, Error> {
        let rows = self
            .query(READ, vec![number(offset.0), number(rows), number(limits::RECORD_BYTES + 1)])?;
        let mut lines = VecDeque::new();
        for (at, row) in (offset.0..).zip(&rows) {
            let (seq, bytes): (i64, _) =
                row.try_get(0).ok().zip(row.try_get(1).ok()).ok_or_else(|| self.altered())?;
            match Seq(seq.unsigned_abs()) {
                seq if seq.0 == at + 1 => {
                    lines.push_back(Line { offset: Offset(at), bytes, terminated: true })
                }
                seq if lines.is_empty() => {
                    return Err(Error::Broken { seq: Seq(at + 1), fault: Fault::Gap(seq) });
                }
                _ => break,
            }
        }
        Ok(lines)
    }

    fn hashes(&self, rows: &[Row]) -> Result<Vec<BlobHash>, Error> {
        Ok(self
            .column::<&[u8]>(rows)?
            .into_iter()
            .filter_map(|hash| hash.try_into().ok().map(BlobHash::from_bytes))
            .collect())
    }
}

impl Store for PostgresStore {
    fn create(&self) -> Result<(), Error> {
        self.connection.query(CREATE, Vec::new()).map(drop)
    }

    fn lock(&self) -> Result<Lock, Error> {
        self.query(LOCK, Vec::new())?;
        Ok(Box::new(Held(Arc::clone(&self.connection))))
    }

    fn read(
        &self,
        offset: Offset,
    ) -> Result<Box<dyn Iterator<Item = Result<Line, Error>> + '_>, Error> {
        // Most reads want one line or the last few, and the rest want them all.
        let (mut next, mut rows, mut page) = (Some(offset), 2, VecDeque::new());
        Ok(Box::new(std::iter::from_fn(move || {
            if page.is_empty() {
                page = match self.page(next.take()?, rows) {
                    Ok(page) => page,
                    Err(error) => return Some(Err(error)),
                };
                (next, rows) =
                    (page.back().map(|last| Offset(last.offset.0 + 1)), (rows * 32).min(2048));
            }
            page.pop_front().map(Ok)
        })))
    }

    fn stamp(&self) -> Result<String, Error> {
        Ok(String::new())
    }

    fn size(&self) -> Result<u64, Error> {
        let rows = self.query("SELECT coalesce(max(seq), 0) FROM evoledger_records", Vec::new())?;
        Ok(self.column::<i64>(&rows)?.first().map_or(0, |last| last.unsigned_abs()))
    }

    fn append(&self, head: Option<&Cursor>, records: &[Signed]) -> Result<Appended, Error> {
        if !head.map_or(Ok(true), |head| holds(self, head))? {
            return Err(Error::HeadMoved);
        }
        let first = Offset(head.map_or(0, |head| head.offset.0 + 1));
        let appended = self
            .query(APPEND, vec![number(first.0), byte_strings(records.iter().map(Signed::line))]);
        if let Err(Error::Database(DatabaseFault::Other, _)) = &appended {
            // If a reply was lost and the statement sent again, it is our own lines that are in the way.
            let there = self.read(first)?.take(records.len()).collect::<Result<Vec<_>, _>>()?;
            if there.iter().map(|line| &line.bytes[..]).ne(records.iter().map(Signed::line)) {
                return Err(appended
                    .err()
                    .filter(|_| there.is_empty())
                    .unwrap_or(Error::HeadMoved));
            }
        } else {
            appended?;
        }
        Ok(Appended {
            offset: Offset(first.0 + (records.len() as u64).saturating_sub(1)),
            set_aside: None,
        })
    }

    fn displace(&self, head: &Cursor, line: &[u8]) -> Result<(), Error> {
        let sql = "DELETE FROM evoledger_records WHERE seq > $1 AND line = ANY($2)";
        self.query(sql, vec![number(head.offset.0 + 1), byte_strings([line])]).map(drop)
    }

    fn put_blobs(&self, blobs: &[Vec<u8>]) -> Result<(), Error> {
        let put = || {
            let hashes = byte_strings(blobs.iter().map(|bytes| *BlobHash::of(bytes).as_bytes()));
            self.hashes(&self.query(PUT, vec![hashes, byte_strings(blobs)])?)
        };
        let damaged = put()?;
        let Some(&hash) = damaged.first() else { return Ok(()) };
        // The right content mends a damaged blob, if this role may.
        self.destroy(&damaged).map_err(|_| Error::Blob { hash, fault: BlobFault::Altered })?;
        put().map(drop)
    }

    fn destroy(&self, blobs: &[BlobHash]) -> Result<(), Error> {
        let hashes = || vec![byte_strings(blobs.iter().map(BlobHash::as_bytes))];
        // Every machine carries an erasure out, and most of their roles may not delete.
        if blobs.is_empty()
            || !self
                .query("SELECT FROM evoledger_blobs WHERE hash = ANY($1) LIMIT 1", hashes())?
                .is_empty()
        {
            self.query(DELETE, hashes())?;
        }
        Ok(())
    }

    fn get_blob(&self, hash: BlobHash) -> Result<Option<Vec<u8>>, Error> {
        let sql =
            "SELECT substring(bytes FOR $2::integer) FROM evoledger_blobs WHERE hash = ANY($1)";
        Ok(self
            .column(&self.query(
                sql,
                vec![byte_strings([hash.as_bytes()]), number(limits::FILE_BYTES + 1)],
            )?)?
            .pop())
    }

    fn peek_blobs(&self, hashes: &[BlobHash], visit: &mut dyn FnMut(usize, &[u8])) {
        let sql = "SELECT hash || substring(bytes FOR $2::integer) FROM evoledger_blobs WHERE \
                   hash = ANY($1)";
        let wanted = byte_strings(hashes.iter().map(BlobHash::as_bytes));
        let rows = self.query(sql, vec![wanted, number(crate::store::PEEK_BYTES as u64)]);
        for row in rows.and_then(|rows| self.column::<Vec<u8>>(&rows)).unwrap_or_default() {
            if let Some((hash, bytes)) = row.split_first_chunk()
                && let Some(index) = hashes.iter().position(|wanted| wanted.as_bytes() == hash)
            {
                visit(index, bytes);
            }
        }
    }

    fn blobs_starting(&self, first: u8) -> Result<Vec<BlobHash>, Error> {
        let ends = byte_strings([vec![first], [&[first], &[0xff; 32][..]].concat()]);
        self.hashes(&self.query(
            "SELECT hash FROM evoledger_blobs WHERE hash BETWEEN $1[1] AND $1[2]",
            vec![ends],
        )?)
    }
}

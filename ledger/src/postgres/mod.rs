//! A ledger in PostgreSQL: the same lines and blobs as in a directory, and trusted no more.

mod address;
mod connection;
mod tls;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use address::Address;
use evoledger_schemas::{BlobHash, Seq, limits};
use tokio_postgres::Row;
use tokio_postgres::types::{FromSql, Type};

use self::connection::{Connection, Effect, Parameter};
use crate::{
    Appended, BlobFault, Cursor, DatabaseFault, Error, Fault, Line, Lock, Offset, Signed, Store,
    holds, layout,
};

/// Makes the tables unless they exist. The lock's number is "evol" in ASCII, which sets our
/// advisory locks apart from other programs'.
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
/// Reads the layout's version, and which schema the tables were found in.
const LAYOUT: &str = "SELECT version, nspname::text AS found, current_schema()::text AS current,
        current_user::text AS user
    FROM evoledger_head, pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE pg_class.oid = 'evoledger_head'::regclass";
/// Makes writers queue. This only saves them from signing in vain: an append is safe without it.
const LOCK: &str = "SELECT pg_advisory_lock(1702260588, 'evoledger_head'::regclass::oid::integer)";
/// Appends lines in one statement, so that all are stored or none. It locks the head's row, and
/// fails if any of the positions is taken.
const APPEND: &str = "WITH head AS (UPDATE evoledger_head SET seq = $1 + cardinality($2) \
                      RETURNING seq)
    INSERT INTO evoledger_records SELECT $1 + number, line FROM head, unnest($2) WITH ORDINALITY \
                      AS new (line, number)";
/// Reads rows until they come to 8 MiB, and no more of any one row than the limit allows.
const READ: &str = "SELECT seq, substring(line FOR $3::integer) FROM (
        SELECT seq, line, sum(octet_length(line)) OVER (ORDER BY seq) - octet_length(line) AS \
                    before
        FROM (SELECT seq, line FROM evoledger_records WHERE seq > $1 ORDER BY seq LIMIT $2) AS page
    ) AS sized WHERE before < 8388608 ORDER BY seq";
/// Stores blobs, and returns the hashes under which different bytes are stored already.
const PUT: &str = "WITH new AS (SELECT * FROM unnest($1, $2) AS new (hash, bytes)),
    stored AS (INSERT INTO evoledger_blobs SELECT * FROM new ON CONFLICT DO NOTHING)
    SELECT hash FROM new JOIN evoledger_blobs AS old USING (hash) WHERE old.bytes <> new.bytes";
const DELETE: &str = "DELETE FROM evoledger_blobs WHERE hash = ANY($1)";

/// A ledger in a PostgreSQL database. It connects when it is first used.
pub struct PostgresStore {
    connection: Arc<Connection>,
    /// Whether the layout was a supported one when it was last read.
    is_layout_checked: AtomicBool,
}

fn number(value: u64) -> Parameter {
    Parameter { value: Box::new(i64::try_from(value).unwrap_or(i64::MAX)), sql_type: Type::INT8 }
}

fn byte_strings<T: AsRef<[u8]>>(all: impl IntoIterator<Item = T>) -> Parameter {
    let values: Vec<_> = all.into_iter().map(|bytes| bytes.as_ref().to_vec()).collect();
    Parameter { value: Box::new(values), sql_type: Type::BYTEA_ARRAY }
}

/// The writers' lock, which is released when this is dropped.
struct AdvisoryLock(Arc<Connection>);

impl Drop for AdvisoryLock {
    fn drop(&mut self) {
        self.0.unlock();
    }
}

impl PostgresStore {
    /// The ledger in the current schema of the database at `address`.
    pub fn new(address: Address) -> Self {
        Self { connection: Arc::new(Connection::new(address)), is_layout_checked: false.into() }
    }

    /// Runs a statement, once the tables are known to have a supported layout.
    fn run(
        &self,
        effect: Effect,
        sql: &'static str,
        parameters: Vec<Parameter>,
    ) -> Result<Vec<Row>, Error> {
        if !self.is_layout_checked.load(Ordering::Relaxed) {
            self.recheck_layout()?;
        }
        self.connection.query(effect, sql, parameters)
    }

    fn query(&self, sql: &'static str, parameters: Vec<Parameter>) -> Result<Vec<Row>, Error> {
        self.run(Effect::Reads, sql, parameters)
    }

    fn write(&self, sql: &'static str, parameters: Vec<Parameter>) -> Result<Vec<Row>, Error> {
        self.run(Effect::Writes, sql, parameters)
    }

    /// Reads the layout afresh, since a later release may have changed it while this store was
    /// open.
    fn recheck_layout(&self) -> Result<(), Error> {
        let rows = self.connection.query(Effect::Reads, LAYOUT, Vec::new())?;
        rows.first().map_or(Ok(()), |row| self.require_current_schema(row))?;
        let checked = match self.column::<i32>(&rows)?[..] {
            [version] if version >= 1 => {
                layout::require_supported(version.unsigned_abs().into(), self.connection.address())
            }
            _ => Err(self.altered_tables_error()),
        };
        self.is_layout_checked.store(checked.is_ok(), Ordering::Relaxed);
        checked
    }

    /// Fails if the search path has led past its first schema, which is where a new ledger would go,
    /// to a ledger in another. The default path is meant to lead past a user's own schema.
    fn require_current_schema(&self, layout: &Row) -> Result<(), Error> {
        let name = |column| layout.try_get::<_, &str>(column).unwrap_or_default();
        let [found, current, user] = ["found", "current", "user"].map(name);
        if found == current || current == user {
            return Ok(());
        }
        let reason = format!(
            "its search_path starts with the schema {current}, which has no ledger, and goes on to \
             {found}, which has one"
        );
        Err(self.connection.error(DatabaseFault::Schema, &reason))
    }

    fn altered_tables_error(&self) -> Error {
        self.connection.error(DatabaseFault::Other, "its tables are not as evoledger made them")
    }

    fn column<'a, T: FromSql<'a>>(&self, rows: &'a [Row]) -> Result<Vec<T>, Error> {
        rows.iter().map(|row| row.try_get(0).map_err(|_| self.altered_tables_error())).collect()
    }

    /// Reads up to `rows` lines from `offset` on. A line's offset is its row's `seq`, less one.
    fn page(&self, offset: Offset, rows: u64) -> Result<VecDeque<Line>, Error> {
        let rows = self
            .query(READ, vec![number(offset.0), number(rows), number(limits::RECORD_BYTES + 1)])?;
        let mut lines = VecDeque::new();
        for (at, row) in (offset.0..).zip(&rows) {
            let seq: i64 = row.try_get(0).map_err(|_| self.altered_tables_error())?;
            let bytes = row.try_get(1).map_err(|_| self.altered_tables_error())?;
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
        match self.recheck_layout() {
            Err(Error::Database(DatabaseFault::NoLedger, _)) => {
                self.connection.query(Effect::Writes, CREATE, Vec::new()).map(drop)
            }
            checked => checked,
        }
    }

    fn lock(&self) -> Result<Lock, Error> {
        self.run(Effect::Locks, LOCK, Vec::new())?;
        let lock = AdvisoryLock(Arc::clone(&self.connection));
        // The writer that held the lock may have been a later release, changing the layout.
        self.recheck_layout()?;
        Ok(Box::new(lock))
    }

    fn read(
        &self,
        offset: Offset,
    ) -> Result<Box<dyn Iterator<Item = Result<Line, Error>> + '_>, Error> {
        // Most reads want one line or the last few, and the rest want them all.
        let mut rows = 2;
        let mut next = Some(offset);
        let mut page = VecDeque::new();
        Ok(Box::new(std::iter::from_fn(move || {
            if page.is_empty() {
                page = match self.page(next.take()?, rows) {
                    Ok(page) => page,
                    Err(error) => return Some(Err(error)),
                };
                next = page.back().map(|last| Offset(last.offset.0 + 1));
                rows = (rows * 32).min(2048);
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
        if let Some(head) = head
            && !holds(self, head)?
        {
            return Err(Error::HeadMoved);
        }
        let first = Offset(head.map_or(0, |head| head.offset.0 + 1));
        let appended = self
            .write(APPEND, vec![number(first.0), byte_strings(records.iter().map(Signed::line))]);
        match appended {
            Ok(_) => {}
            Err(error @ Error::Database(DatabaseFault::Other, _)) => {
                // If a reply was lost and the statement sent again, our own lines are in the way,
                // and the append has succeeded.
                let stored =
                    self.read(first)?.take(records.len()).collect::<Result<Vec<_>, _>>()?;
                if stored.iter().map(|line| &line.bytes[..]).ne(records.iter().map(Signed::line)) {
                    return Err(if stored.is_empty() { error } else { Error::HeadMoved });
                }
            }
            Err(error) => return Err(error),
        }
        Ok(Appended {
            offset: Offset(first.0 + (records.len() as u64).saturating_sub(1)),
            set_aside: None,
        })
    }

    fn displace(&self, head: &Cursor, line: &[u8]) -> Result<(), Error> {
        let sql = "DELETE FROM evoledger_records WHERE seq > $1 AND line = ANY($2)";
        self.write(sql, vec![number(head.offset.0 + 1), byte_strings([line])]).map(drop)
    }

    fn put_blobs(&self, blobs: &[Vec<u8>]) -> Result<(), Error> {
        let put = || {
            let hashes = byte_strings(blobs.iter().map(|bytes| *BlobHash::of(bytes).as_bytes()));
            self.hashes(&self.write(PUT, vec![hashes, byte_strings(blobs)])?)
        };
        let damaged = put()?;
        let Some(&hash) = damaged.first() else { return Ok(()) };
        // The right content mends a damaged blob, if this role may.
        self.destroy(&damaged).map_err(|_| Error::Blob { hash, fault: BlobFault::Altered })?;
        put().map(drop)
    }

    fn destroy(&self, blobs: &[BlobHash]) -> Result<(), Error> {
        let hashes = || vec![byte_strings(blobs.iter().map(BlobHash::as_bytes))];
        // Every machine carries an erasure out, and most of their roles may not delete. So the
        // DELETE is sent only if there is something to delete, or if the caller is testing the
        // right to.
        if blobs.is_empty()
            || !self
                .query("SELECT FROM evoledger_blobs WHERE hash = ANY($1) LIMIT 1", hashes())?
                .is_empty()
        {
            self.write(DELETE, hashes())?;
        }
        Ok(())
    }

    fn get_blob(&self, hash: BlobHash) -> Result<Option<Vec<u8>>, Error> {
        let sql =
            "SELECT substring(bytes FOR $2::integer) FROM evoledger_blobs WHERE hash = ANY($1)";
        let parameters = vec![byte_strings([hash.as_bytes()]), number(limits::FILE_BYTES + 1)];
        let rows = self.query(sql, parameters)?;
        Ok(self.column(&rows)?.pop())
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

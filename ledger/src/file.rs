//! A ledger in a directory: `layout`, `log.jsonl` and `blobs/`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use evoledger_schemas::{BlobHash, limits};

use crate::blobs::{Blobs, SET_ASIDE, is_absent};
use crate::chain::is_at;
use crate::{
    Appended, Cursor, Durability, Error, IoContext, LAYOUT, Line, Lock, Offset, Signed, Store,
    layout, platform,
};

const LOCK: &str = "local/lock";
const READERS_LOCK: &str = "local/readers.lock";
const LOG: &str = "log.jsonl";

/// A ledger in a folder.
#[derive(Debug)]
pub struct FileStore {
    dir: PathBuf,
    durability: Durability,
    blobs: Blobs,
    /// Whether the layout was a supported one when it was last read.
    is_layout_checked: AtomicBool,
}

impl FileStore {
    /// The ledger in `dir`. Nothing is read or written yet.
    pub fn new(dir: &Path, durability: Durability) -> Self {
        let blobs = Blobs::new(dir, durability);
        Self { dir: dir.to_owned(), durability, blobs, is_layout_checked: false.into() }
    }

    /// Whether a writer holds the lock at this moment.
    pub fn is_locked(&self) -> bool {
        File::open(self.dir.join(LOCK)).is_ok_and(|file| file.try_lock_shared().is_err())
    }

    /// Whether `dir` holds a ledger. One with a later layout counts, although it may have no log.
    pub fn exists(dir: &Path) -> bool {
        dir.join(LOG).is_file() || read_layout(dir).is_ok_and(|version| version > LAYOUT)
    }

    /// Fails if the folder has a later layout. Once the check has passed, it is not made again.
    pub fn check_layout(&self) -> Result<(), Error> {
        if self.is_layout_checked.load(Ordering::Relaxed) { Ok(()) } else { self.recheck_layout() }
    }

    /// Reads the layout afresh, since a later release may have changed it while this store was
    /// open.
    fn recheck_layout(&self) -> Result<(), Error> {
        let checked = read_layout(&self.dir)
            .and_then(|version| layout::require_supported(version, self.dir.display()));
        self.is_layout_checked.store(checked.is_ok(), Ordering::Relaxed);
        checked
    }

    /// Moves the log and the blobs into a folder of their own, which it returns, and starts empty.
    pub(crate) fn set_all_aside(&self) -> Result<PathBuf, Error> {
        let last = self.read(Offset::default())?.last().transpose()?.map(|line| line.bytes);
        let name = format!("given-up-{}", BlobHash::of(&last.unwrap_or_default()).short());
        let kept = self.dir.join(name);
        self.durability.create_dirs(&kept)?;
        self.blobs.close_packs();
        for name in ["blobs", LOG].into_iter().filter(|name| self.dir.join(name).exists()) {
            let path = self.dir.join(name);
            self.durability.rename(&path, &kept.join(name)).while_trying("move", &path)?;
        }
        self.durability.sync(&kept)?;
        self.create().map(|()| kept)
    }

    /// Moves loose blobs into a pack, whether or not that is due. The caller holds the lock.
    pub fn pack(&self) -> Result<(), Error> {
        self.check_layout()?;
        self.blobs.pack()
    }

    /// Opens what readers lock, so that the log is not shortened under them.
    fn readers_lock(&self) -> io::Result<File> {
        platform::open_to_lock(&self.dir.join(LOG), &self.dir.join(READERS_LOCK))
    }

    /// Moves the last line out of the log, and says where it went.
    fn set_aside(&self, torn: &Line) -> Result<String, Error> {
        let name = format!("{}-{}", torn.offset.0, BlobHash::of(&torn.bytes).short());
        let kept = self.dir.join(SET_ASIDE).join(name);
        let path = self.dir.join(LOG);
        self.durability.replace(&kept, &torn.bytes)?;
        // A reader part-way through that line would take it and the next record for one line.
        let readers = self.readers_lock().and_then(|file| file.lock().map(|()| file));
        let _readers = readers.while_trying("lock", &path)?;
        let log = File::options().write(true).open(&path).while_trying("write", &path)?;
        self.durability
            .write_with(&path, || log.set_len(torn.offset.0))
            .while_trying("shorten", &path)?;
        self.durability.sync_file(&log, &path)?;
        Ok(kept.display().to_string())
    }
}

impl Store for FileStore {
    fn create(&self) -> Result<(), Error> {
        self.recheck_layout()?;
        self.durability.create_dirs(&self.dir)?;
        let log = self.dir.join(LOG);
        if !log.exists() {
            // The layout comes first, so that a crash cannot leave a log that is read by the wrong
            // one.
            let path = self.dir.join(layout::FILE_NAME);
            self.durability.replace(&path, layout::file_contents().as_bytes())?;
        }
        self.durability
            .create_with(&log, || File::options().create(true).append(true).open(&log))
            .while_trying("create", &log)?;
        self.durability.sync(&self.dir)
    }

    fn lock(&self) -> Result<Lock, Error> {
        self.recheck_layout()?;
        self.durability.create_dirs(&self.dir.join("local"))?;
        let path = self.dir.join(LOCK);
        let file = File::create(&path).while_trying("create", &path)?;
        file.lock().while_trying("lock", &path)?;
        // The writer that held the lock may have been a later release, changing the layout.
        self.recheck_layout()?;
        Ok(Box::new(file))
    }

    fn read(
        &self,
        offset: Offset,
    ) -> Result<Box<dyn Iterator<Item = Result<Line, Error>> + '_>, Error> {
        self.check_layout()?;
        let path = self.dir.join(LOG);
        let mut file = File::open(&path).while_trying("read", &path)?;
        // Where locks do not work, no writer gets far enough to shorten the log.
        let lock = self.readers_lock().ok().filter(|lock| lock.lock_shared().is_ok());
        file.seek(SeekFrom::Start(offset.0)).while_trying("read", &path)?;
        let mut reader = BufReader::with_capacity(64 * 1024, file);
        let mut next = Some(offset);
        Ok(Box::new(std::iter::from_fn(move || {
            let _held = &lock;
            let offset = next.take()?;
            let mut bytes = Vec::new();
            let read = read_line(&mut reader, &mut bytes);
            let terminated = bytes.pop_if(|last| *last == b'\n').is_some();
            next = terminated.then_some(Offset(offset.0 + bytes.len() as u64 + 1));
            let line = Line { offset, bytes, terminated };
            read.map(|read| (read > 0).then_some(line)).while_trying("read", &path).transpose()
        })))
    }

    fn stamp(&self) -> Result<String, Error> {
        // A server that stays open asks for the stamp before each read, and so notices a new
        // layout, and new packs.
        self.recheck_layout()?;
        self.blobs.close_packs();
        let path = self.dir.join(LOG);
        Ok(platform::fingerprint(&path.metadata().while_trying("read", &path)?))
    }

    fn settle(&self) -> Result<(), Error> {
        self.check_layout()?;
        self.durability.sync(&self.dir.join(LOG))
    }

    fn size(&self) -> Result<u64, Error> {
        self.check_layout()?;
        let path = self.dir.join(LOG);
        Ok(path.metadata().while_trying("read", &path)?.len())
    }

    fn append(&self, head: Option<&Cursor>, records: &[Signed]) -> Result<Appended, Error> {
        let mut lines = self.read(head.map_or_else(Offset::default, |head| head.offset))?;
        let mut offset = Offset::default();
        let mut bytes = Vec::new();
        if let Some(head) = head {
            let line = lines.next().transpose()?.filter(|line| is_at(line, head));
            let line = line.ok_or(Error::HeadMoved)?;
            offset = Offset(line.offset.0 + line.bytes.len() as u64 + 1);
            if !line.terminated {
                bytes.push(b'\n');
            }
        }
        let torn = lines.next().transpose()?;
        drop(lines);
        if torn.as_ref().is_some_and(|line| line.terminated) {
            return Err(Error::HeadMoved);
        }

        let path = self.dir.join(LOG);
        let log = File::options().append(true).open(&path).while_trying("write", &path)?;
        let set_aside = torn.map(|torn| self.set_aside(&torn)).transpose()?;
        // The offset that is returned is that of the last record.
        for record in &records[..records.len().saturating_sub(1)] {
            offset.0 += record.line.len() as u64 + 1;
        }
        for record in records {
            bytes.extend_from_slice(&record.line);
            bytes.push(b'\n');
        }
        self.durability.write(&log, &path, &bytes).while_trying("write", &path)?;
        self.durability.sync_file(&log, &path)?;
        Ok(Appended { offset, set_aside })
    }

    fn displace(&self, head: &Cursor, line: &[u8]) -> Result<(), Error> {
        let after = self.read(head.offset)?.skip(1).take(2).collect::<Result<Vec<_>, _>>()?;
        match &after[..] {
            [last] if last.bytes == line => self.set_aside(last).map(drop),
            _ => Err(Error::HeadMoved),
        }
    }

    fn destroy(&self, blobs: &[BlobHash]) -> Result<(), Error> {
        self.check_layout()?;
        self.blobs.destroy(blobs)
    }

    fn put_blobs(&self, blobs: &[Vec<u8>]) -> Result<(), Error> {
        self.check_layout()?;
        self.blobs.put(blobs)
    }

    fn pack_if_due(&self) -> Result<(), Error> {
        if self.blobs.is_packing_due() { self.pack() } else { Ok(()) }
    }

    fn check_packs(&self) -> Result<(), Error> {
        self.check_layout()?;
        self.blobs.close_packs();
        self.blobs.check_packs()
    }

    fn salvage_packs(&self) -> Result<(), Error> {
        self.check_layout()?;
        self.blobs.salvage_packs()
    }

    fn get_blob(&self, hash: BlobHash) -> Result<Option<Vec<u8>>, Error> {
        self.check_layout()?;
        self.blobs.get(hash)
    }

    fn peek_blobs(&self, hashes: &[BlobHash], visit: &mut dyn FnMut(usize, &[u8])) {
        if self.check_layout().is_ok() {
            self.blobs.peek(hashes, visit);
        }
    }

    fn blobs_starting(&self, first: u8) -> Result<Vec<BlobHash>, Error> {
        self.check_layout()?;
        self.blobs.starting(first)
    }
}

/// The layout version of the ledger in `dir`.
fn read_layout(dir: &Path) -> Result<u64, Error> {
    let path = dir.join(layout::FILE_NAME);
    let mut contents = Vec::new();
    let read =
        File::open(&path).and_then(|file| file.take(layout::FILE_BYTES).read_to_end(&mut contents));
    let version = match read {
        Ok(_) => layout::parse(&contents).ok_or_else(|| {
            io::Error::new(io::ErrorKind::InvalidData, "the file must hold a version number")
        }),
        Err(error) if is_absent(&error) => Ok(1),
        Err(error) => Err(error),
    };
    version.while_trying("read", &path)
}

/// Reads up to a line feed, or to one byte past the limit.
fn read_line(reader: &mut BufReader<File>, bytes: &mut Vec<u8>) -> io::Result<usize> {
    let Some(end) = memchr::memchr(b'\n', reader.buffer()) else {
        return reader.take(limits::RECORD_BYTES + 1).read_until(b'\n', bytes);
    };
    bytes.extend_from_slice(&reader.buffer()[..=end]);
    reader.consume(end + 1);
    Ok(end + 1)
}

//! A ledger in a directory: `layout`, `log.jsonl` and `blobs/`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use evoledger_schemas::{BlobHash, limits};
use rustix::fs::{Mode, OFlags, openat};

use crate::chain::is_at;
use crate::store::PEEK_BYTES;
use crate::{
    Appended, Cursor, Durability, Error, IoContext, LAYOUT, Line, Lock, Offset, Signed, Store,
    in_parallel, layout,
};

const LOCK: &str = "local/lock";
const LOG: &str = "log.jsonl";
/// Most blobs are smaller than this, so a buffer of this size saves asking for the file's length.
const USUAL_BLOB_BYTES: usize = 8192;
/// Writing fewer blobs than this is quicker than starting a thread pool.
const PARALLEL_BLOBS: usize = 16;

/// A ledger in a folder.
#[derive(Debug)]
pub struct FileStore {
    dir: PathBuf,
    durability: Durability,
    /// Whether the layout was a supported one when it was last read.
    is_layout_checked: AtomicBool,
}

impl FileStore {
    /// The ledger in `dir`. Nothing is read or written yet.
    pub fn new(dir: &Path, durability: Durability) -> Self {
        Self { dir: dir.to_owned(), durability, is_layout_checked: false.into() }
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
        for name in ["blobs", LOG].into_iter().filter(|name| self.dir.join(name).exists()) {
            let path = self.dir.join(name);
            self.durability.rename(&path, &kept.join(name)).while_trying("move", &path)?;
        }
        self.durability.sync_dir(&kept)?;
        self.create().map(|()| kept)
    }

    fn blob_path(&self, hash: BlobHash) -> PathBuf {
        let digits = hash.to_string();
        self.dir.join(["blobs", &digits[..2], &digits[2..]].join("/"))
    }

    /// Moves the last line out of the log, and says where it went.
    fn set_aside(&self, log: &File, torn: &Line) -> Result<String, Error> {
        let name = format!("{}-{}", torn.offset.0, BlobHash::of(&torn.bytes).short());
        let kept = self.dir.join("local/interrupted").join(name);
        let path = self.dir.join(LOG);
        self.durability.replace(&kept, &torn.bytes)?;
        // A reader part-way through that line would take it and the next record for one line.
        log.lock().while_trying("lock", &path)?;
        self.durability
            .write_with(&path, || log.set_len(torn.offset.0))
            .while_trying("shorten", &path)?;
        self.durability.sync_file(log, &path)?;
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
        self.durability.sync_dir(&self.dir)
    }

    fn lock(&self) -> Result<Lock, Error> {
        self.recheck_layout()?;
        // Writers do not lock the log itself: readers lock that, so that it is not shortened under
        // them.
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
        let _ = file.lock_shared();
        file.seek(SeekFrom::Start(offset.0)).while_trying("read", &path)?;
        let mut reader = BufReader::with_capacity(64 * 1024, file);
        let mut next = Some(offset);
        Ok(Box::new(std::iter::from_fn(move || {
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
        // layout.
        self.recheck_layout()?;
        let path = self.dir.join(LOG);
        let log = path.metadata().while_trying("read", &path)?;
        Ok(format!("{} {} {}.{}", log.ino(), log.len(), log.ctime(), log.ctime_nsec()))
    }

    fn settle(&self) -> Result<(), Error> {
        self.check_layout()?;
        let path = self.dir.join(LOG);
        self.durability.sync_file(&File::open(&path).while_trying("read", &path)?, &path)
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
        let set_aside = torn.map(|torn| self.set_aside(&log, &torn)).transpose()?;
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
        let path = self.dir.join(LOG);
        let last = match &after[..] {
            [last] if last.bytes == line => last,
            _ => return Err(Error::HeadMoved),
        };
        let log = File::options().append(true).open(&path).while_trying("write", &path)?;
        self.set_aside(&log, last).map(drop)
    }

    fn destroy(&self, blobs: &[BlobHash]) -> Result<(), Error> {
        self.check_layout()?;
        let folders = ["local/scratch", "local/interrupted"].map(|name| self.dir.join(name));
        let mut dirs = BTreeSet::new();
        for path in blobs.iter().map(|hash| self.blob_path(*hash)).chain(folders) {
            match self.durability.remove(&path) {
                Err(error) if is_absent(&error) => {}
                removed => removed.while_trying("remove", &path)?,
            }
            // The folder is synced even if the blob was gone: whoever removed it may have died
            // before syncing.
            dirs.extend(path.parent().filter(|dir| dir.is_dir()).map(Path::to_owned));
        }
        dirs.iter().try_for_each(|dir| self.durability.sync_dir(dir))
    }

    fn put_blobs(&self, blobs: &[Vec<u8>]) -> Result<(), Error> {
        self.check_layout()?;
        // A process killed here leaves its part-written files apart from the blobs.
        let scratch = self.dir.join("local/scratch");
        self.durability.make_dirs(&scratch)?;
        let put = |bytes: &Vec<u8>| {
            let hash = BlobHash::of(bytes);
            let path = self.blob_path(hash);
            let dir = path.parent().unwrap_or(&path).to_owned();
            // Comparing bytes, not just names, lets the right content mend a damaged blob.
            if self.get_blob(hash)?.as_ref() != Some(bytes) {
                self.durability.make_dirs(&dir)?;
                self.durability.place(&path, bytes, &scratch)?;
            }
            Ok(dir)
        };
        // Folders are synced even when nothing was new: the writer before may have died first.
        let is_many = blobs.len() >= PARALLEL_BLOBS;
        let mut dirs: BTreeSet<_> = if is_many {
            in_parallel(blobs, put).into_iter().collect::<Result<_, Error>>()
        } else {
            blobs.iter().map(put).collect()
        }?;
        if !dirs.is_empty() {
            dirs.extend([self.dir.join("blobs"), self.dir.clone()]);
        }
        let sync = |dir: &PathBuf| self.durability.sync_dir(dir);
        if is_many {
            in_parallel(&Vec::from_iter(dirs), sync).into_iter().collect()
        } else {
            dirs.iter().try_for_each(sync)
        }
    }

    fn get_blob(&self, hash: BlobHash) -> Result<Option<Vec<u8>>, Error> {
        self.check_layout()?;
        let path = self.blob_path(hash);
        let read = File::open(&path).and_then(|file| {
            // No valid blob is over the limit, so one byte more is enough to show that it was
            // altered.
            let mut bytes = Vec::with_capacity(USUAL_BLOB_BYTES);
            file.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes).map(|_| {
                bytes.shrink_to_fit();
                bytes
            })
        });
        match read {
            Err(error) if is_absent(&error) => Ok(None),
            read => read.map(Some).while_trying("read", &path),
        }
    }

    fn peek_blobs(&self, hashes: &[BlobHash], visit: &mut dyn FnMut(usize, &[u8])) {
        if self.check_layout().is_err() {
            return;
        }
        let Ok(dir) = File::open(self.dir.join("blobs")) else { return };
        // A blob's path is two digits of its hash, a slash, and the other 62 digits.
        let mut name = [b'/'; 65];
        let mut buffer = vec![0; PEEK_BYTES];
        for (index, hash) in hashes.iter().enumerate() {
            let digits: hex::Buffer<32> = hex::Buffer::new().const_format(hash.as_bytes());
            name[..2].copy_from_slice(&digits.as_bytes()[..2]);
            name[3..].copy_from_slice(&digits.as_bytes()[2..]);
            let file = openat(&dir, &name[..], OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty());
            if let Ok(length) = file.and_then(|file| rustix::io::read(file, &mut buffer)) {
                visit(index, &buffer[..length]);
            }
        }
    }

    fn blobs_starting(&self, first: u8) -> Result<Vec<BlobHash>, Error> {
        self.check_layout()?;
        let folder = hex::encode([first]);
        let names = names_in(&self.dir.join("blobs").join(&folder))?;
        Ok(names.iter().flat_map(|name| [folder.as_str(), name].concat().parse()).collect())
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

fn is_absent(error: &io::Error) -> bool {
    use io::ErrorKind::{IsADirectory, NotADirectory, NotFound};
    matches!(error.kind(), NotFound | NotADirectory | IsADirectory)
}

fn names_in(dir: &Path) -> Result<Vec<String>, Error> {
    let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
    match fs::read_dir(dir).and_then(|entries| entries.map(|entry| entry.map(name)).collect()) {
        Err(error) if is_absent(&error) => Ok(Vec::new()),
        names => names.while_trying("list", dir),
    }
}

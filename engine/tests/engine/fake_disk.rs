//! A disk that keeps only what it was made to promise.
//!
//! Real files stand for the page cache. Beside them it notes which bytes and which changes to
//! directories have been synced. A power cut keeps those, and any others that chance picks.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use evoledger_ledger::{Call, Simulator};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Fault {
    /// The process dies before the call, or part of the way through a write.
    Kill,
    /// From this call on nothing fits, and a write keeps only its start.
    Full,
    /// This call is carried out, and is said to have failed.
    Lie,
    /// This call fails.
    Refusal,
}

/// Picks the paths whose syncs do nothing, as if they had been taken out of the product.
pub(crate) type Forgets = fn(&Path) -> bool;
type Entries = BTreeMap<OsString, usize>;

#[derive(Debug)]
enum Node {
    Dir { now: Entries, synced: Entries },
    File { now: Vec<u8>, synced: Vec<u8>, mode: u32 },
    Link(PathBuf),
}

/// Names in directories that change together or not at all, as the two ends of a rename do.
type Change = Vec<(usize, OsString, Option<usize>)>;

#[derive(Debug)]
pub(crate) struct Disk {
    top: PathBuf,
    pub(crate) random: StdRng,
    nodes: Vec<Node>,
    unsynced: Vec<Change>,
    /// A fault, and how many calls come before it.
    pub(crate) fault: Option<(Fault, usize)>,

    pub(crate) forgets: Forgets,
}

#[derive(Debug, Default)]
pub(crate) struct FakeDisk(Mutex<Option<Disk>>);

/// The cache may be anything after a crash, and the lock is nothing.
fn is_modelled(path: &Path) -> bool {
    !path.ends_with(".evoledger/cache") && !path.ends_with(".evoledger/local/lock")
}

impl FakeDisk {
    /// Starts on what is in `top`, all of it synced.
    pub(crate) fn mount(&self, top: &Path, seed: u64, forgets: Forgets) {
        let (nodes, unsynced) = Default::default();
        let mut disk = Disk {
            top: top.into(),
            random: StdRng::seed_from_u64(seed),
            nodes,
            unsynced,
            fault: None,
            forgets,
        };
        disk.read(top);
        *self.held() = Some(disk);
    }

    fn held(&self) -> MutexGuard<'_, Option<Disk>> {
        self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    pub(crate) fn with<T>(&self, work: impl FnOnce(&mut Disk) -> T) -> T {
        work(self.held().as_mut().unwrap())
    }
}

impl Simulator for FakeDisk {
    fn call(&self, call: Call<'_>, real: &mut dyn FnMut() -> io::Result<()>) -> io::Result<()> {
        self.with(|disk| {
            let fault = disk.fault.filter(|(_, before)| *before == 0).map(|(fault, _)| fault);
            disk.fault = match disk.fault {
                Some((Fault::Lie | Fault::Refusal, 0)) => None,
                other => other.map(|(fault, before)| (fault, before.saturating_sub(1))),
            };
            match (fault, call) {
                (None | Some(Fault::Lie), _)
                | (
                    Some(Fault::Full),
                    Call::Rename(..) | Call::Exchange(..) | Call::Remove(_) | Call::Sync(_),
                ) => {
                    real()?;
                    disk.note(call);
                    if fault == Some(Fault::Lie) { Err(io::Error::other("a lie")) } else { Ok(()) }
                }
                (Some(Fault::Kill | Fault::Full), Call::Write(path))
                    if disk.random.random_bool(0.7) =>
                {
                    let before = path.metadata().map_or(0, |file| file.len());
                    real()?;
                    let after = path.metadata()?.len();
                    File::options()
                        .write(true)
                        .open(path)?
                        .set_len(disk.random.random_range(before.min(after)..=after))?;
                    disk.note(call);
                    Err(io::ErrorKind::StorageFull.into())
                }
                _ => Err(io::ErrorKind::StorageFull.into()),
            }
        })
    }

    fn fill(&self, bytes: &mut [u8]) {
        self.with(|disk| disk.random.fill(bytes));
    }
}

impl Disk {
    fn add(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn read(&mut self, path: &Path) -> usize {
        let found = path.symlink_metadata().unwrap();
        if found.is_symlink() {
            return self.add(Node::Link(fs::read_link(path).unwrap()));
        } else if found.is_file() {
            let bytes = fs::read(path).unwrap();
            return self.add(Node::File {
                now: bytes.clone(),
                synced: bytes,
                mode: found.permissions().mode(),
            });
        }
        let node = self.add(Node::Link(PathBuf::new()));
        let mut paths: Vec<_> = fs::read_dir(path)
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .filter(|path| is_modelled(path))
            .collect();
        paths.sort();
        let now: Entries =
            paths.iter().map(|path| (path.file_name().unwrap().into(), self.read(path))).collect();
        self.nodes[node] = Node::Dir { synced: now.clone(), now };
        node
    }

    fn find(&self, path: &Path) -> Option<usize> {
        path.strip_prefix(&self.top).ok()?.iter().try_fold(0, |node, name| {
            match &self.nodes[node] {
                Node::Dir { now, .. } => now.get(name).copied(),
                _ => None,
            }
        })
    }

    fn change(&mut self, names: &[(&Path, Option<usize>)]) {
        let entry = |(path, node): &(&Path, Option<usize>)| {
            (self.find(path.parent().unwrap()).unwrap(), path.file_name().unwrap().into(), *node)
        };
        let change: Change = names.iter().map(entry).collect();
        self.apply(&change, false);
        self.unsynced.push(change);
    }

    fn apply(&mut self, change: &Change, is_synced: bool) {
        for (dir, name, node) in change {
            let Node::Dir { now, synced } = &mut self.nodes[*dir] else { unreachable!() };
            let entries = if is_synced { synced } else { now };
            match node {
                Some(node) => entries.insert(name.clone(), *node),
                None => entries.remove(name),
            };
        }
    }

    /// Makes some changes last, and with them the earlier ones to the same names.
    fn keep(&mut self, mut is_kept: impl FnMut(&mut Self, &Change) -> bool) {
        let (mut kept, mut rest) = (Vec::<Change>::new(), Vec::new());
        for change in std::mem::take(&mut self.unsynced).into_iter().rev() {
            let is_needed = kept
                .iter()
                .flatten()
                .any(|later| change.iter().any(|own| (own.0, &own.1) == (later.0, &later.1)));
            if is_needed || is_kept(self, &change) {
                kept.push(change)
            } else {
                rest.insert(0, change)
            }
        }
        self.unsynced = rest;
        kept.iter().rev().for_each(|change| self.apply(change, true));
    }

    /// Takes note of a call that the real files have seen.
    pub(crate) fn note(&mut self, call: Call<'_>) {
        match call {
            Call::Sync(path) if (self.forgets)(path) => {}
            Call::Create(path)
            | Call::Write(path)
            | Call::Remove(path)
            | Call::Sync(path)
            | Call::Rename(path, _)
            | Call::Exchange(path, _)
                if !path.starts_with(&self.top) => {}
            Call::Create(path) | Call::Write(path) => {
                for path in path
                    .ancestors()
                    .take_while(|path| self.find(path).is_none())
                    .collect::<Vec<_>>()
                    .into_iter()
                    .rev()
                {
                    let node = self.add(match fs::read_link(path) {
                        Ok(target) => Node::Link(target),
                        Err(_) if path.is_dir() => {
                            Node::Dir { now: Entries::new(), synced: Entries::new() }
                        }
                        Err(_) => Node::File {
                            now: Vec::new(),
                            synced: Vec::new(),
                            mode: path.metadata().unwrap().permissions().mode(),
                        },
                    });
                    self.change(&[(path, Some(node))]);
                }
                let node = self.find(path).unwrap();
                if let Node::File { now, .. } = &mut self.nodes[node] {
                    *now = fs::read(path).unwrap();
                }
            }
            Call::Rename(from, to) => self.change(&[(from, None), (to, self.find(from))]),
            Call::Exchange(a, b) => self.change(&[(a, self.find(b)), (b, self.find(a))]),
            Call::Remove(path) => self.change(&[(path, None)]),
            Call::Sync(path) => {
                let node = self.find(path).unwrap();
                match &mut self.nodes[node] {
                    Node::File { now, synced, .. } => synced.clone_from(now),
                    _ => self.keep(|_, change| change.iter().any(|(dir, ..)| *dir == node)),
                }
            }
        }
    }

    /// Puts in place of the real files what a power cut might leave.
    pub(crate) fn cut_power(&mut self) {
        let (top, share) = (self.top.clone(), [0.0, 0.5, 0.9][self.random.random_range(0..3)]);
        self.keep(|disk, _| disk.random.random_bool(share));
        let (cache, saved) = (top.join(".evoledger/cache"), top.with_extension("cache"));
        let has_cache = self.random.random() && fs::rename(&cache, &saved).is_ok();
        fs::remove_dir_all(&top).unwrap();
        self.write(0, &top);
        if has_cache {
            fs::rename(saved, cache).unwrap();
        }
        (self.nodes, self.unsynced) = Default::default();
        self.read(&top);
    }

    fn write(&mut self, node: usize, path: &Path) {
        match &self.nodes[node] {
            Node::Link(target) => symlink(target, path).unwrap(),
            Node::File { now, synced, mode } => {
                let some = now
                    .starts_with(synced)
                    .then(|| &now[..self.random.random_range(synced.len()..=now.len())]);
                let bytes =
                    [&synced[..], now, some.unwrap_or(synced)][self.random.random_range(0..3)];
                fs::write(path, bytes).unwrap();
                fs::set_permissions(path, fs::Permissions::from_mode(*mode)).unwrap();
            }
            Node::Dir { synced, .. } => {
                fs::create_dir(path).unwrap();
                synced.clone().iter().for_each(|(name, node)| self.write(*node, &path.join(name)));
            }
        }
    }
}

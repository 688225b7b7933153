//! The file that holds a state's pages, and the note of where each of them is.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::fs::File;

use evoledger_ledger::platform;
use serde::{Deserialize, Serialize};

use super::answers::Answers;
use super::index::Index;

/// Names a page: its series, then its number.
pub(crate) type PageKey = u64;

/// Where a page is in the file, and the checksum of what must be there.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Slot {
    offset: u64,
    length: u32,
    checksum: [u8; 8],
    /// When the page was last written or looked up, by the shelf's clock.
    pub(crate) used: u32,
}

/// The file of pages. A page that cannot be read looks like absent items, and sets `damaged`. That
/// keeps I/O errors out of the rules; in return, whoever attached the shelf checks the flag before
/// acting on a result.
#[derive(Default)]
pub(crate) struct Shelf {
    /// The file. If none is given, a nameless temporary file is made when it is first needed.
    pub(crate) file: OnceCell<Option<File>>,
    pub(crate) end: Cell<u64>,
    /// The pages that were in use at the last save, sorted by key.
    pub(crate) recent: Vec<(PageKey, Slot)>,
    /// The pages that have been written since that save, or looked up in the index.
    pub(crate) newer: RefCell<BTreeMap<PageKey, Slot>>,
    /// The index that has all other pages.
    pub(crate) index: Option<Index>,
    /// Ticks with each page that is written or looked up.
    pub(crate) clock: Cell<u32>,
    pub(crate) answers: RefCell<Answers>,
    pub(crate) damaged: Cell<bool>,
}

fn checksum(bytes: &[u8]) -> [u8; 8] {
    let hash = blake3::hash(bytes);
    std::array::from_fn(|index| hash.as_bytes()[index])
}

/// How many bytes are set aside for a page of this length. A page has room to grow by a quarter at
/// most, and moves to the end of the file when it outgrows that.
fn room(length: u32) -> u64 {
    let length = u64::from(length).max(256);
    length.next_multiple_of(length.next_power_of_two() / 8)
}

impl Shelf {
    fn known(&self, key: PageKey) -> Option<Slot> {
        let recent = || {
            self.recent.binary_search_by_key(&key, |(key, _)| *key).ok().map(|at| self.recent[at].1)
        };
        self.newer.borrow().get(&key).copied().or_else(recent)
    }

    fn note(&self, key: PageKey, slot: Slot) -> Slot {
        self.newer.borrow_mut().insert(
            key,
            Slot { used: self.clock.replace(self.clock.get().wrapping_add(1)), ..slot },
        );
        slot
    }

    pub(crate) fn read<T>(
        &self,
        key: PageKey,
        parse: impl FnOnce(&[u8]) -> Option<T>,
    ) -> Option<T> {
        let read = || {
            let slot = self
                .known(key)
                .or_else(|| Some(self.note(key, self.index.as_ref()?.find(key)?)))?;
            let mut bytes = vec![0; slot.length as usize];
            platform::read_exact_at(self.file.get()?.as_ref()?, &mut bytes, slot.offset).ok()?;
            (checksum(&bytes) == slot.checksum).then(|| parse(&bytes))?
        };
        let page = read();
        self.damaged.set(self.damaged.get() || page.is_none());
        page
    }

    pub(crate) fn write(&self, key: PageKey, page: &impl Serialize) -> Option<()> {
        let bytes = postcard::to_extend(page, Vec::with_capacity(8192)).ok()?;
        let length = u32::try_from(bytes.len()).ok()?;
        let old = self.known(key).filter(|old| room(length) <= room(old.length));
        let offset =
            old.map_or_else(|| self.end.replace(self.end.get() + room(length)), |old| old.offset);
        let file = self.file.get_or_init(|| tempfile::tempfile().ok()).as_ref()?;
        platform::write_all_at(file, &bytes, offset).ok()?;
        self.note(key, Slot { offset, length, checksum: checksum(&bytes), used: 0 });
        Some(())
    }
}

//! Lists that grow with history, of which a command loads only the pages that it reads.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::shelf::{PageKey, Shelf};

/// How many items a page holds. A series of large items chooses fewer.
const PAGE: usize = 64;

/// One page's items. A page is boxed, so that a long series costs little until it is read.
struct Page<T>(Vec<T>);

/// A list that is saved as its length, with its pages kept apart.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Series<T, const N: usize = PAGE> {
    id: u32,
    len: usize,
    #[serde(skip)]
    pages: OnceCell<Vec<OnceCell<Box<Page<T>>>>>,
    #[serde(skip)]
    dirty: BTreeSet<usize>,
    #[serde(skip)]
    shelf: Option<Rc<Shelf>>,
}

/// What a shelf needs of a series, whatever it holds.
pub(crate) trait Paged {
    fn attach(&mut self, shelf: &Rc<Shelf>);

    /// Shelves the pages that have changed, but for the last few unless `all`.
    fn shelve(&mut self, all: bool) -> Option<()>;

    /// Drops from memory every page that can be read again, except for the last few.
    fn evict(&mut self);
}

impl<T: Serialize + DeserializeOwned, const N: usize> Series<T, N> {
    pub(crate) fn new(id: u32) -> Self {
        Self { id, len: 0, pages: OnceCell::new(), dirty: BTreeSet::new(), shelf: None }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn get(&self, index: usize) -> Option<&T> {
        self.page(index / N)?.get(index % N)
    }

    pub(crate) fn get_mut(&mut self, index: usize) -> Option<&mut T> {
        self.page_mut(index / N)?.get_mut(index % N)
    }

    pub(crate) fn last_mut(&mut self) -> Option<&mut T> {
        self.get_mut(self.len.checked_sub(1)?)
    }

    pub(crate) fn push(&mut self, item: T) {
        if self.len.is_multiple_of(N) {
            self.pages();
            if let Some(pages) = self.pages.get_mut() {
                pages.push(Box::new(Page(Vec::new())).into());
            }
        }
        if let Some(page) = self.page_mut(self.len / N) {
            page.push(item);
        }
        self.len += 1;
    }

    pub(crate) fn iter_from(&self, start: usize) -> impl DoubleEndedIterator<Item = &T> {
        (start..self.len).filter_map(|index| self.get(index))
    }

    /// Every item with its index, a page at a time.
    pub(crate) fn enumerate(&self) -> impl Iterator<Item = (usize, &T)> {
        (0..self.len.div_ceil(N))
            .flat_map(|page| (page * N..).zip(self.page(page).into_iter().flatten()))
    }

    /// How many items, from the front, satisfy a condition that no later item satisfies.
    pub(crate) fn partition_point(&self, before: impl Fn(&T) -> bool) -> usize {
        let is_before = |index| self.get(index).is_some_and(&before);
        // Most questions are about the recent past, so the search widens from the end.
        let mut low = self.len.saturating_sub(1) / N * N;
        let mut high = self.len;
        let mut stride = N;
        while low > 0 && !is_before(low) {
            high = low;
            low = low.saturating_sub(stride);
            stride *= 8;
        }
        while low < high {
            let middle = low + (high - low) / 2;
            if is_before(middle) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    }

    fn key(&self, page: usize) -> PageKey {
        u64::from(self.id) << 32 | page as u64
    }

    /// The first of the pages that are likely to be used again soon.
    fn recent(&self) -> usize {
        self.len.saturating_sub(2) / N
    }

    fn pages(&self) -> &[OnceCell<Box<Page<T>>>] {
        self.pages.get_or_init(|| {
            std::iter::repeat_with(OnceCell::new).take(self.len.div_ceil(N)).collect()
        })
    }

    fn page(&self, page: usize) -> Option<&Vec<T>> {
        let load = || {
            let is_whole = |items: &Vec<T>| items.len() == N.min(self.len - page * N);
            let read = |shelf: &Rc<Shelf>| {
                shelf
                    .read(self.key(page), |bytes| postcard::from_bytes(bytes).ok().filter(is_whole))
            };
            Box::new(Page(self.shelf.as_ref().and_then(read).unwrap_or_default()))
        };
        Some(&self.pages().get(page)?.get_or_init(load).0)
    }

    fn page_mut(&mut self, page: usize) -> Option<&mut Vec<T>> {
        self.page(page)?;
        self.dirty.insert(page);
        Some(&mut self.pages.get_mut()?[page].get_mut()?.0)
    }
}

impl<T: Serialize + DeserializeOwned, const N: usize> Paged for Series<T, N> {
    fn attach(&mut self, shelf: &Rc<Shelf>) {
        self.shelf.get_or_insert_with(|| Rc::clone(shelf));
    }

    fn shelve(&mut self, all: bool) -> Option<()> {
        while let Some(&page) = self.dirty.first().filter(|page| all || **page < self.recent()) {
            self.shelf.as_ref()?.write(self.key(page), self.page(page)?)?;
            self.dirty.remove(&page);
        }
        Some(())
    }

    fn evict(&mut self) {
        let recent = self.recent();
        for (index, page) in self.pages.get_mut().into_iter().flatten().enumerate().take(recent) {
            if page.get().is_some() && !self.dirty.contains(&index) {
                page.take();
            }
        }
    }
}

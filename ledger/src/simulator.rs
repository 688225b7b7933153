//! Lets a test stand in for the disk, so that it can fail a call or cut the power.
//!
//! This module is compiled only with the `simulator` feature.

use std::path::Path;
use std::{fmt, io};

use crate::Durability;

/// A call that changes what is on disk, or what would be there after a power cut.
#[derive(Debug, Clone, Copy)]
pub enum Call<'a> {
    /// Makes a file, a link or a directory, with any directories that lead to it.
    Create(&'a Path),
    /// Changes a file's bytes.
    Write(&'a Path),
    /// Moves the first path over the second.
    Rename(&'a Path, &'a Path),
    /// Swaps the two paths.
    Exchange(&'a Path, &'a Path),
    /// Deletes a file or a whole tree.
    Remove(&'a Path),
    /// Waits until a file's bytes or a directory's entries are on disk.
    Sync(&'a Path),
}

/// A disk that may fail. It also supplies random bytes, so that one seed decides a whole run.
pub trait Simulator: Sync + fmt::Debug {
    /// Handles one call. It may run `real` to carry the call out, and may fail whether it did or
    /// not.
    fn call(&self, call: Call<'_>, real: &mut dyn FnMut() -> io::Result<()>) -> io::Result<()>;

    /// Fills `bytes` in place of the system's source of random bytes.
    fn fill(&self, bytes: &mut [u8]);
}

impl Durability {
    /// Runs `real`, which does what `call` describes. If there is a simulator, it decides whether
    /// to.
    pub(crate) fn simulate<T>(
        self,
        call: Call<'_>,
        real: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        let Self::Simulated(simulator) = self else { return real() };
        let mut real = Some(real);
        let mut result = None;
        simulator.call(call, &mut || {
            if let Some(real) = real.take() {
                result = Some(real()?);
            }
            Ok(())
        })?;
        result.ok_or_else(|| io::Error::other("the simulator did not carry out the call"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A disk on which every rename fails.
    #[derive(Debug)]
    struct NoRenames;

    impl Simulator for NoRenames {
        fn call(&self, call: Call<'_>, real: &mut dyn FnMut() -> io::Result<()>) -> io::Result<()> {
            match call {
                Call::Rename(..) => Err(io::Error::other("simulated failure")),
                _ => real(),
            }
        }

        fn fill(&self, _: &mut [u8]) {}
    }

    #[test]
    fn a_replacement_that_fails_leaves_the_old_file_and_no_draft() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("file");
        std::fs::write(&path, "old").unwrap();
        let error = Durability::Simulated(&NoRenames).replace(&path, b"new").unwrap_err();
        assert!(error.to_string().ends_with("simulated failure"));
        assert_eq!(std::fs::read(&path).unwrap(), b"old");
        assert_eq!(dir.path().read_dir().unwrap().count(), 1);
    }
}

//! What can be wrong with a file.

use std::io;
use std::path::PathBuf;

/// A file could not be used.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it all")]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{} is not an ELF executable or shared library", path.display())]
    NotElf { path: PathBuf },
    #[error("{} is damaged: {cause}", path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error("the debug information in {} is damaged: {cause}", path.display())]
    Dwarf { path: PathBuf, cause: gimli::Error },
}

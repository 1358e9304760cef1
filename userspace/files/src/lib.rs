//! Opens, maps and creates files whose paths and contents others control.
//!
//! adit runs as root, on paths that come from recordings, processes and debug information, and in
//! folders that other users can write to.
//!
//! - A [`Root`] opens such a path to read. It gives only regular files, and none outside itself.
//! - A [`Mapping`] has a file's bytes. It survives the file's truncation, and tells of it.
//! - A [`Destination`] is where an output goes. No other user can lead it elsewhere.
//! - [`create_own_folder`] and [`home`] do the same for caches and settings.
//!
//! ```
//! use adit_files::{Mapping, Root};
//!
//! let path = std::env::current_exe()?;
//! let bytes = Mapping::new(&Root::host()?.open(&path)?, &path)?;
//! assert!(bytes.starts_with(b"\x7fELF"));
//! bytes.check()?;
//! assert!(Root::host()?.open("/dev/zero".as_ref()).is_err());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod destination;
mod faults;
mod mapping;
mod read;
mod root;
mod trust;

pub use destination::Destination;
pub use faults::has_faulted;
pub use mapping::{Changed, Mapping, check_mappings};
pub use read::{MAX_READ, open_regular, raise_limit, read_all, read_named};
pub use root::{Root, without_parents};
pub use trust::{check_own, create_own_folder, home, is_trusted};

//! Narrows a report without reading the recording again.

use adit_perfdata::Mode;

use super::collect::Collection;
use super::key::{Aspect, Key, Subject};
use crate::{Objects, Site};

/// What the rows of a report must be within. A zoom into code keeps each of its rows as it was, with
/// what that called elsewhere.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Zoom {
    /// The samples that have this number for a key: a thread, a process, a CPU or a socket.
    Number(Key, u64),
    /// The threads that had this name.
    Command(Vec<u8>),
    /// The object that has this short or long name, or what is in none.
    Object(Option<Vec<u8>>),
    /// The kernel and its modules.
    Kernel,
}

impl Zoom {
    /// The key for which it leaves one value.
    pub fn key(&self) -> Option<&Key> {
        match self {
            Self::Number(key, _) => Some(key),
            Self::Command(_) => Some(&Key::Comm),
            Self::Object(_) => Some(&Key::Of(Subject::Code, Aspect::Object)),
            Self::Kernel => None,
        }
    }

    pub(super) fn has_site(&self, objects: &Objects, Site { place, mode, .. }: Site) -> bool {
        match self {
            Self::Kernel => mode == Mode::Kernel,
            Self::Object(Some(name)) => objects.is_in(place, name),
            Self::Object(None) => place.object.is_none(),
            Self::Number(..) | Self::Command(_) => true,
        }
    }

    /// `atoms` are a context of `part`, with one for each of `keys`.
    pub(super) fn has_context(&self, part: &Collection, keys: &[&Key], atoms: &[u64]) -> bool {
        let atom = keys.iter().position(|&key| Some(key) == self.key()).map(|at| atoms[at]);
        match self {
            Self::Number(_, number) => atom == Some(*number),
            Self::Command(name) => atom.is_some_and(|atom| part.texts.get(atom as u32) == name),
            Self::Object(_) | Self::Kernel => true,
        }
    }
}

//! A binary that answers questions about its instructions for as long as it is kept.

mod profile;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use self::profile::Tables;
use crate::dwarf::DebugInfo;
use crate::unwind::{Cut, Rule};
use crate::{Address, Binary, Error, FileOffset, Location, Views, demangle};

/// A binary together with what has been read of it. No answer outlives it.
pub struct Image {
    /// Borrows from `binary`, so it is declared, and dropped, first. Neither is a `Box`, whose move
    /// would claim that nothing else points into it.
    views: Arc<Views<'static>>,
    /// The same holds for these.
    tables: Tables<'static>,
    binary: Arc<Binary>,
    is_go: OnceLock<bool>,
    has_warned: AtomicBool,
}

impl Image {
    /// Reads nothing yet.
    pub fn new(binary: Arc<Binary>) -> Self {
        // SAFETY: the binary stays in place until `views` has been dropped, and no method returns
        // anything that borrows from that for longer than from `self`.
        let views = Arc::new(Views::new(unsafe { &*Arc::as_ptr(&binary) }));
        let (is_go, has_warned) = Default::default();
        Self { views, tables: Tables::new(&binary), binary, is_go, has_warned }
    }

    /// Its binary, for those who need to keep that.
    pub fn share(&self) -> Arc<Binary> {
        Arc::clone(&self.binary)
    }

    /// How to get from the instruction at `offset` to its caller. If it `is_call`, this is the last
    /// byte before a return address.
    pub fn rule(&self, offset: FileOffset, is_call: bool) -> Result<Rule, Cut> {
        self.read_at(offset, |address| self.rule_at(address, is_call)).ok_or(Cut::Replaced)?
    }

    /// What `read` finds for the address of `offset`, unless the file is written to before it is done.
    pub fn read_at<T>(&self, offset: FileOffset, read: impl FnOnce(Address) -> T) -> Option<T> {
        Some(read(self.address(offset)?)).filter(|_| self.binary.is_intact())
    }

    /// The same by its address.
    pub fn rule_at(&self, address: Address, is_call: bool) -> Result<Rule, Cut> {
        let is_go = *self.is_go.get_or_init(|| self.binary.is_go());
        Rule::at(self.views(), address, is_call, is_go)
    }

    /// The address of the instruction at `offset`. `None` if the file has been written to since it
    /// was opened, as `cp` does, and so is another binary by now.
    pub fn address(&self, offset: FileOffset) -> Option<Address> {
        self.binary.code_address(offset).filter(|_| self.binary.is_intact())
    }

    /// Where the instruction at `address` is in the source, the innermost inlined function first.
    /// There is always one, even if nothing is known of it.
    pub fn locate(&self, address: Address) -> Vec<Location> {
        let views = self.views();
        let mut chain = self.described(|info| Location::at(info, address)).unwrap_or_default();
        if chain.is_empty() {
            chain.push(Location::default());
        }
        if let Some(outermost @ Location { function: None, .. }) = chain.last_mut() {
            let name = views.symbols().function_around(address).map(|symbol| symbol.name);
            outermost.function = name.map(|name| demangle(name).unwrap_or_else(|| name.to_owned()));
        }
        chain
    }

    /// The answer to a question about its DWARF, if it has any.
    fn described<T>(
        &self,
        ask: impl FnOnce(&'static DebugInfo<'static>) -> Result<T, Error>,
    ) -> Option<T> {
        let warn = |error: &Error| {
            if !self.has_warned.swap(true, Ordering::Relaxed) {
                log::warn!("some frames have no lines: {error}");
            }
        };
        ask(self.views().debug_info().map_err(warn).ok()??).inspect_err(warn).ok()
    }

    fn views(&self) -> &'static Views<'static> {
        // SAFETY: as in `new`. The views borrow from one another, which takes one lifetime for all.
        unsafe { &*Arc::as_ptr(&self.views) }
    }
}

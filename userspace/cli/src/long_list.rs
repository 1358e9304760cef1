//! Writes an answer of many items, each of which is rendered on its own.

use std::io;

use anyhow::Result;
use rayon::prelude::*;

use crate::stdout;

/// A list of no more than this many starts no thread.
const CHUNK: usize = 1024;

/// Writes `items` in order. Every core renders some, and frees them.
pub(crate) fn write<T: Send>(
    items: Vec<T>,
    render: impl Fn(&T, &mut Vec<u8>) -> io::Result<()> + Sync,
) -> Result<()> {
    let text = |chunk: Vec<T>| {
        let mut text = Vec::new();
        chunk.into_iter().try_for_each(|item| render(&item, &mut text)).map(|()| text)
    };
    let texts: Vec<io::Result<_>> = match items.len() {
        ..=CHUNK => vec![text(items)],
        _ => items.into_par_iter().chunks(CHUNK).map(text).collect(),
    };
    stdout::write(|out| texts.into_iter().try_for_each(|text| out.write_all(&text?)))
}

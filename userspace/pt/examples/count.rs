//! Counts the instructions in a raw trace, on some threads. `cargo xtask bench pt` times this.
//!
//! ```text
//! count THREADS TRACE [ADDRESS SIZE OFFSET FILE]...
//! ```
//!
//! It prints their number, and the seconds that decoding took.

use std::error::Error;
use std::fs::File;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;
use std::{env, fs, iter, thread};

use adit_pt::{
    Branch, Code, Config, Decoder, Event, Host, Moment, Piece, View, find_psb, last_psb,
};
use memmap2::{Mmap, MmapOptions};

/// A piece has at least this many bytes.
const PIECE_LEN: usize = 128 << 10;

struct Mapping {
    start: u64,
    bytes: Mmap,
}

struct Counter<'a> {
    mappings: &'a [Mapping],
    instructions: u64,
}

impl Host for Counter<'_> {
    fn code(&mut self, address: u64) -> Option<Code<'_>> {
        let has_it = |it: &&Mapping| address.wrapping_sub(it.start) < it.bytes.len() as u64;
        let Mapping { start, bytes } = self.mappings.iter().rfind(has_it)?;
        Some(Code { key: (*start, 0), start: *start, bytes })
    }

    fn branch(&mut self, branch: &Branch) -> View {
        self.instructions = branch.at.instructions;
        View::Same
    }

    fn event(&mut self, _: &Event, at: &Moment) -> View {
        self.instructions = at.instructions;
        View::Same
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let args = Vec::from_iter(env::args().skip(1));
    let [threads, trace, rest @ ..] = &args[..] else {
        return Err("usage: count THREADS TRACE [ADDRESS SIZE OFFSET FILE]...".into());
    };
    let (threads, trace) = (threads.parse()?, fs::read(trace)?);
    let mappings = rest.as_chunks().0.iter().map(map).collect::<Result<Vec<_>, _>>()?;

    let start = Instant::now();
    let pieces = if threads == 1 { vec![Piece::whole(&trace, 0)] } else { cut(&trace) };
    let next = AtomicUsize::new(0);
    let work =
        || count(iter::from_fn(|| pieces.get(next.fetch_add(1, Ordering::Relaxed))), &mappings);
    let instructions: u64 = thread::scope(|scope| {
        let workers = Vec::from_iter((0..threads).map(|_| scope.spawn(work)));
        workers.into_iter().map(|worker| worker.join().expect("it does not panic")).sum()
    });
    println!("{instructions} {}", start.elapsed().as_secs_f64());
    Ok(())
}

fn map([start, len, offset, path]: &[String; 4]) -> Result<Mapping, Box<dyn Error>> {
    let mut options = MmapOptions::new();
    // SAFETY: Programs and libraries are replaced, not rewritten.
    let bytes =
        unsafe { options.offset(offset.parse()?).len(len.parse()?).map(&File::open(path)?) };
    Ok(Mapping { start: start.parse()?, bytes: bytes? })
}

fn cut(trace: &[u8]) -> Vec<Piece<'_>> {
    let (mut pieces, mut start) = (Vec::new(), 0);
    while start < trace.len() {
        let least = trace.len().min(start + PIECE_LEN);
        let end = find_psb(&trace[least..]).map_or(trace.len(), |psb| least + psb);
        let before = last_psb(&trace[..start]).unwrap_or(0);
        let bytes = &trace[before..];
        pieces.push(Piece { bytes, start: start - before, end: end - before, reference: 0 });
        start = end;
    }
    pieces
}

fn count<'a>(pieces: impl Iterator<Item = &'a Piece<'a>>, mappings: &[Mapping]) -> u64 {
    // The clocks of the machine that `cargo xtask pt-trace` simulates.
    let (mtc_period, ctc_ratio, max_non_turbo_ratio) = (3, (168, 2), 20);
    let mut decoder =
        Decoder::new(Config { mtc_period, ctc_ratio, max_non_turbo_ratio, ..Config::default() });
    let counts = pieces.map(|piece| {
        let mut counter = Counter { mappings, instructions: 0 };
        decoder.decode(*piece, &mut counter);
        counter.instructions
    });
    counts.sum()
}

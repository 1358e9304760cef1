//! Reads the log that `c/follow.c` writes.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::os::unix::ffi::OsStringExt;

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashMap;

use crate::Run;
use crate::code::{Exit, Memory};
use crate::run::{Action, Mapping, Slice};

const RUN: u32 = 0;
const THREAD: u32 = 1;
const EXEC: u32 = 2;
const MAP: u32 = 3;
const SPAWN: u32 = 4;
const FORK: u32 = 5;
const BORN: u32 = 6;
const SIGNAL: u32 = 7;
const EXIT: u32 = 8;

const ENTRY_SIZE: usize = 16;
/// The kernel keeps this much of a program's name.
const MAX_NAME: usize = 15;

pub(crate) fn read(log: impl Read) -> Result<Run> {
    let mut log = BufReader::with_capacity(1 << 16, log);
    let mut reader = Reader::default();
    while !log.fill_buf()?.is_empty() {
        reader.take(&mut log)?;
    }
    for thread in 0..reader.threads.len() {
        reader.cut_off(thread);
    }
    Ok(reader.run)
}

#[derive(Default)]
struct Reader {
    run: Run,
    threads: Vec<Thread>,
    /// Threads by their real process id and valgrind's number for them, which it reuses.
    names: HashMap<(u64, u32), usize>,
    /// Processes that have been forked, by their cookies.
    unborn: HashMap<u64, usize>,
    /// Whose entries these are.
    name: (u64, u32),
    /// Its index, once it has one.
    current: usize,
}

#[derive(Default)]
struct Thread {
    /// Only a leader's is used.
    memory: Memory,
    /// The place in the history of its last slice, while it is not known where that led.
    open: Option<usize>,
}

impl Reader {
    fn take(&mut self, log: &mut impl Read) -> Result<()> {
        let (kind, small, large) = entry(log)?;
        match kind {
            RUN => self.ran(large..large + u64::from(small))?,
            THREAD => {
                self.name = (large, small);
                self.current = self.names.get(&self.name).copied().unwrap_or(self.current);
            }
            EXEC => {
                let mut name = text(log, small)?;
                name.truncate(MAX_NAME);
                if self.threads.is_empty() {
                    let first = self.add_thread(None, Memory::default());
                    self.names.insert(self.name, first);
                }
                *self.memory() = Memory::new(large as u32);
                self.act(Action::Exec { name });
            }
            MAP => {
                let path = OsString::from_vec(text(log, small)?).into();
                let (_, len, offset) = entry(log)?;
                let mapping = Mapping { addresses: large..large + u64::from(len), offset, path };
                self.memory().map(mapping.clone());
                self.act(Action::Map(mapping));
            }
            SPAWN => {
                let child =
                    self.add_thread(Some(self.run.leaders[self.current]), Memory::default());
                self.names.insert((self.name.0, small), child);
                self.act(Action::Start(child));
            }
            FORK => {
                let memory = self.memory().clone();
                let child = self.add_thread(None, memory);
                self.unborn.insert(large, child);
                self.act(Action::Start(child));
            }
            BORN => {
                self.current = self.unborn.remove(&large).context("a process has no parent")?;
                self.names.insert(self.name, self.current);
            }
            SIGNAL => self.close(self.current, large),
            EXIT => {
                self.cut_off(self.current);
                self.act(Action::Exit);
            }
            _ => bail!("valgrind's log is damaged"),
        }
        Ok(())
    }

    fn ran(&mut self, mut code: Range<u64>) -> Result<()> {
        let thread = self.current;
        if let Some(slice) = self.open_slice(thread) {
            let step = slice.steps.end - 1;
            let before = self.run.block(step);
            // Valgrind starts an instruction again for each round of `rep`. PT shows it once.
            if before.exit == Exit::Straight && code.start == before.last() {
                code.start = before.end;
            }
            let (from, to) = (before.last(), code.start);
            ensure!(
                before.can_lead_to(to),
                "valgrind went from {from:#x} to {to:#x}, as no CPU would"
            );
        }
        if code.is_empty() {
            return Ok(());
        }
        if self.threads[thread].open.is_none_or(|at| at + 1 != self.run.history.len()) {
            self.close(thread, code.start);
            self.threads[thread].open = Some(self.run.history.len());
            let (first, bits) = (self.run.steps.len(), self.memory().bits);
            self.act(Action::Run(Slice { steps: first..first, next: None, bits }));
        }
        let memory = &mut self.threads[self.run.leaders[thread]].memory;
        self.run.steps.extend(memory.blocks(code, &mut self.run.blocks)?);
        if let Some((_, Action::Run(slice))) = self.run.history.last_mut() {
            slice.steps.end = self.run.steps.len();
        }
        Ok(())
    }

    /// Ends the slice of `thread`, which was about to run the instruction at `next`.
    fn close(&mut self, thread: usize, next: u64) {
        let Some(step) = self.open_slice(thread).map(|slice| slice.steps.end - 1) else { return };
        let last = self.run.block(step);
        let next = match last.exit {
            Exit::Far => None,
            Exit::Straight => Some(last.end),
            _ => Some(next),
        };
        self.open_slice(thread).expect("it is open").next = next;
        self.threads[thread].open = None;
    }

    /// Ends the slice of a thread that runs no more. A last branch led nowhere, so its block goes.
    fn cut_off(&mut self, thread: usize) {
        let Some(step) = self.open_slice(thread).map(|slice| slice.steps.end - 1) else { return };
        let (start, exit) = (self.run.block(step).start(), self.run.block(step).exit);
        if exit != Exit::Far {
            let slice = self.open_slice(thread).expect("it is open");
            (slice.steps.end, slice.next) = (step, Some(start));
        }
        self.threads[thread].open = None;
    }

    fn open_slice(&mut self, thread: usize) -> Option<&mut Slice> {
        match &mut self.run.history[self.threads[thread].open?] {
            (_, Action::Run(slice)) => Some(slice),
            _ => None,
        }
    }

    fn add_thread(&mut self, leader: Option<usize>, memory: Memory) -> usize {
        let index = self.threads.len();
        self.run.leaders.push(leader.unwrap_or(index));
        self.threads.push(Thread { memory, open: None });
        index
    }

    fn memory(&mut self) -> &mut Memory {
        &mut self.threads[self.run.leaders[self.current]].memory
    }

    fn act(&mut self, action: Action) {
        self.run.history.push((self.current, action));
    }
}

fn entry(log: &mut impl Read) -> Result<(u32, u32, u64)> {
    let mut bytes = [0; ENTRY_SIZE];
    log.read_exact(&mut bytes)?;
    let fields = u128::from_le_bytes(bytes);
    Ok((fields as u32, (fields >> 32) as u32, (fields >> 64) as u64))
}

fn text(log: &mut impl Read, len: u32) -> Result<Vec<u8>> {
    let mut text = vec![0; (len as usize).next_multiple_of(ENTRY_SIZE)];
    log.read_exact(&mut text)?;
    text.truncate(len as usize);
    Ok(text)
}

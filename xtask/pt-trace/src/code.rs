//! Cuts the code that ran into blocks, and finds how each ends.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic};

use crate::run::Mapping;

/// Instructions of which only the last may branch.
pub(crate) struct Block {
    /// Of each instruction. There is at least one.
    pub(crate) addresses: Vec<u64>,
    /// The address that follows them.
    pub(crate) end: u64,
    pub(crate) exit: Exit,
}

/// How a block ends. The numbers are targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Straight,
    Conditional(u64),
    Jump(u64),
    Call(u64),
    IndirectJump,
    IndirectCall,
    Return,
    /// To the kernel.
    Far,
}

impl Block {
    pub(crate) fn start(&self) -> u64 {
        self.addresses[0]
    }

    pub(crate) fn last(&self) -> u64 {
        self.addresses[self.addresses.len() - 1]
    }

    pub(crate) fn can_lead_to(&self, next: u64) -> bool {
        match self.exit {
            Exit::Straight => next == self.end,
            Exit::Conditional(target) => next == target || next == self.end,
            Exit::Jump(target) | Exit::Call(target) => next == target,
            _ => true,
        }
    }

    /// Whether it took a branch within user space, given that it led to `next`.
    pub(crate) fn branched(&self, next: u64) -> bool {
        match self.exit {
            Exit::Straight | Exit::Far => false,
            Exit::Conditional(_) => next != self.end,
            _ => true,
        }
    }
}

/// The code of a process.
#[derive(Clone, Default)]
pub(crate) struct Memory {
    pub(crate) bits: u32,
    mappings: Vec<Mapping>,
    known: HashMap<Range<u64>, Range<u32>>,
}

impl Memory {
    pub(crate) fn new(bits: u32) -> Self {
        Self { bits, ..Self::default() }
    }

    pub(crate) fn map(&mut self, mapping: Mapping) {
        self.known.retain(|code, _| !mapping.addresses.contains(&code.start));
        self.mappings.push(mapping);
    }

    /// The indices of the blocks that make up `code`. Those that are new are added to `blocks`.
    pub(crate) fn blocks(
        &mut self,
        code: Range<u64>,
        blocks: &mut Vec<Block>,
    ) -> Result<Range<u32>> {
        if let Some(known) = self.known.get(&code) {
            return Ok(known.clone());
        }
        let (bytes, first) = (self.read(&code)?, blocks.len() as u32);
        let mut addresses = Vec::new();
        for instruction in Decoder::with_ip(self.bits, &bytes, code.start, DecoderOptions::NONE) {
            let (address, end, exit) =
                (instruction.ip(), instruction.next_ip(), exit(&instruction));
            ensure!(!instruction.is_invalid(), "the file has no instruction at {address:#x}");
            addresses.push(address);
            if exit != Exit::Straight || end == code.end {
                blocks.push(Block { addresses: std::mem::take(&mut addresses), end, exit });
            }
        }
        self.known.insert(code, first..blocks.len() as u32);
        Ok(first..blocks.len() as u32)
    }

    fn read(&self, code: &Range<u64>) -> Result<Vec<u8>> {
        let mapping = self.mappings.iter().rfind(|it| it.addresses.contains(&code.start));
        let Mapping { addresses, offset, path } = mapping.with_context(|| {
            format!("the code at {:#x} is in no file, so no decoder could read it", code.start)
        })?;
        let mut bytes = vec![0; (code.end - code.start) as usize];
        File::open(path)
            .and_then(|file| file.read_exact_at(&mut bytes, offset + code.start - addresses.start))
            .with_context(|| format!("cannot read the code in {}", path.display()))?;
        Ok(bytes)
    }
}

fn exit(instruction: &Instruction) -> Exit {
    let target = instruction.near_branch_target();
    match instruction.flow_control() {
        _ if matches!(instruction.mnemonic(), Mnemonic::Syscall | Mnemonic::Sysenter) => Exit::Far,
        FlowControl::Interrupt => Exit::Far,
        FlowControl::ConditionalBranch => Exit::Conditional(target),
        FlowControl::UnconditionalBranch => Exit::Jump(target),
        FlowControl::Call => Exit::Call(target),
        FlowControl::IndirectBranch => Exit::IndirectJump,
        FlowControl::IndirectCall => Exit::IndirectCall,
        FlowControl::Return => Exit::Return,
        _ => Exit::Straight,
    }
}

//! Jump tables, in the two forms that optimizing compilers give a `switch`.
//!
//! ```text
//! lea    table(%rip),%base
//! movslq (%base,%index,4),%to          jmp *table(,%index,8)
//! add    %base,%to
//! jmp    *%to
//! ```

use std::collections::HashSet;

use adit_symbols::{Address, Binary};
use iced_x86::{Code as Form, Instruction, Mnemonic, Register};

use super::code::start;

/// Whether the last of `insns` jumps through a table. `targets` are the ways into them.
pub(super) fn is_switch(insns: &[Instruction], targets: &HashSet<Address>) -> bool {
    match insns {
        [.., jump] if absolute_table(jump).is_some() => true,
        [.., load, add, jump] => {
            let (to, base) = (jump.op0_register(), load.memory_base());
            load.code() == Form::Movsxd_r64_rm32
                && (load.op0_register(), load.memory_index_scale()) == (to, 4)
                && (add.mnemonic(), add.op0_register(), add.op1_register())
                    == (Mnemonic::Add, to, base)
                && ![add, jump].into_iter().any(|insn| targets.contains(&start(insn)))
        }
        _ => false,
    }
}

/// Every instruction that a table of this function may lead to, and perhaps a few more.
///
/// The `lea` may be far from its jump, so each address that the function takes is read as a table.
/// A table's length is not stated, so it lasts while its entries lead to instructions.
pub(super) fn table_targets(binary: &Binary, insns: &[Instruction]) -> Vec<Address> {
    let is_instruction = |address: &Address| insns.binary_search_by_key(address, start).is_ok();
    // An empty `default: __builtin_unreachable()` leads to just past the code.
    let ends: HashSet<_> = insns.iter().map(|insn| Address(insn.next_ip())).collect();
    let is_within = |address: &Address| is_instruction(address) || ends.contains(address);
    let bytes = |table| binary.bytes_from(table).unwrap_or_default();

    let is_lea =
        |insn: &&Instruction| insn.mnemonic() == Mnemonic::Lea && insn.is_ip_rel_memory_operand();
    let taken: HashSet<_> =
        insns.iter().filter(is_lea).map(|lea| Address(lea.ip_rel_memory_address())).collect();
    let relative = taken.into_iter().flat_map(|table| {
        let entries = bytes(table).as_chunks().0.iter();
        entries.map(move |&entry| table + i32::from_le_bytes(entry) as u64).take_while(is_within)
    });
    let absolute = insns.iter().filter_map(absolute_table).flat_map(|table| {
        let entries = bytes(table).as_chunks().0.iter();
        entries.map(|&entry| Address(u64::from_le_bytes(entry))).take_while(is_within)
    });
    relative.chain(absolute).collect()
}

fn absolute_table(jump: &Instruction) -> Option<Address> {
    let indexed = jump.memory_base() == Register::None && jump.memory_index_scale() == 8;
    (jump.is_jmp_near_indirect() && indexed).then(|| Address(jump.memory_displacement64()))
}

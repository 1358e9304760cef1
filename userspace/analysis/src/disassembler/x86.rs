//! The instructions of x86.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Formatter, GasFormatter, OpKind, Register};

use super::{Decoded, Flow, Mention, Syntax};

pub(crate) struct X86 {
    bits: u32,
    formatter: Box<dyn Formatter>,
    is_objdumps: bool,
}

impl X86 {
    pub(super) fn new(bits: u32, syntax: Syntax) -> Self {
        let mut formatter: Box<dyn Formatter> = Box::new(GasFormatter::new());
        let (options, is_objdumps) = (formatter.options_mut(), syntax != Syntax::Suffixed);
        options.set_uppercase_hex(false);
        options.set_rip_relative_addresses(true);
        options.set_gas_show_mnemonic_size_suffix(!is_objdumps);
        options.set_space_after_operand_separator(!is_objdumps);
        options.set_small_hex_numbers_in_decimal(!is_objdumps);
        options.set_show_zero_displacements(is_objdumps);
        Self { bits, formatter, is_objdumps }
    }

    pub(super) fn decode(&mut self, code: &[u8], address: u64) -> Option<Decoded> {
        let it = Decoder::with_ip(self.bits, code, address, DecoderOptions::NONE).decode();
        if it.is_invalid() {
            return None;
        }
        let is_direct = matches!(
            it.op0_kind(),
            OpKind::NearBranch16 | OpKind::NearBranch32 | OpKind::NearBranch64
        );
        let flow = match it.flow_control() {
            // Entering the kernel counts as a call, too.
            FlowControl::Call if !is_direct => Flow::Next,
            FlowControl::Call | FlowControl::IndirectCall => Flow::Call,
            FlowControl::Return => Flow::Return,
            FlowControl::IndirectBranch => Flow::Jump,
            _ if is_direct => Flow::Jump,
            _ => Flow::Next,
        };
        let mut decoded = Decoded { len: it.len(), is_known: true, flow, ..Decoded::default() };
        self.formatter.format_mnemonic(&it, &mut decoded.mnemonic);
        if is_direct {
            decoded.mention = Some(Mention::Branch(it.near_branch_target()));
        } else {
            // Without an index, the option would leave a comma.
            let has_scale = self.is_objdumps && it.memory_index() != Register::None;
            self.formatter.options_mut().set_always_show_scale(has_scale);
            self.formatter.format_all_operands(&it, &mut decoded.operands);
            let is_relative = it.is_ip_rel_memory_operand();
            decoded.mention = is_relative.then(|| Mention::Data(it.ip_rel_memory_address()));
        }
        Some(decoded)
    }
}

//! x86 instructions as text, in AT&T's syntax.

use std::fmt::Write;

use adit_perfdata::RuntimeAddress;
use adit_symbols::Arch;
use iced_x86::{Decoder, DecoderOptions, Formatter, GasFormatter};

use crate::{Objects, Step, Thread};

/// `movq %rsp, %rdi` or `callq main+0x0`, for the instruction at `step` that has these `bytes`.
/// `None` if they are no x86 instruction.
pub fn disassemble(objects: &Objects, thread: &Thread, step: Step, bytes: &[u8]) -> Option<String> {
    let image = step.place.object.and_then(|id| objects.image(id));
    let bits = match image.map_or(Arch::X86_64, |image| image.binary().arch()) {
        Arch::X86_64 => 64,
        // Only a trace tells the length of such a file's instructions.
        Arch::Other => 32,
        Arch::Arm64 | Arch::Ppc64le => return None,
    };
    let decoded = Decoder::with_ip(bits, bytes, step.address.0, DecoderOptions::NONE).decode();
    if decoded.is_invalid() || decoded.len() != bytes.len() {
        return None;
    }
    let (mut formatter, mut text) = (formatter(), String::new());
    let target = Some(decoded.near_branch_target()).filter(|&target| target != 0);
    let target = target.map(|target| thread.find_anywhere(RuntimeAddress(target)).place);
    match target.and_then(|place| Some((place, objects.function(place)?))) {
        Some((place, function)) => {
            formatter.format_mnemonic(&decoded, &mut text);
            let offset = place.offset.wrapping_sub(function.start);
            write!(text, " {}+{offset:#x}", function.name).ok()?;
        }
        None => formatter.format(&decoded, &mut text),
    }
    Some(text)
}

fn formatter() -> GasFormatter {
    let mut formatter = GasFormatter::new();
    let options = formatter.options_mut();
    options.set_gas_show_mnemonic_size_suffix(true);
    options.set_space_after_operand_separator(true);
    options.set_uppercase_hex(false);
    options.set_rip_relative_addresses(true);
    options.set_branch_leading_zeros(false);
    formatter
}

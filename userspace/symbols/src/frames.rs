//! Call frame information: where each function is, where its frame is, and where it catches.

use std::ops::Range;
use std::sync::OnceLock;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, Expression,
    ParsedEhFrameHdr, Pointer, Reader as _, Register, RegisterRule, Section as _, UnwindContext,
    UnwindExpression, UnwindSection, UnwindTableRow, Vendor,
};

use crate::elf::Elf;
use crate::{Address, Arch, Binary, Reader};

type Fde<'a> = gimli::FrameDescriptionEntry<Reader<'a>>;

/// How to find the canonical frame address: the caller's stack pointer before the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cfa<'a> {
    /// A register plus an offset.
    Offset(Register, i64),
    /// The value of a DWARF expression.
    Expression(Expression<Reader<'a>>),
}

/// Where a function has its return address, on a machine whose calls put that in a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReturnAddress {
    /// On the stack.
    Saved,
    /// In a register, and the stack pointer is still the caller's.
    InRegister,
    /// In a register, though the function has made a frame.
    InRegisterWithFrame,
}

/// A binary's `.eh_frame` and `.debug_frame`. Damaged entries count as missing.
pub struct Frames<'a> {
    binary: &'a Binary,
    debug: &'a Elf,
    bases: BaseAddresses,
    eh_frame: EhFrame<Reader<'a>>,
    header: Option<ParsedEhFrameHdr<Reader<'a>>>,
    /// The entries that no search table covers, in order of address.
    unindexed: OnceLock<Vec<(Fde<'a>, Section)>>,
}

/// The rules at one instruction.
pub(crate) struct Row<'a> {
    pub(crate) rules: UnwindTableRow<usize>,
    pub(crate) return_address: Register,
    pub(crate) is_signal: bool,
    section: Reader<'a>,
}

/// Some code, and its landing pad.
type Guarded = (Range<Address>, Address);

#[derive(Clone, Copy)]
enum Section {
    EhFrame,
    DebugFrame,
}

impl<'a> Frames<'a> {
    pub(crate) fn new(binary: &'a Binary, elf: &'a Elf, debug: &'a Elf) -> Self {
        let start = |name| elf.section(name).map_or(0, |section| section.addresses.start.0);
        let bases = BaseAddresses::default()
            .set_eh_frame_hdr(start(".eh_frame_hdr"))
            .set_eh_frame(start(".eh_frame"))
            .set_text(start(".text"));
        let data = |name| elf.data(name).unwrap_or_default();
        let header = EhFrameHdr::new(data(".eh_frame_hdr"), elf.endian).parse(&bases, 8).ok();
        let header = header.filter(|header| header.table().is_some());
        let mut eh_frame = EhFrame::new(data(".eh_frame"), elf.endian);
        eh_frame.set_vendor(vendor(binary));
        Self { binary, debug, bases, eh_frame, header, unindexed: OnceLock::new() }
    }

    /// The function, or the part of one, that covers `address`.
    pub fn function_around(&self, address: Address) -> Option<Range<Address>> {
        let (fde, _) = self.entry(address)?;
        Some(Address(fde.initial_address())..Address(fde.end_address()))
    }

    /// The rule for the frame when the instruction at `address` is about to run.
    pub fn cfa(&self, address: Address) -> Option<Cfa<'a>> {
        let row = self.row(address)?;
        Some(match *row.rules.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => Cfa::Offset(register, offset),
            CfaRule::Expression(expression) => Cfa::Expression(row.code(expression)?),
        })
    }

    /// Where the return address is at that moment.
    pub fn return_address(&self, address: Address) -> Option<ReturnAddress> {
        let Row { rules, return_address, .. } = self.row(address)?;
        let is_unsaved = |rule| matches!(rule, RegisterRule::SameValue | RegisterRule::Register(_));
        Some(match rules.cfa() {
            _ if !rules.register(return_address).is_none_or(is_unsaved) => ReturnAddress::Saved,
            CfaRule::RegisterAndOffset { offset: 0, .. } => ReturnAddress::InRegister,
            _ => ReturnAddress::InRegisterWithFrame,
        })
    }

    /// All the rules at that moment.
    pub(crate) fn row(&self, address: Address) -> Option<Row<'a>> {
        let ((fde, section), mut context) = (self.entry(address)?, UnwindContext::new());
        let (bases, context) = (&self.bases, &mut context);
        let (rules, section) = match section {
            Section::EhFrame => {
                let frame = &self.eh_frame;
                (fde.unwind_info_for_address(frame, bases, context, address.0), *frame.reader())
            }
            Section::DebugFrame => {
                let frame = &self.debug_frame();
                (fde.unwind_info_for_address(frame, bases, context, address.0), *frame.reader())
            }
        };
        let (return_address, is_signal) =
            (fde.cie().return_address_register(), fde.is_signal_trampoline());
        Some(Row { rules: rules.ok()?.clone(), return_address, is_signal, section })
    }

    /// Where the unwinder may resume the code around `address`. `None` if that cannot be told.
    pub fn landing_pads(&self, address: Address) -> Option<Vec<Address>> {
        Some(self.guarded(address)?.into_iter().map(|(_, pad)| pad).collect())
    }

    /// Where it resumes when the call at `address` throws.
    pub fn landing_pad(&self, address: Address) -> Option<Address> {
        let mut all = self.guarded(address)?.into_iter();
        all.find(|(code, _)| code.contains(&address)).map(|(_, pad)| pad)
    }

    fn guarded(&self, address: Address) -> Option<Vec<Guarded>> {
        let Some((fde, _)) = self.entry(address) else { return Some(Vec::new()) };
        let table = match fde.lsda() {
            None | Some(Pointer::Direct(0)) => return Some(Vec::new()),
            Some(Pointer::Direct(table)) => self.binary.bytes_from(Address(table))?,
            Some(Pointer::Indirect(_)) => return None,
        };
        call_sites(Reader::new(table, self.debug.endian), Address(fde.initial_address()))
    }

    fn entry(&self, address: Address) -> Option<(Fde<'a>, Section)> {
        let table = self.header.as_ref().and_then(ParsedEhFrameHdr::table);
        let indexed = table.and_then(|table| {
            let cie = EhFrame::cie_from_offset;
            table.fde_for_address(&self.eh_frame, &self.bases, address.0, cie).ok()
        });
        indexed.map(|fde| (fde, Section::EhFrame)).or_else(|| {
            let all = self.unindexed.get_or_init(|| self.read_unindexed());
            let upto = all.partition_point(|(fde, _)| fde.initial_address() <= address.0);
            all[..upto].last().filter(|(fde, _)| fde.contains(address.0)).cloned()
        })
    }

    fn read_unindexed(&self) -> Vec<(Fde<'a>, Section)> {
        let mut all = self.entries(&self.debug_frame(), Section::DebugFrame);
        if self.header.is_none() {
            all.extend(self.entries(&self.eh_frame, Section::EhFrame));
        }
        all.retain(|(fde, _)| self.binary.is_code(Address(fde.initial_address())));
        all.sort_by_key(|(fde, _)| fde.initial_address());
        all
    }

    fn entries<S: UnwindSection<Reader<'a>>>(
        &self,
        of: &S,
        tag: Section,
    ) -> Vec<(Fde<'a>, Section)> {
        let (mut entries, mut all) = (of.entries(&self.bases), Vec::new());
        while let Ok(Some(entry)) = entries.next() {
            if let CieOrFde::Fde(partial) = entry {
                all.extend(partial.parse(S::cie_from_offset).map(|fde| (fde, tag)));
            }
        }
        all
    }

    fn debug_frame(&self) -> DebugFrame<Reader<'a>> {
        let data = self.debug.data(".debug_frame").unwrap_or_default();
        let mut frame = DebugFrame::new(data, self.debug.endian);
        frame.set_vendor(vendor(self.binary));
        frame
    }
}

impl<'a> Row<'a> {
    /// The operations of one of its expressions.
    pub(crate) fn code(&self, at: UnwindExpression<usize>) -> Option<Expression<Reader<'a>>> {
        let code = self.section.slice().get(at.offset..)?.get(..at.length)?;
        Some(Expression(Reader::new(code, self.section.endian())))
    }
}

/// arm64 has an instruction of its own, for return addresses that are signed.
fn vendor(binary: &Binary) -> Vendor {
    if binary.arch() == Arch::Arm64 { Vendor::AArch64 } else { Vendor::Default }
}

/// Reads the call-site table of a language-specific data area, as the Itanium C++ ABI lays it out.
fn call_sites(mut table: Reader<'_>, function: Address) -> Option<Vec<Guarded>> {
    let encoding = |table: &mut Reader<'_>| table.read_u8().ok().map(gimli::DwEhPe);
    if encoding(&mut table)? != gimli::DW_EH_PE_omit {
        return None; // The pads are counted from some other place than the function's start.
    }
    if encoding(&mut table)? != gimli::DW_EH_PE_omit {
        table.skip_leb128().ok()?; // Where the table of types is.
    }
    let number = match encoding(&mut table)? {
        gimli::DW_EH_PE_uleb128 => Reader::read_uleb128,
        gimli::DW_EH_PE_udata4 => |sites: &mut Reader<'_>| sites.read_u32().map(u64::from),
        _ => return None,
    };
    let len = table.read_uleb128().ok()?;
    let mut sites = table.split(usize::try_from(len).ok()?).ok()?;
    let mut pads = Vec::new();
    while !sites.is_empty() {
        let [start, len, pad] = [(); 3].map(|()| number(&mut sites).ok());
        let code = function + start?..function + start? + len?;
        sites.skip_leb128().ok()?; // The action.
        pads.extend(Some(pad?).filter(|&pad| pad != 0).map(|pad| (code, function + pad)));
    }
    Some(pads)
}

//! The parts of a listing as text, for the printers and for the browser.

use std::path::Path;

use adit_analysis::annotate::{Basis, Flow, Instruction, Listing, Origin, Shares, Target};
use adit_analysis::report::Weight;

/// How many bytes of an instruction there is room for. A longer one pushes its text aside.
const BYTES_WIDTH: usize = 3 * 7;

/// What is shown of a listing.
#[derive(Clone, Copy, Default)]
pub(crate) struct Look {
    pub(crate) numbers: Numbers,
    pub(crate) basis: Basis,
    pub(crate) hides_source: bool,
    pub(crate) has_bytes: bool,
    pub(crate) full_paths: bool,
}

/// What stands for the samples of an instruction.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Numbers {
    #[default]
    Percent,
    Period,
    Samples,
}

impl Look {
    pub(crate) fn heading(&self) -> &'static str {
        match self.numbers {
            Numbers::Percent => "Percent",
            Numbers::Period => "Period",
            Numbers::Samples => "Samples",
        }
    }

    /// That of one event's column, with the blank before it.
    pub(crate) fn width(&self) -> usize {
        if self.numbers == Numbers::Period { 12 } else { 8 }
    }

    /// `local period`
    pub(crate) fn basis_name(&self) -> String {
        let scope = if self.basis.is_global { "global" } else { "local" };
        format!("{scope} {}", if self.basis.is_of_hits { "hits" } else { "period" })
    }

    /// What a column says of `weight`, and its percentage.
    pub(crate) fn number(&self, shares: &Shares, column: usize, weight: Weight) -> (String, f64) {
        let percent = shares.percent(weight, column, self.basis);
        let text = match self.numbers {
            Numbers::Percent if weight.samples == 0 => "0.00".to_owned(),
            Numbers::Percent => format!("{percent:.2}"),
            Numbers::Period => weight.period.to_string(),
            Numbers::Samples => weight.samples.to_string(),
        };
        (text, percent)
    }

    /// `48 89 e5` and blanks, or nothing.
    pub(crate) fn bytes(&self, instruction: &Instruction) -> String {
        if !self.has_bytes {
            return String::new();
        }
        let bytes = String::from_iter(instruction.bytes.iter().map(|byte| format!("{byte:02x} ")));
        format!("{bytes:BYTES_WIDTH$}   ")
    }

    /// `orders.c:23`
    pub(crate) fn line(&self, file: &Path, line: u64) -> String {
        let name = file.file_name().filter(|_| !self.full_paths);
        format!("{}:{line}", name.map_or(file, Path::new).display())
    }

    /// The label of a line of source, its text, and what it was inlined by. The label is a mere
    /// number if the text is here, and is in the function's own file.
    pub(crate) fn source(&self, origin: &Origin) -> [String; 3] {
        let call = origin.chain.last().and_then(|outermost| outermost.line.as_ref());
        let is_own = origin.text.is_some() && call.is_some_and(|(file, _)| *file == origin.file);
        let label = match is_own && !self.full_paths {
            true => origin.line.to_string(),
            false => self.line(&origin.file, origin.line),
        };
        let inlined = origin.chain.iter().filter(|it| it.is_inlined);
        let names = Vec::from_iter(inlined.filter_map(|it| it.function.as_deref())).join(" < ");
        let note = match call {
            _ if names.is_empty() => names,
            Some((file, line)) => format!("{names}, inlined at {}", self.line(file, *line)),
            None => format!("{names}, inlined"),
        };
        [label, origin.text.as_deref().unwrap_or("").trim().replace('\t', " "), note]
    }
}

/// As objdump has it: `jne    11d0 <work+0x20>`
pub(crate) fn in_full(instruction: &Instruction) -> String {
    let named = |target: &Target| match target.symbol {
        Some(_) => format!("{:x} <{target}>", target.address),
        None => format!("{:x}", target.address),
    };
    join(instruction, instruction.target.as_ref().map(named), "        # ")
}

/// With the offset that a jump leads to, and only the name of anything else: `jne    20`
pub(crate) fn in_short(listing: &Listing, instruction: &Instruction) -> String {
    let named = |target: &Target| match target.index {
        Some(_) => format!("{:x}", target.address.wrapping_sub(listing.address)),
        None => target.to_string(),
    };
    join(instruction, instruction.target.as_ref().map(named), "  # ")
}

fn join(instruction: &Instruction, target: Option<String>, comment: &str) -> String {
    let Instruction { mnemonic, operands, .. } = instruction;
    let between = match &instruction.target {
        Some(Target { is_branch: false, .. }) => comment,
        Some(_) if !operands.is_empty() => ", ",
        _ => "",
    };
    let mut text = format!("{mnemonic:6} {operands}{between}{}", target.unwrap_or_default());
    text.truncate(text.trim_end().len());
    text
}

/// The way that the instruction at `index` leads.
pub(crate) fn sign(listing: &Listing, index: usize) -> char {
    let Instruction { flow, target, .. } = &listing.instructions[index];
    match (flow, target.as_ref().and_then(|target| target.index)) {
        (Flow::Next, _) => ' ',
        (Flow::Return, _) => '←',
        (_, Some(to)) if to > index => '↓',
        (_, Some(_)) => '↑',
        (_, None) => '→',
    }
}

/// How many digits its offsets have at most.
pub(crate) fn offset_width(listing: &Listing) -> usize {
    format!("{:x}", listing.size().saturating_sub(1)).len()
}

/// What the reader should know of its own source file, if anything.
pub(crate) fn caveat(listing: &Listing) -> Option<String> {
    let own = listing.origins.iter().find(|it| it.chain.len() == 1)?;
    let (file, object) = (own.file.display(), &listing.object);
    match own.text {
        Some(_) if !own.is_newer => None,
        Some(_) => Some(format!("lines may have moved: {file} is newer than {object}")),
        None => Some(format!("no source for {file}; --prefix says where it is")),
    }
}

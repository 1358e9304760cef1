//! What binutils sees in a file.

use std::ffi::OsStr;

use crate::support::{command, stdout_of};

pub(crate) fn run(tool: &str, args: &[&str], file: impl AsRef<OsStr>) -> String {
    stdout_of(command(tool, args).arg(file))
}

/// The symbols that `nm` lists with these options, as their kind's letter and unversioned name.
pub(crate) fn symbols(options: &[&str], file: impl AsRef<OsStr>) -> Vec<(char, String)> {
    let parse = |line: &str| {
        let mut words = line.split_whitespace().rev();
        let name = words.next()?.split('@').next()?;
        Some((words.next()?.parse().ok()?, name.to_owned()))
    };
    run("nm", options, file).lines().filter_map(parse).collect()
}

#[track_caller]
pub(crate) fn assert_has_symbol(file: impl AsRef<OsStr>, name: &str) {
    let found = symbols(&[], file).iter().any(|(_, symbol)| symbol == name);
    assert!(found, "the compiler made no `{name}`, so this test would prove nothing");
}

pub(crate) struct Instruction {
    pub(crate) address: u64,
    pub(crate) text: String,
}

pub(crate) fn disassemble(file: impl AsRef<OsStr>, function: &str) -> Vec<Instruction> {
    let parse = |line: &str| {
        let (address, text) = line.trim().split_once(":\t")?;
        Some(Instruction { address: u64::from_str_radix(address, 16).ok()?, text: text.to_owned() })
    };
    let options = ["--no-show-raw-insn", &format!("--disassemble={function}")];
    run("objdump", &options, file).lines().filter_map(parse).collect()
}

/// The line table's rows for `FILE:LINE`, as their address and whether they begin a statement.
pub(crate) fn rows(file: impl AsRef<OsStr>, line: &str) -> Vec<(String, bool)> {
    let parse = |row: &str| match row.split_whitespace().collect::<Vec<_>>()[..] {
        [source, number, address, ref rest @ ..] if format!("{source}:{number}") == line => {
            Some((address.to_owned(), rest.last() == Some(&"x")))
        }
        _ => None,
    };
    run("objdump", &["--dwarf=decodedline"], file).lines().filter_map(parse).collect()
}

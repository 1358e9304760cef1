//! `adit pt`: what only a hardware trace can answer.

mod calls;
pub(crate) mod listing;
mod packet_json;
mod packets;

use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Count and time the calls of each function, or print them one by one
    Calls(Box<calls::Args>),
    /// Print the packets of a recording's trace, or of a raw dump of one
    Packets(packets::Args),
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    match &args.command {
        Command::Calls(args) => calls::run(args),
        Command::Packets(args) => packets::run(args),
    }
}

//! `adit export`: a recording in the formats of other viewers.

mod args;
mod input;
mod output;
pub(crate) mod sums;
mod timeline;

use std::mem::ManuallyDrop;
use std::process::ExitCode;

use adit_analysis::Detail;
use anyhow::{Result, ensure};

pub(crate) use self::args::{Args, Format, Look};
pub(crate) use self::input::Loaded;
pub(crate) use self::output::Output;

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    let (format, inputs) = (args.format()?, args.inputs());
    let output = Output::new(args.output.as_deref(), format)?;
    ensure!(
        !inputs.iter().any(|input| output.replaces(input)),
        "the output would take the place of the input\n  give -o another name"
    );
    match format {
        Format::Firefox | Format::Perfetto => timeline::write(args, format, output)?,
        Format::Svg | Format::Folded | Format::Pprof => {
            let detail = Detail { inlines: !args.no_inline, lines: format == Format::Pprof };
            let loaded = (0..inputs.len()).map(|index| input::load(args, index, detail));
            // The process is about to end, which frees these far sooner.
            let loaded = ManuallyDrop::new(loaded.collect::<Result<Vec<_>>>()?);
            sums::write(&loaded, format, &args.look, output)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

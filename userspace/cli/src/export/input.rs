//! Reads a recording or a file of folded stacks as a profile.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::AsFd;
use std::path::Path;
use std::time::UNIX_EPOCH;

use adit_analysis::Detail;
use adit_analysis::export::{Profile, folded};
use adit_analysis::trace::Itrace;
use adit_perfdata::{Error, Recording};
use anyhow::{Context, Result, anyhow, ensure};

use super::Args;
use crate::recorded::warn_of_gaps;

/// A profile, and what is wanted of it.
pub(crate) struct Loaded {
    pub(crate) name: String,
    pub(crate) profile: Profile,
    /// The indices of the measures that were asked for.
    pub(crate) measures: Vec<usize>,
}

/// Reads the input that has this `index`.
pub(super) fn load(args: &Args, index: usize, detail: Detail) -> Result<Loaded> {
    let path = args.inputs()[index];
    let is_stdin = path == Path::new("-");
    let shown = if is_stdin { Path::new("standard input") } else { path };
    let cannot_read = || format!("cannot read {}", shown.display());
    let file = if is_stdin {
        io::stdin().as_fd().try_clone_to_owned().map(File::from)
    } else {
        File::open(path)
    };
    let mut file = file.with_context(cannot_read)?;
    let is_stream = is_stdin || !(path.is_file() || path.is_dir());
    let opened = if is_stream {
        Recording::of_file(file.try_clone()?, shown)
    } else {
        Recording::open(path)
    };
    let (mut profile, measures) = match opened {
        Err(Error::NotPerfData { start: mut text, .. }) => {
            // A pipe is there already.
            let _ = file.seek(SeekFrom::Start(text.len() as u64));
            file.read_to_end(&mut text).with_context(cannot_read)?;
            (of_text(args, &text, shown)?, vec![0])
        }
        recording => of_recording(args, recording?, index, detail)?,
    };
    // As for perf, a file was captured when it was last written to.
    let end = fs::metadata(path).and_then(|file| file.modified()).ok();
    let end =
        end.and_then(|end| u64::try_from(end.duration_since(UNIX_EPOCH).ok()?.as_nanos()).ok());
    profile.start = end.map(|end| end.saturating_sub(profile.duration.unwrap_or(0)));
    let name = shown.file_name().unwrap_or(shown.as_os_str()).to_string_lossy().into();
    Ok(Loaded { name, profile, measures })
}

fn of_recording(
    args: &Args,
    recording: Recording,
    index: usize,
    detail: Detail,
) -> Result<(Profile, Vec<usize>)> {
    let replay = args.replay(recording, Itrace::for_report())?;
    args.events(replay.header())?;
    let filter = match args.inputs().len() {
        1 => args.filters.of(replay.header())?,
        _ => args.filters.of_nth(replay.header(), index)?,
    };
    let (profile, outcome) = Profile::of_recording(replay, filter, args.max_stack, detail)?;
    warn_of_gaps(&outcome);
    Ok((profile, args.events(&outcome.header)?))
}

fn of_text(args: &Args, text: &[u8], path: &Path) -> Result<Profile> {
    let path = path.display();
    let profile = folded::read(text)
        .map_err(|error| anyhow!("{path} is neither a recording nor folded stacks: {error}"))?;
    ensure!(
        args.takes_all(),
        "{path} has folded stacks\n  the filters, --event, --max-stack, --no-inline and --no-comm are \
         for recordings"
    );
    Ok(profile)
}

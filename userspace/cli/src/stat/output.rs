//! Where counts go, and in which of the three forms.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::time::Duration;

use adit_analysis::stat::{Row, Sheet};
use adit_files::Destination;
use anyhow::{Context, Result};

use super::numbers::Punctuation;
use super::{Args, fields, text};

/// How many intervals come between two headings.
const PAGE: u32 = 25;

pub(super) struct Output<'a> {
    args: &'a Args,
    file: File,
    intervals: u32,
    punctuation: Punctuation,
}

/// Rows, and what their lines have in common.
pub(super) struct Table<'a> {
    pub(super) rows: Vec<Row<'a>>,
    /// When their interval ended.
    pub(super) time: Option<Duration>,
    pub(super) has_cpus: bool,
    pub(super) has_cgroups: bool,
    pub(super) has_noise: bool,
}

impl<'a> Output<'a> {
    pub(super) fn open(args: &'a Args) -> Result<Self> {
        let file = match args.output.as_deref() {
            None => io::stderr().as_fd().try_clone_to_owned()?.into(),
            Some(path) if path == Path::new("-") => {
                io::stdout().as_fd().try_clone_to_owned()?.into()
            }
            Some(path) => {
                create(path, args).with_context(|| format!("cannot write to {}", path.display()))?
            }
        };
        let punctuation =
            if args.no_big_num { Punctuation::default() } else { Punctuation::of_locale() };
        Ok(Self { args, file, intervals: 0, punctuation })
    }

    /// Writes the counts of the interval that ended at `time`.
    pub(super) fn interval(&mut self, sheet: &Sheet, time: Duration) -> io::Result<()> {
        // The run ends a moment after its last interval has.
        if self.args.interval_count == Some(self.intervals) {
            return Ok(());
        }
        let (table, is_first) =
            (self.table(sheet, Some(time)), self.intervals.is_multiple_of(PAGE));
        self.intervals = self.intervals.wrapping_add(1);
        self.write(&table, || {
            (if is_first { text::heading(&table) } else { String::new() }, String::new())
        })
    }

    /// `spent` is what the last command took in user space and in the kernel.
    pub(super) fn totals(&mut self, sheet: &Sheet, spent: Option<[Duration; 2]>) -> io::Result<()> {
        let (table, subject) = (self.table(sheet, None), self.args.subject());
        self.write(&table, || {
            (text::title(&subject, sheet.elapsed()), text::footer(&table, sheet.elapsed(), spent))
        })
    }

    fn table<'s>(&self, sheet: &'s Sheet, time: Option<Duration>) -> Table<'s> {
        let rows = sheet.rows();
        let has_cgroups = rows.iter().any(|row| row.counted.cgroup.is_some());
        Table {
            rows,
            time,
            has_cpus: self.args.no_aggr,
            has_cgroups,
            has_noise: self.args.repeat != 1,
        }
    }

    /// In one piece, so that it does not mix with the command's output. Only text has a `frame`.
    fn write(
        &mut self,
        table: &Table<'_>,
        frame: impl FnOnce() -> (String, String),
    ) -> io::Result<()> {
        let rows = table.rows.iter();
        let lines: String = match self.args.separator.as_deref() {
            Some("\\t") => rows.map(|row| fields::separated(table, row, "\t")).collect(),
            Some(separator) => rows.map(|row| fields::separated(table, row, separator)).collect(),
            None if self.args.json => rows.map(|row| fields::json(table, row)).collect(),
            None => {
                let (before, after) = frame();
                before + &text::lines(table, &self.punctuation) + &after
            }
        };
        self.file.write_all(lines.as_bytes())
    }
}

fn create(path: &Path, Args { append, json, .. }: &Args) -> io::Result<File> {
    let open = if *append { Destination::append } else { Destination::create };
    let mut file = open(&Destination::find(path)?, Destination::PUBLIC)?;
    if !json {
        let now = jiff::Zoned::now().strftime("%a %b %e %T %Y").to_string();
        file.write_all(format!("# started on {now}\n\n").as_bytes())?;
    }
    Ok(file)
}

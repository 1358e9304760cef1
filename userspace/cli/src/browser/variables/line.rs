//! What can be read at a line of source, and the probe that reads it.

use std::path::{Path, PathBuf};

use adit_analysis::{Objects, Place};
use adit_probe::Probe;
use adit_probe::inspect::{self, Variable};
use anyhow::{Context, Result, ensure};

use crate::browser::theme::width;

/// How many hits the command shows. Without an end, a hot line would run into `--max-overhead`.
const SHOWN: &str = "100";

pub(super) struct Line {
    /// `orders.c:214`
    pub(super) name: String,
    /// The file that has its code, unless that is the kernel.
    pub(super) binary: Option<PathBuf>,
    /// As `trace` takes it.
    pub(super) probe: String,
    /// Those that can be read first, and then by name.
    pub(super) variables: Vec<Variable>,
    /// How many places in the code it has.
    pub(super) sites: usize,
}

impl Line {
    /// Line `number` of `file`, as it is at or before the instruction at `place`.
    pub(super) fn at(objects: &Objects, place: Place, file: &Path, number: u64) -> Result<Self> {
        let name = format!("{}:{number}", file.file_name().unwrap_or_default().display());
        Self::of(objects, place, name, &format!("{}:{number}", spelling(file)))
    }

    /// Only the instruction at `place`. In the head of a loop it may run at each turn.
    pub(super) fn of_instruction(objects: &Objects, place: Place) -> Result<Self> {
        let function = objects.function(place).context("this code is in no function")?;
        let name = format!("{}+{:#x}", function.name, place.offset - function.start);
        let line = Self::of(objects, place, name.clone(), &name)?;
        ensure!(line.sites == 1, "cannot probe {name}: several functions have that name");
        Ok(line)
    }

    /// What the probe `text` names, where that is nearest to `place`.
    fn of(objects: &Objects, place: Place, name: String, text: &str) -> Result<Self> {
        let (image, address) = objects.code(place).context("this code has no debug information")?;
        let binary = image.share();
        let sites = inspect::variables(&[binary], &text.parse::<Probe>()?, None, false)
            .with_context(|| format!("cannot probe {name}"))?;
        let count = sites.len();
        let nearest = sites
            .into_iter()
            .min_by_key(|it| (it.address > address, it.address.0.abs_diff(address.0)));
        let mut variables = nearest.map(|site| site.variables).unwrap_or_default();
        variables.sort_by_key(|it| (it.unreadable.is_some(), it.name.clone()));

        let is_in_program = place.object.and_then(|id| objects.image(id)).is_some();
        let binary = is_in_program.then(|| image.binary().path().to_owned());
        let probe = format!("{}{text} $vars", if is_in_program { "" } else { "kernel:" });
        Ok(Self { name, binary, probe, variables, sites: count })
    }

    /// The words of the command that traces it in `pids`.
    pub(super) fn command(&self, pids: &[u32]) -> Vec<String> {
        let pids = Vec::from_iter(pids.iter().map(u32::to_string)).join(",");
        let pids = if pids.is_empty() { "PID" } else { &pids };
        let mut words = Vec::from(["adit", "trace", "-p", pids, "-n", SHOWN].map(String::from));
        words.extend(self.binary.iter().flat_map(|path| ["-x".into(), path.display().to_string()]));
        words.push(self.probe.clone());
        words
    }
}

/// `words` as lines that a shell takes for one command, and that fit in `columns`.
pub(super) fn shell_lines(words: &[String], columns: usize) -> Vec<String> {
    let (mut lines, mut line) = (Vec::new(), String::new());
    for word in words {
        // A piece leaves room for its quotes and for ` \`. Pieces that touch are one word.
        let letters = Vec::from_iter(word.chars());
        for (index, piece) in letters.chunks(columns.saturating_sub(4).max(1)).enumerate() {
            let piece = String::from_iter(piece);
            let piece = shlex::try_quote(&piece).unwrap_or_default();
            line.extend((index == 0 && !line.is_empty()).then_some(' '));
            if !line.is_empty() && width(&line) + width(&piece) + 2 > columns {
                lines.push(std::mem::take(&mut line) + "\\");
            }
            line += &piece;
        }
    }
    lines.push(line);
    lines
}

/// The longest end of `file`'s path that a probe's grammar takes as it is.
fn spelling(file: &Path) -> String {
    let path = file.to_string_lossy();
    let odd = path.rfind(|c: char| c.is_whitespace() || "=@;\u{fffd}".contains(c));
    let rest = odd.and_then(|odd| Some(path[odd..].split_once('/')?.1));
    // The `@` makes it a file whatever its extension is.
    let is_known =
        |path: &str| format!("{path}:1 $vars").parse::<Probe>().is_ok_and(|it| it.is_line());
    let path = rest.unwrap_or(&path);
    if is_known(path) { path.to_owned() } else { format!("@{path}") }
}

//! Every command beside its peer, as text and as JSON: on a tiny input, on a large one, and at ten
//! times that.

mod binaries;
mod machine;
mod processes;
mod recordings;

use std::ffi::OsStr;
use std::time::Duration;

use anyhow::Result;

use super::Bench;
use super::cost::Cost;
use super::report::{Row, Verdict};
use super::tracer::Tracer;

pub(super) use self::binaries::measure as binaries;
pub(super) use self::machine::measure as machine;
pub(super) use self::processes::measure as processes;
pub(super) use self::recordings::measure as recordings;

/// How many times faster than its peer each command is to be.
const LEAD: f64 = 2.0;
/// A command is stopped after this long. perf takes minutes to search gigabytes of DWARF.
const LIMIT: Duration = Duration::from_secs(15);

/// A command of adit's, and the nearest that a peer has.
#[derive(Clone, Copy)]
pub(super) struct Duel<'a> {
    ours: &'a str,
    peer: Tracer,
    theirs: &'a str,
    /// What only a real answer contains, from either.
    answer: &'a str,
    has_json: bool,
}

impl<'a> Duel<'a> {
    /// One that perf spells the same.
    pub(super) const fn alike(line: &'a str, answer: &'a str) -> Self {
        Self { ours: line, peer: Tracer::Perf, theirs: line, answer, has_json: true }
    }

    pub(super) const fn against(self, peer: Tracer, theirs: &'a str) -> Self {
        Self { peer, theirs, ..self }
    }

    const fn without_json(self) -> Self {
        Self { has_json: false, ..self }
    }

    /// Times both with `operands` for the word `INPUT`. Neither is charged for `shared` milliseconds,
    /// which go to the command that they launch. adit's JSON stands beside the peer's text.
    pub(super) fn rows(
        self,
        bench: &Bench,
        input: &str,
        operands: &[&OsStr],
        shared: f64,
    ) -> Result<Vec<Row>> {
        let cost = |duel: Self, tracer, line| {
            let cost = duel.cost(bench, tracer, line, operands)?;
            anyhow::Ok(Cost { millis: cost.millis - shared, ..cost })
        };
        let has_peer = bench.tracers.contains(&self.peer);
        let theirs = has_peer.then(|| cost(self, self.peer, self.theirs)).transpose()?;
        let row = |label: String, ours| self.row(bench, label, &ours, theirs.as_ref());
        let text = cost(self, Tracer::Adit, self.ours)?;
        let mut rows = vec![row(format!("{input}: {}", self.ours), text)];
        let end = self.ours.match_indices(' ').nth(usize::from(self.ours.starts_with("pt ")));
        let (command, flags) = self.ours.split_at(end.map_or(self.ours.len(), |(at, _)| at));
        let line = format!("{command} --json{}", flags.replace("--stdio ", ""));
        if self.has_json {
            let json = cost(Self { answer: "{", ..self }, Tracer::Adit, line.trim_end())?;
            rows.push(row("  as JSON".into(), json));
        }
        Ok(rows)
    }

    fn cost(self, bench: &Bench, tracer: Tracer, line: &str, operands: &[&OsStr]) -> Result<Cost> {
        let command = line.split(' ').fold(tracer.program(bench), |command, word| match word {
            "INPUT" => command.args(operands),
            word => command.arg(word),
        });
        Cost::within(LIMIT, bench, command.into(), self.answer, &bench.dir.join("answer"))
    }

    fn row(self, bench: &Bench, label: String, ours: &Cost, theirs: Option<&Cost>) -> Row {
        let cell = |&tracer: &Tracer| {
            let cost = if tracer == Tracer::Adit { Some(ours) } else { theirs };
            let cost = cost.filter(|_| [Tracer::Adit, self.peer].contains(&tracer));
            cost.map_or("-".into(), |it| format!("{:.0} ms, {:.0} MB", it.millis, it.megabytes))
        };
        let verdict = theirs.map(|theirs| lead(ours.millis, theirs.millis));
        Row::new(label, bench.tracers.iter().map(cell)).judged(verdict)
    }
}

fn lead(ours: f64, theirs: f64) -> Verdict {
    // A difference of two times can be less than the noise in either.
    let lead = theirs / ours.max(1.0);
    Verdict::new(format!("{lead:.1}x"), format!("{LEAD}x"), lead >= LEAD)
}

/// A shell command that runs `count` short processes, one after another.
fn forks(count: u32) -> [String; 3] {
    let script = format!("for i in $(seq {}); do /bin/true; /bin/ls /; done >/dev/null", count / 2);
    ["sh".into(), "-c".into(), script]
}

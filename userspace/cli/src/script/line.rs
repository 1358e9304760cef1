//! What is printed, apart from where it came from.

use adit_analysis::trace::{Payload, TraceError, Traced};
use adit_analysis::{Instruction, Objects, Step, Thread};
use adit_perfdata::{Head, Kind, Mode, Origin, Registers, Sample};
use adit_pt::Flags;

use super::fields::Fields;
use super::form::Form;
use super::page::Page;

/// A sample with all that it takes to print it. No record need be behind it.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    pub(super) form: &'a Form,
    pub(super) thread: &'a Thread,
    pub(super) sample: &'a Sample<'a>,
    /// Empty unless the form has one.
    pub(super) chain: &'a [Step],
    /// If it was made of a hardware trace.
    pub(super) traced: Option<&'a Traced>,
    pub(super) payload: Option<Payload>,
    /// The number of its thread's [view](adit_analysis::Views).
    pub(super) view: u32,
}

/// What the line of a sample and that of any other record start with.
pub(super) struct Start<'a> {
    pub(super) form: &'a Form,
    pub(super) thread: &'a Thread,
    pub(super) origin: Origin,
    pub(super) mode: Mode,
    /// That of a record other than a sample.
    pub(super) head: Option<Head>,
}

/// Text or JSON.
pub(super) trait Printer: Send {
    fn sample(&mut self, line: Line<'_>, page: &mut Page);

    /// `text` is perf's line for the record. One that is the recorder's own has no `start`.
    fn record(&mut self, kind: Kind, start: Option<Start<'_>>, text: &[u8], page: &mut Page);

    fn trace_error(&mut self, error: &TraceError, page: &mut Page);
}

impl<'a> Line<'a> {
    #[inline]
    pub(super) fn start(&self) -> Start<'a> {
        let &Sample { pid, tid, time, id, stream_id, cpu, mode, .. } = self.sample;
        let origin = Origin { pid, tid, time, id, stream_id, cpu };
        Start { form: self.form, thread: self.thread, origin, mode, head: None }
    }

    /// Where the sample itself is.
    #[inline]
    pub(super) fn step(&self) -> Step {
        self.thread.find(self.sample.mode, self.sample.ip)
    }

    /// The bytes of its instruction. Empty if they are not at hand.
    pub(super) fn code<'b>(&self, objects: &'b Objects) -> &'b [u8] {
        let bytes = match self.traced.map_or(0, |traced| traced.len) {
            0 => Instruction::at(objects, self.step()).map(|it| it.bytes),
            len => objects.bytes(self.step().place).and_then(|all| all.get(..len.into())),
        };
        bytes.unwrap_or_default()
    }

    /// What kind of branch it is, if a trace tells.
    #[inline]
    pub(super) fn flags(&self) -> Flags {
        self.traced.map_or(Flags::empty(), |traced| traced.flags)
    }

    /// How many calls its thread is in. A return is as deep as its call.
    #[inline]
    pub(super) fn depth(&self) -> usize {
        self.traced
            .map_or(0, |it| it.depth as usize + usize::from(it.flags.contains(Flags::RETURN)))
    }

    /// The place in the function that it enters or leaves.
    pub(super) fn crossing(&self) -> Option<Step> {
        if self.flags().intersects(Flags::CALL | Flags::TRACE_BEGIN) {
            self.form.is_branch.then(|| self.thread.find_anywhere(self.sample.access.address))
        } else {
            self.flags().intersects(Flags::RETURN | Flags::TRACE_END).then(|| self.step())
        }
    }

    /// Its instructions and cycles, if they are known and wanted.
    #[inline]
    pub(super) fn ipc(&self) -> Option<[u64; 2]> {
        let counts = self.traced.map(|it| [it.instructions, it.cycles]);
        counts.filter(|counts| self.form.fields.contains(Fields::IPC) && !counts.contains(&0))
    }

    /// Each of `registers`, with its name.
    pub(super) fn named(
        &self,
        registers: &'a Registers<'a>,
    ) -> impl Iterator<Item = (&'a [u8], u64)> + use<'a> {
        let names = &self.form.machine.registers;
        registers.iter().map(|(number, value)| (names[usize::from(number)].as_bytes(), value))
    }
}

//! The call chain of a recorded sample.
//!
//! The kernel's part always comes with the sample. The user's is there too if the kernel followed
//! frame pointers, or else is in the processor's last calls, or is unwound from a copy of the stack.

mod link;

use std::sync::{Arc, Once};

use adit_perfdata::{BranchType, Event, Feature, Header, Mode, RuntimeAddress, Sample};
use adit_symbols::unwind::{Cursor, Cut, Rule};
use adit_symbols::{Arch, ReturnAddress};
use foldhash::HashMap;

use crate::registers::dwarf_registers;
use crate::thread::Finder;
use crate::{Objects, Place, Step, Thread};

/// How many frames are unwound unless the user says, which is as many as the kernel gives.
const MAX_UNWOUND: usize = 127;

/// Finds the call chains of samples. It remembers what it has looked up, so each worker has one.
pub struct Walker {
    /// The most steps to take of those that are recorded, and then of those that are unwound.
    max_stack: [usize; 2],
    objects: Arc<Objects>,
    arch: Arch,
    /// For a place, and whether it is in a call.
    rules: HashMap<(Place, bool), Result<Rule, Cut>>,
    by_frame_pointer: Rule,
    return_addresses: HashMap<Place, Option<ReturnAddress>>,
}

impl Walker {
    /// For the samples of the recording that has this `header`.
    pub fn new(header: &Header, objects: Arc<Objects>) -> Self {
        let arch = match header.features.string(Feature::ARCH) {
            None => Arch::HOST,
            Some(b"x86_64") => Arch::X86_64,
            Some(b"aarch64" | b"arm64") => Arch::Arm64,
            Some(b"ppc64le" | b"ppc64") => Arch::Ppc64le,
            Some(_) => Arch::Other,
        };
        let (rules, return_addresses) = Default::default();
        Self {
            max_stack: [usize::MAX, MAX_UNWOUND],
            objects,
            arch,
            rules,
            by_frame_pointer: Rule::by_frame_pointer(arch),
            return_addresses,
        }
    }

    /// Limits chains as perf's `--max-stack` does.
    pub fn with_max_stack(self, limit: Option<usize>) -> Self {
        Self { max_stack: limit.map_or(self.max_stack, |limit| [limit; 2]), ..self }
    }

    /// Replaces `steps` by the calls that led to `sample`, its own place first. A caller's address
    /// is its return address, or if it was unwound, the byte before that.
    pub fn walk(
        &mut self,
        event: &Event,
        thread: &Thread,
        sample: &Sample<'_>,
        steps: &mut Vec<Step>,
    ) {
        steps.clear();
        let (mut finder, chain) = (thread.finder(), sample.stacks.chain.addresses(sample.mode));
        let mut callee = None;
        chain.take(self.max_stack[0]).for_each(|(mode, address)| {
            let is_return = callee.replace(mode) == Some(mode);
            steps.push(Step { is_return, ..finder.find(mode, address) });
        });
        // The kernel has followed a frame pointer that was none. perf gives up such a chain whole.
        if sample.stacks.chain.is_corrupt() {
            steps.clear();
        }
        let user = steps.iter().position(|step| step.mode == Mode::User);

        if let Some(user) = user
            && event.attr.branch_sample_type.contains(BranchType::CALL_STACK)
            && let Some(latest) = sample.branches.iter().next()
        {
            steps.truncate(user);
            let calls = [latest.to].into_iter().chain(sample.branches.iter().map(|call| call.from));
            let calls = calls.take(self.max_stack[0] - user);
            steps.extend(calls.map(|address| finder.find(Mode::User, address)));
        } else if let Some(user) = user {
            if user > 0 && steps[user].place.object.is_none() {
                let Step { mode, address, .. } = steps[user];
                steps[user] = Step::new(mode, address, thread.space.before_exec.find(address));
            }
            self.mend_by_link_register(sample, &mut finder, user, steps);
        } else if !sample.stacks.user.is_empty()
            && !matches!(sample.mode, Mode::GuestKernel | Mode::GuestUser)
        {
            // Like perf, it says nothing of why it stops.
            let _ = self.unwind(sample, &mut finder, |step, _| steps.push(step));
        }
    }

    /// Goes as far as it can. `found` gets each step, and its instruction pointer.
    pub(crate) fn unwind(
        &mut self,
        sample: &Sample<'_>,
        finder: &mut Finder<'_>,
        mut found: impl FnMut(Step, RuntimeAddress),
    ) -> Result<(), Cut> {
        static UNSUPPORTED: Once = Once::new();
        let Some(registers) =
            dwarf_registers(self.arch, sample.stacks.registers.ok_or(Cut::BadRule)?)
        else {
            let message =
                "some call chains end at the kernel: only 64-bit x86 and Arm stacks can be unwound";
            UNSUPPORTED.call_once(|| log::warn!("{message}"));
            return Err(Cut::BadRule);
        };
        let (mut cursor, mut is_guess) =
            (Cursor::new(registers, sample.stacks.user, false)?, false);
        for _ in 0..self.max_stack[1] {
            let (address, is_call) = cursor.instruction()?;
            let step = finder.find(Mode::User, RuntimeAddress(address));
            if is_guess && step.place.object.is_none() {
                return Err(Cut::Unmapped);
            }
            found(step, RuntimeAddress(address.wrapping_add(is_call.into())));
            let object = step.place.object.ok_or(Cut::Unmapped)?;
            let rule = self.rules.entry((step.place, is_call)).or_insert_with(|| {
                match self.objects.code(step.place) {
                    Some((image, address)) => image.rule_at(address, is_call),
                    None if self.objects.is_anonymous(object)
                        || self.objects.dump(object).is_some() =>
                    {
                        Err(Cut::NoRule)
                    }
                    None => Err(Cut::NoFile),
                }
            });
            is_guess = matches!(rule, Err(Cut::NoRule));
            let rule = if is_guess {
                &self.by_frame_pointer
            } else {
                rule.as_ref().map_err(|&cut| cut)?
            };
            if !cursor.step(rule)? {
                return Ok(());
            }
        }
        Ok(())
    }
}

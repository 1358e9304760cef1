//! Where a call leaves its return address in a register, frame pointers miss the innermost caller
//! until its callee has saved that. Only call frame information tells whether it has.

use adit_perfdata::{Mode, RuntimeAddress, Sample};
use adit_symbols::unwind::UNSIGNED;
use adit_symbols::{Arch, ReturnAddress};

use super::Walker;
use crate::thread::Finder;
use crate::{Place, Step};

/// perf's number for arm64's link register.
const ARM64_LINK: u16 = 30;

impl Walker {
    /// `user` is where the user's part of `steps` begins.
    #[inline]
    pub(super) fn mend_by_link_register(
        &mut self,
        sample: &Sample<'_>,
        finder: &mut Finder<'_>,
        user: usize,
        steps: &mut Vec<Step>,
    ) -> Option<()> {
        match self.arch {
            // The kernel gives the instruction, the link register, and then what each frame's
            // caller has saved. A callee saves its return address in its caller's frame.
            Arch::Ppc64le => {
                let redundant = match self.return_address(steps[user].place)? {
                    ReturnAddress::Saved => user + 1,
                    ReturnAddress::InRegisterWithFrame => user + 2,
                    ReturnAddress::InRegister => return None,
                };
                (redundant < steps.len()).then(|| steps.remove(redundant)).map(drop)
            }
            // The kernel leaves the link register out, so the recorder asks for it.
            Arch::Arm64 => {
                let registers = sample.stacks.registers.filter(|all| !all.is_32_bit)?;
                let (_, link) = registers.iter().find(|&(number, _)| number == ARM64_LINK)?;
                let link = RuntimeAddress(link & UNSIGNED);
                let is_missing = self.return_address(steps[user].place)? != ReturnAddress::Saved
                    && steps.get(user + 1).is_none_or(|next| next.address != link);
                let caller = Step { is_return: true, ..finder.find(Mode::User, link) };
                is_missing.then(|| steps.insert(user + 1, caller))
            }
            _ => None,
        }
    }

    fn return_address(&mut self, place: Place) -> Option<ReturnAddress> {
        *self.return_addresses.entry(place).or_insert_with(|| {
            let (image, address) = self.objects.code(place)?;
            image.return_address(address)
        })
    }
}

//! What can go wrong with the kernel or the target, and what to do about it.

use std::io;

/// Tracing could not start or go on.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it all")]
pub enum Error {
    #[error("not permitted to {action}\n  run adit with sudo, or give it {needs}")]
    Privileges { action: String, needs: &'static str },
    #[error("this kernel has no {feature}\n  adit needs Linux 6.1 or later, built with {option}")]
    Kernel { feature: &'static str, option: &'static str },
    #[error(
        "this kernel refused adit's eBPF program: {cause}\n  adit needs Linux 6.1 or later; the verifier's log ends:\n{log}"
    )]
    Verifier { cause: io::Error, log: String },
    #[error("cannot {action}: {cause}")]
    System { action: String, cause: io::Error },
    #[error("{0}")]
    Target(String),
    #[error("cannot open the event {name}: {reason}")]
    Event { name: String, reason: String },
    #[error(transparent)]
    File(#[from] adit_symbols::Error),
    #[error(transparent)]
    Probe(#[from] adit_probe::Error),
    #[error("cannot write the output: {0}")]
    Output(io::Error),
}

impl Error {
    /// Says which capabilities it takes, if it is for want of some.
    pub(crate) fn needing(self, needs: &'static str) -> Self {
        match self {
            Self::Privileges { action, .. } => Self::Privileges { action, needs },
            other => other,
        }
    }
}

/// All tracing takes two. With those, what the kernel still refuses takes the one that has them all.
fn next_capabilities() -> &'static str {
    const SYS_ADMIN: u64 = 1 << 21;
    const PERFMON_AND_BPF: u64 = 1 << 38 | 1 << 39;
    match crate::kernel::proc::status("self").map_or(0, |status| status.capeff) {
        held if held & SYS_ADMIN != 0 => {
            "CAP_SYS_ADMIN in the first user namespace, under no seccomp filter or lockdown"
        }
        held if held & PERFMON_AND_BPF == PERFMON_AND_BPF => "CAP_SYS_ADMIN",
        _ => "CAP_BPF and CAP_PERFMON",
    }
}

/// Says what was being done when a system call failed.
pub(crate) trait Doing<T> {
    fn doing(self, action: impl Into<String>) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, action: impl Into<String>) -> Result<T, Error> {
        self.map_err(|cause| match (cause.into(), action.into()) {
            (cause, action) if cause.kind() == io::ErrorKind::PermissionDenied => {
                Error::Privileges { action, needs: next_capabilities() }
            }
            (cause, action) => Error::System { action, cause },
        })
    }
}

/// The system's error at the bottom of a library's.
pub(crate) fn os_error(error: impl std::error::Error + 'static) -> io::Error {
    let mut causes = std::iter::successors(Some(&error as &dyn std::error::Error), |e| e.source());
    let code = causes.find_map(|cause| cause.downcast_ref::<io::Error>()?.raw_os_error());
    code.map_or_else(|| io::Error::other(error.to_string()), io::Error::from_raw_os_error)
}

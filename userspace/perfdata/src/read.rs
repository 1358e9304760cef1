//! Decodes records as the kernel writes them, in this machine's byte order.

use crate::{Record, Task};

const HEADER_SIZE: usize = 8;
const PERF_RECORD_LOST: u32 = 2;
const PERF_RECORD_EXIT: u32 = 4;
const PERF_RECORD_FORK: u32 = 7;

/// The bytes end within a record.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("a perf record is cut short")]
pub struct Truncated;

impl<'a> Record<'a> {
    /// Decodes the record at the start of `bytes`, and returns it with what follows it.
    pub fn parse(mut bytes: &'a [u8]) -> Result<(Self, &'a [u8]), Truncated> {
        let kind = u32::from_ne_bytes(take(&mut bytes)?);
        let _misc: [u8; 2] = take(&mut bytes)?;
        let size = usize::from(u16::from_ne_bytes(take(&mut bytes)?));
        let body = size.checked_sub(HEADER_SIZE).and_then(|len| bytes.split_at_checked(len));
        let (mut body, rest) = body.ok_or(Truncated)?;
        let record = match kind {
            PERF_RECORD_FORK => Self::Fork(task(&mut body)?),
            PERF_RECORD_EXIT => Self::Exit(task(&mut body)?),
            PERF_RECORD_LOST => {
                let _id: [u8; 8] = take(&mut body)?;
                Self::Lost(u64::from_ne_bytes(take(&mut body)?))
            }
            other => Self::Other(other),
        };
        Ok((record, rest))
    }
}

fn task(body: &mut &[u8]) -> Result<Task, Truncated> {
    let mut id = || take(body).map(u32::from_ne_bytes);
    let (pid, parent_pid, tid, parent_tid) = (id()?, id()?, id()?, id()?);
    Ok(Task { pid, parent_pid, tid, parent_tid, time: u64::from_ne_bytes(take(body)?) })
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N], Truncated> {
    let (first, rest) = bytes.split_first_chunk().ok_or(Truncated)?;
    *bytes = rest;
    Ok(*first)
}

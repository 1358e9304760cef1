//! Decodes Intel Processor Trace, on any host.
//!
//! A trace has only what the program's code does not tell: a bit for each conditional branch, and
//! an address for each indirect one. The [`Decoder`] follows the code, and asks the trace the way.
//!
//! ```text
//! bytes ─> Packets ─┬─> clock ───────────────┐
//!                   └─> flow <─> blocks <─── Host: code
//!                        └─────────────────> Host: branches and events
//! ```
//!
//! A PSB packet restates all that a decoder keeps, so a trace that is cut at PSBs into [`Piece`]s
//! can be decoded on many cores. Times are in ticks of the TSC.
//!
//! ```
//! use adit_pt::{Branch, Code, Config, Decoder, Host, PSB, Piece, View};
//!
//! struct Jumps(Vec<(u64, u64)>);
//!
//! impl Host for Jumps {
//!     fn code(&mut self, _: u64) -> Option<Code<'_>> {
//!         // nop; jne 0x1000; syscall
//!         Some(Code { key: (0, 0), start: 0x1000, bytes: &[0x90, 0x75, 0xfd, 0x0f, 0x05] })
//!     }
//!
//!     fn branch(&mut self, branch: &Branch) -> View {
//!         self.0.push((branch.from, branch.to));
//!         View::Same
//!     }
//! }
//!
//! // PSBEND; TIP.PGE 0x1000; TNT taken, not taken; TIP.PGD
//! let trace = [&PSB[..], &[0x02, 0x23, 0x31, 0x00, 0x10, 0b1100, 0x01]].concat();
//! let mut jumps = Jumps(Vec::new());
//! Decoder::new(Config::default()).decode(Piece::whole(&trace, 0), &mut jumps);
//! assert_eq!(jumps.0, [(0, 0x1000), (0x1001, 0x1000), (0x1003, 0)]);
//! ```

mod blocks;
pub mod bts;
mod clock;
mod config;
mod flow;
mod host;
mod instruction;
mod numbering;
mod packet;
mod parse;
mod psb;
mod settings;

pub use self::config::Config;
pub use self::flow::{Decoder, Piece};
pub use self::host::{Branch, Code, Event, Fault, Host, Moment, View};
pub use self::instruction::{Flags, Instruction, Mode, instructions};
pub use self::packet::{Ip, Outcomes, Packet};
pub use self::parse::{BadPacket, Packets};
pub use self::psb::{Overlap, PSB, find_psb, last_psb, overlap, psb_time};
pub use self::settings::{
    Action, BadFilter, BadSettings, Clock, ConfigBits, Filter, Occurrence, Settings, Switches,
    Symbol, Tracer,
};

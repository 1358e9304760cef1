//! Profiles in the formats of other viewers.
//!
//! ```text
//! a recording ───┐             ┌─> pprof
//! rows of hits ──┼─> Profile ──┤                      ┌─> folded
//! folded stacks ─┘             └─> Paths ─> Tree ─────┴─> Tiles ─> svg, or a terminal
//!
//! a recording ─> Timeline ─┬─> firefox
//!                          └─> perfetto
//! ```
//!
//! A [`Profile`] keeps addresses and threads apart. [`Paths`] have only the names of functions, so
//! those of two profiles can be laid over one another.

mod colour;
pub mod firefox;
pub mod folded;
mod frames;
mod hits;
mod paths;
pub mod perfetto;
pub mod pprof;
mod profile;
pub mod svg;
mod timeline;
mod tree;

pub use self::colour::Rgb;
pub(crate) use self::frames::{Frame, Location, Object, resolve};
pub use self::paths::{Folding, Function, Kind, Paths};
pub use self::profile::{Measure, Profile};
pub(crate) use self::profile::{Owner, Sum};
pub use self::timeline::Timeline;
pub use self::tree::{Node, Tile, Tree};

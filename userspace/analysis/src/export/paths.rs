//! Stacks by the names of their functions alone.

use foldhash::HashMap;

use super::{Frame, Location, Profile, printable};
use crate::report::Slices;

/// The distinct stacks of one profile, or of two that are compared.
#[derive(Default)]
pub struct Paths {
    /// What the numbers in a path stand for.
    pub functions: Vec<Function>,
    /// Whether each path has a weight before and one after.
    pub is_comparison: bool,
    /// Functions, the outermost first.
    pub(super) paths: Slices<u32>,
    pub(super) weights: Vec<[u64; 2]>,
}

/// What a frame of a flame graph stands for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Function {
    /// It has no control characters.
    pub name: String,
    /// What it is.
    pub kind: Kind,
}

/// What decides the colour of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// No code, but a thread or a key that stacks are grouped by.
    Root,
    /// A function of a program or a library.
    User,
    /// One that was inlined there.
    Inlined,
    /// One of the kernel.
    Kernel,
    /// Code without a symbol.
    Unknown,
}

/// How the stacks of a profile become paths.
#[derive(Clone, Copy, Debug)]
pub struct Folding {
    /// Whether a sample weighs 1, and not its period.
    pub counts_samples: bool,
    /// Whether a path begins with its thread.
    pub has_roots: bool,
    /// Whether functions of one name are kept apart by their kinds.
    pub has_kinds: bool,
}

impl Paths {
    /// Those of one or two profiles, each with the index of the measure that is meant.
    pub fn of(sides: &[(&Profile, usize)], folding: Folding) -> Self {
        let mut all = Self { is_comparison: sides.len() > 1, ..Self::default() };
        let (mut ids, mut path) = (HashMap::default(), Vec::new());
        for (side, &(profile, measure)) in sides.iter().take(2).enumerate() {
            let mut id = |name: &str, kind| {
                let (name, kind) =
                    (printable(name.as_bytes()), if folding.has_kinds { kind } else { Kind::User });
                *ids.entry(Function { name, kind })
                    .or_insert_with_key(|it| all.function(it.clone()))
            };
            // Locations that read the same have the same number.
            let mut spans = Slices::default();
            let span_of = Vec::from_iter(profile.locations.iter().map(|location| {
                let frames = location.frames.iter().rev();
                path.clear();
                path.extend(frames.map(|it| id(&location.name(it), Kind::of(location, it))));
                spans.add(&path)
            }));
            let roots = Vec::from_iter(profile.owners.iter().map(|owner| {
                let roots = owner.roots.iter().filter(|_| folding.has_roots);
                Vec::from_iter(roots.map(|name| id(name, Kind::Root)))
            }));
            for sum in profile.sums_of(measure) {
                path.clone_from(&roots[sum.owner as usize]);
                for &location in profile.stacks.get(sum.stack).iter().rev() {
                    path.extend(spans.get(span_of[location as usize]));
                }
                let weight =
                    if folding.counts_samples { sum.weight.samples } else { sum.weight.period };
                all.add(&path, side, weight);
            }
        }
        all
    }

    /// The number of a new function.
    pub(crate) fn function(&mut self, function: Function) -> u32 {
        self.functions.push(function);
        self.functions.len() as u32 - 1
    }

    pub(crate) fn add(&mut self, path: &[u32], side: usize, weight: u64) {
        if weight > 0 {
            let id = self.paths.add(path) as usize;
            self.weights.resize(self.weights.len().max(id + 1), [0; 2]);
            self.weights[id][side] = self.weights[id][side].saturating_add(weight);
        }
    }
}

impl Kind {
    fn of(location: &Location, frame: &Frame) -> Self {
        match frame.function {
            _ if location.is_kernel => Self::Kernel,
            None => Self::Unknown,
            Some(_) if frame.is_inlined => Self::Inlined,
            Some(_) => Self::User,
        }
    }
}

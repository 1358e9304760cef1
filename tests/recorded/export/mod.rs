//! `adit export`, against values known by construction and against each format's own consumer.

mod command;
mod folded;
mod pprof;
mod svg;
mod terminal;

use std::collections::BTreeMap;

use adit_perfdata::SampleType;

use crate::support::{ADIT, Output, Process};
use crate::{Recorded, Synthetic, event};

/// Where the code of process 7 is, which `perf-7.map` names.
const CODE: u64 = 0x7000_0000;
const KERNEL: u64 = 0xffff_ffff_8100_0000;
/// What finds that file, and the kernel's symbols.
const EXPORT: &str = "export --symfs . --kallsyms kallsyms";

/// A recording of `cycles` and `faults` in process 7, `shop`, whose functions have any names.
struct Shop {
    made: Synthetic,
    functions: Vec<Vec<u8>>,
}

impl Shop {
    fn new() -> Self {
        let chained = |name| event(name, SampleType::CALLCHAIN | SampleType::CGROUP);
        let mut made = Synthetic::new(["cycles:P", "faults"].map(chained));
        made.map_kernel("[kernel.kallsyms]_text", KERNEL..KERNEL + 0x1000);
        made.process(7, "shop").map("//anon", CODE..2 * CODE, 0);
        Self { made, functions: Vec::new() }
    }

    /// Adds a sample. `path` has its functions from the outermost on, with `;` between them. The
    /// kernel's only one is `sys_read`.
    fn add(&mut self, path: impl AsRef<[u8]>, period: u64) -> &mut Self {
        let address = |name: &[u8]| {
            let known = self.functions.iter().position(|known| known == name);
            let index = known.unwrap_or_else(|| {
                self.functions.push(name.into());
                self.functions.len() - 1
            });
            if name == b"sys_read" { KERNEL + 0x110 } else { CODE + 0x100 * index as u64 + 0x10 }
        };
        let addresses = Vec::from_iter(path.as_ref().rsplit(|&byte| byte == b';').map(address));
        self.made.weighing(period).stack(&addresses);
        self
    }

    fn save(&self) -> Recorded {
        let (file, mut map) = (self.made.save(), Vec::new());
        for (name, at) in self.functions.iter().zip(0..) {
            map.extend([format!("{:x} 100 ", CODE + 0x100 * at).as_bytes(), name, b"\n"].concat());
        }
        file.put("tmp/perf-7.map", map);
        let kernel = ["_text", "sys_read", "_etext"].iter().zip(0..);
        let kernel = kernel.map(|(name, at)| format!("{:x} T {name}\n", KERNEL + 0x100 * at));
        file.put("kallsyms", String::from_iter(kernel));
        file
    }
}

/// A hundred cycles, and three faults.
fn usual() -> Recorded {
    let mut shop = Shop::new();
    shop.add("main;parse;copy", 10).add("main;parse;copy", 20).add("main;parse;sys_read", 15);
    shop.add("main;render;copy", 25).add("main;render", 10).made.fork(7, 8).rename("db writer");
    shop.add("worker;flush", 20).made.of(1);
    shop.add("worker;grow", 3).save()
}

impl Recorded {
    /// What `export` prints with these flags.
    #[track_caller]
    fn export(&self, flags: &str) -> String {
        self.adit(&format!("{EXPORT} {flags}"))
    }

    /// Whatever comes of a command line that has its own inputs.
    #[track_caller]
    fn attempt(&self, line: &str) -> Output {
        Process::spawn(self.tool(ADIT, line)).wait()
    }
}

/// The weight of each folded stack.
#[track_caller]
fn weights(folded: &str) -> BTreeMap<String, u64> {
    let mut all = BTreeMap::new();
    for (stack, weight) in folded.lines().map(|line| line.rsplit_once(' ').expect("it has both")) {
        assert!(all.insert(stack.into(), weight.parse().expect("it is a number")).is_none());
    }
    all
}

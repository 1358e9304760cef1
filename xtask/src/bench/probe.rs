//! One description of a probe, and how each tracer spells it.
//!
//! adit takes the names of the source. Its peers may be built without DWARF support, so they are
//! given registers and offsets.

/// The registers of the first integer arguments on x86-64.
const REGISTERS: [&str; 4] = ["di", "si", "dx", "cx"];

/// The entry of a function, and the values to read there.
#[derive(Clone, Copy)]
pub(super) struct Probe {
    pub(super) function: &'static str,
    pub(super) values: &'static [Value],
}

/// A value that starts from the function's argument of the given index.
#[derive(Clone, Copy)]
pub(super) enum Value {
    /// The argument itself.
    Word(&'static str, usize),
    /// The string reached by loading a pointer from each of the offsets in turn.
    Text(&'static str, usize, &'static [u32]),
}

impl Probe {
    pub(super) fn for_adit(&self) -> String {
        let names = self.values.iter().map(|(Value::Word(name, _) | Value::Text(name, ..))| *name);
        format!("{} {}", self.function, Vec::from_iter(names).join(" "))
    }

    /// Without values the action is empty, which compiles to a program that only returns.
    pub(super) fn for_bpftrace(&self, file: &str) -> String {
        let function = self.function;
        let (mut format, mut arguments) = (String::new(), String::new());
        for value in self.values {
            let (conversion, argument) = match *value {
                Value::Word(_, index) => ("%ld", format!("arg{index}")),
                Value::Text(_, index, offsets) => {
                    let load = |base, offset| format!("*(uint64 *)({base} + {offset})");
                    ("%s", format!("str({})", offsets.iter().fold(format!("arg{index}"), load)))
                }
            };
            format += &format!(" {conversion}");
            arguments += &format!(", {argument}");
        }
        let action = match self.values {
            [] => String::new(),
            _ => format!(r#"printf("{function}{format}\n"{arguments});"#),
        };
        format!("uprobe:{file}:{function} {{ {action} }}")
    }

    pub(super) fn for_perf(&self, group: &str) -> String {
        let values = self.values.iter().map(|value| match *value {
            Value::Word(_, index) => format!("%{}:s64", REGISTERS[index]),
            Value::Text(_, index, offsets) => {
                let load = |base, offset| format!("+{offset}({base})");
                let pointer = offsets.iter().fold(format!("%{}", REGISTERS[index]), load);
                format!("+0({pointer}):string")
            }
        });
        format!("{group}:{0}={0} {1}", self.function, Vec::from_iter(values).join(" "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tracer_is_asked_for_the_same_values() {
        let values = &[Value::Word("n", 0), Value::Text("p->q->name", 1, &[8, 24])];
        let probe = Probe { function: "f", values };
        assert_eq!(probe.for_adit(), "f n p->q->name");
        assert_eq!(probe.for_perf("g"), "g:f=f %di:s64 +0(+24(+8(%si))):string");
        assert_eq!(
            probe.for_bpftrace("/a"),
            r#"uprobe:/a:f { printf("f %ld %s\n", arg0, str(*(uint64 *)(*(uint64 *)(arg1 + 8) + 24))); }"#
        );
    }
}

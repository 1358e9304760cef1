//! What the code no longer shows: parameters that were overwritten, and the choice of an ifunc.

use std::process::Command;

use serde_json::json;

use crate::binutils;
use crate::support::{Adit, Program, marked_line, require};

#[test]
fn an_overwritten_parameter_is_its_own_calls_under_recursion_and_tail_calls() {
    require!("readelf");
    let program = Program::new("overwritten").flags(&["-fcf-protection=full"]).build();
    let locations = binutils::run("readelf", &["--debug-dump=loc"], program.as_os_str());
    assert!(locations.matches("DW_OP_entry_value").count() >= 3, "{locations}");

    let probes = [("after-recursion", "depth"), ("in-first", "turn"), ("in-second", "turn")];
    let probes =
        probes.map(|(marker, name)| format!("{} v={name}", marked_line("overwritten.c", marker)));
    for flag in ["-v", "--exact"] {
        let trace = Adit::trace(&probes).flag(flag).run(Command::new(&program));
        assert_eq!(trace.numbers("v"), [0, 1, 2, 3, 41, 101, 42, 101], "{flag}");
    }
}

#[test]
fn an_ifunc_is_traced_in_whichever_implementation_the_process_chose() {
    require!();
    for tunables in ["", "glibc.cpu.hwcaps=-AVX2,-AVX512VL"] {
        let mut program = Command::new(Program::new("overwritten").build());
        program.env("GLIBC_TUNABLES", tunables);
        let adit = Adit::trace(["strlen s=%di:string"]).option("--if", r#"s ~ "*en c""#);
        let expected = ["seven c", "even c", "ven c"].map(|text| json!({"s": text}));
        assert_eq!(adit.run(program).values("strlen"), expected, "{tunables}");
    }
}

//! Variables are found wherever the compiler keeps them, and shown as their types say.

use serde_json::{Value, json};

use crate::gdb::{self, Probe};
use crate::matrix::{Build, CLANG, LLD, for_each_build};
use crate::support::{Adit, assert_unavailable, marked_line, require};

/// Asks for the keys of `expected` at a point of `values.c` that is reached once.
#[track_caller]
fn assert_shows(build: Build, point: &str, expected: &Value) {
    let expressions = expected.as_object().expect("values by expression").keys();
    let probe = expressions.fold(point.to_owned(), |probe, next| format!("{probe} {next}"));
    assert_eq!(&Adit::trace([probe]).run(build.values()).only(point), expected);
}

#[test]
fn integers_keep_their_width_and_sign_in_registers_and_on_the_stack() {
    require!(CLANG, LLD);
    for_each_build(|build| {
        let expected = json!({
            "s8": i8::MIN, "u8": u8::MAX, "s16": i16::MIN, "u16": u16::MAX,
            "s32": i32::MIN, "u32": u32::MAX, "s64": i64::MIN, "u64": u64::MAX,
        });
        // With no values named, a probe shows the parameters.
        assert_eq!(Adit::trace(["integers"]).run(build.values()).only("integers"), expected);
    });
}

#[test]
fn members_are_reached_through_pointers_typedefs_and_unnamed_unions() {
    require!(CLANG, LLD);
    for_each_build(|build| {
        let expected = json!({
            "req->id": 1_234_567_890_123_u64,
            "req->user->name": "Ada",
            "*req->user": {"name": "Ada", "country": "UK"},
            "req->origin.y": -9,
            "req->history": [-1, 2, -3],
            "req->as_signed": -2,
            "req->as_unsigned": u32::MAX - 1,
            "req->cookie": "0xc00c1e",
        });
        assert_shows(build, "members", &expected);
    });
}

#[test]
fn bit_fields_enums_bools_and_chars_are_decoded() {
    require!(CLANG, LLD);
    for_each_build(|build| {
        let expected = json!({
            "req->bits": {"ready": 1, "delta": -11, "wide": 0xfe_dcba_9876_u64},
            "req->bits.delta": -11,
            "req->bits.wide": 0xfe_dcba_9876_u64,
            "req->tier": "BANNED",
            "req->unnamed_tier": 3,
            "req->urgent": true,
            "req->grade": b'A',
        });
        assert_shows(build, "members", &expected);
    });
}

#[test]
fn an_element_has_the_element_type() {
    require!(CLANG, LLD);
    for_each_build(|build| {
        let expected = json!({
            "a[1]": -20,
            "*a": 10,
            "grid[1]": [4, 5, 6],
            "grid[1][2]": 6,
            "words[1]": "one",
            "words[1][0]": b'o',
            "points[1].x": 3,
        });
        assert_shows(build, "elements", &expected);
    });
}

#[test]
fn structs_passed_by_value_are_put_together() {
    require!(CLANG, LLD);
    for_each_build(|build| {
        assert_shows(
            build,
            "by_value",
            &json!({"triple": {"a": 5, "b": -6, "c": 7}, "triple.c": 7}),
        );

        // Optimising, clang 22 gives a struct that arrives in registers no location at all.
        if build.is_gcc() || !build.is_optimised() {
            let expected = json!({
                "point": {"x": 1, "y": -2},
                "pair": {"first": 3, "second": -4},
                "point.y": -2,
                "pair.second": -4,
            });
            assert_shows(build, "by_value", &expected);
        }
    });
}

#[test]
fn locals_are_found_in_registers_frames_pieces_and_expressions() {
    require!(CLANG, LLD);
    for_each_build(|build| {
        let expected = json!({
            "n": 100,
            "in_register": 101,
            "computed": 203,
            "constant": 12,
            "in_pieces": {"first": 20, "second": 30},
            "on_stack": [5, 6],
            "calls": 41,
        });
        assert_shows(build, &marked_line("values.c", "locals"), &expected);
    });
}

#[test]
fn the_innermost_variable_of_a_name_wins() {
    require!(CLANG, LLD);
    for_each_build(|build| {
        assert_shows(build, &marked_line("values.c", "shadowed"), &json!({"n": 77}));
    });
}

#[test]
fn globals_and_statics_are_found_wherever_the_program_is_loaded() {
    require!(CLANG, LLD);
    for_each_build(|build| {
        let expected = json!({
            "global": -9,
            "greeting": "hello",
            "file_static": u16::MAX,
            "corners": [{"x": 1, "y": 2}, {"x": 3, "y": 4}],
            "corners[1].y": 4,
        });
        assert_shows(build, "members", &expected);
    });
}

#[test]
fn each_thread_shows_its_own_thread_local() {
    require!(CLANG, LLD);
    for_each_build(|build| {
        let trace = Adit::trace(["in_thread per_thread"]).run(build.values());
        assert_eq!(trace.numbers("per_thread"), [11, 20]);
    });
}

#[test]
fn floating_point_is_read_from_memory_but_not_from_vector_registers() {
    require!(CLANG, LLD);
    for_each_build(|build| {
        let values =
            Adit::trace(["reals ratio scale count *stored"]).run(build.values()).only("reals");
        assert!(values["count"] == 3 && values["*stored"] == 6.125, "{values}");
        if build.is_optimised() {
            assert_unavailable(&values["ratio"], "vector register");
            assert_unavailable(&values["scale"], "vector register");
        } else {
            assert!(values["ratio"] == 1.5 && values["scale"] == -0.25, "{values}");
        }
    });
}

#[test]
fn a_variable_that_is_optimized_out_says_so_and_the_others_print() {
    require!("gdb");
    let target = Build::GCC_O2.values();
    let line = marked_line("values.c", "forgotten");
    let by_gdb = gdb::watch(&target, &[Probe::at(&line, &["spent", "kept"])]);
    assert_eq!(by_gdb, [[json!({"spent": null, "kept": 8})]]);

    let values = Adit::trace([format!("{line} spent kept")]).run(target).only(&line);
    assert_unavailable(&values["spent"], "optimized out");
    assert_eq!(values["kept"], 8);
}

#[test]
fn an_address_is_that_of_the_variable() {
    require!();
    let probe = "elements points first=&corners[0] second=&points[1]";
    let values = Adit::trace([probe]).run(Build::GCC_O2.values()).only("elements");

    let [points, first, second] = ["points", "first", "second"].map(|name| {
        u64::from_str_radix(values[name].as_str().unwrap().strip_prefix("0x").unwrap(), 16).unwrap()
    });
    assert_eq!([first, second], [points, points + 8]);
}

#[test]
fn a_type_suffix_reinterprets_a_value() {
    require!();
    let probe = "integers a=s32:u32 b=u8:s8 c=u16:x16 d=u64:s64 e=u32:u8 f=s64:x64";
    let values = Adit::trace([probe]).run(Build::GCC_O0.values()).only("integers");

    let expected = json!({
        "a": 1_u32 << 31, "b": -1, "c": "0xffff", "d": -1, "e": 255, "f": "0x8000000000000000",
    });
    assert_eq!(values, expected);
}

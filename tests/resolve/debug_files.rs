//! DWARF that is somewhere else, compressed, out of date, or missing.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::matrix::Build;
use crate::support::{Adit, Program, Worker, command, require};
use crate::workshop::{Workshop, assert_has_dwarf};
use crate::{DEBUG_FILES, LIBC, binutils};

fn orders(flags: &[&str]) -> Workshop {
    Workshop::with(Program::new("orders").flags(flags))
}

/// `orders`, with its DWARF and symbols in `orders.debug`.
fn split(flags: &[&str]) -> Workshop {
    let shop = orders(flags);
    shop.strip("orders");
    assert!(!sections(&shop.path("orders")).contains(".debug_info"));
    shop
}

fn sections(file: &Path) -> String {
    binutils::run("readelf", &["--section-details"], file)
}

#[test]
fn a_debuglink_is_followed_to_the_same_folder() {
    require!("objcopy");
    let orders = split(&["-Wl,--build-id=none"]);
    assert_has_dwarf(&[], orders.command("orders"));
}

#[test]
fn a_debuglink_is_followed_to_the_debug_subfolder() {
    require!("objcopy");
    let orders = split(&[]);
    fs::create_dir(orders.path(".debug")).unwrap();
    fs::rename(orders.path("orders.debug"), orders.path(".debug/orders.debug")).unwrap();
    assert_has_dwarf(&[], orders.command("orders"));
}

#[test]
fn a_debug_file_from_another_build_is_not_believed() {
    require!("objcopy");
    for build_id in ["-Wl,--build-id=none", "-Wl,--build-id=sha1"] {
        let [orders, other] = ["-O2", "-O0"].map(|level| split(&[level, build_id]));
        fs::copy(other.path("orders.debug"), orders.path("orders.debug")).unwrap();

        let output =
            Adit::trace(["handle req->amount"]).output(command(orders.path("orders"), &[]));
        output.assert_exit(1).assert_mentions(&["handle"]);
    }
}

#[test]
fn a_debug_file_is_found_by_build_id() {
    require!("readelf", DEBUG_FILES);
    // Without this option, readelf would go and find the debug file too.
    let own = binutils::run("readelf", &["--sections", "--debug-dump=no-follow-links"], LIBC);
    assert!(!own.contains(".debug_info") && !own.contains(".symtab"));

    // A static function, whose very name is only in the debug file.
    let mut worker = Worker::start();
    let tracing = Adit::trace(["_int_malloc bytes"]).pids(&[worker.pid]).attach();
    worker.call("malloc", 5000..5003);
    assert_eq!(tracing.interrupt().numbers("bytes"), [5000, 5001, 5002]);
}

#[test]
fn compressed_dwarf_is_read_in_place_and_in_a_debug_file() {
    require!("objcopy");
    for format in ["zlib", "zstd"] {
        let compress = format!("--compress-debug-sections={format}");
        let [in_place, apart] = [orders(&[]), orders(&[])];
        in_place.run(&format!("objcopy {compress} orders"));
        apart.run(&format!("objcopy {compress} --only-keep-debug orders orders.debug"));
        apart.run("objcopy --strip-all --add-gnu-debuglink=orders.debug orders");
        assert!(!sections(&apart.path("orders")).contains(".debug_info"));

        for (orders, file) in [(in_place, "orders"), (apart, "orders.debug")] {
            assert!(sections(&orders.path(file)).contains(&format.to_uppercase()));
            assert_has_dwarf(&[], orders.command("orders"));
        }
    }
}

#[test]
fn without_dwarf_symbols_and_registers_work() {
    require!();
    let values = command(Program::new("values").flags(&["-g0"]).build(), &[]);
    let probe = "note %di %rdi %edi signed=%di:s64 low=%di:u8";
    let hits = Adit::trace([probe]).run(values).values("note");

    // The first call is with the sum of the arguments of integers(), which wraps to this.
    let sum = 0x8000_0000_8000_807c_u64;
    let expected = json!({
        "%di": format!("{sum:#x}"), "%rdi": format!("{sum:#x}"), "%edi": "0x8000807c",
        "signed": sum.cast_signed(), "low": 0x7c,
    });
    assert_eq!(hits[0], expected);
}

#[test]
fn without_dwarf_a_register_can_be_a_string_and_a_filter() {
    require!();
    let display = command(Program::new("display").flags(&["-g0"]).build(), &[]);
    let trace = Adit::trace(["show s=%si:string", "--if", "%dx == 0x10"]).run(display);
    assert_eq!(trace.only("show"), json!({"s": "text"}));
}

#[test]
fn without_dwarf_a_cold_part_is_still_no_entry_and_twins_are_still_two() {
    require!("nm");
    let sites = Build::GCC_O2.program("sites").source("sites_other.c").flags(&["-g0"]).build();
    binutils::assert_has_symbol(&sites, "chilly.cold");
    let trace = Adit::trace(["chilly", "twin"]).run(command(sites, &[]));
    assert_eq!([trace.values("chilly").len(), trace.values("twin").len()], [5, 10]);
}

#[test]
fn without_dwarf_a_variable_is_an_error_that_says_what_is_missing() {
    require!();
    let orders = command(Program::new("orders").flags(&["-g0"]).build(), &[]);
    Adit::trace(["handle req"]).output(orders).assert_exit(1).assert_mentions(&["req", "debug"]);
}

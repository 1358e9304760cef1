//! What distributions do to a binary: MiniDebugInfo, `dwz`, and a tree of debug files for `--symfs`.

use crate::support::{Adit, Program, require};
use crate::workshop::{AMOUNT, Workshop, assert_has_dwarf};

#[test]
fn minidebuginfo_gives_the_names_of_functions() {
    require!("objcopy", "xz");
    let shop = Workshop::with(Program::new("orders"));
    shop.run("objcopy --only-keep-debug orders mini");
    shop.run("objcopy --strip-debug mini");
    shop.run("xz mini");
    shop.run("objcopy --strip-all orders bare");
    let charges = || Adit::trace(["charge fee=%di:s32"]);
    charges().output(shop.command("bare")).assert_exit(1);

    shop.run("objcopy --add-section .gnu_debugdata=mini.xz bare whole");
    assert_eq!(charges().run(shop.command("whole")).numbers("fee"), [10, 25, 3]);

    shop.run("truncate --size 200 mini.xz");
    shop.run("objcopy --add-section .gnu_debugdata=mini.xz bare cut");
    charges().output(shop.command("cut")).assert_exit(1).assert_mentions(&[".gnu_debugdata"]);
}

#[test]
fn what_dwz_has_moved_to_a_shared_file_is_found() {
    require!("dwz", "objcopy");
    for version in ["-gdwarf-4", "-gdwarf-5"] {
        let shop = Workshop::with(Program::new("orders").flags(&[version]));
        shop.put(Program::new("orders").flags(&[version, "-O1"]).build(), "sibling");
        shop.run("dwz -m common.debug orders sibling");
        assert_has_dwarf(&[], shop.command("orders"));
        shop.strip("orders");
        assert_has_dwarf(&[], shop.command("orders"));

        shop.remove("common.debug");
        let output = Adit::trace([AMOUNT]).output(shop.command("orders"));
        output.assert_exit(1).assert_mentions(&["common.debug"]);
    }
}

#[test]
fn symfs_may_hold_a_build_id_tree_a_linked_file_or_an_unstripped_copy() {
    require!("objcopy", "readelf");
    let shop = Workshop::with(Program::new("orders"));
    let id = shop.build_id("orders");
    shop.strip("orders");
    shop.remove("orders.debug");
    Adit::trace([AMOUNT]).output(shop.command("orders")).assert_exit(1);

    let by_id = format!("/usr/lib/debug/.build-id/{}/{}.debug", &id[..2], &id[2..]);
    for place in [by_id.into(), shop.path("orders.debug"), shop.path("orders")] {
        let symfs = Workshop::new();
        let root = symfs.path("").display().to_string();
        symfs.put(Program::new("orders").build(), &place);
        assert_has_dwarf(&["--symfs", &root], shop.command("orders"));

        symfs.put(Program::new("orders").flags(&["-O0"]).build(), &place);
        let output = Adit::trace([AMOUNT, "--symfs", &root]).output(shop.command("orders"));
        output.assert_exit(1).assert_mentions(&["another build"]);
    }
}

#[test]
fn a_symfs_that_does_not_exist_is_an_error() {
    require!();
    let shop = Workshop::with(Program::new("orders"));
    let adit = Adit::trace([AMOUNT]).option("--symfs", shop.path("nowhere"));
    adit.output(shop.command("orders")).assert_exit(1).assert_mentions(&["nowhere"]);
}

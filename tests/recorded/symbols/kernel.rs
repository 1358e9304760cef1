//! The kernel's symbols, from this boot or another.

use adit_perfdata::{BuildId, FileId, Mmap, Mode, Record, RuntimeAddress, UNKNOWN};

use super::{Built, bytes, cached, text};
use crate::support::{Program, command, require, stdout_of};
use crate::text::hex;
use crate::{Recorded, Synthetic};

/// Where the recorded boot put the image and a module.
const TEXT: u64 = 0xffff_ffff_9a00_0000;
const MODULE: u64 = 0xffff_ffff_c123_0000;

/// Of another boot, as an editor on Windows might save it.
const KALLSYMS: &str = "\u{feff}ffffffff81000000 T _text\r\n\
                        ffffffff81000100 T __x64_sys_read\r\n\
                        ffffffff81000100 t __do_sys_read\r\n\r\n\
                        ffffffff81002000 t init_only\r\n\
                        ffffffff81003000 B last\r\n\
                        ffffffffc0500010 t pack\t[zip_fast]\r\n\
                        ffffffffc0501000 t other\t[other]\r\n";

fn boot(build_id: BuildId) -> Synthetic {
    let mut made = Synthetic::plain();
    let image = made.mapping(b"[kernel.kallsyms]_text", TEXT..TEXT + 0x1000, TEXT);
    let file = FileId { build_id, ..FileId::default() };
    made.record(Record::Mmap(Mmap { pid: UNKNOWN, mode: Mode::Kernel, file, ..image }));
    made
}

#[test]
fn the_kallsyms_of_another_boot_are_moved_to_where_the_recorded_one_had_its_code() {
    let id = BuildId::new(&[7; 20]);
    let mut made = boot(id);
    made.map_kernel("/lib/modules/zip-fast.ko.xz", MODULE..MODULE + 0x2000);
    made.map_kernel("/lib/modules/hidden.ko", 0..u64::MAX);
    for address in [TEXT + 0x104, TEXT + 0x2004, TEXT + 0x9000, MODULE + 0x14, MODULE + 0x1004] {
        made.sample(address);
    }
    let file = made.save();
    assert_eq!(file.names("sym"), ["[unknown]"; 5]);
    file.run("script -F ip,sym").assert_mentions(&["another kernel", "--kallsyms"]);

    let names = ["__do_sys_read+0x4", "init_only+0x4", "[unknown]", "pack+0x4", "[unknown]"];
    file.put("copy", KALLSYMS);
    assert_eq!(file.names("sym,symoff --kallsyms copy"), names);
    file.put(&cached(id, "kallsyms"), KALLSYMS);
    assert_eq!(file.names("sym,symoff"), names);
    assert_eq!(file.names("dso")[3], "([zip_fast])");
    let report = file.adit("report --stdio --sort dso");
    assert!(report.contains("[kernel.kallsyms]") && report.contains("[zip_fast]"), "{report}");

    file.put("hidden", "0000000000000000 T _text\n");
    file.run("script --kallsyms hidden").assert_exit(1).assert_mentions(&["hides their addresses"]);
}

#[test]
fn the_running_kernel_names_a_recording_of_its_own_build_from_any_boot() {
    require!();
    let table = std::fs::read_to_string("/proc/kallsyms").unwrap();
    let at = |name| hex(&table.lines().find(|line| line.ends_with(name)).unwrap()[..16]);
    let mut made = boot(BuildId::new(&adit_symbols::kernel::build_id(None).unwrap()));
    made.sample(TEXT + (at(" vfs_read") - at(" _text")) + 8);
    assert_eq!(made.save().names("sym,symoff,dso"), ["vfs_read+0x8 ([kernel.kallsyms])"]);
}

#[test]
fn a_cached_table_of_the_running_build_names_its_image_unless_that_cannot_be_placed() {
    require!();
    let table = std::fs::read_to_string("/proc/kallsyms").unwrap();
    let at = |name| hex(&table.lines().find(|line| line.ends_with(name)).unwrap()[..16]);
    let id = BuildId::new(&adit_symbols::kernel::build_id(None).unwrap());
    let offset = at(" vfs_read") - at(" _text");
    let copy = format!("1000 T _text\n{:x} T as_cached\n", 0x1000 + offset);
    let mut made = boot(id);
    made.sample(TEXT + offset);
    let file = made.save();
    file.put(&cached(id, "kallsyms"), &copy);
    assert_eq!(file.names("sym"), ["as_cached"]);
    // As a user caches it who may not see the addresses.
    file.put(&cached(id, "kallsyms"), "0000000000000000 T _text\n");
    assert_eq!(file.names("sym"), ["vfs_read"]);

    let mut made = Synthetic::plain();
    let image = made.mapping(b"[kernel.kallsyms]_text", 0..u64::MAX, 0);
    let file = FileId { build_id: id, ..FileId::default() };
    made.record(Record::Mmap(Mmap { pid: UNKNOWN, mode: Mode::Kernel, file, ..image }));
    made.sample(at(" vfs_read"));
    let file = made.save();
    file.put(&cached(id, "kallsyms"), &copy);
    assert_eq!(file.names("sym"), ["vfs_read"]);
}

#[test]
fn a_vmlinux_is_used_only_if_it_is_of_the_recorded_build() {
    require!();
    let flags = ["-Wl,--defsym=_text=_init", "-DPRICE=cost"];
    let [right, wrong] = [&flags[..1], &flags].map(Built::named);
    let mut made = boot(right.build_id());
    made.sample(TEXT + (right.at("price") - right.at("_text")) + 1);
    let file = made.save();
    assert_eq!(file.names(&format!("sym,symoff -k {}", text(&right.path))), ["price+0x1"]);
    let output = file.run(&format!("script -F ip,sym -k {}", text(&wrong.path)));
    assert!(output.assert_mentions(&["ignoring", "build id"]).stdout.ends_with("[unknown]\n"));

    file.put("vmlinux", bytes(&wrong.path));
    assert_eq!(file.names("sym"), ["[unknown]"]);
    file.put("vmlinux", bytes(&right.path));
    assert_eq!(file.names("sym"), ["price"]);
    file.run("script -k absent").assert_exit(1).assert_mentions(&["cannot read", "absent"]);
}

#[test]
fn a_modules_file_names_its_code() {
    require!("xz");
    let module = Built::new(Program::new("named").flags(&["-r", "-nostdlib", "-Wl,--build-id"]));
    let home = Recorded::new();
    let (id, plain) = (module.build_id(), home.put("shop.ko", bytes(&module.path)));
    stdout_of(command("xz", &["-k", "--check=crc32"]).arg(&plain));
    let (packed, other) = (plain.with_extension("ko.xz"), BuildId::new(&[1]));
    for (path, build_id, name) in
        [(&plain, id, "strong+0x1"), (&packed, id, "strong+0x1"), (&plain, other, "[unknown]")]
    {
        let mut made = boot(BuildId::new(&[7; 20]));
        let mmap = made.mapping(text(path).as_bytes(), MODULE..MODULE + 0x1000, 0);
        let file = FileId { build_id, ..FileId::default() };
        made.record(Record::Mmap(Mmap { mode: Mode::Kernel, file, ..mmap }));
        made.sample(MODULE + module.addresses["strong"] + 1);
        assert_eq!(made.save().names("sym,symoff"), [name]);
    }
}

#[test]
fn a_bpf_program_has_its_address_only_while_it_is_loaded() {
    let symbol = |name, flags| Record::KernelSymbol {
        start: RuntimeAddress(MODULE),
        len: 64,
        kind: 1,
        flags,
        name,
    };
    let mut made = Synthetic::plain();
    for (name, flags) in [(b"bpf_prog_a", 0), (b"bpf_prog_a", 1), (b"bpf_prog_b", 0)] {
        made.record(symbol(name, flags)).sample(MODULE + 8);
    }
    let names =
        ["bpf_prog_a+0x8 (bpf_prog_a)", "[unknown] ([unknown])", "bpf_prog_b+0x8 (bpf_prog_b)"];
    assert_eq!(made.save().names("sym,symoff,dso"), names);
}

#[test]
fn a_guests_code_never_gets_the_hosts_names() {
    let mut made = boot(BuildId::default());
    let module = made.mapping(b"[guest]", TEXT..TEXT + 0x1000, 0);
    made.record(Record::Mmap(Mmap { mode: Mode::GuestKernel, ..module }));
    made.sample_with(TEXT + 0x104, |sample| sample.mode = Mode::GuestKernel).sample(TEXT + 0x104);
    let file = made.save();
    file.put("copy", KALLSYMS);
    assert_eq!(file.names("sym --kallsyms copy"), ["[unknown]", "__do_sys_read"]);
}

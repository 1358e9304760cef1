//! `-D`

use super::{json, place, probe, program, text};
use crate::binutils::run;
use crate::support::{ADIT, Process, Program, command, require};

/// The first number in hexadecimal that follows `lead`.
fn hex_after(text: &str, lead: &str) -> u64 {
    let (_, rest) = text.split_once(lead).unwrap_or_else(|| panic!("no `{lead}` in {text}"));
    let digits = rest.split(|c: char| !c.is_ascii_hexdigit()).next().unwrap_or_default();
    u64::from_str_radix(digits, 16).expect("a number follows")
}

#[test]
fn values_become_fetch_arguments_at_the_file_offset() {
    require!("objdump", "nm");
    // Here addresses are not file offsets.
    let program = Program::new("inspected").flags(&["-no-pie"]).build();
    let offset = hex_after(
        &run("objdump", &["-F", "--disassemble=settle"], &program),
        "<settle> (File Offset: 0x",
    );
    let symbols = run("nm", &["-P"], &program);
    let global = hex_after(&symbols, "orders_seen D ") - hex_after(&symbols, "settle T ") + offset;

    let values = "$params order->quantity who=order->account:x32 order->note order->sizes orders_seen %dx $comm";
    let expected = format!(
        "p:probe_inspected/settle {}:{offset:#x} order=%di:x64 rate=%si:s32 quantity=+8(%di):s32 \
         who=+0(%di):x32 note=+0(+16(%di)):string sizes=+24(%di):s16[3] \
         orders_seen=@+{global:#x}:s32 dx=%dx:x64 comm=$comm:string",
        program.display()
    );
    assert_eq!(text(&program, &["-D", &format!("settle {values}")]), [expected]);
}

#[test]
fn a_definition_on_padding_is_past_its_prefixes() {
    require!("objdump");
    let program = Program::new("traps").build();
    let listing = run("objdump", &["-F", "--disassemble=padded"], &program);
    let entry = hex_after(&listing, "<padded> (File Offset: 0x");
    assert_eq!(hex_after(&text(&program, &["-D", "padded+4"])[0], ":0x"), entry + 6);
}

#[test]
fn a_kernel_image_is_listed_and_gets_kprobes() {
    require!();
    let image = program().display().to_string();
    let run = |flag| Process::spawn(command(ADIT, &["probe", "-k", &image, flag, "main"])).wait();
    assert_eq!(run("-F").assert_exit(0).stdout, "main\n");
    assert_eq!(run("-D").assert_exit(0).stdout, "p:probe/main main+0\n");
    run("-a").assert_exit(1).assert_mentions(&["running kernel", "its build id is"]);
}

#[test]
fn a_return_has_its_result_and_no_arguments() {
    require!();
    let [entry, exit] =
        ["settle", "settle%return $retval"].map(|probe| text(program(), &["-D", probe]));
    let place = entry[0].split(' ').nth(1).unwrap();
    assert_eq!(exit, [format!("r:probe_inspected/settle__return {place} retval=$retval:s64")]);
    probe(program(), &["-D", "settle%return rate"])
        .assert_exit(1)
        .assert_mentions(&["at a return"]);
    probe(program(), &["-D", "audit%return"]).assert_exit(1).assert_mentions(&["always inlined"]);
}

#[test]
fn each_site_has_its_own_name_and_values() {
    require!();
    let sites = json(program(), &["-D", "audit amount", "-D", "settle:3", "-D", "mine=main"]);
    let events = Vec::from_iter(sites.iter().map(|site| &site["event"]));
    assert_eq!(events, ["audit", "audit_1", "settle_L3", "mine"]);
    assert_eq!(sites[0]["values"]["amount"], "\\0x1:s64");
    assert_eq!(sites[1]["values"]["amount"], "\\0x3:s64");
}

#[test]
fn what_tracefs_cannot_fetch_is_an_error_if_named_and_else_a_warning() {
    require!();
    let late = place("late");
    for (definition, why) in [
        ("settle rate*rate", "computed"),
        ("settle *order", "name a part"),
        ("settle rat", "no variable `rat`"),
        (&format!("{late} rate"), "optimized out"),
    ] {
        probe(program(), &["-D", definition]).assert_exit(1).assert_mentions(&[why]);
    }
    let output = probe(program(), &["-D", &format!("{late} $vars")]);
    output.assert_exit(0).assert_mentions(&["warning", "`rate`"]);
}

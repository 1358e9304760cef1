//! `print fmt`, against a C compiler and against the kernel's documented output.

use std::fmt::Write;
use std::process::Command;
use std::sync::Arc;

use adit_perfdata::{ByteOrder, Kernel, RuntimeAddress, Tracepoint, Value};
use fastrand::Rng;

/// `fields` are a declaration and a size each. They follow one another from the record's start.
fn tracepoint(fields: &[(&str, usize)], print: &str) -> Tracepoint {
    let (mut text, mut offset) = (String::from("name: test\nID: 1\nformat:\n"), 0);
    for (declaration, size) in fields {
        let signed = u8::from(!declaration.starts_with('u') && !declaration.contains('*'));
        text += &format!("field:{declaration}; offset:{offset}; size:{size}; signed:{signed};\n");
        offset += size;
    }
    let format = format!("{text}\nprint fmt: {print}\n").parse().expect("it is a format");
    let strings = [(0xc0de, b"rcu_preempt"[..].into())].into_iter().collect();
    let kernel = Kernel { order: ByteOrder::Native, is_32_bit: false, strings };
    Tracepoint::new("tests".into(), format, Arc::new(kernel))
}

fn symbols(RuntimeAddress(address): RuntimeAddress) -> Option<(&'static str, u64)> {
    (0x1000..0x1100).contains(&address).then(|| ("vfs_read", address - 0x1000))
}

fn printed(tracepoint: &Tracepoint, raw: &[u8]) -> String {
    let mut out = Vec::new();
    tracepoint.template().write(raw, &symbols, &mut out);
    String::from_utf8(out).expect("it is text")
}

const NUMBERS: [(&str, usize); 8] = [
    ("long a", 8),
    ("unsigned long b", 8),
    ("int c", 4),
    ("unsigned int d", 4),
    ("short e", 2),
    ("unsigned short f", 2),
    ("signed char g", 1),
    ("unsigned char list[3]", 3),
];

fn pick<'a>(words: &'a str, random: &mut Rng) -> &'a str {
    random.choice(Vec::from_iter(words.split(','))).expect("there are some")
}

/// Without parentheses where precedence decides, and without what C leaves undefined.
fn expression(depth: u32, random: &mut Rng) -> String {
    if depth == 0 {
        let fields = "REC->a,REC->b,REC->c,REC->d,REC->e,REC->f,REC->g,REC->list[2]";
        let constants =
            "0,1,017,'x',255U,0x80000000,2147483648,5UL,0xffffffffffffffff,sizeof(short)";
        return pick(if random.u8(..3) == 0 { constants } else { fields }, random).into();
    }
    let [a, b, c] = [(); 3].map(|()| expression(random.u32(..depth), random));
    let types = "int,unsigned,long,unsigned long long,short int,unsigned char,_Bool";
    match random.u8(..10) {
        0 => format!("{} {a}", pick("-,~,!,+", random)),
        1 => format!("({}) {a}", pick(types, random)),
        2 => format!("{a} ? {b} : {c}"),
        3 => format!("(({a}) {} {})", pick("<<,>>,/,%", random), random.u8(1..32)),
        4 => format!("({{ {} v{depth} = {a}; v{depth} + {b} * v{depth}; }})", pick(types, random)),
        5 => format!("(({a}) ? : {b})"),
        _ => format!("{a} {} {b}", pick("+,-,*,<,<=,>,>=,==,!=,&,^,|,&&,||", random)),
    }
}

fn print_format(random: &mut Rng) -> String {
    let flags = pick(",,#,0,-,+, ,#0,-0", random);
    let width = pick(",,1,8,22,.0,.5,12.7,*,.*", random);
    let star = if width.contains('*') { "REC->g % 20, " } else { "" };
    let (size, ty) = [("hh", "int"), ("h", "int"), ("", "int"), ("l", "long")][random.usize(..4)];
    let (letter, value) = (pick("d,i,u,x,X,o", random), expression(4, random));
    format!(r#""<%{flags}{width}{size}{letter}> 100%%", {star}({ty})({value})"#)
}

#[test]
fn numbers_are_worked_out_and_printed_as_in_c() {
    let mut random = Rng::with_seed(7);
    let formats = Vec::from_iter((0..600).map(|_| print_format(&mut random)));
    let byte = |random: &mut Rng| [0, 0xff, random.u8(..)][random.usize(..3)];
    let records = [(); 8].map(|()| [(); 32].map(|()| byte(&mut random)));

    let fields = NUMBERS.map(|(declaration, _)| format!("{declaration};")).concat();
    let mut source = format!("#include <stdio.h>\nstruct record {{ {fields} }};\n");
    source += "void show(struct record *REC) {\n";
    for format in &formats {
        writeln!(source, "printf({format}); puts(\"\");").expect("strings have room");
    }
    source += "}\nint main(void) {\n";
    for record in records {
        let bytes = record.map(|byte| format!("\\x{byte:02x}")).concat();
        source += &format!(
            "{{ union {{ char a[33]; struct record b; }} it = {{ \"{bytes}\" }}; show(&it.b); }}\n"
        );
    }
    let folder = tempfile::tempdir().expect("there is a temporary folder");
    std::fs::write(folder.path().join("a.c"), source + "}\n").expect("it is writable");
    let mut shell = Command::new("sh");
    let run = shell.args(["-c", "cc -w -fwrapv a.c && ./a.out"]).current_dir(&folder).output();
    let run = run.expect("there is a shell");
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));

    let mut expected = str::from_utf8(&run.stdout).expect("it is text").lines();
    let tracepoints = Vec::from_iter(formats.iter().map(|format| tracepoint(&NUMBERS, format)));
    for record in records {
        for (tracepoint, format) in tracepoints.iter().zip(&formats) {
            assert_eq!(
                Some(&*printed(tracepoint, &record)),
                expected.next(),
                "{format} {record:?}"
            );
        }
    }
}

#[test]
fn names_stand_for_numbers() {
    let flags =
        r#""%s", __print_flags(REC->n, "|", { 3, "BOTH" }, { (gfp_t)1 << 1, "B" }, { NEW, "N" })"#;
    let symbolic = r#""%-6s.", __print_symbolic(REC->n, { -2, "ENOENT" }, { RCU_SOFTIRQ, "RCU" },
                      { NEW, "N" }, { -1, ((void *)0) })"#;
    for (print, number, expected) in [
        (flags, 0x43, "BOTH|0x40"),
        (flags, 2, "B"),
        (flags, 0, ""),
        (symbolic, -2, "ENOENT."),
        (symbolic, 9, "RCU   ."),
        (symbolic, 0, "0x0   ."),
        (symbolic, -1, "0xffffffff."),
        (r#""%s%c", REC->n ? "a" "b" : "", REC->n > 1 ? 'F' : 0"#, 1, "ab"),
        (r#""%s %s", REC->n, REC->n + 1"#, 0xc0de, "rcu_preempt c0df"),
        (
            r#""%ps %pS %ps %p %p", REC->n, REC->n, 7, REC->n, 0"#,
            0x1010,
            "vfs_read vfs_read+0x10 0x7 0x1010 (nil)",
        ),
        (r#""%d", __builtin_expect(!!(REC->n), 0)"#, 5, "1"),
    ] {
        let raw = i32::to_ne_bytes(number);
        assert_eq!(printed(&tracepoint(&[("int n", 4)], print), &raw), expected, "{print}");
    }
}

/// The examples are those of the kernel's Documentation/core-api/printk-formats.rst.
#[test]
fn addresses_and_buffers_are_shown_as_the_kernel_shows_them() {
    let counting = Vec::from_iter(0..28);
    let ip6 = Vec::from_iter((1..=8).flat_map(|group| [0, group]));
    let family = |family: u16| [&family.to_ne_bytes()[..], &12345u16.to_be_bytes()].concat();
    let (socket4, socket6) = ([family(2), vec![1, 2, 3, 4]], [family(10), vec![0; 4], ip6.clone()]);
    let bitmap = 0x1_0000_0779u64.to_ne_bytes();
    for (directive, bytes, expected) in [
        ("%pM", &counting[..], "00:01:02:03:04:05"),
        ("%pMR", &counting, "05:04:03:02:01:00"),
        ("%pMF", &counting, "00-01-02-03-04-05"),
        ("%pm", &counting, "000102030405"),
        ("%pI4", &counting[1..], "1.2.3.4"),
        ("%pi4l", &counting[1..], "004.003.002.001"),
        ("%pI6", &ip6, "0001:0002:0003:0004:0005:0006:0007:0008"),
        ("%pi6", &ip6, "00010002000300040005000600070008"),
        ("%pI6c", &ip6, "1:2:3:4:5:6:7:8"),
        ("%pISpc", &socket4.concat(), "1.2.3.4:12345"),
        ("%pISpc", &socket6.concat(), "[1:2:3:4:5:6:7:8]:12345"),
        ("%pU", &counting, "00010203-0405-0607-0809-0a0b0c0d0e0f"),
        ("%pUL", &counting, "03020100-0504-0706-0809-0A0B0C0D0E0F"),
        ("%3phC", &counting, "00:01:02"),
        ("%16pbl", &bitmap, "0,3-6,8-10"),
        ("%pI6", &counting[..15], "?"),
    ] {
        let tracepoint = tracepoint(&[("u8 bytes[]", 0)], &format!("\"{directive}\", REC->bytes"));
        assert_eq!(printed(&tracepoint, bytes), expected, "{directive}");
    }
}

#[test]
fn dynamic_arrays_are_found_from_the_record_or_from_their_field() {
    let fields = [("__data_loc char[] name", 4), ("__rel_loc u16[] data", 4)];
    let place = |offset: u32, len: u32| (len << 16 | offset).to_ne_bytes();
    let data = 0x1_0000_0779u64.to_ne_bytes();
    let raw = [&place(8, 6)[..], &place(6, 8), b"a\x1b[Hb\0", &data].concat();
    for (arguments, expected) in [
        (
            r#""%s|%.1s|%3.1s", __get_str(name), __get_str(name), __get_str(name)"#,
            r"a\u{1b}[Hb|a|  a",
        ),
        (r#""%d %c", __get_rel_dynamic_array_len(data), __get_str(name)[4]"#, "8 b"),
        (r#""%s", __print_hex(__get_dynamic_array(name), 2)"#, "61 1b"),
        (r#""%s", __print_hex_str(__get_dynamic_array(name), 2)"#, "611b"),
        (r#""%s", __print_array(__get_rel_dynamic_array(data), 1, sizeof(u64))"#, "{0x100000779}"),
        (r#""%s", __print_dynamic_array(data, 4)"#, "{0x779,0x1}"),
        (r#""%s", __get_rel_bitmask(data)"#, "00000001,00000779"),
        (r#""%s", __get_rel_cpumask(data)"#, "0,3-6,8-10,32"),
        (r#""%s|%d", __print_hex(__get_str(name), 7), __get_str(name)[-1]"#, "?|?"),
    ] {
        assert_eq!(printed(&tracepoint(&fields, arguments), &raw), expected, "{arguments}");
    }
}

#[test]
fn what_only_the_kernel_knows_is_not_made_up() {
    let fields = [("unsigned long pfn", 8), ("int order", 4), ("char comm[4]", 4)];
    let raw = [&16u64.to_ne_bytes()[..], &(-1i32).to_ne_bytes(), b"bash"].concat();
    let print = |print| printed(&tracepoint(&fields, print), &raw);
    assert_eq!(print(r#""%p %lu", (struct page *)vmemmap_base + REC->pfn, REC->pfn"#), "? 16");
    assert_eq!(print(r#""%p", (struct page *)0xffffea0000000000 + REC->pfn"#), "?");
    assert_eq!(print(r#""%d", 1 / (REC->order + 1)"#), "?");
    let plain = "[FAILED TO PARSE] pfn=0x10 order=-1 comm=bash";
    assert_eq!(print(r#""%u", jiffies_to_msecs(REC->pfn)"#), plain);
    assert_eq!(print(r#""%d %d", REC->order"#), plain);
}

#[test]
fn one_field_is_printed_as_the_whole_prints_it() {
    let fields = [("int state", 4), ("int prestate", 4), ("int mode", 4), ("int hidden", 4)];
    let print = r#""prestate=%d, state=%s%s (0x%04x)", REC->prestate, REC->state ? "S" : "R", "+", REC->mode"#;
    let (tracepoint, raw) = (tracepoint(&fields, print), [1, 2, 255, -4].map(i32::to_ne_bytes));
    let texts = tracepoint.format.fields.iter().map(|field| {
        let mut out = Vec::new();
        tracepoint.template().part(field).write(raw.as_flattened(), &symbols, &mut out);
        String::from_utf8(out).expect("it is text")
    });
    assert_eq!(Vec::from_iter(texts), ["S+", "2", "0x00ff", "-4"]);
}

#[test]
fn a_system_calls_argument_has_its_declared_type() {
    let tracepoint = tracepoint(&[("int dfd", 8)], "");
    let (reader, raw) = (tracepoint.reader_of(&tracepoint.format.fields[0]), 0xffff_ff9cu64);
    assert_eq!(reader.read(&raw.to_ne_bytes()), Some(Value::Number(-100)));
    assert_eq!(reader.read(&[0; 7]), None);
}

#[test]
fn deep_or_explosive_formats_are_given_up_on() {
    let doubling = String::from_iter((0..200).map(|n| format!("int v{} = v{n} + v{n};", n + 1)));
    for argument in [
        "(".repeat(100_000),
        "-".repeat(100_000) + "1",
        "REC->c ? 1 : ".repeat(100_000) + "1",
        "REC->c + ".repeat(100_000) + "1",
        "REC->list[".repeat(100_000),
        "(".repeat(40) + "REC->c" + &" ? : 1)".repeat(40),
        format!("({{ int v0 = REC->c; {doubling} v200; }})"),
    ] {
        assert!(!tracepoint(&NUMBERS, &format!("\"%d\", {argument}")).is_understood());
    }
    let wide = tracepoint(&NUMBERS, r#""%*.*d", REC->c, REC->c, 1"#);
    assert!(printed(&wide, &[0x7f; 32]).len() <= 4096);
}

#[test]
fn no_mangled_format_or_record_panics() {
    let mut random = Rng::with_seed(3);
    let words = "(,),{,},[,],\",',\\,%,%s,%p,%*pbl,%pIS,%*ph,*,&,?,:,;,=,é,0x,sizeof(,REC->list,\
                 __get_str(c),__print_array(,__print_flags(,__get_cpumask(list)";
    let mut understood = 0;
    for _ in 0..10_000 {
        let mut format = print_format(&mut random);
        let start = random.usize(..format.len());
        let end = format.len().min(start + random.usize(..8));
        format.replace_range(start..end, pick(words, &mut random));
        let raw = Vec::from_iter((0..random.usize(..40)).map(|_| random.u8(..)));
        let tracepoint = tracepoint(&NUMBERS, &format);
        assert!(!printed(&tracepoint, &raw).contains('\x1b'));
        understood += u32::from(tracepoint.is_understood());
    }
    assert!(understood > 500, "{understood}");
}

#[test]
fn a_common_field_also_goes_by_the_kernels_own_name() {
    let tracepoint = tracepoint(&[("int common_pid", 4)], r#""pid=%d", REC->ent.pid"#);
    assert_eq!(printed(&tracepoint, &812i32.to_ne_bytes()), "pid=812");
}

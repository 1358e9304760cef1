//! The names in one binary.

use std::io::{Read, Seek};

use adit_perfdata::{Feature, SampleType};
use adit_symbols::kernel::setting;

use super::{BASE, Built, bytes};
use crate::support::{Program, command, line_number, require, stdout_of};
use crate::text::hex;
use crate::{Recorded, Synthetic, event};

fn sampled(built: &Built, more: SampleType, addresses: impl IntoIterator<Item = u64>) -> Recorded {
    let mut made = Synthetic::new([event("cycles", more)]);
    built.map(made.process(7, "named"));
    addresses.into_iter().for_each(|address| _ = made.sample(address));
    made.save()
}

#[test]
fn functions_and_variables_have_the_names_that_perf_chooses() {
    require!();
    for flags in [&[][..], &["-Wl,-Ttext-segment=0x340000"]] {
        let built = Built::named(flags);
        let symbols =
            ["price", "brief", "sizeless", "_ZN4shop5totalILj3EEEvPKc", "orders", "zeroed"];
        let file = sampled(&built, SampleType::empty(), symbols.map(|name| built.at(name) + 2));
        let names = [
            "price",
            "strong",
            "sizeless",
            "void shop::total<3u>(char const*)",
            "orders",
            "zeroed",
        ];
        assert_eq!(file.names("sym,symoff"), names.map(|name| format!("{name}+0x2")));
        assert_eq!(file.names("sym --no-demangle")[3], symbols[3]);
    }
}

#[test]
fn each_plt_entry_has_the_name_that_objdump_gives_it() {
    require!("aarch64-linux-gnu-gcc");
    let kinds: [(_, _, &[_]); 5] = [
        ("gcc", "objdump", &[]),
        ("gcc", "objdump", &["-fcf-protection", "-Wl,-z,ibtplt"]),
        ("gcc", "objdump", &["-Wl,-z,now"]),
        ("aarch64-linux-gnu-gcc", "aarch64-linux-gnu-objdump", &["-nostdlib", "-shared"]),
        (
            "aarch64-linux-gnu-gcc",
            "aarch64-linux-gnu-objdump",
            &["-nostdlib", "-shared", "-Wl,-z,pac-plt"],
        ),
    ];
    for (compiler, objdump, flags) in kinds {
        let built = Built::new(Program::new("named").compiler(compiler).flags(flags));
        let listing = stdout_of(command(objdump, &["-d"]).arg(&built.path));
        let heads =
            listing.lines().filter_map(|line| line.strip_suffix("@plt>:")?.split_once(" <"));
        let heads = Vec::from_iter(heads);
        assert!(heads.len() >= 3, "{listing}");
        let file =
            sampled(&built, SampleType::empty(), heads.iter().map(|(at, _)| BASE + hex(at) + 4));
        let names = Vec::from_iter(heads.iter().map(|(_, name)| format!("{name}@plt+0x4")));
        assert_eq!(file.names("sym,symoff"), names, "{compiler} {flags:?}");
    }
}

#[test]
fn a_chain_has_the_inlined_calls_and_their_lines() {
    require!();
    for flags in [&["-gdwarf-4"][..], &["-gdwarf-5", "-gz"], &["-gsplit-dwarf"]] {
        let built = Built::named(flags);
        let file = sampled(&built, SampleType::CALLCHAIN, [built.at("in_round_up")]);
        assert_eq!(file.names("sym")[..2], ["round_up (inlined)", "tax (inlined)"], "{flags:?}");
        let lines = file.lines("ip,sym,srcline").into_iter().skip(1).step_by(2);
        let expected = [("round_up", " (inlined)"), ("tax", " (inlined)"), ("price", "")]
            .map(|(marker, end)| format!("named.c:{}{end}", line_number("named.c", marker)));
        assert_eq!(Vec::from_iter(lines), expected, "{flags:?}");
    }
}

#[test]
fn a_caller_is_named_by_its_call_and_not_by_what_follows_it() {
    require!();
    let built = Built::named(&[]);
    let mut made = Synthetic::new([event("cycles", SampleType::CALLCHAIN)]);
    built.map(made.process(7, "named"));
    // Just before an inlined function, just after it, past a last call, and at a start after none.
    let inlined = built.at("in_round_up");
    let callers = [inlined, inlined + 1, built.at("innocent"), built.at("strong")];
    let file = made.stack(&[&[built.at("main")], &callers[..]].concat()).save();

    let expected = ["main", "price", "round_up", "tax", "price", "doomed", "strong"];
    let names = file.names("sym");
    assert_eq!(Vec::from_iter(names.iter().filter_map(|it| it.split(' ').next())), expected);
    assert_eq!(file.names("sym,symoff")[5], "doomed+0x6");
    let stack = &file.json("script")[0]["stack"];
    assert_eq!([0, 1, 2, 3, 4, 5, 6].map(|at| &stack[at]["function"]), expected);
    assert_eq!(stack[2]["line"], line_number("named.c", "round_up"));
    let folded = file.adit("report --stdio --no-children -s comm -g folded,0,callee,count");
    assert!(folded.replace(" (inlined)", "").contains(&expected.join(";")), "{folded}");
}

#[test]
fn the_vdso_has_names_only_if_the_recording_is_of_this_kernel() {
    require!();
    let copy = Recorded::new();
    let mut bytes = Vec::new();
    let mut own = adit_symbols::kernel::vdso().unwrap();
    own.rewind().and_then(|()| own.read_to_end(&mut bytes)).unwrap();
    let listing = stdout_of(command("nm", &["-D"]).arg(copy.put("vdso", bytes)));
    let line = listing.lines().find(|line| line.contains(" T ") && line.contains("clock_gettime"));
    let (address, name) = line.unwrap().split_once('@').unwrap().0.split_once(" T ").unwrap();

    for (host, expected) in [(&*setting("hostname"), name), ("elsewhere", "[unknown]")] {
        let mut made = Synthetic::plain();
        made.header.features.set_string(Feature::HOSTNAME, host);
        made.map("[vdso]", BASE..BASE + 0x2000, 0).sample(BASE + hex(address));
        assert_eq!(made.save().names("sym,dso"), [format!("{expected} ([vdso])")]);
    }
}

#[test]
fn no_damage_to_a_binary_is_fatal() {
    require!();
    let (mut built, home) = (Built::named(&[]), Recorded::new());
    let (whole, mut random) = (bytes(&built.path), fastrand::Rng::with_seed(3));
    built.path = home.put("named", &whole);
    let addresses = (built.at("_init")..built.at("_fini")).step_by(4).chain([built.at("zeroed")]);
    let file = sampled(&built, SampleType::CALLCHAIN, addresses);
    for _ in 0..60 {
        let mut damaged = whole.clone();
        for _ in 0..40 {
            let at = random.usize(64..whole.len() - 8);
            damaged[at..][..random.usize(1..=8)].fill([0, 0xff, random.u8(..)][random.usize(..3)]);
        }
        home.put("named", damaged);
        file.run("script -F ip,sym,symoff,srcline").assert_exit(0);
    }
}

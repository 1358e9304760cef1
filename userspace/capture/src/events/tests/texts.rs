//! What a text is taken for, and what is said of one that is wrong.

use super::Machine;
use crate::events::Chosen;

#[test]
fn what_is_no_perf_event_and_no_object_is_a_probe() {
    let server = Machine::server();
    let probes = [
        "handle",
        "read",
        "handle r->id r.o",
        "orders.c:214",
        "src/orders.c:21 fee",
        "cpu/idle.c:9",
        "handle@orders.c",
        "handle:3",
        "dummy:12",
        "faults%return",
        "dummy+4",
        "dummy n",
        "cs::open",
        "shop::find<int, long> key",
        "shop::run::{{closure}}",
        "net/http.Get",
        "github.com/a/b.(*T).Run",
        "kernel:vfs_read",
        "sdt_python:gc__start",
        "sched:sched_switch prev_pid",
        "next=sched:sched_switch",
        "str*",
        "handle;a, b",
    ];
    for text in probes {
        let chosen = server.select(text).expect(text);
        assert_eq!((chosen.probes, chosen.events.len()), (vec![text.to_owned()], 0));
    }
    assert_eq!(server.select("func:cycles").expect("it is forced").probes, ["cycles"]);
}

#[test]
fn a_list_can_mix_all_three_sorts() {
    let object =
        tempfile::Builder::new().suffix(".bpf.o").tempfile().expect("there is a temporary folder");
    let text = format!("malloc, cs ,{},{{cycles, branches}},free p", object.path().display());
    let chosen = Machine::server().select(&text).expect("it parses");
    use Chosen::{Event, Object, Probe};
    assert_eq!(chosen.order, [Probe(0), Event(0), Object(0), Event(1), Event(2), Probe(1)]);
    assert_eq!(
        (chosen.probes, chosen.objects),
        (vec!["malloc".into(), "free p".into()], vec![object.path().into()])
    );
}

#[test]
fn a_mistake_has_a_caret_under_it() {
    // The text is given in two parts, with the mistake at the start of the second.
    let mistakes = [
        ("m{", "", "expected an event"),
        ("{cs,", "{faults}}", "expected an event"),
        ("{cs", "", "expected `,` or `}`"),
        ("{cs,", "handle}", "cannot be in a group"),
        ("cs,", ",faults", "expected an event"),
        ("cs", "}", "expected `,` or the end"),
        ("cs,", "cache-mises", "similar: cache-misses"),
        ("", "cycels:u", "similar: cycles"),
        ("cs:u", "z", "no modifier `z`"),
        ("cs:uk", "u", "given twice"),
        ("{cs}:ppp", "p", "the most precise"),
        ("cs:", "b", "does not support perf's modifier `b`"),
        ("cs/", "overwrite/", "does not support perf's term `overwrite`"),
        ("cs/", "umask=1/", "no term `umask` for this event"),
        ("cs/period=", "0/", "cannot be 0"),
        ("cs/", "period/", "needs a value"),
        ("cs/max-stack=", "65536/", "too large"),
        ("cs/call-graph=", "yes/", "expected fp, dwarf, lbr or no"),
        ("cs/name='a/", "", "expected `'`"),
        ("cpu/event=1", "", "expected `,` or `/`"),
        ("cpu/umask=", "0x100/", "at most 0xff"),
        ("cpu/", "umsak=1/", "similar: umask"),
        ("cpu/", "by-mask/", "needs a value for `umask`"),
        ("cpu/mem-loads,", "cycles/", "a second event"),
        ("", "gpu/event=1/", "similar: cpu"),
        ("", "cs_etm//u", "its PMUs: cpu, odd, uncore_imc_2"),
        ("odd/", "far=1/", "cannot follow sysfs's format"),
        ("odd/", "bad/", "cannot follow sysfs's definition"),
        ("mem:", "here", "expected a number"),
        ("mem:0x10:", "wx", "expected r, w, rw or x"),
    ];
    let server = Machine::server();
    for (before, after, words) in mistakes {
        let text = format!("{before}{after}");
        let message = server.select(&text).expect_err(&text).to_string();
        let caret = format!("\n  {text}\n  {}^", " ".repeat(before.len()));
        assert!(message.contains(&caret) && message.contains(words), "{message}");
    }
    for missing in ["x.o", "some/where/x.bpf.c", "cs,x.o"] {
        assert!(server.select(missing).expect_err(missing).to_string().ends_with(": no such file"));
    }
}

#[test]
fn no_text_panics_and_groups_stay_whole() {
    let pieces = Vec::from_iter(
        "cs cycles cpu cpu_* imc mem: mem-loads r1f LLC- miss event umask name period cpu= 0x 1 99999999999999999999 \
         { { } } , , , / / / : : = ' u p P * [ ] ! ? - . .o é \u{a0} \0 \n func: odd far"
            .split(' ')
            .chain([" "]),
    );
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(6), 0);
    for machine in [Machine::server(), Machine::hybrid()] {
        for _ in 0..10_000 {
            let text = String::from_iter(
                (0..random.usize(..10)).map(|_| pieces[random.usize(..pieces.len())]),
            );
            let Ok(chosen) = machine.select(&text).map_err(|error| error.to_string()) else {
                continue;
            };
            assert_eq!(chosen.order.len(), chosen.events.len() + chosen.probes.len(), "{text}");
            for (index, event) in chosen.events.iter().enumerate() {
                let members = event.group.clone().map_or(index..index + 1, |group| group.members);
                assert!(members.contains(&index), "{text}");
                assert!(chosen.events[members].iter().all(|it| it.group == event.group), "{text}");
                accepted += 1;
            }
        }
    }
    assert!(accepted > 100, "only {accepted}");
}

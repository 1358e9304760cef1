//! The grammar, on the sysfs of machines that these tests need not run on.

mod refusals;
mod texts;

use std::fs;

use adit_perfdata::{Attr, AttrFlags};
use tempfile::TempDir;

use super::*;

const CORE: [(&str, &str); 8] = [
    ("format/event", "config:0-7,32-35"),
    ("format/umask", "config:8-15"),
    ("format/edge", "config:18"),
    ("format/cmask", "config:24-31"),
    ("format/ldlat", "config1:0-15"),
    ("events/cpu-cycles", "event=0x3c"),
    ("events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"),
    ("events/by-mask", "event=0x11,umask=?"),
];
const MEMORY: [(&str, &str); 5] = [
    ("cpumask", "0,18"),
    ("format/event", "config:0-7"),
    ("events/cas_count_read", "event=0x04"),
    ("events/cas_count_read.scale", "6.103515625e-5"),
    ("events/cas_count_read.unit", "MiB"),
];

type Files<'a> = &'a [(&'a str, &'a str)];

struct Machine {
    catalog: Catalog,
    _sysfs: TempDir,
}

impl Machine {
    fn with(pmus: &[(&str, Files<'_>, Files<'_>)]) -> Self {
        let sysfs = TempDir::new().expect("there is a temporary folder");
        for &(pmu, usual, own) in pmus {
            for (file, text) in usual.iter().chain(own) {
                let path = sysfs.path().join(format!("bus/event_source/devices/{pmu}/{file}"));
                fs::create_dir_all(path.with_file_name("")).expect("the folder is writable");
                fs::write(path, format!("{text}\n")).expect("the folder is writable");
            }
        }
        Self { catalog: Catalog::at(sysfs.path()), _sysfs: sysfs }
    }

    fn server() -> Self {
        Self::with(&[
            ("cpu", &CORE, &[("type", "4")]),
            ("uncore_imc_10", &MEMORY, &[("type", "22")]),
            ("uncore_imc_2", &MEMORY, &[("type", "21")]),
            ("odd", &[], &[("type", "30"), ("format/far", "config:60-70"), ("events/bad", "=")]),
        ])
    }

    fn hybrid() -> Self {
        Self::with(&[
            ("cpu_core", &CORE, &[("type", "4"), ("cpus", "0-3")]),
            ("cpu_atom", &CORE[..6], &[("type", "10"), ("cpus", "4-5")]),
        ])
    }

    fn select(&self, text: &str) -> Result<Selection, BadEvent> {
        let mut chosen = Selection::default();
        chosen.add(&self.catalog, text).map(|()| chosen)
    }

    #[track_caller]
    fn events(&self, text: &str) -> Vec<PerfEvent> {
        self.select(text).expect(text).events
    }

    #[track_caller]
    fn encodings(&self, text: &str) -> Vec<(u32, u64)> {
        self.events(text).iter().map(|event| (event.attr.kind, event.attr.config)).collect()
    }
}

#[test]
fn every_generic_event_is_found_by_each_of_its_names() {
    assert_eq!(Attr::generic().count(), 10 + 12 + 32);
    for attr in Attr::generic() {
        for name in attr.synonyms().iter().chain([&&*attr.name()]) {
            assert_eq!(Attr::named(&name.to_uppercase()), Some(attr), "{name}");
        }
    }
    let caches =
        ["l1d", "L1-data-miss-write", "L2-speculative-read-refs", "bpu-misses", "d-tlb-stores"];
    let configs = caches.map(|name| Attr::named(name).map(|attr| attr.config));
    assert_eq!(configs, [0, 0x10100, 0x202, 0x10005, 0x103].map(Some));
    for senseless in
        ["L1-icache-stores", "iTLB-prefetches", "LLC-load-store", "LLC-", "cycles-x", ""]
    {
        assert_eq!(Attr::named(senseless), None, "{senseless}");
    }
}

#[test]
fn terms_go_to_the_bits_that_sysfs_gives_them() {
    let server = Machine::server();
    assert_eq!(server.encodings("cpu/event=0x1c2,umask=3,edge/"), [(4, 0x1_0004_03c2)]);
    assert_eq!(
        server.encodings("cpu/r1a8/,r0xead,cpu/config=7/,cpu//"),
        [(4, 0x1a8), (4, 0xead), (4, 7), (4, 0)]
    );
    assert_eq!(
        server.encodings("cpu/umask=2,by-mask/,cpu/event=mem-loads/"),
        [(4, 0x211), (4, 0x1cd)]
    );
    assert_eq!(server.encodings("cpu/cycles/,cpu/cycles,cmask=1/"), [(0, 0), (4, 0x100_003c)]);

    for text in ["cpu/ldlat=48,MEM-LOADS/", "mem-loads/ldlat=48/"] {
        let Attr { config, config1, .. } = server.events(text)[0].attr;
        assert_eq!((config, config1), (0x1cd, 48), "the user's term replaces the event's");
    }
}

#[test]
fn common_terms_and_modifiers_are_kept_for_the_recorder() {
    let text = "cpu/mem-loads,name='a,b:c',freq=99,call-graph=dwarf,stack-size=4096,max-stack=7,time=0,no-inherit,branch_type=k/uPS";
    let event = &Machine::server().events(text)[0];
    let terms = Terms {
        name: Some("a,b:c".into()),
        rate: Some(Rate::Frequency(99)),
        time: Some(false),
        call_graph: Some("dwarf".into()),
        stack_size: Some(4096),
        max_stack: Some(7),
        inherit: Some(false),
        branch_type: branch_types("k,any").ok(),
        sample_read: true,
        most_precise: true,
        config_bits: 0xf_0000_ffff, // event and umask
        ..Terms::default()
    };
    assert_eq!((&*event.name, &event.terms, event.attr.precise_ip()), ("a,b:c", &terms, 3));
    let [guest, host] = ["cs:G", "cs:H"].map(|text| Machine::server().events(text)[0].attr.flags);
    assert_eq!([guest, host], [AttrFlags::EXCLUDE_HOST, AttrFlags::EXCLUDE_GUEST]);
}

#[test]
fn an_uncore_event_is_one_for_each_instance_on_its_own_cpus() {
    let server = Machine::server();
    for text in
        ["cas_count_read", "imc/cas_count_read/", "uncore_imc/event=4/", "*/cas_count_read/"]
    {
        assert_eq!(server.encodings(text), [(21, 4), (22, 4)], "{text}");
    }
    let events = server.events("uncore_imc_2/cas_count_read/");
    assert_eq!((events.len(), &*events[0].unit, events[0].scale), (1, "MiB", Some(1.0 / 16384.0)));
    let task = Coverage { tasks: Tasks::Threads(vec![7]), cpus: None };
    let places = task.places(&events, &[7].into()).expect("it needs no list of CPUs");
    assert_eq!(
        Vec::from_iter(places.iter().map(|it| (it.thread, it.cpu))),
        [(None, Some(0)), (None, Some(18))]
    );

    let listed = server.catalog.pmu_events();
    assert_eq!(listed.last(), Some(&("uncore_imc_10/cas_count_read/".into(), "event=0x04".into())));
    assert_eq!(listed.len(), 6, "a scale is no event");
}

#[test]
fn each_kind_of_core_has_its_own_events_and_groups() {
    let hybrid = Machine::hybrid();
    assert_eq!(
        hybrid.encodings("instructions,r3c,cs"),
        [(0, 10 << 32 | 1), (0, 4 << 32 | 1), (10, 0x3c), (4, 0x3c), (1, 3)]
    );
    assert_eq!(hybrid.encodings("mem-loads,cpu_atom/LLC-loads/"), [(4, 0x1cd), (3, 10 << 32 | 2)]);

    let events = hybrid.events("{cycles:u,cs,branches}:D");
    let shown = |event: &PerfEvent| {
        let members = event.group.clone().map(|group| group.members);
        format!("{} {members:?} {}", event.name, event.attr.flags.contains(AttrFlags::PINNED))
    };
    let expected = [
        "cpu_atom/cycles/u Some(0..3) true",
        "cs Some(0..3) false",
        "cpu_atom/branches/ Some(0..3) false",
        "cpu_core/cycles/u Some(3..5) true",
        "cpu_core/branches/ Some(3..5) false",
    ];
    assert_eq!(Vec::from_iter(events.iter().map(shown)), expected);

    let cpus = |cpus| {
        let places =
            Coverage { tasks: Tasks::Threads(vec![7]), cpus }.places(&events[..3], &[7].into());
        Vec::from_iter(places.expect("it needs no list of CPUs").iter().map(|place| place.cpu))
    };
    assert_eq!([cpus(None), cpus(Some(vec![3, 4]))], [[None], [Some(4)]]);
}

#[test]
fn the_default_is_cycles_where_there_are_counters() {
    for (machine, name) in [(Machine::server(), "cycles:P"), (Machine::with(&[]), "cpu-clock")] {
        let mut chosen = Selection::default();
        chosen.add_default(&machine.catalog).expect("it parses");
        assert_eq!(Vec::from_iter(chosen.events.iter().map(|event| &event.name)), [name]);
    }
}

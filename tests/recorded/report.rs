//! The rows of `adit report`, from samples whose sums are known by construction.

use adit_perfdata::section::{MemoryNode, MemoryTopology, SampleTime};
use adit_perfdata::{Access, BranchType, Format, Group, RuntimeAddress, SampleType};
use serde_json::json;

use crate::support::{require, with_tracefs};
use crate::text::squeezed;
use crate::{Recorded, Synthetic, event};

/// The lines that are no comments, with single blanks.
pub(crate) fn rows(text: &str) -> Vec<String> {
    let lines = text.lines().filter(|line| !line.starts_with('#') && !line.trim().is_empty());
    lines.map(squeezed).collect()
}

/// Two processes, in files that are nowhere. The periods add up to 100.
fn shop() -> Synthetic {
    let mut made = Synthetic::plain();
    made.process(7, "shop").map("/gone/shop", 0x1000..0x2000, 0);
    made.map("/gone/libdb.so", 0x5000..0x6000, 0x3000).weighing(25).sample(0x1010).sample(0x1010);
    made.at(1_200_000_000).fork(7, 8).rename("worker").cpu = 2;
    made.weighing(30).sample(0x5020);
    made.at(1_400_000_000).process(9, "cron").map("/gone/libdb.so", 0x9000..0xa000, 0x3000).cpu = 3;
    made.weighing(15).sample(0x9020).weighing(5).sample(0x7777);
    made.header.features.set(&SampleTime { first: 1_000_000_000, last: 1_500_000_000 });
    made
}

#[test]
fn an_address_without_a_symbol_is_relative_to_its_file_in_whichever_process() {
    assert_eq!(
        rows(&shop().save().adit("report --stdio -n --sort dso,sym")),
        [
            "50.00% 2 shop [.] 0x0000000000000010",
            "45.00% 2 libdb.so [.] 0x0000000000003020",
            "5.00% 1 [unknown] [.] 0x0000000000007777",
        ]
    );
}

#[test]
fn tables_are_those_of_perf() {
    require!("perf");
    let file = shop().save();
    for flags in [
        "",
        "-n --show-total-period --show-cpu-utilization",
        "--sort pid",
        "--sort cpu,comm",
        "--sort time,overhead --time-quantum 200ms",
        "--sort +cpu",
        "-F dso,period,sample",
        "-F comm,overhead --sort comm",
        "--hierarchy -n",
        "--percent-limit 20",
        "--comms worker",
        "--comms worker,cron --percentage relative",
        "--dsos libdb.so",
        "--pid 7",
        "--tid 8",
        "--cpu 0,3",
        "--time 1.1,1.3",
        "--time 50%/2",
        "-w 9,3,20",
    ] {
        let line = format!("report --stdio {flags}");
        assert_eq!(rows(&file.adit(&line)), rows(&file.perf(&line)), "{flags}");
    }
}

#[test]
fn a_filter_hides_the_samples_of_other_threads_in_a_row_that_they_share() {
    assert_eq!(
        rows(&shop().save().adit("report -s dso -c cron")),
        ["15.00% libdb.so", "5.00% [unknown]"]
    );
}

#[test]
fn a_list_of_names_may_be_a_file_from_any_editor() {
    let file = shop().save();
    std::fs::write(file.folder.path().join("names"), "\u{feff}cron\r\n\r\n worker \r\n").unwrap();
    assert_eq!(
        rows(&file.adit("report -s COMM -c file://names")),
        ["30.00% worker", "20.00% cron"]
    );
}

#[test]
fn a_key_that_is_unknown_or_of_another_mode_is_a_usage_error_in_either_flag() {
    let file = shop().save();
    for (flags, message) in [
        ("--sort comm,colour", "unknown --sort key `colour`"),
        ("-F overhead,colour", "unknown --fields key `colour`"),
        ("--sort symbol_from", "the --sort key `symbol_from` needs --branch-stack"),
        ("-F mispredict", "the --fields key `mispredict` needs --branch-stack"),
        ("-F snoop", "the --fields key `snoop` needs --mem-mode"),
        ("-g graph,sideways", "`sideways` is no number"),
        ("--time 2,1", "`2,1` is not a span of time"),
        ("--branch-history", "does not support perf's `report --branch-history`"),
    ] {
        let output = file.run(&format!("report {flags}"));
        assert!(output.stderr.contains(message), "{flags}: {}", output.stderr);
        assert_eq!((output.status.code(), &*output.stdout), (Some(2), ""), "{flags}");
    }
}

#[test]
fn a_mode_that_the_samples_cannot_serve_says_what_to_record() {
    let file = shop().save();
    for (flag, advice) in [("-b", "with -b"), ("--mem-mode", "with -d"), ("-g flat", "with -g")] {
        let output = file.run(&format!("report {flag}"));
        assert!(!output.status.success() && output.stderr.contains(advice), "{}", output.stderr);
    }
}

#[test]
fn a_name_can_neither_command_the_terminal_nor_add_a_column() {
    let mut made = Synthetic::plain();
    let file = made.process(7, "a;\x1b[2J\n").sample(0x10).save();
    assert_eq!(rows(&file.adit("report -s comm -t ;")), [r"100.00%;a.\u{1b}[2J\n"]);
    assert_eq!(file.json("report -s comm")[0]["key"]["comm"], "a;\x1b[2J\n");
}

#[test]
fn a_group_is_one_table_from_a_file_and_from_a_pipe() {
    let events = |group: Option<Group>| {
        ["cycles", "misses"].map(|name| adit_perfdata::Event {
            group: group.clone(),
            ..event(name, SampleType::empty())
        })
    };
    for (group, flag) in [(Some(Group { name: None, members: 0..2 }), ""), (None, "--group")] {
        let mut made = Synthetic::new(events(group));
        made.process(7, "a")
            .weighing(3)
            .sample(1)
            .process(8, "b")
            .weighing(1)
            .sample(1)
            .of(1)
            .sample(1);
        for is_pipe in [false, true] {
            let file = made.save_as(Format { is_pipe, ..Format::default() });
            let together = file.adit(&format!("report -s comm {flag}"));
            assert_eq!(rows(&together), ["75.00% 0.00% a", "25.00% 100.00% b"]);
            assert_eq!(
                rows(&file.adit("report -s comm --no-group")),
                ["75.00% a", "25.00% b", "100.00% b"]
            );
        }
    }
}

#[test]
fn each_branch_counts_once_at_addresses_relative_to_its_files() {
    const MISPREDICTED: u64 = 1;
    const PREDICTED: u64 = 2;
    let mut branching = event("cycles", SampleType::BRANCH_STACK);
    branching.attr.branch_sample_type = BranchType::ANY;
    let mut made = Synthetic::new([branching]);
    made.process(7, "shop").map("/gone/shop", 0x1000..0x2000, 0).map(
        "/gone/libdb.so",
        0x5000..0x6000,
        0,
    );
    let (call, back) = ([0x1010, 0x5020, PREDICTED | 7 << 4], [0x5030, 0x1015, MISPREDICTED]);
    let branches = [call, back, call, call].concat();
    let file = made
        .weighing(99)
        .sample_with(0x1000, |it| it.branches.entries = branches[..].into())
        .save();
    assert_eq!(
        rows(&file.adit("report -s +dso_to,mispredict")),
        [
            "75.00% shop shop [.] 0x0000000000000010 [.] 0x0000000000000020 7 libdb.so N",
            "25.00% shop libdb.so [.] 0x0000000000000030 [.] 0x0000000000000015 - shop Y",
        ]
    );
    assert_eq!(rows(&file.adit("report --no-branch-stack -s dso")), ["100.00% shop"]);
}

fn loads() -> Recorded {
    let fields =
        SampleType::ADDR | SampleType::WEIGHT | SampleType::DATA_SRC | SampleType::PHYS_ADDR;
    let mut made = Synthetic::new([event("loads", fields)]);
    let nodes = vec![MemoryNode::new(0, 0..2), MemoryNode::new(3, 2..4)];
    made.header.features.set(&MemoryTopology { block_size: 1 << 30, nodes });
    made.process(7, "shop");
    // A load that hit, by the flag of L1 and by the number of RAM.
    let (l1, ram) = (2 | 0b1010 << 5, 2 | 0b10 << 5 | 13 << 33);
    for (address, physical, source, weight) in [
        (0x7010, 1 << 30, l1, 10),
        (0x7038, 1 << 30, l1, 10),
        (0x8000, 3 << 30, ram, 60),
        (0x9000, 9 << 30, ram, 20),
    ] {
        let access = Access { address: RuntimeAddress(address), physical, page_size: 0, source };
        made.sample_with(0x10, |sample| (sample.access, sample.weights[0]) = (access, weight));
    }
    made.save()
}

#[test]
fn loads_count_by_their_weights_in_the_nodes_of_their_physical_addresses() {
    let file = loads();
    assert_eq!(
        rows(&file.adit("report --mem-mode -s mem,node,dcacheline,weight")),
        [
            "60.00% RAM hit 3 [.] 0x0000000000008000 60",
            "20.00% L1 hit 0 [.] 0x0000000000007000 20",
            "20.00% RAM hit N/A [.] 0x0000000000009000 20",
        ]
    );
    assert_eq!(
        rows(&file.adit("report --mem-mode --hierarchy -s mem,node")),
        ["80.00% RAM hit", "60.00% 3", "20.00% N/A", "20.00% L1 hit", "20.00% 0"]
    );
    assert_eq!(
        file.json("report --mem-mode -s op,node,phys_daddr")[0],
        json!({
            "event": "loads",
            "key": {"op": "LOAD", "node": 3, "phys_daddr": "0xc0000000"},
            "samples": 1,
            "period": 60,
            "overhead": 60.0,
        })
    );
}

#[test]
fn the_words_for_any_source_of_data_are_those_of_perf() {
    require!("perf");
    let mut made = Synthetic::new([event(
        "loads",
        SampleType::ADDR | SampleType::WEIGHT | SampleType::DATA_SRC,
    )]);
    let mut random = fastrand::Rng::with_seed(5);
    for weight in 1..200 {
        // Versions of perf agree on one level that has a flag and hit or missed.
        let level = 1 << random.u32(1..3) | 1 << random.u32(3..14);
        let source = level << 5 | random.u64(..1 << 14) << 19 | random.u64(..8) << 40;
        made.sample_with(0x10, |sample| {
            (sample.access.source, sample.weights[0]) = (source, weight);
        });
    }
    let (file, line) = (
        made.save(),
        "report --stdio --mem-mode -s local_weight,mem,snoop,tlb,locked,blocked -w 9,9,40,40,60,9,12",
    );
    assert_eq!(rows(&file.adit(line)), rows(&file.perf(line)));
}

#[test]
fn tracepoints_are_sorted_by_their_text_or_by_their_fields() {
    require!("perf", "unshare");
    let file = Recorded::new();
    let record = "perf record -q -N --no-bpf-event -e syscalls:sys_enter_kill -o";
    let rest = [file.path.to_str().unwrap(), "sh", "-c", "kill -0 $$; kill -0 $$; kill -URG $$"];
    with_tracefs(&Vec::from_iter(record.split(' ').chain(rest))).assert_exit(0);
    assert_eq!(rows(&file.adit("report -s sig")), ["66.67% 0x00000000", "33.33% 0x00000017"]);
    assert_eq!(rows(&file.adit("report")), rows(&file.perf("report --stdio")));
}

#[test]
fn a_sum_of_weights_loses_no_digits_to_its_column() {
    let mut made = Synthetic::new([event("loads", SampleType::WEIGHT)]);
    for (pid, name, samples) in [(7, "many", 20), (8, "one", 1)] {
        made.process(pid, name);
        (0..samples).for_each(|_| _ = made.sample_with(0x10, |it| it.weights[0] = 900_000_000_000));
    }
    let text = made.save().adit("report -F comm,weight -s comm");
    assert_eq!(rows(&text), ["many 18000000000000", "one 900000000000"]);
}

#[test]
fn a_filter_on_what_the_samples_lack_is_refused_and_not_ignored() {
    let mut bare = event("cycles", SampleType::empty());
    bare.attr.sample_type -= SampleType::TIME | SampleType::CPU;
    let file = Synthetic::new([bare]).sample(0x10).save();
    file.run("report --time 5,6").assert_exit(1).assert_mentions(&["cannot choose by time"]);
    file.run("report --cpu 1").assert_exit(1).assert_mentions(&["cannot choose by CPU"]);
}

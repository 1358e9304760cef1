//! `adit pt packets`, and a trace in `-D`.

use std::collections::BTreeMap;
use std::fs::{self, File};

use adit_perfdata::{Attr, ByteOrder, Event, Format, Header, SampleType, TraceChunk, Writer};
use adit_pt::{PSB, Settings, Tracer};
use serde_json::{Value, json};

use crate::support::{ADIT, Process, json_lines, require, tests_dir};
use crate::{Recorded, corpus, event};

/// One of each packet that perf 6.1 knows, with padding and a bad byte among them.
const EVERY_PACKET: &str = "19 01 02 03 04 05 06 07  02 73 34 12 00 05 01  02 03 1d 00  99 21  \
    02 43 03 10 00 00 00 00  02 c8 01 02 03 04 05  02 23 00 00 00 00 00 00 00 00 00  \
    71 00 10 00 00 00 80  da  02 a3 35 01 00 00 00 00  2d 34 12  4d 78 56 34 12  \
    8d 01 02 03 04 05 06  cd 01 02 03 04 05 06 07 08  1d  01  59 7f  1b  0f 06  05  \
    02 f3  02 83  02 c3 88 01 00 00 00 00 00 00 00  02 92 01 02 03 04  \
    02 32 01 02 03 04 05 06 07 08  02 e2  02 c2 21 00 00 00 01 00 00 00  02 22 80 21  \
    02 a2 65 01 00 00 00  02 63 81  0c 01 02 03 04  02 b3  02 13 81 0e  \
    02 53 01 08 07 06 05 04 03 02 01";

fn bytes(hex: &str) -> Vec<u8> {
    let byte = |digits| u8::from_str_radix(digits, 16).expect("it is hex");
    PSB.into_iter().chain(hex.split_whitespace().map(byte)).collect()
}

fn recording(kind: u32, settings: &[u64], chunks: &[&[u8]]) -> std::io::Result<Recorded> {
    let (file, mut header) = (Recorded::new(), Header::new(ByteOrder::Native));
    let plain = event("tracer", SampleType::empty());
    header.push(Event { attr: Attr { kind: 8, ..plain.attr }, ids: vec![1], ..plain });
    let mut writer = Writer::new(File::create(&file.path)?, header, Format::default())?;
    writer.trace_info(kind, settings)?;
    for bytes in chunks {
        writer.trace(TraceChunk { offset: 0, reference: 1, ring: 0, tid: 7, cpu: 3 }, &[bytes])?;
    }
    writer.finish().map(|()| file)
}

fn traced(settings: &Settings, chunks: &[&[u8]]) -> Recorded {
    recording(settings.tracer.kind(), &settings.words(), chunks).expect("the folder is writable")
}

#[test]
fn the_corpus_has_the_packets_that_libipt_finds() {
    if corpus::files().is_empty() {
        return;
    }
    let folder = tests_dir().join("../../shared/corpus");
    for line in fs::read_to_string(folder.join("packets.tsv")).unwrap().lines().skip(1) {
        let [trace, _, _, first, total, _, bits, kinds] = Vec::from_iter(line.split('\t'))[..]
        else {
            panic!("{line}");
        };
        let (path, part) = trace.split_once('#').unwrap_or((trace, ""));
        let end = part.strip_prefix("auxtrace").map(|chunk| format!(",\"chunk\":{chunk},"));
        // Half a million objects would take seconds to parse.
        let text = Recorded::at(&folder.join(path)).adit("pt packets --json");
        let lines = text.lines().filter(|line| end.as_ref().is_none_or(|end| line.contains(end)));
        let (mut counts, mut outcomes) = (BTreeMap::new(), 0);
        for words in lines.map(|line| Vec::from_iter(line.split('"'))) {
            *counts.entry(words[5]).or_insert(0) += 1;
            outcomes += if words[7] == "taken" { words[9].len() } else { 0 };
        }
        let kinds = kinds.split(' ').filter_map(|pair| pair.split_once(':'));
        assert_eq!(counts, kinds.map(|(name, count)| (name, count.parse().unwrap())).collect());
        assert_eq!([counts.values().sum(), outcomes].map(|it| it.to_string()), [total, bits]);
        assert!(first == "-" || text.starts_with(&format!("{{\"offset\":{first},")), "{trace}");
    }
}

#[test]
fn a_dump_shows_settings_and_packets_as_perf_does() {
    require!("perf");
    let pt = Settings { filter: "filter 0x10/0x20@/x".into(), ..Settings::new(Tracer::Pt, 8) };
    let branches = [0x1000, 0x2000, 0x10, 0x2008, 0x1005, 0, 9].map(u64::to_le_bytes).concat();
    let bts = Settings::new(Tracer::Bts, 8);
    for file in [traced(&pt, &[&bytes(EVERY_PACKET)]), traced(&bts, &[&branches])] {
        let [ours, perfs] = [Recorded::adit, Recorded::perf].map(|run| {
            let text = run(&file, "report -D").replace("Muliplier ", "Multiplier");
            let text = text.split("Aggregated").next().unwrap().to_owned();
            let kept = text.lines().filter(|line| line.starts_with(['.', ' ']));
            Vec::from_iter(kept.map(str::to_owned))
        });
        assert!(ours.iter().any(|line| line.contains("Bad ")));
        assert_eq!(ours, perfs);
    }
}

#[test]
fn json_has_whole_addresses_and_goes_on_at_a_psb_after_a_bad_packet() {
    let rest = bytes("71 00 10 00 00 00 80  2d 34 12  1a  05 06 06");
    let file = Recorded::of_bytes(&[&[0x55; 3][..], &rest, &bytes("00 19 01")].concat());
    let expected = [
        json!({"offset": 3, "packet": "psb"}),
        json!({"offset": 19, "packet": "tip_pge", "ip": "0xffff800000001000", "ip_bits": 48}),
        json!({"offset": 26, "packet": "tip", "ip": "0xffff800000001234", "ip_bits": 16}),
        json!({"offset": 29, "packet": "tnt_8", "taken": "TNT"}),
        json!({"offset": 30, "error": "bad packet"}),
        json!({"offset": 33, "packet": "psb"}),
        json!({"offset": 49, "packet": "pad"}),
        json!({"offset": 50, "error": "the trace ends within a packet"}),
    ];
    let with_chunk = |mut object: Value| (object["chunk"] = 0.into(), object).1;
    assert_eq!(json_lines(&mut file.tool(ADIT, "pt packets --json")), expected.map(with_chunk));
    file.run("pt packets").assert_exit(0).assert_mentions(&["3 bytes before", "1 bad packet"]);

    let every = Recorded::of_bytes(&bytes(&EVERY_PACKET.replace("  05  ", " ")));
    assert_eq!(every.json("pt packets").iter().filter(|it| it["packet"] != "pad").count(), 34);
}

#[test]
fn a_chunk_goes_on_from_the_last_but_a_snapshot_starts_at_its_psb() {
    let chunk = [&[0x2d, 0x34, 0x12, 6, 6, 6, 6, 6][..], &PSB].concat();
    let whole = Settings::new(Tracer::Pt, 8);
    let first = |settings| traced(settings, &[&chunk]).json("pt packets").remove(0);
    let tip = json!({
        "offset": 0, "packet": "tip", "low_ip": "0x1234", "ip_bits": 16,
        "chunk": 0, "cpu": 3, "tid": 7,
    });
    assert_eq!(first(&whole), tip);
    assert_eq!(first(&Settings { is_snapshot: true, ..whole.clone() })["offset"], 8);
}

#[test]
fn what_is_no_trace_of_intels_is_named() {
    let cases = [
        (recording(3, &[0; 4], &[&[1; 8]]).unwrap(), "Arm CoreSight ETM"),
        (recording(1, &[0; 4], &[&[1; 8]]).unwrap(), "damaged"),
        (crate::Synthetic::new([event("cycles", SampleType::empty())]).save(), "no hardware trace"),
        (Recorded::of_bytes(&[b'x'; 200]), "it has no PSB"),
        (Recorded::of_bytes(b""), "is empty"),
    ];
    for (file, words) in cases {
        file.run("pt packets").assert_exit(1).assert_mentions(&[words]);
    }
}

#[test]
fn a_raw_dump_can_come_through_a_pipe() {
    let file = Recorded::of_bytes(&bytes("06"));
    let piped = |flags: &str| {
        let mut shell = file.tool("sh", "-c");
        shell.arg(format!("cat perf.data | '{ADIT}' pt packets {flags} -"));
        Process::spawn(shell).wait()
    };
    assert!(piped("--raw").assert_exit(0).stdout.ends_with("TNT T (1)\n"));
    piped("").assert_exit(1).assert_mentions(&["--raw"]);
}

//! Packets, laid out as the Intel SDM's "Packet Definitions" have them.

use adit_pt::{BadPacket, Ip, Mode, PSB, Packet, Packets};
use fastrand::Rng;

/// A header, and then the low `len` bytes of `payload`.
fn packet(header: &[u8], payload: u64, len: usize) -> Vec<u8> {
    [header, &payload.to_le_bytes()[..len]].concat()
}

/// Each packet but the TNTs and those of a block, with its fields taken from `random`.
fn every_packet(random: &mut Rng) -> Vec<(Vec<u8>, Packet)> {
    let (word, has_ip, flag) = (random.u64(..), random.bool(), random.bool());
    let (low, ip_bit) = (|bits: u32| word & ((1 << bits) - 1), u8::from(has_ip) << 7);
    let (byte, half, other) = (word as u8, word as u16, random.u8(..));
    let (is_guest, ctc, fast) = (flag, half, random.u16(..1 << 9));
    let mut all = vec![
        (vec![0x00], Packet::Pad),
        (PSB.into(), Packet::Psb),
        (vec![0x02, 0x23], Packet::PsbEnd),
        (vec![0x02, 0xf3], Packet::Overflow),
        (vec![0x02, 0x83], Packet::TraceStop),
        (vec![0x99, 0x20], Packet::ModeTsx { is_inside: false, is_abort: false }),
        (vec![0x99, 0x21], Packet::ModeTsx { is_inside: true, is_abort: false }),
        (vec![0x99, 0x22], Packet::ModeTsx { is_inside: false, is_abort: true }),
        // CR3[51:5], and then NR in bit 0.
        (
            packet(&[0x02, 0x43], low(47) << 1 | u64::from(is_guest), 6),
            Packet::Pip { cr3: low(47) << 5, is_guest },
        ),
        (packet(&[0x02, 0xc8], word, 5), Packet::Vmcs(low(40))),
        (vec![0x02, 0x03, byte, 0], Packet::Cbr(byte.into())),
        (packet(&[0x19], word, 7), Packet::Tsc(low(56))),
        // CTC[15:0], a reserved byte, and FastCounter[8:0].
        (
            packet(&[0x02, 0x73], u64::from(ctc) | u64::from(fast) << 24, 5),
            Packet::Tma { ctc, fast },
        ),
        (vec![0x59, byte], Packet::Mtc(byte)),
        cycles(word >> random.u8(..64)),
        (packet(&[0x02, 0xc3, 0x88], word, 8), Packet::Mnt(word)),
        (
            packet(&[0x02, 0x12 | ip_bit], word, 4),
            Packet::Ptw { payload: low(32), is_wide: false, has_ip },
        ),
        (
            packet(&[0x02, 0x32 | ip_bit], word, 8),
            Packet::Ptw { payload: word, is_wide: true, has_ip },
        ),
        (vec![0x02, 0x62 | ip_bit], Packet::ExStop { has_ip }),
        (packet(&[0x02, 0xc2], word, 8), Packet::Mwait(word)),
        (packet(&[0x02, 0x22], word, 2), Packet::Pwre(half)),
        (packet(&[0x02, 0xa2], word, 5), Packet::Pwrx(low(40))),
        (vec![0x02, 0x33 | ip_bit], Packet::Bep { has_ip }),
        (
            vec![0x02, 0x13, ip_bit | byte & 0x1f, other],
            Packet::Cfe { kind: byte & 0x1f, vector: other, has_ip },
        ),
        (
            packet(&[0x02, 0x53, other & 0x3f], word, 8),
            Packet::Evd { kind: other & 0x3f, payload: word },
        ),
    ];
    // CS.L in bit 0, CS.D in bit 1, and IF in bit 2.
    for (bits, mode) in [(0, Mode::Bits16), (1, Mode::Bits64), (2, Mode::Bits32)] {
        let bytes = vec![0x99, bits | u8::from(flag) << 2];
        all.push((bytes, Packet::ModeExec { mode, has_interrupts: flag }));
    }
    // IP, ICNTV and MULT in bits 7 to 5, then TRBV, and ICNT if it is valid.
    for (valid, instructions) in [(0, None), (0x40, Some(half))] {
        let header = [0xd9, ip_bit | valid | u8::from(flag) << 5, other];
        let bytes = packet(&header, word, instructions.map_or(0, |_| 2));
        all.push((
            bytes,
            Packet::Trig { triggers: other, instructions, is_multiple: flag, has_ip },
        ));
    }
    let forms = [
        (0b000, 0, Ip::Suppressed),
        (0b001, 2, Ip::Low16(half)),
        (0b010, 4, Ip::Low32(word as u32)),
        (0b011, 6, Ip::Signed48(low(48))),
        (0b100, 6, Ip::Low48(low(48))),
        (0b110, 8, Ip::Whole(word)),
    ];
    for (ip_bytes, len, ip) in forms {
        let kinds = [Packet::Tip(ip), Packet::Enable(ip), Packet::Disable(ip), Packet::Fup(ip)];
        let headers =
            [0x0d, 0x11, 0x01, 0x1d].map(|kind| packet(&[ip_bytes << 5 | kind], word, len));
        all.extend(headers.into_iter().zip(kinds));
    }
    all
}

/// Five bits and then seven at a time, each with a bit below them that says whether more follow.
fn cycles(count: u64) -> (Vec<u8>, Packet) {
    let mut rest = count >> 5;
    let mut bytes = vec![(count as u8) << 3 | u8::from(rest != 0) << 2 | 0b11];
    while rest != 0 {
        bytes.push((rest as u8) << 1 | u8::from(rest >> 7 != 0));
        rest >>= 7;
    }
    (bytes, Packet::Cyc(count))
}

fn parsed(bytes: &[u8]) -> Vec<(usize, Result<Packet, BadPacket>)> {
    Packets::new(bytes).collect()
}

#[test]
fn any_packets_in_any_order_are_found_at_their_offsets() {
    let mut random = Rng::with_seed(1);
    for _ in 0..500 {
        let (mut all, mut trace, mut expected) = (every_packet(&mut random), vec![], vec![]);
        random.shuffle(&mut all);
        for (bytes, packet) in all {
            expected.push((trace.len(), Ok(packet)));
            trace.extend(bytes);
        }
        assert_eq!(parsed(&trace), expected);
    }
}

#[test]
fn a_packet_that_is_cut_anywhere_is_truncated() {
    for (bytes, packet) in every_packet(&mut Rng::with_seed(2)) {
        for len in 1..bytes.len() {
            assert_eq!(parsed(&bytes[..len]), [(0, Err(BadPacket::Truncated))], "{packet:?}");
        }
    }
}

#[test]
fn a_tnt_has_the_bits_below_its_stop_bit_oldest_first() {
    let mut random = Rng::with_seed(3);
    for count in (1..=47).flat_map(|count| [count; 8]) {
        let taken = Vec::from_iter((0..count).map(|_| random.bool()));
        let marked = taken.iter().fold(1, |bits, &bit| bits << 1 | u64::from(bit));
        let short = (count <= 6).then(|| vec![(marked as u8) << 1]);
        for bytes in short.into_iter().chain([packet(&[0x02, 0xa3], marked, 6)]) {
            let [(0, Ok(Packet::Tnt { outcomes, is_long }))] = parsed(&bytes)[..] else {
                panic!("{bytes:x?}");
            };
            assert_eq!((outcomes.len(), is_long), (count, bytes.len() == 8));
            assert_eq!(Vec::from_iter(outcomes), taken);
        }
    }
}

#[test]
fn an_item_is_one_only_within_a_block() {
    for (is_narrow, len) in [(true, 4), (false, 8)] {
        let begin = [0x02, 0x63, u8::from(is_narrow) << 7 | 0x10];
        let (item, mtc, end) = (packet(&[9 << 3 | 0b100], 0x77, len), [0x59, 1], [0x02, 0x33]);
        let trace = [&begin[..], &item, &mtc, &item, &end, &item[..1]].concat();
        let found = Vec::from_iter(Packets::new(&trace).map(|(_, packet)| packet.unwrap()));
        let item = Packet::Bip { id: 9, payload: 0x77 };
        let end = Packet::Bep { has_ip: false };
        assert_eq!(
            found[..5],
            [Packet::Bbp { kind: 0x10, is_narrow }, item, Packet::Mtc(1), item, end]
        );
        assert!(matches!(found[5..], [Packet::Tnt { .. }]));
    }
}

#[test]
fn an_address_is_completed_from_the_last() {
    let cases = [
        (Ip::Suppressed, None),
        (Ip::Low16(0xaaaa), Some(0x1111_2222_3333_aaaa)),
        (Ip::Low32(0xaaaa_bbbb), Some(0x1111_2222_aaaa_bbbb)),
        (Ip::Low48(0xaaaa_bbbb_cccc), Some(0x1111_aaaa_bbbb_cccc)),
        (Ip::Signed48(0xaaaa_bbbb_cccc), Some(0xffff_aaaa_bbbb_cccc)),
        (Ip::Signed48(0x7aaa_bbbb_cccc), Some(0x7aaa_bbbb_cccc)),
        (Ip::Whole(5), Some(5)),
    ];
    for (ip, address) in cases {
        assert_eq!(ip.expand(0x1111_2222_3333_4444), address);
    }
}

#[test]
fn a_reserved_encoding_is_bad_and_parsing_goes_on_at_the_next_psb() {
    let endless_cyc = [0xff; 12];
    let cases: [&[u8]; 9] = [
        &[0x05],
        &[0xad],                         // a TIP with IPBytes 101
        &[0xed],                         // and with 111
        &[0x99, 0x03],                   // both CS.L and CS.D
        &[0x99, 0x40],                   // a third leaf of MODE
        &[0x02, 0x52],                   // a PTW with PayloadBytes 10
        &[0x02, 0xc3, 0x89],             // not quite an MNT
        &[0x02, 0xa3, 0, 0, 0, 0, 0, 0], // no stop bit
        &endless_cyc,
    ];
    for bad in cases {
        let trace = [bad, &[0x06; 12], &PSB].concat();
        let expected = [(0, Err(BadPacket::Unknown)), (bad.len() + 12, Ok(Packet::Psb))];
        assert_eq!(parsed(&trace), expected, "{bad:x?}");
    }
}

#[test]
fn any_bytes_are_passed_through_once_without_a_panic() {
    let mut random = Rng::with_seed(4);
    for _ in 0..3000 {
        // Most packets begin with a 2.
        let byte = |_| if random.u8(..4) == 0 { 2 } else { random.u8(..) };
        let bytes = Vec::from_iter((0..200).map(byte));
        let mut packets = Packets::new(&bytes);
        let stepped = Vec::from_iter(std::iter::from_fn(|| packets.next_or_skip_byte()));
        assert!(stepped.is_sorted_by(|a, b| a.0 < b.0) && packets.offset() == bytes.len());
        assert!(stepped.starts_with(&parsed(&bytes)));
    }
}

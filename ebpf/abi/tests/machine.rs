//! The interpreter, on plans written by hand.

use adit_abi::sim::Simulator;
use adit_abi::{Binary, Bytes, Fault, Fields, Insn, Operand, Origin, Outcome, Slot};

const SUBMIT: Insn = Insn::Submit { site: 0 };

#[test]
fn signed_division_agrees_with_the_processors() {
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..10_000 {
        let [a, b] = [(); 2]
            .map(|()| [i64::MIN, -1, 0, random.i64(-9..9), random.i64(..)][random.usize(..5)]);
        let apply = |op: Binary| op.apply(a as u64, b as u64).map(|result| result as i64);
        assert_eq!(apply(Binary::DivSigned), (b != 0).then(|| a.wrapping_div(b)), "{a} / {b}");
        assert_eq!(apply(Binary::RemSigned), (b != 0).then(|| a.wrapping_rem(b)), "{a} % {b}");
    }
}

#[test]
fn a_fault_takes_the_place_of_one_value_only() {
    let (to, origin) = (Slot::FIRST_FREE, Origin::Pointer);
    let plan = [
        Insn::Load { origin, to, size: 8, from: Operand::constant(0x5000) },
        Insn::EmitWord { size: 8, value: Operand::new(to, 0) },
        Insn::EmitWord { size: 1, value: Operand::constant(7) },
        SUBMIT,
    ];
    let (_, payload) = Simulator::default().run(&plan, 0);
    let mut fields = Fields::new(&payload);
    assert_eq!([fields.word(8), fields.word(1)], [Err(Fault::BadAddress), Ok(7)]);
    assert_eq!(fields.word(1), Err(Fault::Missing));
}

#[test]
fn a_string_is_cut_only_if_it_goes_on_past_its_limit() {
    let mut thread = Simulator::default();
    thread.write(0x5000, b"abcd\0");
    for (limit, ends_at_limit, bytes, cut) in [
        (5, false, "abcd", false),
        (4, false, "abcd", false),
        (3, false, "abc", true),
        (3, true, "abc", false),
    ] {
        let from = Operand::constant(0x5000);
        let plan = [Insn::EmitText { origin: Origin::Pointer, ends_at_limit, limit, from }, SUBMIT];
        let (_, payload) = thread.run(&plan, 0);
        assert_eq!(Fields::new(&payload).span(), Ok(Bytes { bytes: bytes.as_bytes(), cut }));
    }
}

#[test]
fn each_mark_excuses_one_arrival_in_its_own_frame() {
    let (frame, [mark_a, mark_b, arrive_a, arrive_b]) = (Slot(0), [0, 2, 4, 6]);
    let marks = [0, 1].map(|mark| [Insn::Mark { frame, mark }, Insn::Ignore]);
    let sites = [0, 1].map(|mark| [Insn::IgnoreIfMarked { frame, mark }, SUBMIT]);
    let plans = [marks, sites].concat().concat();
    let mut thread = Simulator::default();
    let mut run = |plan, frame| {
        thread.registers[0] = frame;
        thread.run(&plans, plan).0 == Outcome::Submit
    };
    // A signal handler calls the function between the jump and the entry.
    let steps = [(mark_a, 100), (arrive_a, 50), (arrive_b, 100), (arrive_a, 100), (arrive_a, 100)];
    assert_eq!(steps.map(|(plan, frame)| run(plan, frame)), [false, true, true, false, true]);
    let steps = [(mark_a, 100), (mark_b, 100), (arrive_a, 100), (arrive_b, 100)];
    assert_eq!(steps.map(|(plan, frame)| run(plan, frame)), [false; 4]);
}

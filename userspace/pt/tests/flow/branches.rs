//! Each way in which the flow can go on.

use adit_pt::{Config, Event, Flags};

use crate::support::*;

/// `0: call 7; 5: syscall; 7: jne 10; 9: nop; 10: ret`
const CALLER: &[&[u8]] = &[&[0xe8, 2, 0, 0, 0], SYSCALL, &[0x75, 1], NOP, RET];

#[test]
fn a_return_is_a_bit_or_an_address() {
    let compressed = Trace::entering(BASE).tnt("NT").leave();
    assert_eq!(Log::of(CALLER, &compressed).path(), ">0 0>7 10>5 5>");

    let plain = Trace::entering(BASE).tnt("T").near_ip(TIP, BASE + 5).leave();
    for compresses_returns in [false, true] {
        let log = Log::with(Config { compresses_returns, ..Config::default() }, CALLER, &plain);
        assert_eq!(log.path(), ">0 0>7 7>10 10>5 5>");
        assert_eq!(Vec::from_iter(log.branches().map(|it| it.at.instructions)), [0, 1, 2, 3, 4]);
    }
}

#[test]
fn a_call_of_the_next_instruction_is_not_returned_to() {
    // 0: call 7; 5: syscall; 7: call 12; 12: pop; 13: ret
    let code = [CALLER[0], SYSCALL, &[0xe8, 0, 0, 0, 0], &[0x58], RET];
    let trace = Trace::entering(BASE).tnt("T").leave();
    assert_eq!(Log::of(&code, &trace).path(), ">0 0>7 7>12 13>5 5>");
}

#[test]
fn a_tip_may_come_after_the_outcomes_of_later_branches() {
    // 0: jne 2; 2: jmp rax; 4: jne 6; 6: syscall
    let code = [&[0x75, 0], JMP_RAX, &[0x75, 0], SYSCALL];
    let trace = Trace::entering(BASE).tnt("NT").near_ip(TIP, BASE + 4).leave();
    assert_eq!(Log::of(&code, &trace).path(), ">0 2>4 4>6 6>");
}

#[test]
fn an_interrupt_comes_between_two_instructions_of_a_block() {
    let code = [NOP, NOP, NOP, SYSCALL, &[0x48, 0xcf]];
    let trace = Trace::entering(BASE).ip(FUP, BASE + 2).ip(TIP, BASE + 5).ip(TIP, BASE + 2);
    let log = Log::of(&code, &trace.ip(FUP, BASE + 3).leave());
    assert_eq!(log.path(), ">0 2>5 5>2 3>");
    let kinds = [
        (Flags::TRACE_BEGIN, 0),
        (Flags::CALL | Flags::ASYNC | Flags::INTERRUPT, 2),
        (Flags::RETURN | Flags::INTERRUPT, 3),
        (Flags::ASYNC | Flags::TRACE_END, 4),
    ];
    assert!(log.branches().map(|it| (it.flags ^ Flags::BRANCH, it.at.instructions)).eq(kinds));
}

#[test]
fn a_far_jump_changes_how_code_is_decoded() {
    // In 32-bit code 0x48 is an instruction of its own, and `b8` then takes four bytes, not eight.
    let code = [&[0xff, 0x28], &[0x48, 0xb8, 0, 0, 0, 0][..], SYSCALL, NOP, NOP, SYSCALL];
    let to = |mode| Trace::entering(BASE).bytes(&[0x99, mode]).ip(TIP, BASE + 2).leave();
    assert_eq!(Log::of(&code, &to(2)).path(), ">0 0>2 8>");
    assert_eq!(Log::of(&code, &to(1)).path(), ">0 0>2 12>");
}

#[test]
fn a_transaction_marks_its_branches_and_an_abort_goes_to_its_handler() {
    // 0: xbegin 10; 6: jne 8; 8: nop; 9: nop; 10: syscall
    let code = [&[0xc7, 0xf8, 4, 0, 0, 0], &[0x75, 0][..], NOP, NOP, SYSCALL];
    let begun = Trace::entering(BASE).bytes(&[0x99, 0x21]).ip(FUP, BASE).tnt("T");
    let log =
        Log::of(&code, &begun.bytes(&[0x99, 0x22]).ip(FUP, BASE + 9).ip(TIP, BASE + 10).leave());
    assert_eq!(log.path(), ">0 6>8 9>10 10>");
    let marks = log.branches().map(|it| it.flags & (Flags::IN_TX | Flags::TX_ABORT));
    assert!(marks.eq([Flags::empty(), Flags::IN_TX, Flags::TX_ABORT, Flags::empty()]));
    let transactions = [
        Event::Transaction { ip: BASE, to: 0, flags: Flags::IN_TX },
        Event::Transaction { ip: BASE + 9, to: BASE + 10, flags: Flags::BRANCH | Flags::TX_ABORT },
    ];
    assert!(log.events().filter(|it| matches!(it, Event::Transaction { .. })).eq(transactions));
}

#[test]
fn a_ptwrite_has_the_address_of_its_fup_and_does_not_move_the_flow() {
    let code = [NOP, &[0xf3, 0x0f, 0xae, 0xe0], SYSCALL];
    let trace = Trace::entering(BASE).bytes(&[0x02, 0x92, 7, 0, 0, 0]).ip(FUP, BASE + 1).leave();
    let log = Log::of(&code, &trace);
    assert_eq!(log.path(), ">0 5>");
    assert_eq!(
        log.events().last(),
        Some(Event::Ptwrite { ip: BASE + 1, payload: 7, has_ip: true })
    );
}

#[test]
fn any_branch_may_leave_the_range_of_a_filter() {
    let out = |trace: Trace, to| Log::of(CALLER, &trace.ip(PGD, BASE + to)).path();
    assert_eq!(out(Trace::entering(BASE), 7), ">0 0>7");
    assert_eq!(out(Trace::entering(BASE), 10), ">0 0>7 7>10");
    assert_eq!(out(Trace::entering(BASE + 9), 5), ">9 10>5");
}

#[test]
fn code_that_is_mapped_over_is_decoded_afresh() {
    let log =
        Log { code: SYSCALL.into(), next_code: Some([NOP, SYSCALL].concat()), ..Log::default() };
    let trace = Trace::entering(BASE).leave().ip(PGE, BASE).leave();
    assert_eq!(log.decode(Config::default(), &trace).path(), ">0 0> >0 1>");
}

#[test]
fn the_address_in_a_psb_is_false_if_tracing_then_begins() {
    let trace = Trace::entering(BASE + 5).leave().psb().ip(FUP, BASE).psbend().ip(PGE, BASE + 5);
    assert_eq!(Log::of(CALLER, &trace.leave()).path(), ">5 5> >5 5>");
}

//! Probes in shared libraries. Each library here calls its function with -1 as it is loaded.

use crate::support::{Adit, Summary, Trace, Worker, catalog, command, require};

/// Launches a worker, which carries out the orders and exits.
fn trace_orders(adit: Adit, orders: &[&str]) -> Trace {
    let mut tracing = adit.launch(command(catalog::worker(), &[]));
    for order in orders {
        tracing.adit.send(order);
    }
    tracing.adit.close_stdin();
    tracing.finish()
}

fn load_plugin() -> String {
    format!("load {}", catalog::plugin().display())
}

#[test]
fn a_linked_library_is_traced_from_its_constructor_on() {
    require!();
    let trace = trace_orders(Adit::trace(["shared_tick n"]), &["call shared_tick 0 2"]);
    assert_eq!(trace.numbers("n"), [-1, 0, 1]);
}

#[test]
fn libc_is_traced_by_the_names_in_its_debug_file() {
    require!();
    let trace = trace_orders(Adit::trace(["l64a n"]), &["call l64a 7 10"]);
    assert_eq!(trace.numbers("n"), [7, 8, 9]);
}

#[test]
fn a_named_library_is_traced_when_the_command_loads_it() {
    require!();
    let adit = Adit::trace(["plugin_tick n"]).option("-x", catalog::plugin());
    let trace = trace_orders(adit, &[&load_plugin(), "call plugin_tick 0 2"]);
    assert_eq!(trace.numbers("n"), [-1, 0, 1]);
}

#[test]
fn a_named_library_is_traced_when_a_running_process_loads_it() {
    require!();
    let mut worker = Worker::start();
    let adit = Adit::trace(["plugin_tick n"]).option("-x", catalog::plugin());
    let tracing = adit.pids(&[worker.pid]).attach();
    worker.order(&load_plugin());
    worker.call("plugin_tick", 0..2);
    assert_eq!(tracing.interrupt().numbers("n"), [-1, 0, 1]);
}

#[test]
fn a_library_that_is_already_loaded_needs_no_naming() {
    require!();
    let mut worker = Worker::start();
    worker.order(&load_plugin());
    let tracing = Adit::trace(["plugin_tick n"]).pids(&[worker.pid]).attach();
    worker.call("plugin_tick", 0..2);
    assert_eq!(tracing.interrupt().numbers("n"), [0, 1]);
}

#[test]
fn bystanders_that_share_the_library_get_no_breakpoint() {
    require!();
    let [mut traced, mut older] = [(); 2].map(|()| Worker::start());
    let pristine = traced.code_of("shared_tick");
    let tracing = Adit::trace(["shared_tick n"]).pids(&[traced.pid]).attach();
    let mut younger = Worker::start();

    assert_ne!(traced.code_of("shared_tick"), pristine, "a breakpoint should show in these bytes");
    for bystander in [&mut older, &mut younger] {
        // Look first: the kernel takes out a breakpoint that is hit and not wanted.
        assert_eq!(bystander.code_of("shared_tick"), pristine);
        bystander.call("shared_tick", 100..110);
    }
    traced.call("shared_tick", 0..2);

    let trace = tracing.interrupt();
    assert_eq!(trace.numbers("n"), [0, 1]);
    assert_eq!(trace.summary, Summary::all_delivered(2));
}

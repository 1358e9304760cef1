//! Whether a tracer keeps up with one thread that does nothing but hit its probe.

use anyhow::Result;

use super::Bench;
use super::report::{Row, Verdict};
use super::workload::{Driver, PUSH};

pub(super) fn measure(bench: &Bench) -> Result<Vec<Row>> {
    let duration = bench.duration(10_000);
    let results = bench.each(|tracer| {
        let mut driver = Driver::start(bench)?;
        let session = tracer.attach(bench, &driver.target, &[PUSH])?;
        let hits = driver.run(PUSH.function, duration)?.calls;
        Ok((hits, session.finish()?))
    })?;

    let (hits, adit) = &results[0];
    let lost = results.iter().map(|(hits, outcome)| describe(*hits, outcome.delivered));
    let whole = Verdict::new("", "nothing lost", adit.delivered == *hits);
    let summary = adit.messages.lines().last().unwrap_or_default();
    let agrees = summary.starts_with(&format!("{hits} hits:"))
        && summary.contains(&format!(" {} delivered", adit.delivered));
    let accounted = Verdict::new("", "adit's summary agrees", agrees);
    if !agrees {
        eprintln!("the target made {hits} calls and the file has {}: {summary}", adit.delivered);
    }
    Ok(vec![
        Row::new(format!("events lost, flat out for {duration:?}"), lost).judged(Some(whole)),
        Row::new("  hits, as counted by the target", results.iter().map(|it| it.0.to_string()))
            .judged(Some(accounted)),
    ])
}

/// The share of `hits` that did not reach the output. It reads 0 only if none is missing.
pub(super) fn describe(hits: u64, delivered: u64) -> String {
    match hits.checked_sub(delivered) {
        Some(lost) if lost <= hits / 1000 => lost.to_string(),
        Some(lost) => format!("{:.1}%", 100.0 * lost as f64 / hits as f64),
        None => format!("{} too many", delivered - hits),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_loss_is_not_rounded_away() {
        assert_eq!(describe(1_000_000, 1_000_000), "0");
        assert_eq!(describe(1_000_000, 999_999), "1");
        assert_eq!(describe(1_000_000, 750_000), "25.0%");
        assert_eq!(describe(10, 12), "2 too many");
    }
}

//! Merges the rings into one stream, in order of time.
//!
//! A hit is stamped just before it is written, so a ring is only nearly in order, and an earlier
//! hit may yet arrive in another. Each round therefore looks at all that has come, but passes on
//! only what is no newer than the newest record of the round *before*:
//!
//! ```text
//!  round 1 sees   ring 0:  10  14            newest: 14, so the horizon for round 2
//!                 ring 1:  11
//!  round 2 sees   ring 0:  10  14  21
//!                 ring 1:  11  13  20        passes on 10 11 13 14; holds 20 21
//! ```
//!
//! A thread's hit is written before its next is stamped, so each thread's hits are always in
//! order. Hits of different threads are too, unless one takes a whole round to be written.

use crate::ring::Queue;

pub(crate) struct Merge<Q> {
    queues: Vec<Source<Q>>,
    /// Seen, and not yet passed on.
    waiting: Vec<Waiting>,
    horizon: u64,
}

struct Source<Q> {
    queue: Q,
    /// The position up to which it has been looked at, and the time of the last record there.
    seen_to: u64,
    last_time: u64,
}

#[derive(Clone, Copy)]
struct Waiting {
    time: u64,
    position: u64,
    queue: usize,
}

impl<Q: Queue> Merge<Q> {
    pub(crate) fn new(queues: Vec<Q>) -> Self {
        let queues = queues.into_iter().map(|queue| Source { queue, seen_to: 0, last_time: 0 });
        Self { queues: queues.collect(), waiting: Vec::new(), horizon: 0 }
    }

    pub(crate) fn queues(&self) -> impl Iterator<Item = &Q> {
        self.queues.iter().map(|source| &source.queue)
    }

    /// Whether records have been seen that a further round would pass on.
    pub(crate) fn is_holding(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Runs one round.
    pub(crate) fn round(&mut self, mut pass_on: impl FnMut(&[u8])) {
        let (mut horizon, mut newest) = (self.horizon, self.horizon);
        for (queue, source) in self.queues.iter_mut().enumerate() {
            let end = source.queue.end();
            while source.seen_to < end {
                let Some((time, next)) = source.queue.time(source.seen_to) else {
                    // What is behind an unfinished record may precede records in other rings.
                    horizon = horizon.min(source.last_time);
                    break;
                };
                self.waiting.push(Waiting { time, position: source.seen_to, queue });
                (source.seen_to, source.last_time, newest) = (next, time, newest.max(time));
            }
        }
        self.horizon = newest;

        // The sort finds each ring's run, so this is a merge.
        self.waiting.sort_by_key(|waiting| waiting.time);
        let ready = self.waiting.partition_point(|waiting| waiting.time <= horizon);
        for Waiting { position, queue, .. } in self.waiting.drain(..ready) {
            self.queues[queue]
                .queue
                .get(position)
                .into_iter()
                .for_each(|(record, _)| pass_on(record));
        }
        for (queue, source) in self.queues.iter_mut().enumerate() {
            let held = self.waiting.iter().filter(|waiting| waiting.queue == queue);
            source
                .queue
                .release(held.map(|waiting| waiting.position).min().unwrap_or(source.seen_to));
        }
    }

    /// Passes on all that is left, once nothing more is being written.
    pub(crate) fn finish(&mut self, pass_on: impl FnMut(&[u8])) {
        self.horizon = u64::MAX;
        self.round(pass_on);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Records of a time and a thread, one to a position, and whether each is finished.
    #[derive(Default)]
    struct Fake {
        records: Vec<([u8; 9], bool)>,
        released: u64,
    }

    impl Queue for Fake {
        fn end(&self) -> u64 {
            self.records.len() as u64
        }

        fn get(&mut self, position: u64) -> Option<(&[u8], u64)> {
            assert!(position >= self.released, "a record is read after its release");
            let (record, finished) = &self.records[position as usize];
            finished.then_some((record, position + 1))
        }

        fn release(&mut self, position: u64) {
            self.released = position;
        }
    }

    #[derive(Clone, Copy)]
    enum Thread {
        Idle,
        Stamped(u64),
        Writing { queue: usize, index: usize },
    }

    /// Threads stamp, reserve and commit in any interleaving, into any ring, between any rounds.
    #[test]
    fn every_record_comes_out_once_and_each_threads_in_order() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut merge = Merge::new(Vec::from_iter((0..3).map(|_| Fake::default())));
            let (mut threads, mut sent) = ([Thread::Idle; 4], [const { Vec::new() }; 4]);
            let mut received = [const { Vec::new() }; 4];
            let mut receive =
                |record: &[u8]| received[usize::from(record[8])].push(record.to_vec());
            for clock in 1..600u64 {
                let id = if clock < 588 { random.usize(..4) } else { clock as usize % 4 };
                threads[id] = match threads[id] {
                    Thread::Idle if clock < 588 => Thread::Stamped(clock),
                    Thread::Idle => Thread::Idle,
                    Thread::Stamped(time) => {
                        let (queue, mut record) = (random.usize(..3), [id as u8; 9]);
                        record[..8].copy_from_slice(&time.to_ne_bytes());
                        sent[id].push(record.to_vec());
                        let records = &mut merge.queues[queue].queue.records;
                        records.push((record, false));
                        Thread::Writing { queue, index: records.len() - 1 }
                    }
                    Thread::Writing { queue, index } => {
                        merge.queues[queue].queue.records[index].1 = true;
                        Thread::Idle
                    }
                };
                if random.u8(..5) == 0 {
                    merge.round(&mut receive);
                }
            }
            merge.finish(&mut receive);
            assert_eq!(received, sent, "seed {seed}");
        }
    }
}

//! Work that is done beside a run, where no blocked output can hold it up.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle, ScopedJoinHandle};
use std::time::Duration;
use std::{io, panic};

/// How many threads close links together.
const CLOSERS: usize = 128;
/// How many do so for the processes that end during a run, which may be thousands in a second.
const MAX_KEPT: usize = 2048;

/// A thread that goes on until it is told to finish, or this is dropped.
pub(crate) struct Background<T> {
    stop: mpsc::Sender<()>,
    thread: JoinHandle<T>,
}

/// How such a thread sleeps.
pub(crate) struct Pause(mpsc::Receiver<()>);

impl<T: Send + 'static> Background<T> {
    pub(crate) fn start(work: impl FnOnce(&Pause) -> T + Send + 'static) -> io::Result<Self> {
        let (stop, stopped) = mpsc::channel();
        Ok(Self { stop, thread: thread::Builder::new().spawn(move || work(&Pause(stopped)))? })
    }

    pub(crate) fn finish(self) -> T {
        drop(self.stop);
        self.thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic))
    }
}

impl Pause {
    /// Sleeps for `time`, and returns whether the work is to go on.
    pub(crate) fn goes_on_after(&self, time: Duration) -> bool {
        self.0.recv_timeout(time) == Err(RecvTimeoutError::Timeout)
    }
}

/// Links that are being closed. That takes tens of milliseconds, while the target may be waiting
/// for its next child. So each has a thread, which is then kept for another.
pub(crate) struct Closing {
    queue: mpsc::Sender<Box<dyn Send>>,
    shared: Arc<Closers>,
    threads: Vec<JoinHandle<()>>,
}

struct Closers {
    queue: Mutex<mpsc::Receiver<Box<dyn Send>>>,
    /// How many links have not been closed yet.
    open: AtomicUsize,
}

impl Default for Closing {
    fn default() -> Self {
        let (queue, waiting) = mpsc::channel();
        let shared = Arc::new(Closers { queue: waiting.into(), open: 0.into() });
        Self { queue, shared, threads: Vec::new() }
    }
}

impl Closing {
    /// Without a thread to be had, they wait their turn.
    pub(crate) fn add(&mut self, links: impl IntoIterator<Item = impl Send + 'static>) {
        for link in links {
            let is_short = self.shared.open.fetch_add(1, Ordering::Relaxed) >= self.threads.len();
            if is_short && self.threads.len() < MAX_KEPT {
                let shared = Arc::clone(&self.shared);
                self.threads.extend(thread::Builder::new().spawn(move || shared.work()));
            }
            drop(self.queue.send(Box::new(link)));
        }
    }

    /// The end of a run waits, because the kernel closes one by one whatever a process leaves open.
    pub(crate) fn wait(self) {
        drop(self.queue);
        self.shared.work();
        self.threads.into_iter().for_each(|thread| drop(thread.join()));
    }
}

impl Closers {
    fn work(&self) {
        for link in std::iter::from_fn(|| lock(&self.queue).recv().ok()) {
            drop(link);
            self.open.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

/// Each close waits for a grace period, and those that wait together share one.
pub(crate) fn close(links: Vec<impl Send>) {
    let links = Mutex::new(links);
    let next = || lock(&links).pop();
    thread::scope(|scope| {
        for link in std::iter::from_fn(next).take(CLOSERS) {
            let close = move || [link].into_iter().chain(std::iter::from_fn(next)).for_each(drop);
            drop(thread::Builder::new().spawn_scoped(scope, close));
        }
    });
}

/// Does `work` for each of `items` on a thread of its own, or without one to be had, on this.
pub(crate) fn side_by_side<I: Sync, T: Send>(items: &[I], work: impl Fn(&I) -> T + Sync) -> Vec<T> {
    let work = &work;
    thread::scope(|scope| {
        let begin = |item| (item, thread::Builder::new().spawn_scoped(scope, move || work(item)));
        let end = |(item, thread): (_, io::Result<ScopedJoinHandle<'_, T>>)| match thread {
            Ok(thread) => thread.join().unwrap_or_else(|panic| panic::resume_unwind(panic)),
            Err(_) => work(item),
        };
        Vec::from_iter(items.iter().map(begin)).into_iter().map(end).collect()
    })
}

/// A panic elsewhere is no reason to leave traps in the target.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

//! The open calls of one thread, and what becomes of each when it ends.

use std::io;

use foldhash::HashMap;

use super::code::{Code, Site};
use super::{Call, Cost, Edge, Ending, Owner, Timeline, Totals};

/// Where the calls of all threads go.
pub(super) struct Books<'a> {
    pub(super) code: &'a Code<'a>,
    /// By function.
    pub(super) totals: Vec<Totals>,
    timeline: Option<Timeline<'a>>,
    /// What the timeline's sink has said so far.
    answer: io::Result<()>,
}

pub(super) struct Ledger {
    pub(super) owner: Owner,
    /// The outermost first.
    open: Vec<Open>,
    /// How many of those the timeline has been told of, or need not be.
    announced: usize,
    now: u64,
    /// Since the thread's calls were last all known to have ended or been cut.
    spent: Cost,
    functions: HashMap<u32, Presence>,
    /// Whether the filter allows this moment. If not, calls are followed but leave no mark.
    is_counting: bool,
}

struct Open {
    site: Site,
    /// How many of the calls around it are shown.
    depth: u32,
    start: u64,
    is_start_seen: bool,
    spent_before: Cost,
}

/// A function in one thread.
#[derive(Default)]
struct Presence {
    open_calls: u32,
    /// How much of what the thread has spent is in the function's inclusive total.
    included: Cost,
}

impl<'a> Books<'a> {
    pub(super) fn new(code: &'a Code<'a>, timeline: Option<Timeline<'a>>) -> Self {
        Self { code, totals: Vec::new(), timeline, answer: Ok(()) }
    }

    pub(super) fn check(&mut self) -> io::Result<()> {
        std::mem::replace(&mut self.answer, Ok(()))
    }

    #[inline]
    fn of(&mut self, site: Site) -> &mut Totals {
        let index = site.function as usize;
        if index >= self.totals.len() {
            self.totals.resize(index + 1, Totals::default());
        }
        &mut self.totals[index]
    }
}

impl Ledger {
    pub(super) fn new(owner: Owner) -> Self {
        let (open, announced, now, spent, functions) = Default::default();
        Self { owner, open, announced, now, spent, functions, is_counting: true }
    }

    /// Charges the innermost call.
    #[inline]
    pub(super) fn spend(&mut self, cost: Cost, now: u64, books: &mut Books<'_>) {
        self.now = now;
        if let Some(innermost) = self.open.last().filter(|_| self.is_counting) {
            self.spent += cost;
            books.of(innermost.site).exclusive += cost;
        }
    }

    /// Cuts the open calls where the filter stops allowing them, and takes them up again after.
    #[inline]
    pub(super) fn count(&mut self, is_counting: bool, books: &mut Books<'_>) {
        if is_counting == self.is_counting {
            return;
        }
        let sites = Vec::from_iter(self.open.iter().map(|open| open.site));
        sites.iter().for_each(|_| self.leave(Ending::Cut, books));
        self.is_counting = is_counting;
        sites.iter().for_each(|&site| self.enter(site, false, books));
    }

    #[inline]
    pub(super) fn enter(&mut self, site: Site, is_start_seen: bool, books: &mut Books<'_>) {
        let depth = self.open.last().map_or(0, |it| it.depth + u32::from(it.site.is_shown));
        self.open.push(Open {
            site,
            depth,
            start: self.now,
            is_start_seen,
            spent_before: self.spent,
        });
        if self.is_counting {
            self.functions.entry(site.function).or_default().open_calls += 1;
            books.of(site).calls += u64::from(is_start_seen);
        }
    }

    /// For a function that turns out to have been around all the calls so far.
    pub(super) fn include_past(&mut self, site: Site, books: &mut Books<'_>) {
        let presence = self.functions.entry(site.function).or_default();
        books.of(site).inclusive += self.spent - presence.included;
        presence.included = self.spent;
    }

    #[inline]
    pub(super) fn leave(&mut self, ending: Ending, books: &mut Books<'_>) {
        if let Some(open) = self.open.pop().filter(|_| self.is_counting) {
            let (presence, totals) =
                (self.functions.entry(open.site.function).or_default(), books.of(open.site));
            presence.open_calls -= 1;
            // The outermost of recursive calls has all that the others do.
            if presence.open_calls == 0 {
                presence.included += self.spent - open.spent_before;
                totals.inclusive += self.spent - open.spent_before;
            }
            totals.cut += u64::from(ending == Ending::Cut || !open.is_start_seen);
            totals.is_shown = open.site.is_shown;
            if books.timeline.is_some() && books.answer.is_ok() {
                books.answer = self.announce(&open, ending, books);
            }
        }
        self.announced = self.announced.min(self.open.len());
    }

    /// Nothing that comes next need have been around what came before.
    pub(super) fn start_afresh(&mut self) {
        self.spent = Cost::default();
        self.functions.clear();
    }

    /// Only its end tells whether a call is long enough, so those around it begin no sooner.
    fn announce(&mut self, ended: &Open, ending: Ending, books: &mut Books<'_>) -> io::Result<()> {
        let Books { code, timeline: Some(timeline), .. } = books else { return Ok(()) };
        let is_wanted = |open: &Open| open.site.is_shown && open.depth < timeline.max_depth;
        if !is_wanted(ended) || self.now.saturating_sub(ended.start) < timeline.min_duration {
            return Ok(());
        }
        let call = |open: &Open, ending| Call {
            function: code.start(open.site.function),
            depth: open.depth,
            start: open.start,
            is_start_seen: open.is_start_seen,
            end: self.now,
            ending,
            cost: self.spent - open.spent_before,
        };
        let Some(around) = self.open.get(self.announced..) else {
            return (timeline.sink)(&self.owner, Edge::End, &call(ended, ending));
        };
        for open in around.iter().filter(|open| open.site.is_shown) {
            (timeline.sink)(&self.owner, Edge::Begin, &call(open, Ending::Cut))?;
        }
        (timeline.sink)(&self.owner, Edge::Whole, &call(ended, ending))?;
        self.announced = self.open.len();
        Ok(())
    }
}

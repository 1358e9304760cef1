//! Finds where executions of a line, or of an inlined instance, begin.
//!
//! Its code may be in many stretches. Some continue an execution: the rest of a statement, or the
//! test of a `for`. Others begin one: the copies that unrolling and jump threading make. A stretch
//! begins one if control can reach it without having been in any other, or if it is a copy of such
//! a stretch and control has been elsewhere in between.

use adit_symbols::dwarf::View;

use crate::function::Function;

/// What passing a view means.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mark {
    /// A stretch begins, from this line and column of the source.
    Inside((u64, u32)),
    /// Something else begins.
    Outside,
}

/// Where control has been, on one path from the entry.
#[derive(Clone, Copy, PartialEq)]
enum Path {
    NeverInside,
    Inside,
    LeftAgain,
}

/// Those of the `Inside` marks at which an execution begins.
pub(super) fn starts(function: &Function<'_>, mut marks: Vec<(View, Mark)>) -> Vec<View> {
    marks.sort_by_key(|&(view, _)| view);
    marks.dedup();
    let inside = || marks.iter().enumerate().filter(|(_, (_, mark))| *mark != Mark::Outside);
    let lowest = || Vec::from_iter(inside().next().map(|(_, &(view, _))| view));
    let Some(code) = function.code.as_ref().filter(|_| inside().count() > 1) else {
        return lowest();
    };

    // For each instruction and each mark, the kinds of path that reach it.
    let mut seen = vec![[false; 3]; code.len()];
    let mut reached = vec![[false; 3]; marks.len()];
    let mut explore = |from: Vec<usize>, reached: &mut Vec<[bool; 3]>| {
        let mut pending = Vec::from_iter(from.into_iter().map(|index| (index, Path::NeverInside)));
        while let Some((index, mut path)) = pending.pop() {
            if std::mem::replace(&mut seen[index][path as usize], true) {
                continue;
            }
            let address = code.address(index);
            let first = marks.partition_point(|(view, _)| view.address < address);
            for at in (first..marks.len()).take_while(|&at| marks[at].0.address == address) {
                reached[at][path as usize] = true;
                path = match (marks[at].1, path) {
                    (Mark::Inside(_), _) => Path::Inside,
                    (Mark::Outside, Path::NeverInside) => Path::NeverInside,
                    (Mark::Outside, _) => Path::LeftAgain,
                };
            }
            pending.extend(code.successors(index).map(|next| (next, path)));
        }
    };
    let leads = |reached: &[[bool; 3]]| {
        let first = inside().filter(|&(at, _)| reached[at][Path::NeverInside as usize]);
        Vec::from_iter(first.map(|(_, &mark)| mark))
    };
    explore(Vec::from_iter(code.index(function.entry)), &mut reached);
    if leads(&reached).is_empty() {
        // Only an exception leads there, so it is a handler and not a line's clean-up.
        explore(code.landing_pads().collect(), &mut reached);
    }
    let leads = leads(&reached);
    if leads.is_empty() {
        return lowest();
    }

    let is_copy = |(view, mark): (View, Mark)| {
        // Without gcc's marks, a second row for one place may be a statement that was interrupted.
        let alike = |lead: View| {
            function.marks_statements || code.same_operation(lead.address, view.address)
        };
        function.optimized && leads.iter().any(|&(lead, place)| place == mark && alike(lead))
    };
    let begins = |&(at, mark): &(usize, &(View, Mark))| {
        leads.contains(mark) || (reached[at][Path::LeftAgain as usize] && is_copy(*mark))
    };
    inside().filter(begins).map(|(_, &(view, _))| view).collect()
}

//! `FUNC;PATTERN` and `FILE;PATTERN`: lines by their text, which outlasts their numbers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::{Point, Source, find, lines};
use crate::Error;
use crate::function::declaration;
use crate::module::Module;
use crate::plan::Glob;
use crate::source_file::SourceFile;
use crate::syntax::Target;

/// The points of those lines of a function or file that `pattern` matches whole, blanks aside.
pub(super) fn matching<'d>(
    module: &'d Module<'d>,
    within: &Target,
    pattern: &str,
    sources: Option<&Path>,
) -> Result<Vec<Point<'d>>, Error> {
    let glob = Glob::new(pattern.as_bytes()).map_err(|error| Error::Probe(error.to_string()))?;
    let candidates = candidates(module, within)?;
    let mut points = Vec::new();
    for (path, lines) in &candidates {
        for (line, text) in SourceFile::read(path, sources)?.lines_from(1) {
            if lines.contains(&line)
                && glob.matches(String::from_iter(text.split_whitespace()).as_bytes())
            {
                points.extend(lines::in_file(module, path, line)?);
            }
        }
    }
    if points.is_empty() && !candidates.is_empty() {
        let advice =
            "a pattern stands for a whole line without its blanks, so it often ends in `*`";
        return Err(Error::Probe(format!(
            "no line with a statement matches `{pattern}`\n  {advice}"
        )));
    }
    Ok(points)
}

/// The lines that take a probe, by file.
fn candidates<'d>(
    module: &'d Module<'d>,
    within: &Target,
) -> Result<BTreeMap<PathBuf, BTreeSet<u64>>, Error> {
    let mut all = BTreeMap::<_, BTreeSet<_>>::new();
    if let (Target::Line { file, .. }, Some(info)) = (within, module.debug_info()?) {
        for source in Source::everywhere(info, file)? {
            let lines = source
                .statements()?
                .map(|row| row.line)
                .chain(source.calls(module).map(|(line, _)| line));
            all.entry(source.path.clone()).or_default().extend(lines);
        }
        return Ok(all);
    }
    for Point { function, routine, .. } in find(module, within)? {
        if let Some((path, declared)) =
            function.blocks.get(routine).and_then(|block| declaration(block.die))
            && let Some(source) = Source::of(&function, &path)
        {
            all.entry(path).or_default().extend(source.own_lines(&function, declared)?);
        }
    }
    Ok(all)
}

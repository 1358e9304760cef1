//! What the script of a flame graph draws from.

use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::{BOTTOM, Caption, LEAST, LETTER, MARGIN, PADDING, ROW, TOP, WIDTH};
use crate::export::{Rgb, Tile, Tree};

/// How many frames a view may have beyond what the picture shows, which bounds the file's size.
const MAX_FRAMES: usize = 50_000;

/// A view is a flat list of numbers. For each frame, before those below it, it has the depth, the
/// name, the colour, and for each profile the total and the frame's own weight, in steps. A name of
/// -1 stands for frames that were left out. If none were, the script derives the opposite view.
pub(super) fn json(tree: &Tree, caption: &Caption) -> Value {
    let sides = if tree.paths().is_comparison { 2 } else { 1 };
    let mut names = IndexSet::<&str, RandomState>::default();
    let mut colours = IndexSet::<Rgb, RandomState>::default();
    let step = tree.paths().weights.iter().flatten().fold(0, |all, &it| common_factor(it, all));
    let tiles = finest(tree);
    // In a comparison, the colour of a frame depends on the direction.
    let is_enough = sides == 1 && tiles.iter().all(|tile| !tile.is_remainder);
    let opposite = (!is_enough).then(|| Tree::new(Arc::clone(tree.paths()), !tree.is_inverted()));
    let views = [(tree, tiles)].into_iter().chain(opposite.iter().map(|it| (it, finest(it))));
    let views = views.map(|(tree, tiles)| {
        let mut numbers = Vec::new();
        for Tile { node, depth, weights, is_remainder, .. } in tiles {
            let name = tree.function(node).map_or("all", |function| &function.name);
            let name = if is_remainder { -1 } else { names.insert_full(name).0 as i64 };
            let colour = colours.insert_full(tree.colour(node)).0;
            numbers.extend([json!(depth), json!(name), json!(colour)]);
            let own = if is_remainder { [0; 2] } else { tree.own(node) };
            let weights = (0..sides).flat_map(|side| [weights[side], own[side]]);
            let weights = weights.map(|weight| weight / u128::from(step.max(1)));
            numbers
                .extend(weights.map(|it| u64::try_from(it).map_or(json!(it as f64), Value::from)));
        }
        Value::Array(numbers)
    });
    let views = Value::from_iter(views);
    json!({
        "geometry": {
            "margin": MARGIN, "top": TOP, "row": ROW, "bottom": BOTTOM, "letter": LETTER,
            "padding": PADDING,
        },
        "unit": caption.unit,
        "step": step,
        "sides": sides,
        "inverted": tree.is_inverted(),
        "names": Value::from_iter(names),
        "colours": Value::from_iter(colours.iter().map(Rgb::to_string)),
        "views": views,
    })
}

/// The layout with the most detail that is not too large.
fn finest(tree: &Tree) -> Vec<Tile> {
    let mut least = LEAST / WIDTH;
    let mut tiles = tree.layout(tree.root(), least);
    while tiles.iter().any(|tile| tile.is_remainder) {
        least /= 3.0;
        let finer = tree.layout(tree.root(), least);
        if finer.len() > MAX_FRAMES {
            break;
        }
        tiles = finer;
    }
    tiles
}

fn common_factor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { common_factor(b, a % b) }
}

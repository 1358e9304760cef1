//! What the script of a flame graph draws from.

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::{BOTTOM, Caption, LEAST, LETTER, MARGIN, PADDING, ROW, TOP, WIDTH};
use crate::export::{Rgb, Tile, Tree};

/// How many frames a view may have beyond what the picture shows, which bounds the file's size.
const MAX_FRAMES: usize = 20_000;

/// A view is a flat list of numbers. For each frame, before those below it, it has the depth, the
/// name, the colour, and for each profile the total and the frame's own weight. A name of -1 stands
/// for frames that were left out.
pub(super) fn json(trees: [&Tree; 2], caption: &Caption) -> Value {
    let sides = if trees[0].paths().is_comparison { 2 } else { 1 };
    let mut names = IndexSet::<&str, RandomState>::default();
    let mut colours = IndexSet::<Rgb, RandomState>::default();
    let layouts = rayon::join(|| finest(trees[0]), || finest(trees[1]));
    let views = trees.into_iter().zip(<[_; 2]>::from(layouts)).map(|(tree, tiles)| {
        let mut numbers = Vec::new();
        for Tile { node, depth, weights, is_remainder, .. } in tiles {
            let name = tree.function(node).map_or("all", |function| &function.name);
            let name = if is_remainder { -1 } else { names.insert_full(name).0 as i64 };
            let colour = colours.insert_full(tree.colour(node)).0;
            numbers.extend([json!(depth), json!(name), json!(colour)]);
            let own = if is_remainder { [0; 2] } else { tree.own(node) };
            let weights = (0..sides).flat_map(|side| [weights[side], own[side]]);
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
        "sides": sides,
        "inverted": trees[0].is_inverted(),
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

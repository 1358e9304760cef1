//! The tree of a flame graph, from random stacks, against a plain count.

use std::sync::Arc;

use adit_analysis::export::{Folding, Paths, Tree, folded};
use fastrand::Rng;

const FOLDING: Folding = Folding { counts_samples: false, has_roots: true, has_kinds: true };

#[test]
fn each_tile_weighs_what_the_stacks_through_it_do_and_lies_within_its_parent() {
    for seed in 0..40 {
        let (mut random, is_inverted) = (Rng::with_seed(seed), seed % 2 == 1);
        let mut stacks = Vec::from_iter((0..random.usize(1..200)).map(|_| {
            let path = (0..random.usize(1..6)).map(|_| ["a", "b", "c", "d"][random.usize(..4)]);
            (Vec::from_iter(path), random.u128(1..1000))
        }));
        let lines = stacks.iter().map(|(path, weight)| format!("{} {weight}\n", path.join(";")));
        let profile = folded::read(String::from_iter(lines).as_bytes()).unwrap();
        let tree = Tree::new(Arc::new(Paths::of(&[(&profile, 0)], FOLDING)), is_inverted);
        stacks.iter_mut().filter(|_| is_inverted).for_each(|(path, _)| path.reverse());
        let name = |id: u32| &*tree.paths().functions[id as usize].name;
        let sum = |is_meant: &dyn Fn(&[&str]) -> bool| -> u128 {
            stacks.iter().filter(|(path, _)| is_meant(path)).map(|(_, weight)| weight).sum()
        };

        let tiles = tree.layout(tree.root(), 0.01);
        for tile in tiles.iter().filter(|tile| !tile.is_remainder) {
            let trail = Vec::from_iter(tree.trail(tile.node).map(name));
            let (total, own) = (sum(&|path| path.starts_with(&trail)), sum(&|path| path == trail));
            assert_eq!([tile.weights[0], tree.own(tile.node)[0]], [total, own], "seed {seed}");
            assert!((tile.width - total as f64 / sum(&|_| true) as f64).abs() < 1e-9);
            let (mut start, mut below) = (tile.start, 0);
            for child in tiles.iter().filter(|it| it.depth == tile.depth + 1) {
                if tree.ancestor(child.node, tile.depth) == tile.node {
                    assert!((child.start - start).abs() < 1e-9, "seed {seed}");
                    (start, below) = (start + child.width, below + child.weights[0]);
                }
            }
            assert_eq!(below + own, total, "seed {seed}");
        }
        let found = tree.find(|id| name(id) == "b").into_iter().map(|node| tree.total(node)[0]);
        assert_eq!(found.sum::<u128>(), sum(&|path| path.contains(&"b")), "seed {seed}");
    }
}

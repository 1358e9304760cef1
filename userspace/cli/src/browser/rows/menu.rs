//! What can be done with the selected line. Each item stands for a key.

use adit_analysis::report::{Direction, Value};

use super::Rows;
use super::outline::Fold;
use super::zoom::Scope;
use crate::browser::frame::zoom_name;
use crate::browser::theme::clipped;
use crate::browser::{Item, KeyCode, Shell};

/// How much of a name an item has.
const NAME_ROOM: usize = 44;

impl Rows {
    pub(super) fn menu(&self, shell: &mut Shell) {
        let (outline, mut items) = (&self.outline, Vec::new());
        let mut add =
            |key, label: &str| items.push(Item { key: Some(key), label: label.to_owned() });
        let name = outline.selected().map(|line| clipped(&outline.label(line), NAME_ROOM));
        if let Some((line, name)) = outline.selected().zip(name.as_ref()) {
            if line.is_open() {
                add('+', &format!("Collapse {name}"));
            } else if line.fold == Fold::Closed {
                add('+', &format!("Expand {name}"));
                add('e', &format!("Expand {name} all the way"));
            }
            let function = outline.function(line).map(|id| outline.scene.report().value(id));
            if let Some(Value::Symbol { name, .. }) = function {
                add('a', &format!("Annotate {}", clipped(name, NAME_ROOM)));
                add('v', "Show the variables at its hottest line");
            }
        }
        for (key, scope) in Scope::ALL {
            match shell.query().zooms.iter().find(|zoom| Scope::of(zoom) == scope) {
                Some(zoom) => add(key, &format!("Zoom out of {}", zoom_name(zoom))),
                None => outline
                    .zoom(scope)
                    .iter()
                    .for_each(|it| add(key, &format!("Zoom into {}", zoom_name(it)))),
            }
        }
        let has_calls = shell.query().calls.is_some();
        if has_calls || outline.look.hierarchy {
            add('E', "Expand all");
            add('C', "Collapse all");
        }
        if has_calls {
            let is_outward = outline.direction == Direction::Callers;
            add(
                'x',
                if is_outward { "Show callees in the trees" } else { "Show callers in the trees" },
            );
        }
        add('g', "Show the flame graph");
        add('/', "Search");
        add('o', "Sort by other keys");

        let keys = Vec::from_iter(items.iter().filter_map(|item| item.key));
        shell.choose(
            name.as_deref().unwrap_or("Menu"),
            items,
            move |rows: &mut Self, at, shell| rows.press(KeyCode::Char(keys[at]), shell).map(drop),
        );
    }
}

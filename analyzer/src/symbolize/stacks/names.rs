//! Gives the tree's places their names. Lines cost far more than names, so they are asked for apart.

use super::{Node, PlaceId, Stacks};
use crate::symbolize::{Detail, Symbolizer};

impl Stacks {
    /// Gives every place that has nothing yet the name of its function.
    pub fn find_names(&mut self, symbolizer: &Symbolizer) {
        let unnamed = self.place_ids().filter(|&id| self.place(id).symbols.is_none()).collect();
        self.resolve(unnamed, Detail::Names, symbolizer);
    }

    /// Gives these stacks their files, lines and inlined frames. Returns the places that lacked them.
    pub fn find_lines(
        &mut self,
        stacks: impl IntoIterator<Item = Node>,
        symbolizer: &Symbolizer,
    ) -> Vec<PlaceId> {
        let mut visited = vec![false; self.tree.count()];
        let mut wanted = vec![false; self.places.len()];
        for mut node in stacks {
            while !std::mem::replace(&mut visited[node.index()], true) {
                let Some((caller, place)) = self.split(node) else { break };
                wanted[place.index()] = !matches!(self.place(place).symbols, Some((Detail::Lines, _)));
                node = caller;
            }
        }
        let places: Vec<_> = self.place_ids().filter(|id| wanted[id.index()]).collect();
        self.resolve(places.clone(), Detail::Lines, symbolizer);
        places
    }

    fn resolve(&mut self, mut places: Vec<PlaceId>, detail: Detail, symbolizer: &Symbolizer) {
        places.retain(|&id| self.place(id).file.is_some());
        let calls = places.iter().map(|&id| self.place(id)).filter_map(|place| {
            Some((&self.files[place.file?.index()].module, place.address.wrapping_sub(1)))
        });
        let found = symbolizer.resolve(&calls.collect::<Vec<_>>(), detail);
        for (id, symbols) in places.into_iter().zip(found) {
            self.places[id.index()].symbols = Some((detail, symbols));
        }
    }
}

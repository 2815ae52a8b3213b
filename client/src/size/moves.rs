//! Files that two links know by different paths: rustc and clang link from temporary ones, and saved
//! sizes may come from another checkout.

use std::collections::{BTreeMap, BTreeSet};

use super::Sizes;
use crate::history::Chosen;

impl Sizes {
    /// The sizes of the link before `chosen`, whose own these are.
    pub fn of_link_before(&self, chosen: &Chosen) -> Option<Self> {
        let before = Self::of(&chosen.entry.output, chosen.previous.as_ref()?).ok()?;
        Some(before.at_paths_of(self))
    }

    /// Credits the symbols of this earlier link to the paths that their files have in `new`.
    pub fn at_paths_of(mut self, new: &Sizes) -> Self {
        let libraries = moves(self.library_paths(), new.library_paths());
        let objects = moves(self.object_paths(), new.object_paths());
        for symbol in &mut self.symbols {
            for (path, moves) in [
                (&mut symbol.library, &libraries),
                (&mut symbol.object, &objects),
            ] {
                if let Some(moved) = moves.get(path) {
                    path.clone_from(moved);
                }
            }
        }
        self
    }

    fn library_paths(&self) -> BTreeSet<&str> {
        self.libraries.iter().map(|it| &*it.name).collect()
    }

    fn object_paths(&self) -> BTreeSet<&str> {
        let objects = self.libraries.iter().flat_map(|it| &it.objects);
        objects.map(|it| &*it.name).collect()
    }
}

/// A file has moved if it is the only one of its name that went, and the only one that came.
fn moves(old: BTreeSet<&str>, new: BTreeSet<&str>) -> BTreeMap<String, String> {
    let mut namesakes = BTreeMap::<_, [Vec<&str>; 2]>::new();
    for &path in old.symmetric_difference(&new) {
        let sides = namesakes.entry(lasting_file_name(path)).or_default();
        sides[usize::from(new.contains(path))].push(path);
    }
    let only_pair = |[went, came]: [Vec<&str>; 2]| match (&went[..], &came[..]) {
        (&[went], &[came]) => Some((went.into(), came.into())),
        _ => None,
    };
    namesakes.into_values().filter_map(only_pair).collect()
}

pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// Without the random part of clang's `main-a1b2c3.o`.
fn lasting_file_name(path: &str) -> &str {
    let name = file_name(path);
    let is_random = |it: &(&str, &str)| it.1.len() == 6 && u32::from_str_radix(it.1, 16).is_ok();
    let parts = name.strip_suffix(".o").and_then(|it| it.rsplit_once('-'));
    parts.filter(is_random).map_or(name, |(stem, _)| stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moved(old: &str, new: &str) -> Vec<String> {
        let moves = moves(old.split(' ').collect(), new.split(' ').collect());
        moves.iter().map(|(a, b)| format!("{a} {b}")).collect()
    }

    #[test]
    fn only_the_sole_file_of_a_name_has_moved() {
        assert_eq!(moved("a/x.a b/x.a", "a/x.a c/x.a"), ["b/x.a c/x.a"]);
        assert_eq!(moved("m-0a1b2c.o", "m-ffee00.o"), ["m-0a1b2c.o m-ffee00.o"]);
        assert_eq!(moved("a/x.a b/x.a", "c/x.a"), [""; 0]);
        assert_eq!(moved("m-server.o", "m-client.o"), [""; 0]);
    }
}

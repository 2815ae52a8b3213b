//! Where each of an object's remaining instructions goes.

use std::ops::Range;

use ltod_debuginfo::CodeMoves;

use crate::{arm64::WORD, edits::Site};

/// Bytes that move as one, but for their sites.
struct Region<'a> {
    start: u64,
    sites: &'a [Site],
    /// How far its start moves down.
    shift: u64,
}

/// `functions` may start anywhere. All else keeps its place modulo `alignment`.
pub fn plan(functions: &[Range<u32>], sites: &[Site], size: u64, alignment: u64) -> CodeMoves {
    let (mut regions, mut end, mut shift) = (Vec::new(), 0, 0);
    let bytes = |word: u32| u64::from(word) * WORD;
    let spans = functions.iter().map(|it| bytes(it.start)..bytes(it.end));
    let mut rest = sites;
    for span in spans.chain(std::iter::once(size..size)) {
        if span.start > end {
            shift -= shift % alignment;
            let (start, sites) = (end, &[][..]);
            regions.push(Region {
                start,
                sites,
                shift,
            });
        }
        let sites;
        (sites, rest) = rest.split_at(rest.partition_point(|it| bytes(it.start) < span.end));
        regions.push(Region {
            start: span.start,
            sites,
            shift,
        });
        shift += sites.iter().map(|it| bytes(it.words - 1)).sum::<u64>();
        end = span.end;
    }
    // Padding goes as early as it can, so that no distance from a function's start grows.
    for index in (1..regions.len()).rev() {
        regions[index - 1].shift = regions[index - 1].shift.min(regions[index].shift);
    }
    let mut moves = CodeMoves::default();
    for region in regions {
        let mut shift = region.shift;
        moves.shift(region.start, region.start - shift);
        for site in region.sites {
            let start = bytes(site.start);
            moves.outline(start, bytes(site.words), start - shift);
            shift += bytes(site.words - 1);
        }
    }
    moves
}

#[cfg(test)]
mod tests {
    use super::*;

    fn site(start: u32, words: u32) -> Site {
        Site {
            start,
            words,
            branch: 0,
            target: 0,
        }
    }

    #[test]
    fn functions_close_up() {
        let moves = plan(&[0..6, 6..12], &[site(1, 3), site(8, 2)], 48, 4);
        assert_eq!([24, 40].map(|it| moves.start(it)), [16, 28]);
        assert_eq!(moves.end(48), 36);
    }

    #[test]
    fn other_code_keeps_its_alignment_and_no_start_moves_further_than_a_later_one() {
        let moves = plan(&[0..8, 8..12], &[site(0, 8)], 64, 16);
        assert_eq!([32, 48].map(|it| moves.start(it)), [16, 32]);
        assert_eq!(moves.end(32), 4);
    }
}

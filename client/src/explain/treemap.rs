//! Cuts a rectangle into tiles whose areas are in proportion to weights.

#[derive(Clone, Copy, Debug)]
pub struct Tile {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

/// One tile for each weight. Halving by weight across the longer side keeps tiles near square.
pub fn tiles(weights: &[u64], area: Tile) -> Vec<Tile> {
    if weights.len() < 2 {
        return vec![area; weights.len()];
    }
    let total: u64 = weights.iter().sum();
    let (mut count, mut sum) = (1, weights[0]);
    while count < weights.len() - 1 && (sum + weights[count]) * 2 <= total {
        sum += weights[count];
        count += 1;
    }
    let share = sum as f64 / total.max(1) as f64;
    let (mut first, mut second) = (area, area);
    if area.width >= area.height {
        first.width *= share;
        (second.x, second.width) = (area.x + first.width, area.width - first.width);
    } else {
        first.height *= share;
        (second.y, second.height) = (area.y + first.height, area.height - first.height);
    }
    [
        tiles(&weights[..count], first),
        tiles(&weights[count..], second),
    ]
    .concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiles_have_their_weights_share_and_never_overlap() {
        let weights = [50, 20, 20, 5, 3, 1, 1];
        let tiles = tiles(
            &weights,
            Tile {
                x: 3.0,
                y: 7.0,
                width: 20.0,
                height: 5.0,
            },
        );
        assert_eq!(tiles.len(), weights.len());
        for (index, (a, weight)) in tiles.iter().zip(weights).enumerate() {
            assert!((a.width * a.height - weight as f64).abs() < 1e-9, "{a:?}");
            for b in &tiles[..index] {
                let across = (a.x + a.width).min(b.x + b.width) - a.x.max(b.x);
                let down = (a.y + a.height).min(b.y + b.height) - a.y.max(b.y);
                assert!(across < 1e-9 || down < 1e-9, "{a:?} overlaps {b:?}");
            }
        }
    }
}

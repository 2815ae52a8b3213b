//! The fuzz targets, on a fixed series of mutations of their seeds.

#[path = "../../fuzz/src/targets/mod.rs"]
mod targets;

use fastrand::Rng;
use targets::TARGETS;

const MUTANTS: usize = 1500;

fn mutate(seed: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut bytes = seed.to_vec();
    for _ in 0..random.usize(1..5) {
        // Most of a binary file's structure is at its start.
        let reach = [64, 1024, usize::MAX][random.usize(..3)];
        let at = random.usize(..bytes.len().min(reach));
        match random.u8(..8) {
            0 => bytes.truncate(at + 1),
            1 => bytes.insert(at, seed[random.usize(..seed.len())]),
            2 => bytes[at..].iter_mut().take(4).for_each(|byte| *byte = 0xff),
            3 => bytes[at] = 0,
            4 => bytes[at] ^= 1 << random.u8(..8),
            _ => bytes[at] = random.u8(..),
        }
    }
    bytes
}

#[test]
fn no_mutated_input_makes_a_parser_misbehave() {
    for target in TARGETS {
        let (name, seeds) = (target.name, (target.seeds)());
        for (number, seed) in seeds.iter().enumerate() {
            assert!((target.check)(seed), "{name} refuses its seed {number}");
        }
        let mut random = Rng::with_seed(5);
        let mutants = seeds.iter().cycle().take(MUTANTS);
        let accepted = mutants.filter(|seed| (target.check)(&mutate(seed, &mut random)));
        let accepted = accepted.count();
        assert!((1..MUTANTS).contains(&accepted), "{name} took {accepted}");
    }
}

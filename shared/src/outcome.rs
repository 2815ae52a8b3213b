//! Telling outputs apart without their bytes.

use ltod_proto::{Outcome, Output, OutputKind, Piece, piece::Contents};

use crate::{Digest, wire};

/// The link's record holds times, so it differs from run to run.
const REPRODUCIBLE: [(OutputKind, &str); 3] = [
    (OutputKind::Binary, "the binary"),
    (OutputKind::LtoObject, "lto.o"),
    (OutputKind::Map, "the map"),
];

pub fn binary_digest(outcome: &Outcome) -> Option<Digest> {
    let [piece] = pieces(outcome, OutputKind::Binary) else {
        return None;
    };
    match piece.contents.as_ref()? {
        Contents::Literal(bytes) => Some(Digest::of(bytes)),
        Contents::Stored(blob) => wire::digest_of(blob).ok(),
    }
}

/// What is not the same in two outcomes of one job: outputs, and members of `lto.o`.
pub fn differences(one: &Outcome, other: &Outcome) -> Vec<String> {
    let mut found = Vec::new();
    for (kind, name) in REPRODUCIBLE {
        let (ours, theirs) = (pieces(one, kind), pieces(other, kind));
        // An archive's index comes first, then each member after its header.
        let members = ours.get(1..).unwrap_or_default().chunks_exact(2);
        let changed = members.filter(|member| !theirs.contains(&member[1]));
        let before = found.len();
        found.extend(changed.filter_map(|it| Some(format!("{name}({})", member_name(&it[0])?))));
        if found.len() == before && ours != theirs {
            found.push(name.to_owned());
        }
    }
    found
}

fn pieces(outcome: &Outcome, kind: OutputKind) -> &[Piece] {
    let is_wanted = |output: &&Output| output.kind() == kind;
    outcome
        .outputs
        .iter()
        .find(is_wanted)
        .map_or(&[], |output| &output.pieces)
}

fn member_name(header: &Piece) -> Option<String> {
    let Some(Contents::Literal(header)) = &header.contents else {
        return None;
    };
    let header = String::from_utf8_lossy(header);
    Some(
        header
            .split_once("`\n")?
            .1
            .trim_end_matches('\0')
            .to_owned(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::archive::frame_member;

    fn linked(binary: &str, members: [&str; 2]) -> Outcome {
        let piece = |contents| Piece {
            contents: Some(contents),
        };
        let stored = |text: &str| piece(Contents::Stored(wire::blob_of(text.as_bytes())));
        let header = |name| piece(Contents::Literal(frame_member(name, 0, 1).0.into()));
        let output = |kind: OutputKind, pieces| Output {
            kind: kind.into(),
            pieces,
            ..Output::default()
        };
        let archive = vec![
            stored("index"),
            header("a.o"),
            stored(members[0]),
            header("b.o"),
            stored(members[1]),
        ];
        Outcome {
            outputs: vec![
                output(OutputKind::Binary, vec![stored(binary)]),
                output(OutputKind::LtoObject, archive),
                output(
                    OutputKind::Record,
                    vec![stored(&format!("{:?}", std::time::Instant::now()))],
                ),
            ],
            ..Outcome::default()
        }
    }

    #[test]
    fn the_outputs_and_members_that_differ_are_named() {
        let cached = linked("app", ["1", "2"]);
        assert_eq!(binary_digest(&cached), Some(Digest::of(b"app")));
        assert!(differences(&cached, &linked("app", ["1", "2"])).is_empty());
        assert_eq!(
            differences(&cached, &linked("new", ["1", "3"])),
            ["the binary", "lto.o(b.o)"]
        );
        assert_eq!(
            differences(&Outcome::default(), &cached),
            ["the binary", "lto.o"]
        );
    }
}

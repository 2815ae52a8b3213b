//! Where an object's addresses went.

const CALL_SIZE: u64 = 4;

/// An address inside an outlined sequence goes to the call that replaced it. That call then has
/// the line, the scopes and the landing pad of the sequence's last instruction, which is the only
/// one that can itself call.
#[derive(Default)]
pub struct CodeMoves(Vec<Piece>);

/// It reaches up to the next.
#[derive(Clone, Copy, Default)]
struct Piece {
    old: u64,
    new: u64,
    /// Of the sequence, if it became a call.
    outlined: Option<u64>,
}

impl CodeMoves {
    /// All from `old` on is moved alike. Calls come in the order of the old addresses.
    pub fn shift(&mut self, old: u64, new: u64) {
        let outlined = None;
        self.0.push(Piece { old, new, outlined });
    }

    pub fn outline(&mut self, old: u64, size: u64, new: u64) {
        let outlined = Some(size);
        self.0.push(Piece { old, new, outlined });
        self.shift(old + size, new + CALL_SIZE);
    }

    fn piece(&self, address: u64) -> Piece {
        let after = self.0.partition_point(|piece| piece.old <= address);
        self.0[..after].last().copied().unwrap_or_default()
    }

    /// Of what starts there.
    pub fn start(&self, address: u64) -> u64 {
        let Piece { old, new, outlined } = self.piece(address);
        new + outlined.map_or(address - old, |_| 0)
    }

    /// Of what ends there.
    pub fn end(&self, address: u64) -> u64 {
        let Piece { old, new, outlined } = self.piece(address.saturating_sub(1));
        let within = |size| if address - old == size { CALL_SIZE } else { 0 };
        new + outlined.map_or(address - old, within)
    }

    /// The first new address at which all that came before the old one has run.
    pub fn settled(&self, address: u64) -> u64 {
        let Piece { old, outlined, .. } = self.piece(address);
        let is_inside = outlined.is_some() && address > old;
        self.start(address) + if is_inside { CALL_SIZE } else { 0 }
    }

    pub fn length(&self, start: u64, length: u64) -> u64 {
        self.end(start + length).saturating_sub(self.start(start))
    }
}

#[cfg(test)]
mod tests {
    use super::CodeMoves;

    /// Two functions, of which the first loses two words and the second is aligned.
    fn moves() -> CodeMoves {
        let mut moves = CodeMoves::default();
        moves.outline(8, 12, 8);
        moves.shift(32, 32);
        moves
    }

    #[test]
    fn the_call_stands_for_the_last_instruction() {
        let starts = [4, 8, 12, 16, 20].map(|it| moves().start(it));
        assert_eq!(starts, [4, 8, 8, 8, 12]);
        assert_eq!((moves().length(8, 8), moves().length(16, 4)), (0, 4));
    }

    #[test]
    fn a_value_made_inside_is_there_only_after_the_call() {
        assert_eq!([8, 12, 20].map(|it| moves().settled(it)), [8, 12, 12]);
    }

    #[test]
    fn padding_belongs_to_neither_function() {
        assert_eq!((moves().end(32), moves().start(32)), (24, 32));
    }
}

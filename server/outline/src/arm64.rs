//! The few instructions that outlining must read or write.

pub const WORD: u64 = 4;

pub const NOP: u32 = 0xd503_201f;
pub const RETURN: u32 = 0xd65f_03c0;
pub const JUMP: u32 = 0x1400_0000;
pub const CALL: u32 = 0x9400_0000;

const INDIRECT_JUMP: u32 = 0xd61f_0000;
const INDIRECT_CALL: u32 = 0xd63f_0000;
const DISTANCE: u32 = 0x03ff_ffff;
const REGISTER: u32 = 0x1f << 5;

pub fn is_call(word: u32) -> bool {
    word & !DISTANCE == CALL || word & !REGISTER == INDIRECT_CALL
}

pub fn leaves(word: u32) -> bool {
    word == RETURN || word & !DISTANCE == JUMP || word & !REGISTER == INDIRECT_JUMP
}

/// The jump to where a call goes.
pub fn as_jump(call: u32) -> u32 {
    match call & !DISTANCE {
        CALL => JUMP | call & DISTANCE,
        _ => INDIRECT_JUMP | call & REGISTER,
    }
}

pub fn is_page_address(word: u32) -> bool {
    word & 0x9f00_0000 == 0x9000_0000
}

/// Where an instruction keeps the distance, in words, from itself to a place in the code.
#[derive(Clone, Copy)]
pub struct Relative {
    shift: u32,
    bits: u32,
}

impl Relative {
    pub fn of(word: u32) -> Option<Self> {
        const FORMS: [(u32, u32, u32, u32); 6] = [
            (0x7c00_0000, 0x1400_0000, 0, 26), // b, bl
            (0xff00_0000, 0x5400_0000, 5, 19), // b.cond
            (0x7e00_0000, 0x3400_0000, 5, 19), // cbz, cbnz
            (0x7e00_0000, 0x3600_0000, 5, 14), // tbz, tbnz
            (0x3b00_0000, 0x1800_0000, 5, 19), // ldr of a literal
            (0x9f00_0000, 0x1000_0000, 5, 19), // adr
        ];
        let form = FORMS.iter().find(|(mask, value, ..)| word & mask == *value);
        form.map(|&(_, _, shift, bits)| Self { shift, bits })
    }

    pub fn distance(self, word: u32) -> i64 {
        i64::from((word << (32 - self.shift - self.bits)) as i32 >> (32 - self.bits))
    }

    /// The new distance is never the longer one, so it fits.
    pub fn with_distance(self, word: u32, distance: i64) -> u32 {
        let mask = ((1 << self.bits) - 1) << self.shift;
        word & !mask | (distance as u32) << self.shift & mask
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As `llvm-mc` encodes them, to 8 bytes ahead and to 4 bytes back.
    const BRANCHES: [(u32, u32); 6] = [
        (0x1400_0002, 0x17ff_ffff), // b
        (0x9400_0002, 0x97ff_ffff), // bl
        (0x5400_0041, 0x54ff_ffe1), // b.ne
        (0xb500_0043, 0xb5ff_ffe3), // cbnz x3
        (0xb608_0043, 0xb60f_ffe3), // tbz x3, #33
        (0x1000_004a, 0x10ff_ffea), // adr x10
    ];

    #[test]
    fn distances_are_read_and_written() {
        for (ahead, back) in BRANCHES {
            let field = Relative::of(ahead).unwrap();
            assert_eq!((field.distance(ahead), field.distance(back)), (2, -1));
            assert_eq!(field.with_distance(ahead, -1), back);
            assert_eq!(field.with_distance(back, 2), ahead);
        }
    }

    #[test]
    fn other_instructions_hold_no_distance() {
        for word in [NOP, RETURN, 0x9000_0009, 0xf940_0000, 0x9100_0129] {
            assert!(Relative::of(word).is_none(), "{word:x}");
        }
    }

    #[test]
    fn a_call_becomes_a_jump_to_the_same_place() {
        assert_eq!(as_jump(CALL), JUMP);
        assert_eq!(as_jump(0xd63f_0100), 0xd61f_0100);
    }
}

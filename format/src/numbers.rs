//! Numbers in as few bytes as they need: seven bits to a byte, the lowest first, with the top bit set
//! on all bytes but the last.

/// The most bytes that one takes.
pub const LONGEST_NUMBER: usize = 10;

/// A difference as a number that is small for either sign.
pub(crate) const fn change(new: u64, old: u64) -> u64 {
    let difference = new.wrapping_sub(old) as i64;
    (difference << 1 ^ difference >> 63) as u64
}

pub(crate) const fn changed(old: u64, change: u64) -> u64 {
    old.wrapping_add(change >> 1 ^ (change & 1).wrapping_neg())
}

pub struct Packer<'a> {
    room: &'a mut [u8],
    used: usize,
}

impl<'a> Packer<'a> {
    pub fn new(room: &'a mut [u8]) -> Self {
        Packer { room, used: 0 }
    }

    pub fn bytes(&self) -> &[u8] {
        self.room.get(..self.used).unwrap_or_default()
    }

    /// `None` if there is no room.
    #[inline]
    pub fn number(&mut self, mut number: u64) -> Option<()> {
        loop {
            let is_last = number < 0x80;
            *self.room.get_mut(self.used)? = number as u8 | if is_last { 0 } else { 0x80 };
            self.used += 1;
            if is_last {
                return Some(());
            }
            number >>= 7;
        }
    }

    /// Writes how `new` differs from `latest`, which it then becomes.
    #[inline]
    pub(crate) fn next(&mut self, new: u64, latest: &mut u64) -> Option<()> {
        self.number(change(new, core::mem::replace(latest, new)))
    }
}

pub struct Unpacker<'a>(pub &'a [u8]);

impl Unpacker<'_> {
    /// `None` if the bytes end first, or it is too long.
    #[inline]
    pub fn number(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let &byte = self.0.split_off_first()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    pub(crate) fn narrow<T: TryFrom<u64>>(&mut self) -> Option<T> {
        self.number()?.try_into().ok()
    }

    /// The reverse of [`Packer::next`].
    #[inline]
    pub(crate) fn next<T: TryFrom<u64>>(&mut self, latest: &mut u64) -> Option<T> {
        *latest = changed(*latest, self.number()?);
        (*latest).try_into().ok()
    }
}

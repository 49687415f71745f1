//! Values by a number that is given out in order, such as a site's id. Any thread can add one.
//!
//! Neighbours share their pages, so a search seldom misses the processor's cache. In a [`Map`](super::map::Map)
//! with a framework's million sites it would miss at each of several levels.

use super::arena::{SPARSE, Slot};

const BITS: u32 = 9;

type Page<T> = [Slot<T>; 1 << BITS];

/// The numbers are below 2^27.
pub struct Numbered<V: 'static>(Slot<Page<Page<Page<V>>>>);

#[inline(always)]
fn digits(number: u32) -> [usize; 3] {
    [number >> (2 * BITS), (number >> BITS) % (1 << BITS), number % (1 << BITS)].map(|digit| digit as usize)
}

impl<V: Sync> Numbered<V> {
    pub const fn new() -> Self {
        Numbered(Slot::new())
    }

    #[inline(always)]
    pub fn get(&self, number: u32) -> Option<&'static V> {
        let [high, middle, low] = digits(number);
        self.0.get()?.get(high)?.get()?.get(middle)?.get()?.get(low)?.get()
    }

    /// Threads that race may each run `make`, and all get the same one of the results.
    #[inline(always)]
    pub fn get_or_add(&self, number: u32, make: impl FnOnce() -> Option<&'static V>) -> Option<&'static V> {
        self.get(number).or_else(|| Some(self.slot(number)?.set(make()?)))
    }

    fn slot(&self, number: u32) -> Option<&'static Slot<V>> {
        let [high, middle, low] = digits(number);
        let page = SPARSE.get_or_zeroed(SPARSE.get_or_zeroed(&self.0)?.get(high)?)?;
        SPARSE.get_or_zeroed(page.get(middle)?)?.get(low)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_number_keeps_its_first_value() {
        let (table, numbers) = (Numbered::<u32>::new(), [0, 1, 511, 512, 1 << 18, (1 << 27) - 1]);
        let add = |number, value| table.get_or_add(number, || Some(&*SPARSE.put(value)?)).copied();
        assert_eq!(numbers.map(|number| add(number, number)), numbers.map(Some));
        assert_eq!(numbers.map(|number| add(number, 7)), numbers.map(Some));
        assert_eq!([table.get(2), table.get(1 << 20)], [None, None]);
        assert_eq!(add(1 << 27, 7), None);
    }
}

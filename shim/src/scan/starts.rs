//! Where the heap's blocks start, so that the block before an address is found without a search.

use super::graph::Node;
use crate::arch::prefetch;
use crate::record::blocks::REGION;
use crate::store::scratch::Scratch;

/// Allocators align their blocks to this at least.
const GRAIN: usize = 8;
const BUCKET: usize = 64 * GRAIN;
/// A region with fewer blocks is searched, and has no buckets.
const CROWDED: usize = 256;

/// A MiB in which blocks start.
#[derive(Clone, Copy)]
struct Region {
    number: usize,
    first: u32,
    end: u32,
    first_bucket: Option<u32>,
}

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Bucket {
    /// A bit for each grain in which a block starts.
    grains: u64,
    blocks_before: u32,
}

impl Bucket {
    /// How many blocks start at or before `address`, and whether one does in its grain.
    #[inline(always)]
    fn up_to(&self, address: usize) -> (usize, bool) {
        let grains = self.grains << (63 - address % BUCKET / GRAIN);
        ((self.blocks_before + grains.count_ones()) as usize, grains >> 63 != 0)
    }
}

pub struct Starts {
    regions: Scratch<Region>,
    /// By the low bits of a number, the index of some region that has them.
    guesses: Scratch<u32>,
    buckets: Scratch<Bucket>,
}

impl Starts {
    /// `blocks` are in order of address.
    pub fn new(blocks: &[Node]) -> Option<Starts> {
        let (mut regions, mut buckets, mut first) = (Scratch::new(), Scratch::new(), 0);
        while let Some(rest @ [lowest, ..]) = blocks.get(first..) {
            let number = lowest.start / REGION;
            let own = rest.get(..rest.partition_point(|block| block.start / REGION == number))?;
            let crowded = own.len() >= CROWDED && fit_buckets(own);
            let first_bucket = u32::try_from(buckets.len()).ok().filter(|_| crowded);
            let end = u32::try_from(first + own.len()).ok()?;
            regions.push(Region { number, first: first as u32, end, first_bucket })?;
            if first_bucket.is_some() {
                add_buckets(&mut buckets, own, first as u32)?;
            }
            first += own.len();
        }
        let mut guesses = Scratch::filled((2 * regions.len()).next_power_of_two(), 0)?;
        let mask = guesses.len() - 1;
        for (index, region) in regions.iter().enumerate() {
            *guesses.get_mut(region.number & mask)? = index as u32;
        }
        Some(Starts { regions, guesses, buckets })
    }

    /// The last region that starts at or before `address`.
    #[inline(always)]
    fn region(&self, address: usize) -> Option<&Region> {
        let number = address / REGION;
        let guess = *self.guesses.get(number & self.guesses.len().wrapping_sub(1))?;
        self.regions.get(guess as usize).filter(|region| region.number == number).or_else(|| {
            self.regions.get(self.regions.partition_point(|region| region.number <= number).checked_sub(1)?)
        })
    }

    #[inline(always)]
    fn bucket(&self, region: &Region, address: usize) -> Option<&Bucket> {
        let first = region.first_bucket.filter(|_| region.number == address / REGION)?;
        self.buckets.get(first as usize + address % REGION / BUCKET)
    }

    /// Starts to fetch what [`Self::last_up_to`] will read.
    #[inline(always)]
    pub fn prefetch(&self, address: usize) {
        if let Some(bucket) = self.region(address).and_then(|region| self.bucket(region, address)) {
            prefetch(core::ptr::from_ref(bucket).addr());
        }
    }

    /// The block that starts at `address`, if a bucket tells. That spares a look at the block's node.
    #[inline(always)]
    pub fn exactly_at(&self, address: usize) -> Option<usize> {
        let (count, in_grain) = self.bucket(self.region(address)?, address)?.up_to(address);
        (in_grain && address.is_multiple_of(GRAIN)).then(|| count - 1)
    }

    /// The last of `blocks` that starts at or before `address`.
    #[inline(always)]
    pub fn last_up_to(&self, blocks: &[Node], address: usize) -> Option<usize> {
        let region = self.region(address)?;
        let count = match self.bucket(region, address) {
            Some(bucket) => bucket.up_to(address).0,
            None if region.number != address / REGION => region.end as usize,
            None => {
                let own = blocks.get(region.first as usize..region.end as usize)?;
                region.first as usize + own.partition_point(|block| block.start <= address)
            }
        };
        count.checked_sub(1)
    }
}

/// A block whose free bypassed the hooks stays listed, and another may start with it or before it.
fn fit_buckets(blocks: &[Node]) -> bool {
    blocks.is_sorted_by(|a, b| a.start < b.start)
        && blocks.iter().all(|block| block.start % GRAIN == 0 && block.extent != 0)
}

fn add_buckets(all: &mut Scratch<Bucket>, blocks: &[Node], mut blocks_before: u32) -> Option<()> {
    let first = all.len();
    all.extend(core::iter::repeat_n(Bucket { grains: 0, blocks_before: 0 }, REGION / BUCKET))?;
    let buckets = all.get_mut(first..)?;
    for block in blocks {
        let bucket = buckets.get_mut(block.start % REGION / BUCKET)?;
        bucket.grains |= 1 << (block.start % BUCKET / GRAIN);
    }
    for bucket in buckets {
        bucket.blocks_before = blocks_before;
        blocks_before += { bucket.grains }.count_ones();
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::super::graph::Mark;
    use super::*;
    use crate::record::Stamp;

    #[test]
    fn agrees_with_a_search_in_crowded_sparse_and_empty_regions() {
        let (mut start, mut seed, mut blocks) = (0x5555_5550_0010, 3u64, Vec::new());
        for count in 0..30_000 {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            blocks.push(Node {
                start,
                extent: 1,
                stamp: Stamp(0),
                mark: Mark::Unseen,
                space: None,
                extra: 0,
            });
            let widest = [16, 600, 40_000, 8 * REGION][[0, 1, 1, 2, 1, 3][count / 500 % 6]];
            start += GRAIN + (seed >> 33) as usize % widest / GRAIN * GRAIN;
        }
        blocks.insert(3100, blocks[3100]);
        let starts = Starts::new(&blocks).unwrap();
        for block in &blocks {
            for address in
                [-1, 0, 7, 8, 513, REGION as isize].map(|step| block.start.wrapping_add_signed(step))
            {
                let searched = blocks.partition_point(|block| block.start <= address).checked_sub(1);
                assert_eq!(starts.last_up_to(&blocks, address), searched, "{address:#x}");
                assert!(starts.exactly_at(address).is_none_or(|index| blocks[index].start == address));
            }
        }
        assert_eq!(starts.exactly_at(blocks[100].start), Some(100));
        assert_eq!(Starts::new(&[]).unwrap().last_up_to(&[], start), None);
    }
}

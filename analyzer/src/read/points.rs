//! Puts the points of all histories in order.

use gpuleak_format::Point;

/// By site and then by time. Points that are equal in both keep their order.
pub fn sorted(mut points: Vec<(u32, Point)>, sites: usize) -> Vec<(u32, Point)> {
    let ids = points.iter().map(|(site, _)| *site as usize + 1).max().unwrap_or(0);
    if ids > 8 * (sites + points.len()) || u32::try_from(points.len()).is_err() {
        points.sort_by_key(|(site, point)| (*site, point.time));
        return points;
    }
    // Ids are nearly dense, so counting finds each site's place, and a point is moved only once.
    let mut places = vec![0u32; ids];
    points.iter().for_each(|(site, _)| places[*site as usize] += 1);
    let mut before = 0;
    for place in &mut places {
        before += std::mem::replace(place, before);
    }
    let mut order = vec![0; points.len()];
    for (index, (site, _)) in (0u32..).zip(&points) {
        let place = &mut places[*site as usize];
        order[*place as usize] = index;
        *place += 1;
    }
    let mut sorted: Vec<_> = order.into_iter().map(|index| points[index as usize]).collect();
    for history in sorted.chunk_by_mut(|a, b| a.0 == b.0) {
        history.sort_by_key(|(_, point)| point.time);
    }
    sorted
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_order_is_that_of_a_stable_sort(
            keys in prop::collection::vec((prop_oneof![50 => 0..20u32, 1 => Just(u32::MAX)], 0..4u64), 0..60),
        ) {
            let point = |(bytes, (site, time))| (site, Point { time, bytes, objects: 1, low: 0 });
            let mut points: Vec<_> = (0..).zip(keys).map(point).collect();
            let found = sorted(points.clone(), 20);
            points.sort_by_key(|(site, point)| (*site, point.time));
            prop_assert_eq!(found, points);
        }
    }
}

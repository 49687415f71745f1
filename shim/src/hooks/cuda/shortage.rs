//! How a GPU stands when a request for its memory is refused.

use super::cards;
use crate::hooks;
use crate::record::{Image, Standing};
use gpuleak_format::UNKNOWN;

/// `pool` is the one that refused, if any did. The caller must not hold the thread's recorder.
pub fn standing_of(image: &Image, device: i16, pool: Option<usize>) -> Standing {
    let card = u32::try_from(device).ok().and_then(cards::get);
    let space = || hooks::enter()?.peek_at_registry(|registry| registry.pool_space(image, device, pool))?;
    Standing {
        figures: card.map_or([UNKNOWN; 3], cards::Card::shortage),
        holders: image.holders_of(device),
        limit: None,
        pool: space(),
    }
}

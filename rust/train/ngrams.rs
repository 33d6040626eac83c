//! Frequent n-grams, and BoundlessBPE's greedy split.

use super::progress::Progress;
use super::sequences::{Builder, END, Sequences};
use crate::error::Result;

/// Call `found` with the length, the places and the count of each n-gram of up to `max_len`
/// symbols that occurs at least `min_count` times. An n-gram comes after its prefixes.
pub fn frequent(
    Sequences { cells, weights }: &Sequences,
    max_len: usize,
    min_count: u64,
    progress: &Progress,
    mut found: impl FnMut(usize, &mut dyn Iterator<Item = usize>, u64),
) -> Result<()> {
    // A radix sort of the suffixes, which gives up on a group as soon as it is too rare.
    let mut suffixes: Vec<(u32, u32)> = (0..cells.len() as u32).map(|place| (0, place)).collect();
    progress.begin("finding phrases", suffixes.len());
    let mut pending = vec![(0, 0..suffixes.len())];
    while let Some((len, range)) = pending.pop() {
        progress.reach(cells.len() - range.end)?;
        let (mut start, group) = (range.start, &mut suffixes[range]);
        group.iter_mut().for_each(|(next, place)| *next = cells[*place as usize + len]);
        group.sort_unstable_by_key(|&(next, _)| next);
        for same in group.chunk_by(|a, b| a.0 == b.0).filter(|same| same[0].0 != END) {
            let mut places = same.iter().map(|&(_, place)| place as usize);
            let count = places.clone().map(|place| weights.at(place)).sum();
            if count >= min_count {
                found(len + 1, &mut places, count);
                pending.extend((len + 1 < max_len).then_some((len + 1, start..start + same.len())));
            }
            start += same.len();
        }
    }
    Ok(())
}

/// Cut each sequence from the left into its longest frequent n-grams, if there are any.
pub fn greedy_split(
    runs: Sequences,
    max_len: u8,
    min_count: u64,
    progress: &Progress,
) -> Result<Sequences> {
    let mut longest = vec![1; runs.cells.len()];
    frequent(&runs, max_len.into(), min_count, progress, |len, places, _| {
        places.for_each(|place| longest[place] = len as u8);
    })?;
    if longest.iter().all(|&len| len == 1) {
        return Ok(runs);
    }
    let (mut pieces, mut place) = (Builder::default(), 0);
    while let Some(&len) = longest.get(place) {
        let piece = &runs.cells[place..][..len.into()];
        if piece != [END] {
            pieces.push(piece.iter().copied(), runs.weights.at(place));
        }
        place += piece.len();
    }
    pieces.build()
}

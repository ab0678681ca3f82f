//! Works out which deliveries a client has taken, if it sorts those that it holds by priority.
//!
//! The Java client does so with `messagePrioritySupported`, and does not say so. Its ack names the
//! first and the last that it took, and counts them. It always takes the oldest of the highest
//! priority that has reached it.

use crate::store::LANES;

#[derive(Clone, Copy)]
pub struct Delivered {
    pub lane: usize,
    /// The client may have set it aside, to retry it later.
    pub has_failed: bool,
}

/// An ack, by the places of its ends among the unacknowledged deliveries.
#[derive(Clone, Copy)]
pub struct Run {
    pub first: usize,
    pub last: usize,
    pub count: usize,
}

/// The places that the client is sure to have taken, in no order. They are fewer than its count if
/// that depends on when the deliveries reached it. With `earlier`, also those that it took before
/// the run, and that an ack of theirs has left in doubt.
pub fn taken(all: &[Delivered], Run { first, last, count }: Run, earlier: bool) -> Vec<usize> {
    let precedes = |place: usize, other: usize| place < other && all[place].lane <= all[other].lane;
    let (mut before, mut sure) = (Vec::new(), Vec::new());
    let mut doubtful: [Vec<usize>; LANES] = Default::default();
    for (place, delivered) in all.iter().enumerate() {
        if place == first || place == last {
            sure.push(place);
        } else if precedes(place, first) {
            before.extend((earlier && !delivered.has_failed).then_some(place));
        } else if precedes(place, last) {
            sure.push(place);
        } else if !precedes(last, place) {
            doubtful[delivered.lane].push(place);
        }
    }
    if sure.len() > count {
        sure.retain(|&place| place == first || place == last || !all[place].has_failed);
    } else if let Some(spared) =
        (sure.len() + doubtful.iter().map(Vec::len).sum::<usize>()).checked_sub(count)
    {
        // Those that it has not taken are the newest of their lanes, and may all be of one.
        sure.extend(doubtful.iter().flat_map(|lane| &lane[..lane.len().saturating_sub(spared)]));
    }
    sure.append(&mut before);
    sure
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delivered(lanes: impl IntoIterator<Item = usize>) -> Vec<Delivered> {
        lanes.into_iter().map(|lane| Delivered { lane, has_failed: false }).collect()
    }

    #[test]
    fn the_count_tells_how_far_the_client_has_come_in_one_other_lane() {
        let all = delivered([5, 5, 5, 0, 0]);
        let cases: [(_, &[usize]); 5] = [
            ((0, 3, 2), &[0, 3]),
            ((0, 4, 4), &[0, 1, 3, 4]),
            ((0, 1, 4), &[0, 1, 3, 4]),
            ((3, 0, 3), &[0, 3, 4]),
            ((0, 1, 9), &[0, 1]),
        ];
        for ((first, last, count), places) in cases {
            let mut found = taken(&all, Run { first, last, count }, false);
            found.sort_unstable();
            assert_eq!(found, places, "{count} from {first} to {last}");
        }
    }

    #[test]
    fn no_ack_covers_what_the_client_has_not_taken() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            // Each delivery's lane, and whether the client has taken it.
            let (mut window, mut run) = (Vec::<(usize, bool)>::new(), Vec::new());
            for _ in 0..60 {
                let waiting = (0..window.len()).filter(|&place| !window[place].1);
                match (random.u8(..5), waiting.min_by_key(|&place| window[place].0)) {
                    (0 | 1, Some(next)) => {
                        window[next].1 = true;
                        run.push(next);
                    }
                    (2, _) if !run.is_empty() => {
                        let all = delivered(window.iter().map(|it| it.0));
                        let ack = Run { first: run[0], last: run[run.len() - 1], count: run.len() };
                        let mut places = taken(&all, ack, true);
                        assert!(places.contains(&ack.first) && places.contains(&ack.last));
                        places.sort_unstable();
                        assert!(places.into_iter().rev().all(|place| window.remove(place).1));
                        run.clear();
                    }
                    _ => window.push((random.usize(..4), false)),
                }
            }
        }
    }
}

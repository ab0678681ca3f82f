//! Refuses what would take a count or a size past its limit.

use crate::command::{Cause, Refusal};

/// Checks that `$total` is within the field `$limit` of the limits, which the refusal names.
macro_rules! check_room {
    ($total:expr, $limits:ident . $limit:ident, $advice:literal) => {
        $crate::broker::room::within($total, $limits.$limit, stringify!($limit), $advice)
    };
}

pub(super) use check_room;

pub fn within(total: usize, limit: usize, name: &str, advice: &str) -> Result<(), Refusal> {
    if total <= limit {
        return Ok(());
    }
    let reason = format!("this would pass the limit {name} = {limit}: {advice}, or raise it");
    Err(Cause::Full.because(reason))
}

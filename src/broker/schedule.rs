//! When a scheduled message is delivered, and as what.

use chrono::{DateTime, Local};
use croner::Cron;

use crate::{
    command::{Cause, Refusal},
    faults::Fault,
    message::{Message, MessageId, Timestamp, Value},
    store::Recurrence,
};

const PREFIX: &str = "AMQ_SCHEDULED_";
const DELAY: &str = "AMQ_SCHEDULED_DELAY";
const PERIOD: &str = "AMQ_SCHEDULED_PERIOD";
const REPEAT: &str = "AMQ_SCHEDULED_REPEAT";
const CRON: &str = "AMQ_SCHEDULED_CRON";
const JOB_ID: &str = "scheduledJobId";

const CRON_BYTES: usize = 1024;
/// Repeats with no period between them all come at once.
const INSTANT_REPEATS: u64 = 10_000;

/// A time, and how the message comes again after it.
pub type Plan = (Timestamp, Option<Recurrence>);

/// `None` if the message is for now.
pub fn first(message: &Message, now: Timestamp) -> Result<Option<Plan>, Refusal> {
    let start = now.max(message.delivery_time);
    if !has_schedule(message) {
        return Ok((start > now && !Fault::EarlySchedule.is_planted()).then_some((start, None)));
    }
    let number = |name, least: i64| match message.properties.get(name) {
        None | Some(Value::Null) => Ok(0),
        Some(value) => value.as_i64().filter(|&number| number >= least).ok_or_else(|| {
            refuse(format!("{name} must be a whole number of at least {least}, not {value:?}"))
        }),
    };
    let (delay_millis, period_millis) = (number(DELAY, 0)? as u64, number(PERIOD, 0)? as u64);
    let repeats = u64::try_from(number(REPEAT, -1)?).ok();
    if repeats.is_none_or(|repeats| repeats > INSTANT_REPEATS) && period_millis == 0 {
        return Err(refuse(format!(
            "{REPEAT} of -1, or of over {INSTANT_REPEATS}, needs {PERIOD}"
        )));
    }
    let cron = match message.properties.get(CRON) {
        None | Some(Value::Null) => None,
        Some(Value::String(cron)) if cron.trim().is_empty() => None,
        Some(Value::String(cron)) if cron.len() <= CRON_BYTES => Some(cron.to_string()),
        Some(_) => return Err(refuse(format!("{CRON} must be a short string, as \"0 * * * *\""))),
    };
    let time = match &cron {
        Some(cron) => next_match(cron, start)?.saturating_add(delay_millis),
        // A delivery time names the first delivery, as a delay does.
        None if message.delivery_time != 0 => start.saturating_add(delay_millis),
        None => start.saturating_add(if delay_millis > 0 { delay_millis } else { period_millis }),
    };
    let recurs = cron.is_some() || repeats != Some(0);
    let recurrence = Recurrence { cron, delay_millis, period_millis, repeats, fired: 0 };
    Ok(Some((time, recurs.then_some(recurrence))))
}

/// What follows the delivery that was due at `due`. Deliveries missed while the broker was down
/// are made up for if they are counted, and otherwise skipped.
pub fn next(mut recurrence: Recurrence, due: Timestamp, now: Timestamp) -> Option<Plan> {
    recurrence.fired += 1;
    let after_period = due.saturating_add(recurrence.period_millis);
    let time = match recurrence.repeats {
        None => after_period.max(now),
        Some(repeats) if recurrence.fired <= repeats => after_period,
        Some(_) => {
            recurrence.fired = 0;
            let round = next_match(recurrence.cron.as_ref()?, now.max(due)).ok()?;
            round.saturating_add(recurrence.delay_millis)
        }
    };
    Some((time, Some(recurrence)))
}

/// The message as it is delivered. One that recurs needs a new id each time.
pub fn fired(message: &Message, new_id: Option<MessageId>, now: Timestamp) -> Message {
    let mut fired = message.clone();
    if has_schedule(message) {
        let job_id = [(JOB_ID, message.id.to_string().into())];
        fired.properties = message.properties.edited(&[DELAY, PERIOD, REPEAT, CRON], &job_id);
        if let Some(expiry) = message.expiry() {
            let sent = if message.timestamp == 0 { message.arrival } else { message.timestamp };
            (fired.timestamp, fired.expiration) =
                (now, now.saturating_add(expiry.saturating_sub(sent)));
        }
    }
    Message { id: new_id.unwrap_or(fired.id), arrival: now, ..fired }
}

/// One that has fired before, and that an application passes on, is not scheduled again.
fn has_schedule(message: &Message) -> bool {
    message.properties.any_name_starts_with(PREFIX) && message.properties.get(JOB_ID).is_none()
}

/// In the broker's time zone.
fn next_match(cron: &str, after: Timestamp) -> Result<Timestamp, Refusal> {
    let seconds = (after / 1000).try_into().ok();
    let after = seconds.and_then(|seconds| DateTime::from_timestamp(seconds, 0));
    let after = after.ok_or_else(|| refuse("the delivery time is too far off".into()))?;
    let next = cron
        .parse::<Cron>()
        .and_then(|it| it.find_next_occurrence(&after.with_timezone(&Local), false));
    let next = next.map_err(|error| refuse(format!("{CRON} {cron:?} is not usable: {error}")))?;
    Ok(next.timestamp_millis() as u64)
}

fn refuse(reason: String) -> Refusal {
    Cause::InvalidMessage.because(reason)
}

#[cfg(test)]
mod tests {
    use std::iter;

    use super::*;
    use crate::message::{Destination, Properties};

    fn message(properties: &[(&str, Value)]) -> Message {
        let properties = Properties::default().edited(&[], properties);
        Message { properties, ..Message::new(MessageId::default(), Destination::queue("q")) }
    }

    fn times(properties: &[(&str, Value)]) -> Vec<Timestamp> {
        let plan = first(&message(properties), 1000).unwrap();
        let plans = iter::successors(plan, |(time, again)| next(again.clone()?, *time, *time));
        plans.map(|(time, _)| time).take(5).collect()
    }

    #[test]
    fn delay_period_and_repeat_combine() {
        assert!(times(&[]).is_empty());
        assert_eq!(times(&[(DELAY, "500".into())]), [1500]);
        assert_eq!(
            times(&[(DELAY, 5.into()), (PERIOD, 10.into()), (REPEAT, 2.into())]),
            [1005, 1015, 1025]
        );
        assert_eq!(
            times(&[(PERIOD, 1.into()), (REPEAT, (-1).into())]),
            [1001, 1002, 1003, 1004, 1005]
        );
    }

    #[test]
    fn each_cron_match_starts_a_round() {
        let schedule = [(CRON, "* * * * *".into()), (PERIOD, 10.into()), (REPEAT, 1.into())];
        assert_eq!(times(&schedule), [60_000, 60_010, 120_000, 120_010, 180_000]);
    }

    #[test]
    fn a_bad_value_is_refused_by_name() {
        let bad = [
            (DELAY, (-1).into()),
            (PERIOD, "soon".into()),
            (REPEAT, (-1).into()),
            (REPEAT, 10_001.into()),
            (CRON, "0 0 31 2 *".into()),
            (CRON, 1.into()),
        ];
        for (name, value) in bad {
            assert!(first(&message(&[(name, value)]), 0).unwrap_err().reason.contains(name));
        }
    }

    #[test]
    fn firing_restarts_the_time_to_live_and_ends_the_schedule() {
        let sent = Message { timestamp: 100, expiration: 150, ..message(&[(DELAY, 900.into())]) };
        let fired = fired(&sent, None, 1000);
        assert_eq!((fired.expiration, fired.properties.get(DELAY)), (1050, None));
        assert_eq!(first(&fired, 1000), Ok(None));
    }
}

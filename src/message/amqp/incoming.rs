//! An AMQP message as the broker holds it: its headers are read out, and its bytes are kept.

use bytes::Bytes;

use super::{
    Item, Sections,
    codes::APPLICATION_PROPERTIES,
    ids,
    sections::{self, DELIVERY_TIME, DESTINATION_TYPE, Head, REPLY_TYPE, field},
    values::Values,
};
use crate::message::{
    Body, DEFAULT_PRIORITY, Destination, DestinationKind, HIGHEST_PRIORITY, Message, MessageId,
    Properties, Timestamp, reader::Malformed,
};

/// Other protocols copy and convert what stands in front of the application properties.
const HEAD_BYTES: usize = 1 << 20;

const DELAY: &str = "x-opt-delivery-delay";

/// ActiveMQ's annotations for a schedule, and the properties that say the same.
const SCHEDULE: [(&str, &str); 4] = [
    (DELAY, "AMQ_SCHEDULED_DELAY"),
    ("x-opt-delivery-period", "AMQ_SCHEDULED_PERIOD"),
    ("x-opt-delivery-repeat", "AMQ_SCHEDULED_REPEAT"),
    ("x-opt-delivery-cron", "AMQ_SCHEDULED_CRON"),
];

/// What is known of a message beside its bytes.
pub struct Arrival {
    pub id: MessageId,
    /// That of its link. Without one, the message must name its own.
    pub destination: Option<Destination>,
    pub now: Timestamp,
}

/// The annotations that mean something to the broker.
#[derive(Default)]
struct Hints {
    destination: Option<DestinationKind>,
    reply_to: Option<DestinationKind>,
    delivery_time: Timestamp,
    recurs: bool,
}

/// A name without a prefix such as `topic://` is of this kind, or else a queue. As in ActiveMQ,
/// what follows a `?` is options.
pub fn address(address: &str, kind: Option<DestinationKind>) -> Destination {
    let name = address.split_once('?').map_or(address, |(name, _)| name);
    Destination::parse(name, kind.unwrap_or(DestinationKind::Queue))
}

fn time(item: Item) -> Result<Timestamp, Malformed> {
    Ok(item.number::<i64>()?.and_then(|time| time.try_into().ok()).unwrap_or(0))
}

impl Hints {
    fn read(annotations: Item, now: Timestamp) -> Result<Self, Malformed> {
        let mut hints = Self::default();
        for entry in annotations.entries()? {
            let (key, value) = entry?;
            let kind = || DestinationKind::ALL.get(value.number::<usize>().ok()??).copied();
            if key.is(DESTINATION_TYPE) {
                hints.destination = kind();
            } else if key.is(REPLY_TYPE) {
                hints.reply_to = kind();
            } else if key.is(DELIVERY_TIME) {
                hints.delivery_time = time(value)?;
            } else if key.is(DELAY) && hints.delivery_time == 0 {
                hints.delivery_time = now.saturating_add(time(value)?);
            } else {
                hints.recurs |= SCHEDULE[1..].iter().any(|(name, _)| key.is(name));
            }
        }
        Ok(hints)
    }
}

impl Arrival {
    pub fn message(self, payload: &Bytes) -> Result<Message, Malformed> {
        let Self { id, destination, now } = self;
        let mut rest = &payload[..];
        let Head { header, annotations, properties } = Head::read(&mut rest)?;
        let head = payload.slice(..payload.len() - rest.len());
        if head.len() > HEAD_BYTES {
            return Err(Malformed::LongHead(HEAD_BYTES));
        }
        let own = sections::section(&mut rest, APPLICATION_PROPERTIES)?;
        sections::check_tail(rest)?;
        sections::check_counts(payload)?;

        let [durable, priority, time_to_live] = header.fields()?;
        let fields = properties.fields::<{ field::COUNT }>()?;
        let mut hints = Hints::read(annotations, now)?;
        let mut values = Values::of(payload);
        let text = |place: usize| Ok(fields[place].text()?.map(|_| values.text(fields[place])));
        let named = |place: usize, kind| {
            Ok(fields[place].text()?.filter(|it| !it.is_empty()).map(|it| address(it, kind)))
        };
        let destination = match destination {
            Some(destination) => destination,
            None => named(field::TO, hints.destination)?
                .ok_or(Malformed::Lacks("an address in `to`, which its link leaves open"))?,
        };
        let (jms_type, group) = (text(field::SUBJECT)?, text(field::GROUP)?);
        let user = fields[field::USER].binary()?.filter(|it| !it.is_empty());
        let user = user.map(|_| values.text(fields[field::USER]));
        let reply_to = named(field::REPLY_TO, hints.reply_to)?;
        let expiration = match (time(fields[field::EXPIRY])?, time(time_to_live)?) {
            (0, millis @ 1..) => now.saturating_add(millis),
            (expiry, _) => expiry,
        };

        let mut properties = match own.is_null() {
            true => Properties::default(),
            false => Properties::Amqp(payload.slice_ref(own.raw)),
        };
        if hints.recurs {
            let mut schedule = Vec::new();
            for (annotation, property) in SCHEDULE {
                schedule.push((property, values.value(annotations.get(annotation)?, 0)?));
            }
            properties.check()?;
            properties = properties.edited(&[], &schedule);
            hints.delivery_time = time(annotations.get(DELIVERY_TIME)?)?;
        }
        let group_sequence = fields[field::GROUP_SEQUENCE].number::<i64>()?;
        Ok(Message {
            id: MessageId { text: ids::message_id(fields[field::ID], payload)?, ..id },
            destination,
            original_destination: None,
            reply_to,
            correlation_id: ids::correlation_id(fields[field::CORRELATION_ID], payload)?,
            jms_type,
            group,
            group_sequence: group_sequence.unwrap_or(0) as i32,
            user,
            persistent: durable.flag()?,
            priority: priority.number()?.unwrap_or(DEFAULT_PRIORITY).min(HIGHEST_PRIORITY),
            timestamp: time(fields[field::CREATED])?,
            expiration,
            delivery_time: hints.delivery_time,
            arrival: 0,
            properties,
            body: Body::Amqp(Sections { head, tail: payload.slice_ref(rest) }),
        })
    }
}

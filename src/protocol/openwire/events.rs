//! Events to frames.

use super::{
    OpenWire, codes,
    exceptions::Package,
    message::{Stamp, no_subject},
    receipts::Owed,
    writer::Writer,
};
use crate::{
    command::{Answer, Cause, ConsumerId, Delivery, Event, Refusal},
    message::Message,
};

const XA_OK: i32 = 0;
const XA_RDONLY: i32 = 3;

/// A client reports the highest sequence that it has seen. This one is below every tag, and
/// unlike 0 it does not read as "unknown".
const ADVISORY_SEQUENCE: i64 = 1;

impl OpenWire {
    pub(super) fn write_event(&mut self, event: Event, writer: &mut Writer) {
        match event {
            Event::Deliveries(consumer, deliveries) => self.deliver(consumer, &deliveries, writer),
            Event::Reply(receipt, result) => self.reply(Some(receipt.into()), result, writer),
            // A failover client reconnects by itself, and its application should not notice.
            Event::Closed(Refusal { cause: Cause::Closed, .. }) if self.fails_over => {}
            Event::Failed(refusal) | Event::Closed(refusal) => self.report(&refusal, writer),
            Event::Empty(consumer) => writer.command(codes::MESSAGE_DISPATCH, |writer| {
                writer.consumer_id(&self.connection, consumer).null().null().i32(0);
            }),
            Event::Advisory(consumer, message, advisory) => {
                let sent = self.clock.now();
                let stamp = Stamp { broker_sequence: ADVISORY_SEQUENCE, sent, ..Stamp::default() };
                let subject = |writer: &mut Writer| writer.advisory(&advisory);
                self.dispatch(consumer, &message, stamp, subject, writer);
            }
        }
    }

    fn deliver(&mut self, consumer: ConsumerId, deliveries: &[Delivery], writer: &mut Writer) {
        let sent = self.clock.now();
        for &Delivery { tag, ref message, redeliveries, first_of_group } in deliveries {
            let (lowest, highest) = self.tags_sent.unwrap_or((tag, tag));
            self.tags_sent = Some((lowest.min(tag), highest.max(tag)));
            let stamp = Stamp { broker_sequence: tag.0 as i64, redeliveries, first_of_group, sent };
            self.dispatch(consumer, message, stamp, no_subject, writer);
        }
    }

    fn dispatch(
        &self,
        consumer: ConsumerId,
        message: &Message,
        stamp: Stamp,
        subject: impl FnOnce(&mut Writer),
        writer: &mut Writer,
    ) {
        writer.command(codes::MESSAGE_DISPATCH, |writer| {
            writer.consumer_id(&self.connection, consumer).destination(&message.destination);
            writer.message(message, stamp, subject);
            writer.count(stamp.redeliveries);
        });
    }

    /// Gives the client what it is owed. A refusal reaches it even if that is nothing.
    pub(super) fn reply(
        &mut self,
        owed: Option<Owed>,
        result: Result<Answer, Refusal>,
        writer: &mut Writer,
    ) {
        match owed {
            Some(Owed::Login(_)) => {
                self.logins_pending = self.logins_pending.saturating_sub(1);
                self.logged_in |= result.is_ok();
            }
            Some(Owed::Window { slot, size }) => self.reopen_window(slot, size, writer),
            _ => {}
        }
        let command_id = match owed {
            Some(Owed::Response(id) | Owed::XaResponse(id) | Owed::Login(Some(id))) => Some(id),
            Some(Owed::Login(None) | Owed::Window { .. }) | None => None,
        };
        match (command_id, result) {
            (Some(id), Ok(answer)) => respond(id, &answer, writer),
            (Some(id), Err(refusal)) => writer.command(codes::EXCEPTION_RESPONSE, |writer| {
                match owed {
                    Some(Owed::XaResponse(_)) => writer.i32(id).xa_exception(&refusal),
                    _ => writer.i32(id).jms_exception(self.package(), &refusal),
                };
            }),
            (None, Ok(_)) => {}
            (None, Err(refusal)) => self.report(&refusal, writer),
        }
    }

    fn reopen_window(&self, slot: u32, size: u32, writer: &mut Writer) {
        let Some(producer) = self.windows.producer(slot) else { return };
        writer.command(codes::PRODUCER_ACK, |writer| {
            writer.producer_id(&self.connection, producer.session.0, producer.number).count(size);
        });
    }

    /// Calls the application's ExceptionListener.
    pub(super) fn report(&self, refusal: &Refusal, writer: &mut Writer) {
        writer.command(codes::CONNECTION_ERROR, |writer| {
            writer.jms_exception(self.package(), refusal).null();
        });
    }

    fn package(&self) -> Package {
        self.terms.map_or(Package::Javax, |terms| terms.package)
    }
}

fn respond(command_id: i32, answer: &Answer, writer: &mut Writer) {
    let code = match answer {
        Answer::Done | Answer::Subscription(_) => codes::RESPONSE,
        Answer::Prepared | Answer::ReadOnly => codes::INTEGER_RESPONSE,
        Answer::InDoubt(_) => codes::DATA_ARRAY_RESPONSE,
    };
    writer.command(code, |writer| {
        writer.i32(command_id);
        match answer {
            Answer::Done | Answer::Subscription(_) => writer,
            Answer::Prepared => writer.i32(XA_OK),
            Answer::ReadOnly => writer.i32(XA_RDONLY),
            Answer::InDoubt(xids) => writer.xids(xids),
        };
    });
}

//! The objects by which advisory messages say what they are about.

use super::{
    codes,
    message::{Stamp, no_subject},
    requests::{ADD_DESTINATION, NOTHING_SEEN, REMOVE_DESTINATION},
    writer::Writer,
};
use crate::{
    command::{Advisory, Consume, ConsumerId},
    message::Destination,
};

impl Writer<'_> {
    pub fn advisory(&mut self, advisory: &Advisory) {
        match advisory {
            Advisory::DestinationAdded(added) => self.destination_info(added, ADD_DESTINATION),
            Advisory::DestinationRemoved(gone) => self.destination_info(gone, REMOVE_DESTINATION),
            Advisory::Connected { connection, client_id } => {
                self.connection_info(connection, client_id.as_deref());
            }
            Advisory::Disconnected { connection } => {
                self.object(codes::REMOVE_INFO).header();
                self.connection_id(connection).i64(NOTHING_SEEN);
            }
            Advisory::ConsumerOpened { connection, consumer, consume } => {
                self.object(codes::CONSUMER_INFO).header();
                self.consumer_fields(connection, *consumer, consume, true);
            }
            Advisory::ConsumerClosed { connection, consumer } => {
                self.object(codes::REMOVE_INFO).header();
                self.consumer_id(connection, *consumer).i64(NOTHING_SEEN);
            }
            Advisory::Discarded(message) => self.message(message, Stamp::default(), no_subject),
        }
    }

    fn destination_info(&mut self, destination: &Destination, operation: u8) {
        self.object(codes::DESTINATION_INFO).header();
        self.null().destination(destination).u8(operation); // of no connection
        self.i64(0).null(); // timeout, broker path
    }

    fn connection_info(&mut self, connection: &str, client_id: Option<&str>) {
        self.object(codes::CONNECTION_INFO).header();
        self.connection_id(connection).optional_string(client_id);
        self.null().null().null(); // password, user, broker path
        self.raw(&[0; 5]).null(); // five flags, address
    }

    /// What follows the header of a ConsumerInfo.
    pub fn consumer_fields(
        &mut self,
        connection: &str,
        consumer: ConsumerId,
        consume: &Consume,
        dispatch_async: bool,
    ) {
        self.consumer_id(connection, consumer).bool(consume.browse);
        self.destination(&consume.destination).count(consume.prefetch);
        self.i32(0).bool(dispatch_async); // no limit on pending messages
        self.optional_string(consume.selector.as_deref());
        if self.version.has_v10_fields() {
            self.null(); // client id
        }
        self.optional_string(consume.subscription.as_deref());
        self.bool(consume.no_local).bool(consume.exclusive).bool(consume.retroactive);
        self.u8(consume.priority as u8);
        self.null().null().raw(&[0; 3]).null(); // what networks of brokers use, and two ack hints
    }
}

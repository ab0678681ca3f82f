//! A simulated producer, which sends again what a broken link left unconfirmed.

use std::sync::Arc;

use super::{machine::Job, world::World};
use crate::{
    message::Message,
    testkit::{
        history::{Event, Outcome, Work},
        workload::Client,
    },
};

pub struct Producer {
    pub client: Client,
    sequences: [i64; 2],
    unconfirmed: Vec<(Work, Arc<Message>)>,
}

impl Producer {
    pub fn new(client: Client) -> Self {
        Self { client, sequences: [0; 2], unconfirmed: Vec::new() }
    }

    pub fn step(&mut self, world: &mut World) {
        self.unconfirmed.retain(|(work, _)| world.awaited.contains(work));
        for _ in 0..world.rng.u8(..4) {
            let work = world.history.new_work();
            let message = world.write(self.client, work, &mut self.sequences);
            world.record(Event::Released(work));
            world.awaited.insert(work);
            submit(work, &message, world);
            self.unconfirmed.push((work, message));
        }
    }

    pub fn reconnect(&mut self, world: &mut World) {
        self.unconfirmed.retain(|(work, _)| world.awaited.contains(work));
        for (work, message) in &self.unconfirmed {
            if message.persistent {
                submit(*work, message, world);
            } else {
                world.answer(*work, Outcome::Unknown);
            }
        }
    }
}

fn submit(work: Work, message: &Arc<Message>, world: &mut World) {
    world.machine.log(Job { sends: vec![message.clone()], works: vec![work], ..Job::default() });
}

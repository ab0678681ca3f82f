//! The broker's state machines on a made-up clock and disk, with dice in place of a scheduler.
//!
//! Backlogs, consumers' windows and the duplicate check are the broker's own. What joins them is a
//! stand-in for the actors, so only the stress run tests those.

mod branch;
mod disk;
mod machine;
mod producer;
mod reader;
mod world;

use std::{
    mem,
    panic::{AssertUnwindSafe, catch_unwind},
};

use self::{
    machine::{DEAD, Machine, id_of},
    producer::Producer,
    reader::Reader,
    world::{World, letter_of},
};
use super::{
    Report,
    history::{Event, Outcome},
    workload::{Inbox, PRODUCERS, READERS, one_in},
};

/// A backlog that is not empty after this many steps without a delivery is stuck.
const PATIENCE_STEPS: u32 = 100_000;

/// A broker that panics is started again, so that the run can still be judged, but only so often.
const PANICS: u32 = 20;

/// Takes so many steps with things going wrong, and then lets the readers take what is left.
/// The same seed and steps give the same history, event for event.
///
/// ```
/// let report = postino::testkit::simulate(7, 10_000);
/// assert!(report.is_clean(), "{report}");
/// ```
pub fn simulate(seed: u64, steps: u64) -> Report {
    let (producers, readers) = (PRODUCERS.map(Producer::new), READERS.map(Reader::new));
    let (producers, readers) = (producers.into(), readers.into());
    let mut simulation = Simulation { world: World::new(seed), producers, readers, room: 0 };
    simulation.choose_room();
    let mut steps = 0..steps;
    for _ in 0..PANICS {
        let run = AssertUnwindSafe(|| {
            steps.by_ref().for_each(|_| simulation.step());
            simulation.drain();
        });
        if catch_unwind(run).is_ok() {
            break;
        }
        simulation.world.record(Event::Complaint("the broker", "it panicked".into()));
        simulation.crash();
    }
    Report::new(seed, simulation.world.history)
}

struct Simulation {
    world: World,
    producers: Vec<Producer>,
    readers: Vec<Reader>,
    /// The bytes that each backlog may cache.
    room: usize,
}

impl Simulation {
    fn step(&mut self) {
        let Self { world, producers, readers, room } = self;
        world.now += u64::from(world.rng.bool());
        let dice = world.rng.u32(..) as usize;
        let id = id_of(Inbox::ALL[dice % Inbox::ALL.len()]);
        match world.rng.u32(..1000) {
            0..300 => world.machine.run(id, world.now, *room),
            300..400 => world.machine.read(id),
            400..550 => {
                let Some(round) = world.machine.queue(id).rounds.pop_front() else { return };
                // If its consumer has gone, the backlog has taken it back.
                let reader = readers.iter_mut().find(|reader| reader.has_key(round.consumer));
                reader.into_iter().zip([round]).for_each(|(it, round)| it.accept(round, world));
            }
            550..600 => {
                world.machine.sync().into_iter().for_each(|it| world.answer(it, Outcome::Done))
            }
            600..970 => readers[dice % READERS.len()].step(world),
            _ if !world.is_stormy => {}
            970..996 => producers[dice % PRODUCERS.len()].step(world),
            996..999 => self.cut(dice % (PRODUCERS.len() + READERS.len())),
            _ if one_in(3, &mut world.rng) => self.crash(),
            _ if one_in(2, &mut world.rng) => self.choose_room(),
            _ => world.now += world.rng.u64(..3000),
        }
    }

    /// From no cache at all to more than enough, so that messages go to disk and come back.
    fn choose_room(&mut self) {
        self.room = [0, 3000, 20_000, 1 << 30][usize::from(self.world.rng.u8(..4))];
    }

    fn cut(&mut self, client: usize) {
        if let Some(reader) = self.readers.get_mut(client) {
            self.world.record(Event::Cut(reader.client, Some(reader.inbox)));
            reader.lose_link(&mut self.world);
        } else {
            let producer = &mut self.producers[client - READERS.len()];
            self.world.record(Event::Cut(producer.client, None));
            producer.reconnect(&mut self.world);
        }
    }

    fn crash(&mut self) {
        let world = &mut self.world;
        world.record(Event::Killed);
        let mut disk = mem::take(&mut world.machine.disk);
        disk.crash(&mut world.rng);
        world.machine = Machine::start(disk);
        self.readers.iter_mut().for_each(|reader| reader.lose_broker(world));
        self.producers.iter_mut().for_each(|producer| producer.reconnect(world));
    }

    fn drain(&mut self) {
        self.world.is_stormy = false;
        let mut idle = 0;
        while idle < PATIENCE_STEPS && !self.is_done() {
            let delivered = self.world.history.totals.delivered;
            self.step();
            idle = if self.world.history.totals.delivered > delivered { 0 } else { idle + 1 };
        }
        let dead = self.world.machine.disk.written.entries(DEAD);
        let dead: Vec<_> = dead.map(|entry| letter_of(&entry.message)).collect();
        dead.into_iter().for_each(|letter| self.world.record(Event::Buried(letter)));
    }

    fn is_done(&self) -> bool {
        self.world.machine.is_empty() && !self.readers.iter().any(Reader::has_branch)
    }
}

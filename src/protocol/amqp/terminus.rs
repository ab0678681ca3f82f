//! What an `attach` asks for, and how we repeat the part of it that we do.

use fe2o3_amqp_types::{
    definitions::{ReceiverSettleMode, Role, SenderSettleMode},
    messaging::{
        DistributionMode, FilterSet, Modified, Outcome, Released, Source, Target, TargetArchetype,
        TerminusDurability, TerminusExpiryPolicy,
    },
    performatives::Attach,
    primitives::Value,
    transaction::{Coordinator, TxnCapability},
};
use serde_amqp::{described::Described, descriptor::Descriptor};

use super::{
    desk::Desk,
    fault::{Fault, INVALID_FIELD, required},
    frames::symbols,
};
use crate::{
    command::Consume,
    message::{
        Destination, DestinationKind, Text,
        amqp::{Item, address, codes},
        reader::Malformed,
    },
};

/// The capabilities that say what kind a terminus is, in the order of [`DestinationKind::ALL`].
const KINDS: [&str; 4] = ["queue", "topic", "temporary-queue", "temporary-topic"];

const SHARED: &str = "shared";
const GLOBAL: &str = "global";

/// Link names are unique, so a shared subscription's links add to its name from here on.
const NAME_END: char = '|';

pub struct Attachment {
    pub handle: u32,
    pub wish: Wish,
    /// The temporary destination to make for it.
    pub node: Option<Destination>,
    /// What to answer if the broker agrees.
    pub answer: Box<Attach>,
}

pub enum Wish {
    /// With the peer's first delivery count. Without a destination, each message names its own.
    Produce(Option<Destination>, u32),
    Coordinate(u32),
    Impossible(Fault),
    Consume(Box<Consume>, Taste),
    /// An attach without a source looks a durable subscription up.
    Resume {
        name: Text,
        global: bool,
        taste: Taste,
    },
}

/// How a consumer wants its deliveries.
#[derive(Clone, Copy)]
pub struct Taste {
    pub presettled: bool,
    /// What it leaves without an outcome goes back as it came.
    pub releases: bool,
    pub message_bytes: usize,
}

/// The fields that a source and a target have in common.
struct Node {
    address: Option<String>,
    destination: Option<Destination>,
    is_dynamic: bool,
}

impl Node {
    fn read([name, dynamic, capabilities]: [Item; 3], desk: &mut Desk) -> Result<Self, Malformed> {
        let stated = KINDS.iter().rposition(|kind| capabilities.has(kind));
        let kind = stated.map(|place| DestinationKind::ALL[place]);
        if dynamic.flag()? {
            let kind = match kind {
                Some(DestinationKind::Topic | DestinationKind::TempTopic) => {
                    DestinationKind::TempTopic
                }
                _ => DestinationKind::TempQueue,
            };
            let id = desk.next_id();
            let node = Destination::new(kind, format!("{}:{id}", desk.name));
            let address = Some(node.to_string());
            return Ok(Self { address, destination: Some(node), is_dynamic: true });
        }
        let name = name.text()?;
        let destination = name.filter(|name| !name.is_empty()).map(|name| address(name, kind));
        Ok(Self { address: name.map(String::from), destination, is_dynamic: false })
    }

    fn made(&self) -> Option<Destination> {
        self.destination.clone().filter(|_| self.is_dynamic)
    }
}

fn capability(destination: &Destination) -> &'static str {
    KINDS[DestinationKind::ALL.iter().position(|it| *it == destination.kind()).unwrap_or(0)]
}

/// The address in the peer's own terminus, which means nothing to us.
fn own_address(terminus: Item) -> Result<Option<String>, Malformed> {
    let [address] = terminus.fields()?;
    Ok(address.text().unwrap_or_default().map(String::from))
}

impl Attachment {
    pub fn read(item: Item, desk: &mut Desk) -> Result<Self, Fault> {
        let [name, handle, receives, mode, settling, source, target, _, _, count, size, _, desired] =
            item.fields()?;
        let (name, mode) = (required(name.text(), "name")?, mode.number::<u8>()?);
        let mut answer = Box::new(Attach {
            name: name.into(),
            handle: 0.into(),
            role: Role::Receiver,
            snd_settle_mode: match mode {
                Some(0) => SenderSettleMode::Unsettled,
                Some(1) => SenderSettleMode::Settled,
                _ => SenderSettleMode::Mixed,
            },
            rcv_settle_mode: ReceiverSettleMode::First,
            source: None,
            target: None,
            unsettled: None,
            incomplete_unsettled: false,
            initial_delivery_count: None,
            max_message_size: None,
            offered_capabilities: None,
            desired_capabilities: None,
            properties: None,
        });
        let (wish, node) = if receives.flag()? {
            let address = own_address(target)?;
            answer.target = Some(Box::new(Target { address, ..Target::default() }.into()));
            (answer.role, answer.initial_delivery_count) = (Role::Sender, Some(0));
            if settling.number::<u8>()? == Some(1) {
                answer.rcv_settle_mode = ReceiverSettleMode::Second;
            }
            let message_bytes = size.number()?.filter(|&size| size > 0).unwrap_or(usize::MAX);
            let taste = Taste { presettled: mode == Some(1), releases: false, message_bytes };
            if source.is_null() {
                let global = desired.has(GLOBAL);
                let name = if global { subscription_name(name) } else { name.into() };
                (Wish::Resume { name, global, taste }, None)
            } else {
                read_source(source, taste, &mut answer, desk)?
            }
        } else {
            let address = own_address(source)?;
            answer.source = Some(Box::new(Source { address, ..Source::default() }));
            answer.max_message_size = Some(desk.message_bytes as u64);
            read_target(target, count.number()?.unwrap_or(0), &mut answer, desk)?
        };
        Ok(Self { handle: required(handle.number(), "handle")?, wish, node, answer })
    }
}

fn subscription_name(link: &str) -> Text {
    link.split(NAME_END).next().unwrap_or_default().into()
}

fn read_target(
    target: Item,
    count: u32,
    answer: &mut Attach,
    desk: &mut Desk,
) -> Result<(Wish, Option<Destination>), Malformed> {
    if target.descriptor == Some(codes::COORDINATOR) {
        use TxnCapability::{LocalTransactions, MultiSsnsPerTxn, MultiTxnsPerSsn};
        let capabilities = Some(vec![LocalTransactions, MultiTxnsPerSsn, MultiSsnsPerTxn].into());
        answer.target = Some(Box::new(TargetArchetype::Coordinator(Coordinator { capabilities })));
        return Ok((Wish::Coordinate(count), None));
    }
    let [name, _, _, _, dynamic, _, capabilities] = target.fields()?;
    let node = Node::read([name, dynamic, capabilities], desk)?;
    let made = node.made();
    let Node { address, destination, is_dynamic: dynamic } = node;
    let capabilities = symbols(destination.as_ref().map(capability));
    let target = Target { address, dynamic, capabilities, ..Target::default() };
    answer.target = Some(Box::new(target.into()));
    Ok((Wish::Produce(destination, count), made))
}

fn read_source(
    source: Item,
    mut taste: Taste,
    answer: &mut Attach,
    desk: &mut Desk,
) -> Result<(Wish, Option<Destination>), Malformed> {
    let [name, durable, _, _, dynamic, _, mode, filters, default_outcome, _, capabilities] =
        source.fields()?;
    let node = Node::read([name, dynamic, capabilities], desk)?;
    let made = node.made();
    let destination = node.destination.unwrap_or_else(|| Destination::queue(""));
    let mut consume = Consume::new(destination, 0);
    if consume.destination.is_queue() {
        consume.browse = mode.is("copy");
    } else {
        consume.durable = durable.number::<u32>()?.is_some_and(|durability| durability > 0);
        consume.shared = capabilities.has(SHARED);
        consume.global = consume.shared && capabilities.has(GLOBAL);
        consume.subscription = match consume.shared {
            true => Some(subscription_name(&answer.name)),
            false => consume.durable.then(|| answer.name.as_str().into()),
        };
    }
    let options = read_options(node.address.as_deref().unwrap_or_default(), &mut consume);
    let mut keys = FILTER_KEYS;
    for entry in filters.entries()? {
        let (key, filter) = entry?;
        match filter.descriptor {
            Some(codes::SELECTOR_FILTER) => {
                consume.selector = filter.text()?.map(Text::from);
                keys[0] = key.text()?.unwrap_or_default();
            }
            Some(codes::NO_LOCAL_FILTER) => {
                consume.no_local = true;
                keys[1] = key.text()?.unwrap_or_default();
            }
            // The peer sees that it is missing from our answer.
            _ => {}
        }
    }
    taste.releases = default_outcome.descriptor == Some(codes::RELEASED);
    let (address, dynamic) = (node.address, node.is_dynamic);
    answer.source = Some(Box::new(Source { address, dynamic, ..describe(&consume, keys, taste) }));
    Ok((options.map_or_else(Wish::Impossible, |()| Wish::Consume(Box::new(consume), taste)), made))
}

/// Those that ActiveMQ's client takes after a destination's name, and AMQP has no field for.
fn read_options(address: &str, consume: &mut Consume) -> Result<(), Fault> {
    let options = address.split_once('?').unwrap_or_default().1.split('&');
    for (name, value) in options.filter_map(|option| option.split_once('=')) {
        let wrong = |wanted| INVALID_FIELD.because(format!("the option {name} must be {wanted}"));
        let flag = || value.parse().map_err(|_| wrong("true or false"));
        match name {
            "consumer.exclusive" => consume.exclusive = flag()?,
            "consumer.retroactive" => consume.retroactive = flag()?,
            "consumer.priority" => {
                consume.priority = value.parse().map_err(|_| wrong("from -128 to 127"))?;
            }
            _ => {}
        }
    }
    Ok(())
}

/// The usual names of the selector and of the no-local filter.
pub const FILTER_KEYS: [&str; 2] = ["jms-selector", "no-local"];

pub fn describe(consume: &Consume, keys: [&str; 2], taste: Taste) -> Source {
    let Consume { destination, durable, shared, global, .. } = consume;
    let filters = [
        consume.selector.as_ref().map(|text| (codes::SELECTOR_FILTER, text.to_string().into())),
        consume.no_local.then(|| (codes::NO_LOCAL_FILTER, Value::List(Vec::new()))),
    ];
    let filter = |(key, filter): (&str, Option<(u64, Value)>)| {
        let (code, value) = filter?;
        let described = Described { descriptor: Descriptor::Code(code), value };
        Some((key.into(), Value::Described(Box::new(described))))
    };
    let filters: FilterSet = keys.into_iter().zip(filters).filter_map(filter).collect();
    let failed = Modified {
        delivery_failed: Some(true),
        undeliverable_here: None,
        message_annotations: None,
    };
    let outcomes =
        ["accepted", "rejected", "released", "modified"].map(|it| format!("amqp:{it}:list"));
    let moves = destination.is_queue() && !consume.browse;
    let sharing = [(*shared, SHARED), (*global, GLOBAL)].into_iter().filter(|it| it.0);
    Source {
        address: Some(destination.to_string()),
        durable: if *durable {
            TerminusDurability::UnsettledState
        } else {
            TerminusDurability::None
        },
        expiry_policy: match durable {
            true => TerminusExpiryPolicy::Never,
            false => TerminusExpiryPolicy::LinkDetach,
        },
        distribution_mode: Some(if moves {
            DistributionMode::Move
        } else {
            DistributionMode::Copy
        }),
        filter: Some(filters).filter(|filters| !filters.is_empty()),
        default_outcome: Some(match taste.releases {
            true => Outcome::Released(Released {}),
            false => Outcome::Modified(failed),
        }),
        outcomes: symbols(outcomes.iter().map(String::as_str)),
        capabilities: symbols(sharing.map(|it| it.1).chain([capability(destination)])),
        ..Source::default()
    }
}

//! Frames spelled out field by field, sharing no code with the reader or the writer.

pub const CONNECTION: &str = "ID:host-1:1";
pub const SESSION: i64 = 2;
pub const CONSUMER: i64 = 3;
pub const PRODUCER: i64 = 4;

/// The bytes of a frame without its size, or of a field.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Wire(pub Vec<u8>);

impl Wire {
    pub fn raw(mut self, bytes: &[u8]) -> Self {
        self.0.extend(bytes);
        self
    }

    pub fn then(self, field: Self) -> Self {
        self.raw(&field.0)
    }

    /// Nulls, falses and zeros all look alike.
    pub fn zeros(self, count: usize) -> Self {
        self.raw(&vec![0; count])
    }

    pub fn i32(self, number: i32) -> Self {
        self.raw(&number.to_be_bytes())
    }

    pub fn i64(self, number: i64) -> Self {
        self.raw(&number.to_be_bytes())
    }

    pub fn str(self, text: &str) -> Self {
        self.raw(&[1]).raw(&(text.len() as u16).to_be_bytes()).raw(text.as_bytes())
    }

    pub fn bytes(self, bytes: &[u8]) -> Self {
        self.raw(&[1]).i32(bytes.len() as i32).raw(bytes)
    }

    pub fn framed(&self) -> Vec<u8> {
        Self::default().i32(self.0.len() as i32).raw(&self.0).0
    }
}

pub fn null() -> Wire {
    Wire(vec![0])
}

pub fn object(code: u8) -> Wire {
    Wire(vec![1, code])
}

/// The start of a command that wants no response.
pub fn tell(code: u8) -> Wire {
    Wire(vec![code]).zeros(5)
}

/// The start of a command that wants a response.
pub fn ask(code: u8, command_id: i32) -> Wire {
    Wire(vec![code]).i32(command_id).raw(&[1])
}

pub fn queue(name: &str) -> Wire {
    object(100).str(name)
}

pub fn connection_id() -> Wire {
    object(120).str(CONNECTION)
}

pub fn session_id() -> Wire {
    object(121).str(CONNECTION).i64(SESSION)
}

pub fn consumer_id() -> Wire {
    object(122).str(CONNECTION).i64(SESSION).i64(CONSUMER)
}

pub fn producer_id() -> Wire {
    object(123).str(CONNECTION).i64(PRODUCER).i64(SESSION)
}

pub fn message_id(sequence: i64, broker_sequence: i64) -> Wire {
    object(110).then(null()).then(producer_id()).i64(sequence).i64(broker_sequence)
}

pub fn local_transaction(number: i64) -> Wire {
    object(111).i64(number).then(connection_id())
}

pub fn xa_transaction() -> Wire {
    object(112).i32(7).bytes(b"global").bytes(b"branch")
}

/// `options` is a primitive map.
pub fn wire_format_info(version: i32, options: &[u8]) -> Wire {
    Wire(vec![1]).raw(b"ActiveMQ").i32(version).bytes(options)
}

pub fn connection_info(command_id: i32, fault_tolerant: bool) -> Wire {
    let start = ask(3, command_id).then(connection_id()).str("anna").str("secret").str("user");
    start.then(null()).raw(&[0, 1, 1, fault_tolerant.into(), 0]).then(null())
}

pub fn producer_info(destination: Wire, window: i32) -> Wire {
    ask(6, 5).then(producer_id()).then(destination).zeros(2).i32(window)
}

/// A durable, exclusive subscriber with a selector.
pub fn consumer_info(start: Wire, version: i32) -> Wire {
    let start = start.then(consumer_id()).zeros(1).then(object(101).str("news")).i32(100).i32(0);
    let start = start.raw(&[1]).str("team = 'a'").zeros((version > 9).into()).str("fan");
    start.raw(&[1, 1, 0, 0xFF]).zeros(6)
}

pub fn ack(transaction: Wire, kind: u8, first: Wire, last: Wire, cause: Wire) -> Wire {
    let start = tell(22).then(queue("orders")).then(transaction).then(consumer_id());
    start.raw(&[kind]).then(first).then(last).i32(1).then(cause)
}

pub fn transaction_info(transaction: Wire, operation: u8) -> Wire {
    ask(7, 9).then(connection_id()).then(transaction).raw(&[operation])
}

pub fn response(command_id: i32) -> Wire {
    tell(30).i32(command_id)
}

pub fn throwable(class: &str, message: &str) -> Wire {
    Wire(vec![1]).str(class).str(message)
}

pub fn connection_error(class: &str, message: &str) -> Wire {
    tell(16).then(throwable(class, message)).then(null())
}

/// One int property, `n`.
pub const PROPERTIES: &[u8] = &[0, 0, 0, 1, 0, 1, b'n', 5, 0, 0, 0, 7];

/// A bytes message with every header set, and the fields that tests vary.
#[derive(Clone)]
pub struct Parcel {
    pub start: Wire,
    pub version: i32,
    pub transaction: Wire,
    pub broker_sequence: i64,
    pub expiration: i64,
    pub priority: i8,
    pub content: Option<Vec<u8>>,
    pub properties: Vec<u8>,
    pub subject: Wire,
    pub compressed: bool,
    pub redeliveries: i32,
    pub broker_out_time: i64,
    pub first_of_group: bool,
}

impl Default for Parcel {
    fn default() -> Self {
        Self {
            start: tell(24),
            version: 12,
            transaction: null(),
            broker_sequence: 0,
            expiration: 2000,
            priority: 7,
            content: Some(b"espresso".to_vec()),
            properties: PROPERTIES.to_vec(),
            subject: null(),
            compressed: true,
            redeliveries: 0,
            broker_out_time: 0,
            first_of_group: false,
        }
    }
}

impl Parcel {
    pub fn wire(self) -> Wire {
        let v10 = usize::from(self.version > 9);
        let id = object(110).zeros(v10).then(producer_id()).i64(11).i64(self.broker_sequence);
        let content = self.content.map_or(null(), |content| Wire::default().bytes(&content));
        let wire = self.start.then(producer_id()).then(queue("orders")).then(self.transaction);
        let wire = wire.then(object(101).str("origin")).then(id).then(null());
        let wire = wire.str("group").i32(-1).str("correlation").raw(&[1]).i64(self.expiration);
        let wire = wire.raw(&[self.priority as u8]).then(object(102).str("reply")).i64(1000);
        let wire = wire.str("kind").then(content).bytes(&self.properties).then(self.subject);
        let wire = wire.then(null()).raw(&[self.compressed.into()]).i32(self.redeliveries);
        let wire = wire.then(null()).i64(0).str("user").zeros(3).i64(0).i64(self.broker_out_time);
        wire.raw(&[self.first_of_group.into()][..v10])
    }
}

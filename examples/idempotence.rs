//! Tests that a handler is idempotent: that a message which comes twice is counted once.
//!
//! `cargo run --example idempotence` shows two tills at work; `cargo test --example idempotence`
//! runs the tests.

use std::collections::HashSet;

use postino::{AckMode, Destination, Message, Received, Result, testkit::TestBroker};

trait Till: Default {
    fn handle(&mut self, payment: &Received) -> Result<()>;
    fn cents(&self) -> u64;
}

/// Adds up whatever it is given.
#[derive(Default)]
struct NaiveTill {
    cents: u64,
}

impl Till for NaiveTill {
    fn handle(&mut self, payment: &Received) -> Result<()> {
        self.cents += payment.json::<u64>()?;
        Ok(())
    }

    fn cents(&self) -> u64 {
        self.cents
    }
}

/// Remembers what it has counted. A real one would keep the ids in the database of the total.
#[derive(Default)]
struct CarefulTill {
    till: NaiveTill,
    counted: HashSet<String>,
}

impl Till for CarefulTill {
    fn handle(&mut self, payment: &Received) -> Result<()> {
        if !self.counted.contains(&payment.id()) {
            self.till.handle(payment)?;
            self.counted.insert(payment.id());
        }
        Ok(())
    }

    fn cents(&self) -> u64 {
        self.till.cents()
    }
}

/// The program under test, which knows nothing of the test broker but its address.
async fn serve(url: String, till: &mut impl Till) -> Result<()> {
    let session = postino::connect(url).await?.session(AckMode::Client).await?;
    let mut payments = session.queue("payments").consumer().start().await?;
    loop {
        let payment = payments.receive().await?;
        till.handle(&payment)?;
        payment.ack().await?;
    }
}

/// What a till makes of 120 and 250 cents, when each payment is delivered twice.
async fn takings<T: Till>() -> Result<u64> {
    let (broker, payments) = (TestBroker::start().await, Destination::queue("payments"));
    broker.force_redelivery(&payments);
    for cents in [120, 250] {
        broker.send(&payments, Message::json(&cents)?).await;
    }
    let mut till = T::default();
    tokio::select! {
        result = serve(broker.url(), &mut till) => result?,
        () = broker.assert_drained(&payments) => {}
    }
    Ok(till.cents())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    println!("Customers paid 370 cents, and every payment was delivered twice.");
    println!("The naive till says {}.", takings::<NaiveTill>().await?);
    println!("The careful till says {}.", takings::<CarefulTill>().await?);
    Ok(())
}

#[tokio::test]
async fn the_careful_till_counts_each_payment_once() {
    assert_eq!(takings::<CarefulTill>().await, Ok(370));
}

#[tokio::test]
async fn the_naive_till_is_found_out() {
    assert_eq!(takings::<NaiveTill>().await, Ok(740));
}

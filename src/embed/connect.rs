//! Clients in the broker's own process.

use super::Broker;
use crate::client::{ConnectOptions, Connection, Result};

impl Broker {
    /// Connects with no socket: messages pass by reference, and nothing is encoded.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let broker = postino::Broker::builder().temporary().start().await?;
    /// let connection = broker.connect().await?;
    /// let orders = connection.session(postino::AckMode::Auto).await?.queue("orders");
    /// orders.send("two espressos").await?;
    /// let order = orders.consumer().start().await?.receive().await?;
    /// assert_eq!(order.text()?, "two espressos");
    /// connection.close().await?;
    /// broker.stop().await;
    /// # Ok(()) }
    /// ```
    pub async fn connect(&self) -> Result<Connection> {
        self.connect_with(ConnectOptions::new()).await
    }

    /// As [`connect`](Self::connect). Only the client id and the user count, since there is no socket.
    pub async fn connect_with(&self, options: ConnectOptions) -> Result<Connection> {
        options.connect_over(self.link(), self.clock.clone()).await
    }
}

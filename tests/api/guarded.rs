//! A broker with users, whose settings a test can change.

use std::{sync::LazyLock, time::Duration};

use postino::{
    AckMode, Broker, BrokerBuilder, ConnectOptions, Connection, Destination, Permission, Result,
    Role, Session, User,
};

use crate::world::url;

/// With the password `secret`, which is hashed only once.
pub fn user(role: &str) -> User {
    static USER: LazyLock<User> = LazyLock::new(|| User::new().password("secret"));
    USER.clone().role(role)
}

/// `patterns` is a list, in which a bare name is a queue's.
pub fn role(permissions: &[Permission], patterns: &str) -> Role {
    let list = Destination::queue(format!("{patterns},"));
    permissions.iter().fold(Role::new(), |role, it| role.grant(*it, list.clone()))
}

/// `root` is an admin. `anna` and `bruno` have all other grants, on everything.
pub fn builder() -> BrokerBuilder {
    use Permission::*;
    let staff = role(&[Send, Consume, Browse, Create], ">,topic://>,temp-queue://>");
    Broker::builder()
        .temporary()
        .listen("127.0.0.1:0")
        .role("staff", staff.grant(Subscribe, Destination::topic(">")))
        .user("root", user("admin"))
        .user("anna", user("staff"))
        .user("bruno", user("staff"))
}

/// Also with `guest`, who has this role.
pub fn with_guest(role: Role) -> BrokerBuilder {
    builder().role("guest", role).user("guest", user("guest"))
}

pub fn as_user(name: &str) -> ConnectOptions {
    ConnectOptions::new().user(name, "secret").reconnect_for(Duration::ZERO)
}

pub async fn connect(broker: &Broker, options: ConnectOptions) -> Result<Connection> {
    options.connect(url(broker.addresses()[0])).await
}

pub async fn session_with(broker: &Broker, options: ConnectOptions) -> Result<Session> {
    connect(broker, options).await?.session(AckMode::Client).await
}

pub async fn session(broker: &Broker, user: &str) -> Result<Session> {
    session_with(broker, as_user(user)).await
}

pub async fn soon(test: impl Future<Output = Result<()>>) {
    tokio::time::timeout(Duration::from_secs(60), test).await.expect("the test hung").unwrap();
}

/// Makes a test of each `async fn() -> Result<()>`.
macro_rules! tests {
    ($($test:ident),* $(,)?) => {
        mod run {
            $(#[tokio::test]
            async fn $test() {
                crate::guarded::soon(super::$test()).await;
            })*
        }
    };
}

pub(crate) use tests;

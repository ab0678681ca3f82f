//! Makes the tables, and checks that a database is fit for them.

use super::{database::Session, trouble::Trouble};
use crate::store::StoreError;

const FORMAT: i32 = 1;
const OLDEST_SERVER: i32 = 13;

pub async fn exists(session: &Session) -> Result<bool, Trouble> {
    let exists = "select to_regclass('postino.broker') is not null";
    Ok(session.client.query_one_scalar(exists, &[]).await?)
}

/// Several brokers may call it at once.
pub async fn establish(session: &Session) -> Result<(), Trouble> {
    let setting = async |name: &str| {
        session.client.query_one_scalar::<String, _>("select current_setting($1)", &[&name]).await
    };
    let unfit = |cause| Err(StoreError::Database(cause).into());
    if setting("server_version_num").await?.parse().is_ok_and(|it: i32| it / 10_000 < OLDEST_SERVER)
    {
        return unfit(format!("postino needs PostgreSQL {OLDEST_SERVER} or later"));
    }
    let encoding = setting("server_encoding").await?;
    if !["UTF8", "SQL_ASCII"].contains(&&*encoding) {
        return unfit(format!(
            "{encoding} cannot spell every name, so make one with encoding UTF8"
        ));
    }
    for (name, risk) in [
        ("fsync", "a crash of its machine can lose confirmed messages"),
        ("autovacuum", "the tables grow until you vacuum them"),
    ] {
        if setting(name).await? == "off" {
            tracing::warn!("the database has {name} off, so {risk}");
        }
    }
    session.client.batch_execute(include_str!("tables.sql")).await?;
    check_format(session).await
}

/// Only the holder of the lease may call it.
pub async fn install_functions(session: &Session) -> Result<(), Trouble> {
    check_format(session).await?;
    Ok(session.client.batch_execute(include_str!("functions.sql")).await?)
}

async fn check_format(session: &Session) -> Result<(), Trouble> {
    match session.client.query_one_scalar("select format from postino.broker", &[]).await? {
        FORMAT => Ok(()),
        found => {
            let cause = format!("it has format {found}, which needs a newer postino");
            Err(StoreError::Database(cause).into())
        }
    }
}

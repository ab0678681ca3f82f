//! Distributed transactions.

use postino::{Error, Result, Vote, XaSession, Xid};

use crate::world::*;

embedded_and_remote!(
    a_prepared_branch_survives_a_restart_and_commits_elsewhere,
    a_prepared_branch_can_be_rolled_back_or_forgotten,
    a_branch_can_be_resumed_joined_and_committed_in_one_phase,
    an_idle_branch_is_read_only,
    calls_out_of_turn_are_refused,
);

fn xid() -> Xid {
    Xid::new(1, "global", "branch")
}

async fn resource(world: &World) -> Result<XaSession> {
    world.connect().await?.xa_session().await
}

/// Prepares a branch that moves a message from `in` to `out`.
async fn prepare_a_move(xa: &XaSession) -> Result<()> {
    let mut consumer = xa.queue("in").consumer().start().await?;
    xa.start(&xid()).await?;
    xa.queue("out").send(consumer.receive().await?.to_message()).await?;
    xa.end().await?;
    assert_eq!(xa.prepare(&xid()).await?, Vote::Prepared);
    consumer.close().await
}

async fn a_prepared_branch_survives_a_restart_and_commits_elsewhere(
    world: &mut World,
) -> Result<()> {
    world.fill("in", &["a"]).await?;
    prepare_a_move(&resource(world).await?).await?;
    world.restart().await;
    assert_eq!([world.drain("in").await?, world.drain("out").await?], [[""; 0]; 2]);

    let other = resource(world).await?;
    assert_eq!(other.recover().await?, [xid()]);
    other.commit(&xid()).await?;
    assert_eq!(other.recover().await?, []);
    assert_eq!(world.drain("in").await?, [""; 0]);
    assert_eq!(world.drain("out").await?, ["a"]);
    Ok(())
}

async fn a_prepared_branch_can_be_rolled_back_or_forgotten(world: &mut World) -> Result<()> {
    world.fill("in", &["a"]).await?;
    let xa = resource(world).await?;
    prepare_a_move(&xa).await?;
    xa.rollback(&xid()).await?;
    prepare_a_move(&xa).await?;
    xa.forget(&xid()).await?;
    let again = world.queue("in").await?.consumer().start().await?.receive().await?;
    assert_eq!(counted(&again)?, "a#3");
    assert_eq!(world.drain("out").await?, [""; 0]);
    Ok(())
}

async fn a_branch_can_be_resumed_joined_and_committed_in_one_phase(
    world: &mut World,
) -> Result<()> {
    let (first, second) = (resource(world).await?, resource(world).await?);
    for (xa, text) in [(&first, "begun"), (&first, "resumed"), (&second, "joined")] {
        xa.start(&xid()).await?;
        xa.queue("q").send(text).await?;
        xa.end().await?;
    }
    assert_eq!(world.drain("q").await?, [""; 0]);
    first.commit_one_phase(&xid()).await?;
    assert_eq!(world.drain("q").await?, ["begun", "resumed", "joined"]);
    Ok(())
}

async fn an_idle_branch_is_read_only(world: &mut World) -> Result<()> {
    let xa = resource(world).await?;
    xa.start(&xid()).await?;
    xa.end().await?;
    assert_eq!(xa.prepare(&xid()).await?, Vote::ReadOnly);
    Ok(())
}

async fn calls_out_of_turn_are_refused(world: &mut World) -> Result<()> {
    world.fill("q", &["kept"]).await?;
    let xa = resource(world).await?;
    let mut consumer = xa.queue("q").consumer().start().await?;
    assert_fails!(consumer.receive().await, Error::IllegalState(_));
    assert_fails!(xa.queue("q").send("a").await, Error::IllegalState(_));
    assert_fails!(xa.end().await, Error::IllegalState(_));
    assert_fails!(xa.commit(&xid()).await, Error::UnknownTransaction(_));

    xa.start(&xid()).await?;
    assert_fails!(xa.start(&xid()).await, Error::IllegalState(_));
    assert_eq!(counted(&*consumer.receive().await?)?, "kept#1");
    xa.end().await?;
    assert_fails!(xa.commit(&xid()).await, Error::IllegalState(_));
    Ok(())
}

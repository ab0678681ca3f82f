-- Format 1. A `record` is a version byte and postcard, and the columns beside it are for operators.

select pg_advisory_xact_lock(x'706f7374696e6f'::bigint);

do $$ begin
if exists (select from pg_tables where schemaname = 'postino' and tablename = 'broker') then
    return;
end if;
-- Not `if not exists`, which needs the right to make a schema even if there is one.
if not exists (select from pg_namespace where nspname = 'postino') then
    create schema postino;
end if;

-- Who serves. It is apart from `broker`, so that a long write holds up no renewal.
create table postino.lease (
    epoch bigint not null,
    holder text not null,
    token bigint,
    expires timestamptz not null,
    standby_seen timestamptz
);
insert into postino.lease values (0, 'nobody', null, now(), null);

-- The fence: only the connection that was given `link` can write.
create table postino.broker (
    format integer not null,
    id text not null,
    runs bigint not null,
    epoch bigint not null,
    link bigint not null,
    folded bigint not null
);
insert into postino.broker
values (1, 'postino-' || left(replace(gen_random_uuid()::text, '-', ''), 16), 0, 0, 0, 0);

create table postino.backlogs (
    id bigint primary key,
    kind text not null,
    name text not null,
    paused boolean not null default false,
    horizon bytea,
    record bytea not null
);

-- `spilled_in` is 0 for a persistent message, and otherwise the epoch that it ends with.
-- A message of several backlogs has a `body` instead of a `record`.
create table postino.messages (
    spilled_in bigint not null,
    backlog bigint not null,
    number bigint not null,
    expiration bigint,
    body bigint,
    size integer not null,
    lane smallint not null,
    marks bytea,
    record bytea,
    primary key (spilled_in, backlog, lane, number)
) with (toast_tuple_target = 8160);

create table postino.bodies (id bigint primary key, record bytea not null)
with (toast_tuple_target = 8160);

-- Apart from `bodies`, so that an acknowledgement rewrites no body.
create table postino.holders (body bigint primary key, count bigint not null);

create table postino.schedules (
    due bigint,
    id bigint,
    destination text not null,
    record bytea not null,
    primary key (due, id)
) with (toast_tuple_target = 8160);

-- Clients choose the names of these two, of any length, so a key is a name's hash.
create table postino.branches (key bytea primary key, xid text not null, record bytea not null)
with (toast_tuple_target = 8160);
create table postino.producers (key bytea primary key, record bytea not null);

-- The sums of the persistent messages, as of write number `broker.folded`.
create table postino.lanes (
    backlog bigint,
    lane smallint,
    count bigint not null,
    bytes bigint not null,
    tail bigint not null,
    first_expiry bigint,
    primary key (backlog, lane)
);

-- What each later write means for `lanes` and `producers`. Updating those rows at every write
-- would get slower and slower for as long as an old snapshot, such as pg_dump's, is open.
create table postino.writes (
    number bigint primary key,
    lanes postino.lanes[],
    producer_names bytea[],
    producer_records bytea[]
) with (toast_tuple_target = 8160);

-- Messages that are being deleted in steps, and how far that has come.
create table postino.doomed (
    spilled_in bigint,
    backlog bigint,
    lane smallint not null default 0,
    number bigint not null default 0,
    primary key (spilled_in, backlog)
);

create view postino.depths as
select kind, name, messages, bytes
from postino.backlogs, lateral (
    select count(*) as messages, coalesce(sum(size), 0) as bytes
    from postino.messages where spilled_in = 0 and backlog = id
) as held;

-- Compressing would cost more than all the rest of a write.
alter table postino.messages alter record set storage external;
alter table postino.bodies alter record set storage external;
alter table postino.schedules alter record set storage external;
alter table postino.branches alter record set storage external;

-- Every row is soon dead, so vacuuming must start early and never be throttled.
declare
    churning text;
begin
    foreach churning in array array['messages', 'bodies', 'holders', 'schedules', 'branches', 'writes'] loop
        execute format('alter table postino.%I set (
            autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_cost_delay = 0,
            toast.autovacuum_vacuum_scale_factor = 0.05, toast.autovacuum_vacuum_cost_delay = 0
        )', churning);
    end loop;
end;
end $$;

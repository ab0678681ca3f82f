CREATE SCHEMA postino;
CREATE TABLE postino.backlogs (
    id bigint NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    paused boolean DEFAULT false NOT NULL,
    horizon bytea,
    record bytea NOT NULL
);
CREATE TABLE postino.bodies (
    id bigint NOT NULL,
    record bytea NOT NULL
)
WITH (toast_tuple_target='8160', autovacuum_vacuum_scale_factor='0.05', autovacuum_vacuum_cost_delay='0', toast.autovacuum_vacuum_scale_factor='0.05', toast.autovacuum_vacuum_cost_delay='0');
ALTER TABLE ONLY postino.bodies ALTER COLUMN record SET STORAGE EXTERNAL;
CREATE TABLE postino.branches (
    key bytea NOT NULL,
    xid text NOT NULL,
    record bytea NOT NULL
)
WITH (toast_tuple_target='8160', autovacuum_vacuum_scale_factor='0.05', autovacuum_vacuum_cost_delay='0', toast.autovacuum_vacuum_scale_factor='0.05', toast.autovacuum_vacuum_cost_delay='0');
ALTER TABLE ONLY postino.branches ALTER COLUMN record SET STORAGE EXTERNAL;
CREATE TABLE postino.broker (
    format integer NOT NULL,
    id text NOT NULL,
    runs bigint NOT NULL,
    epoch bigint NOT NULL,
    link bigint NOT NULL,
    folded bigint NOT NULL
);
CREATE TABLE postino.messages (
    spilled_in bigint NOT NULL,
    backlog bigint NOT NULL,
    number bigint NOT NULL,
    expiration bigint,
    body bigint,
    size integer NOT NULL,
    lane smallint NOT NULL,
    marks bytea,
    record bytea
)
WITH (toast_tuple_target='8160', autovacuum_vacuum_scale_factor='0.05', autovacuum_vacuum_cost_delay='0', toast.autovacuum_vacuum_scale_factor='0.05', toast.autovacuum_vacuum_cost_delay='0');
ALTER TABLE ONLY postino.messages ALTER COLUMN record SET STORAGE EXTERNAL;
CREATE VIEW postino.depths AS
 SELECT backlogs.kind,
    backlogs.name,
    held.messages,
    held.bytes
   FROM postino.backlogs,
    LATERAL ( SELECT count(*) AS messages,
            COALESCE(sum(messages.size), (0)::bigint) AS bytes
           FROM postino.messages
          WHERE ((messages.spilled_in = 0) AND (messages.backlog = backlogs.id))) held;
CREATE TABLE postino.doomed (
    spilled_in bigint NOT NULL,
    backlog bigint NOT NULL,
    lane smallint DEFAULT 0 NOT NULL,
    number bigint DEFAULT 0 NOT NULL
);
CREATE TABLE postino.holders (
    body bigint NOT NULL,
    count bigint NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.05', autovacuum_vacuum_cost_delay='0');
CREATE TABLE postino.lanes (
    backlog bigint NOT NULL,
    lane smallint NOT NULL,
    count bigint NOT NULL,
    bytes bigint NOT NULL,
    tail bigint NOT NULL,
    first_expiry bigint
);
CREATE TABLE postino.lease (
    epoch bigint NOT NULL,
    holder text NOT NULL,
    token bigint,
    expires timestamp with time zone NOT NULL,
    standby_seen timestamp with time zone
);
CREATE TABLE postino.producers (
    key bytea NOT NULL,
    record bytea NOT NULL
);
CREATE TABLE postino.schedules (
    due bigint NOT NULL,
    id bigint NOT NULL,
    destination text NOT NULL,
    record bytea NOT NULL
)
WITH (toast_tuple_target='8160', autovacuum_vacuum_scale_factor='0.05', autovacuum_vacuum_cost_delay='0', toast.autovacuum_vacuum_scale_factor='0.05', toast.autovacuum_vacuum_cost_delay='0');
ALTER TABLE ONLY postino.schedules ALTER COLUMN record SET STORAGE EXTERNAL;
CREATE TABLE postino.writes (
    number bigint NOT NULL,
    lanes postino.lanes[],
    producer_names bytea[],
    producer_records bytea[]
)
WITH (toast_tuple_target='8160', autovacuum_vacuum_scale_factor='0.05', autovacuum_vacuum_cost_delay='0', toast.autovacuum_vacuum_scale_factor='0.05', toast.autovacuum_vacuum_cost_delay='0');
COPY postino.backlogs (id, kind, name, paused, horizon, record) FROM stdin;
2	subscription	c:n	f	\N	\\x0101010163016e010174010570203d2035010001016f
1	queue	q1	t	\\x0100000000000100000000	\\x010000027131
\.
COPY postino.bodies (id, record) FROM stdin;
1048576	\\x010449443a6302040200000171010101740100017201016301017401016701010175010401020304000c0000000100017005000000050001000103010101
\.
COPY postino.branches (key, xid, record) FROM stdin;
\\xd3aa3c7248ec91ef6b856e692fd4ba8070d2b67fc447753ffb8737f4815c7901	1:67:62	\\x010201670162010449443a6302040600000171000000000000000104000000000000000100010103010180808080808080805000a006010101016f
\.
COPY postino.broker (format, id, runs, epoch, link, folded) FROM stdin;
1	postino-968d0342da054c80	2	2	2	1
\.
COPY postino.doomed (spilled_in, backlog, lane, number) FROM stdin;
\.
COPY postino.holders (body, count) FROM stdin;
1048576	2
\.
COPY postino.lanes (backlog, lane, count, bytes, tail, first_expiry) FROM stdin;
1	5	2	1568	2	2
2	5	1	794	1	2
\.
COPY postino.lease (epoch, holder, token, expires, standby_seen) FROM stdin;
2	process 13523 at 127.0.0.1	\N	2027-01-04 14:30:35.467678+00	\N
\.
COPY postino.messages (spilled_in, backlog, number, expiration, body, size, lane, marks, record) FROM stdin;
0	1	0	2	1048576	794	5	\N	\N
0	2	0	2	1048576	794	5	\N	\N
0	1	1	\N	\N	774	5	\\x01020109	\\x010449443a6302040400000171000000000000000104000000000000000100010102
\.
COPY postino.producers (key, record) FROM stdin;
\\x2aa770aa110896129c9415cbc18f25c8b9b94c2046fe42d737c970d829a8e581	\\x010449443a6302040202060a0c
\.
COPY postino.schedules (due, id, destination, record) FROM stdin;
7	8	queue://q	\\x01070449443a63020408000001710000000000000001040000000000000001000101040101092a202a202a202a202a0102010304
\.
COPY postino.writes (number, lanes, producer_names, producer_records) FROM stdin;
2	\N	{}	{}
3	\N	{"\\\\x010449443a630204"}	{"\\\\x010449443a6302040202060a0c"}
\.
ALTER TABLE ONLY postino.backlogs
    ADD CONSTRAINT backlogs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY postino.bodies
    ADD CONSTRAINT bodies_pkey PRIMARY KEY (id);
ALTER TABLE ONLY postino.branches
    ADD CONSTRAINT branches_pkey PRIMARY KEY (key);
ALTER TABLE ONLY postino.doomed
    ADD CONSTRAINT doomed_pkey PRIMARY KEY (spilled_in, backlog);
ALTER TABLE ONLY postino.holders
    ADD CONSTRAINT holders_pkey PRIMARY KEY (body);
ALTER TABLE ONLY postino.lanes
    ADD CONSTRAINT lanes_pkey PRIMARY KEY (backlog, lane);
ALTER TABLE ONLY postino.messages
    ADD CONSTRAINT messages_pkey PRIMARY KEY (spilled_in, backlog, lane, number);
ALTER TABLE ONLY postino.producers
    ADD CONSTRAINT producers_pkey PRIMARY KEY (key);
ALTER TABLE ONLY postino.schedules
    ADD CONSTRAINT schedules_pkey PRIMARY KEY (due, id);
ALTER TABLE ONLY postino.writes
    ADD CONSTRAINT writes_pkey PRIMARY KEY (number);

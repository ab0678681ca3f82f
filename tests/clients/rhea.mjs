// Runs one scenario through rhea and prints its result as JSON: node rhea.mjs PORT SCENARIO
import { once } from "node:events";
import rhea from "rhea";

const [port, scenario] = process.argv.slice(2);

async function connect(options = {}) {
  const connection = rhea.connect({ host: "127.0.0.1", port: Number(port), reconnect: false, ...options });
  await once(connection, "connection_open");
  return connection;
}

async function receiver(connection, options) {
  const link = connection.open_receiver(options);
  link.inbox = [];
  link.on("message", (context) => link.inbox.push(context));
  await once(link, "receiver_open");
  return link;
}

async function take(link, count) {
  while (link.inbox.length < count) await once(link, "message");
  return link.inbox.splice(0, count);
}

const bodies = async (link, count) => (await take(link, count)).map(({ message }) => message.body);

/** Returns once the broker has accepted them all. */
async function send(connection, target, messages) {
  const link = connection.open_sender({ target });
  let accepted = 0;
  link.on("accepted", () => accepted++);
  for (const message of messages) {
    while (!link.sendable()) await once(link, "sendable");
    link.send({ durable: true, ...message });
  }
  while (accepted < messages.length) await once(link, "accepted");
}

const scenarios = {
  async volume() {
    const connection = await connect();
    const link = await receiver(connection, { source: "orders", credit_window: 5000 });
    const numbers = Array.from({ length: 10_000 }, (_, body) => ({ body }));
    await send(await connect(), { address: "orders" }, numbers);
    return (await bodies(link, numbers.length)).every((body, place) => body === place);
  },

  async bodies() {
    const connection = await connect({ max_frame_size: 1024, username: "anna", password: "any" });
    const large = Buffer.alloc(3_000_000, "abc");
    const sent = ["caffè 😀", { cups: 2, extras: ["milk"] }, [1, "two"], rhea.message.data_section(large)];
    await send(connection, { address: "orders" }, sent.map((body) => ({ body })));
    const received = await bodies(await receiver(connection, "orders"), sent.length);
    return [...received.slice(0, 3), received[3].content.equals(large)];
  },

  async selecting() {
    const connection = await connect();
    const source = { address: "news", capabilities: "topic", filter: rhea.filter.selector("cups > 1") };
    const link = await receiver(connection, { source });
    const orders = [1, 2, 3].map((cups) => ({ body: cups, application_properties: { cups } }));
    await send(connection, { address: "topic://news" }, orders);
    return bodies(link, 2);
  },

  async draining() {
    const connection = await connect();
    await send(connection, { address: "orders" }, [{ body: "a" }, { body: "b" }]);
    const link = await receiver(connection, { source: "orders", credit_window: 0 });
    link.add_credit(10);
    link.drain_credit();
    await once(link, "receiver_drained");
    return [link.inbox.map(({ message }) => message.body), link.credit];
  },

  async outcomes() {
    const connection = await connect();
    await send(connection, { address: "orders" }, [{ body: "parcel" }]);
    const link = await receiver(connection, { source: "orders", autoaccept: false });
    const counts = [];
    for (const settle of [
      (delivery) => delivery.release(),
      (delivery) => delivery.modified({ delivery_failed: true }),
      (delivery) => delivery.reject({ condition: "app:spilled" }),
    ]) {
      const [{ message, delivery }] = await take(link, 1);
      counts.push(message.delivery_count);
      settle(delivery);
    }
    return [counts, await bodies(await receiver(connection, "ActiveMQ.DLQ"), 1)];
  },

  async replying() {
    const [requester, responder] = [await connect(), await connect()];
    const replies = await receiver(requester, { source: { dynamic: true } });
    await send(requester, { address: "questions" }, [{ body: "ping", message_id: "m1", reply_to: replies.source.address }]);
    const [{ message }] = await take(await receiver(responder, "questions"), 1);
    await send(responder, {}, [{ to: message.reply_to, correlation_id: message.message_id, body: "pong" }]);
    const [{ message: reply }] = await take(replies, 1);
    return [reply.body, reply.correlation_id];
  },

  async subscribing() {
    const subscription = { name: "fan", source: { address: "topic://news", durable: 2, expiry_policy: "never" } };
    const first = await connect({ container_id: "anna" });
    await receiver(first, subscription);
    first.close();
    await once(first, "connection_close");
    await send(await connect(), { address: "topic://news" }, [{ body: "missed" }]);
    return bodies(await receiver(await connect({ container_id: "anna" }), subscription), 1);
  },

  async refusing() {
    const link = (await connect()).open_sender("orders.*");
    await once(link, "sender_error");
    return link.error.condition;
  },
};

console.log(JSON.stringify(await scenarios[scenario]()));
process.exit();

const [join, talk, lines, status] = ["join", "talk", "lines", "status"].map((id) => document.getElementById(id));
const CHAT = "/topic/chat";

const quoted = (text) => `'${text.replaceAll("'", "''")}'`;

function show(fan, words) {
  const line = document.createElement("p");
  line.textContent = `${fan}: ${words}`;
  lines.append(line);
  lines.scrollTop = lines.scrollHeight;
}

join.onsubmit = (event) => {
  event.preventDefault();
  const { fan, team, broker } = Object.fromEntries(new FormData(join));
  const client = new StompJs.Client({
    brokerURL: broker,
    connectHeaders: { "client-id": fan },
    reconnectDelay: 1000,
    // A hidden tab's own timers are slowed down, and its heart-beats would come too late.
    heartbeatStrategy: StompJs.TickerStrategy.Worker,
  });
  let receipts = 0;
  let refusal = null;

  /** A header that asks the broker to confirm its frame. */
  function confirmed(then) {
    const receipt = String(++receipts);
    client.watchForReceipt(receipt, then);
    return { receipt };
  }

  function hear(message) {
    show(message.headers.FAN ?? "someone", message.body);
    message.ack();
  }

  client.onConnect = () => {
    refusal = null;
    client.subscribe(CHAT, hear, {
      ack: "client",
      "activemq.subscriptionName": "season-ticket",
      // By name and not with `activemq.noLocal`, so that it holds for earlier connections too.
      selector: `TEAM = ${quoted(team)} AND (FAN IS NULL OR FAN <> ${quoted(fan)})`,
      ...confirmed(() => {
        status.textContent = `You are ${fan}, with the ${team}.`;
        talk.elements.send.disabled = false;
      }),
    });
  };
  client.onStompError = (frame) => (refusal = frame.headers.message);
  client.onWebSocketClose = () => {
    status.textContent = `Not connected: ${refusal ?? `no answer from ${broker}`}. Trying again.`;
    talk.elements.send.disabled = true;
  };

  talk.onsubmit = (event) => {
    event.preventDefault();
    const body = talk.elements.words.value;
    const headers = { "content-type": "text/plain", TEAM: team, FAN: fan, ...confirmed(() => show(fan, body)) };
    client.publish({ destination: CHAT, headers, body });
    talk.reset();
  };

  [join.hidden, talk.hidden, status.textContent] = [true, false, "Connecting."];
  talk.elements.words.focus();
  client.activate();
};

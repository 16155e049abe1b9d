// Where the page gets a session. Each call resolves to {password, session, name}, or else to
// {refusal}, with the session that could be taken over as `occupant`, or with `isFinal`.

const SECONDS = 20;
const SILENT = { refusal: "The cloud doesn't answer." };

/** Nova's URL, which gives one session. */
export class BareUrl {
  isReusable = false;

  constructor(token) {
    this.token = token;
  }

  async open() {
    try {
      const reply = await ask(`../nova-console.vv?browser&token=${encodeURIComponent(this.token)}`);
      const text = await reply.text();
      if (reply.ok) {
        const session = reply.headers.get("X-Console-Session");
        return { password: text.match(/^password=(.*)$/m)[1], session };
      }
      if (reply.headers.has("X-Console-Refusal")) return { refusal: text };
      const hasExpired = [401, 404].includes(reply.status);
      return hasExpired ? { refusal: "This URL has expired. Ask for a new console." } : SILENT;
    } catch {
      return SILENT;
    }
  }

  async reopen(session) {
    try {
      const reply = await ask(`ending/${encodeURIComponent(session)}`);
      if (!reply.ok) return SILENT;
      return { refusal: `${await reply.text()} To go on, ask for a new console.`, isFinal: true };
    } catch {
      return SILENT;
    }
  }
}

/** The page of Horizon's that frames this one, and that has the user's login. */
export class Dashboard {
  isReusable = true;

  open(takeOver = "") {
    return this.#ask({ take_over: takeOver });
  }

  reopen(session) {
    return this.#ask({ lost: session });
  }

  #ask(fields) {
    const { port1, port2 } = new MessageChannel();
    parent.postMessage(fields, "*", [port2]);
    return new Promise((resolve) => {
      port1.onmessage = ({ data }) => resolve(data ?? SILENT);
      setTimeout(resolve, SECONDS * 1000, SILENT);
    });
  }
}

function ask(url) {
  return fetch(url, { cache: "no-store", signal: AbortSignal.timeout(SECONDS * 1000) });
}

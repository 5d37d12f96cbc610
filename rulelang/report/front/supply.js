// Where answers come from: the file itself, or the server. The rest of the page cannot tell which.

const MOST_KEPT = 600;

/** The answers of one version. An answer is null if it is not to be had. */
class Supply {
  /** A file's supply can tell at once whether it `holds` an answer. */
  constructor(fetchAnswer, whyAbsent, holds) {
    Object.assign(this, { fetchAnswer, whyAbsent, holds, isLive: !holds, kept: new Map() });
  }

  entry(question) {
    const key = JSON.stringify(question), entry = this.kept.get(key) ?? {};
    entry.promise ??= this.fetchAnswer(question).then((answer) => (entry.answer = answer));
    this.kept.delete(key);
    this.kept.set(key, entry);
    if (this.kept.size > MOST_KEPT) this.kept.delete(this.kept.keys().next().value);
    return entry;
  }

  ask(...question) {
    return this.entry(question).promise;
  }

  /** The answer if it has come already, or else undefined. */
  peek(...question) {
    return this.kept.get(JSON.stringify(question))?.answer;
  }
}

function unpacked(text) {
  const binary = atob(text), bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

/** Each link calls `show(state, supply)`. A file has one state. */
class FileLink {
  constructor(payload) {
    this.payload = payload;
    this.packed = new Map(payload.answers.map(([question, text]) => [JSON.stringify(question), text]));
  }

  async open(show) {
    this.state = await unpacked(this.payload.state);
    const holds = (...question) => this.packed.has(JSON.stringify(question));
    this.supply = new Supply((question) => this.answer(question), () => "left out of this file", holds);
    show(this.state, this.supply);
  }

  async answer(question) {
    if (question[0] === "why") return this.why(...question.slice(1));
    const text = this.packed.get(JSON.stringify(question));
    return text ? unpacked(text) : null;
  }

  /** Proofs are packed in blocks of positions. A model's own line comes last among the roots. */
  async why(record, at, subject) {
    const { block, overview: { anchor, model, subjects } } = this.state, row = anchor ? 0 : at;
    const found = await this.supply.ask("proofs", record, Math.floor(row / block));
    const roots = found?.roots[row % block], root = roots?.[subjects.indexOf(subject)];
    if (root === undefined || (anchor && at !== anchor - 1)) return null;
    const byModel = model && subject === "label" ? roots.slice(subjects.length) : [];
    return { rows: found.rows, roots: [...byModel, root], isShared: true, hasModel: byModel.length > 0 };
  }
}

class ServerLink {
  open(show) {
    const socket = new WebSocket(`ws://${location.host}${location.pathname}states`);
    this.show = show;
    socket.onmessage = ({ data }) => {
      const state = JSON.parse(data);
      if (state.version !== this.state?.version) this.renew(state.version);
      show(this.state = state, this.supply);
    };
    socket.onclose = () => this.stop();
    addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
  }

  renew(version) {
    this.release?.();
    const replaced = new Promise((resolve) => { this.release = resolve; });
    const whyAbsent = () => this.state.stopped ? "not loaded before the server stopped" : "not to be had";
    this.supply = new Supply(async (question) => {
      const reply = await this.request(`ask/${version}?q=${encodeURIComponent(JSON.stringify(question))}`);
      if (reply?.error) this.show({ ...this.state, problem: { says: [reply.error], sources: [], marks: [] } }, this.supply);
      // A reply with nothing in it means that a later version is on its way.
      else if (reply && !("answer" in reply)) await replaced;
      return reply?.answer ?? null;
    }, whyAbsent);
  }

  async request(path, options) {
    try {
      return this.state.stopped ? null : await (await fetch(path, options)).json();
    } catch {
      return null;
    }
  }

  slide(consts) {
    return this.request("consts", { method: "POST", body: JSON.stringify(consts) });
  }

  stop() {
    this.release?.();
    this.show(this.state = { ...this.state, stopped: true, busy: false }, this.supply);
  }
}

// Sends what has been picked, a batch at a time, and keeps trying while the link is down.
//
// To the receiver a batch is one transfer: it is asked about once, and counts once for `--once`.

import { LostLink, Refusal, request } from "./link.js";
import { ChangedFile, isReadable, terminate, upload } from "./tus.js";

// A browser opens six connections to one server, and browsing needs some too.
const filesAtOnce = 4;
// An upload that breaks off so often at one offset, while the receiver answers, will not get further.
const fruitlessTries = 8;

/** One file, or without a `file` an empty folder. Its state is waiting, sending, sent, failed or cancelled. */
export class Item {
  state = "waiting";
  /** Why it waits, or has failed. */
  note = "";
  sent = 0;
  id = null;
  hasChanged = false;
  /** All that the receiver has kept came from this file, and none from an earlier pick. */
  isSentFromStart = false;
  triesAtOffset = 0;
  #offset = null;
  #samples = [];

  /** The time is read only once, since WebKit may give the present time at each reading. */
  constructor({ path, file, problem, modified = file?.lastModified }) {
    Object.assign(this, { path, file, problem, modified, size: file?.size ?? 0, stopper: new AbortController() });
    if (problem) this.end("failed", problem);
  }

  get isPending() {
    return this.state === "waiting" || this.state === "sending";
  }

  /** In bytes a second, over the last few seconds. */
  get rate() {
    const [first] = this.#samples;
    const time = performance.now() - first?.time;
    return this.state === "sending" && time > 300 ? ((this.sent - first.sent) * 1000) / time : 0;
  }

  resumeAt(offset) {
    this.triesAtOffset = offset === this.#offset ? this.triesAtOffset + 1 : 0;
    this.#offset = offset;
    this.#samples = [];
    this.advance(offset);
  }

  advance(sent) {
    const time = performance.now();
    while (this.#samples[1]?.time < time - 4000) this.#samples.shift();
    this.#samples.push({ time, sent });
    Object.assign(this, { sent, note: "" });
  }

  end(state, note = "") {
    if (this.isPending) Object.assign(this, { state, note });
    this.stopper.abort();
  }
}

class Batch {
  #opening = null;

  constructor(items) {
    this.items = items;
  }

  async run() {
    const waiting = this.items.entries();
    const sending = [];
    const work = async () => {
      for (const [index, item] of waiting) {
        // The last ones have nothing to wait for.
        const mayWait = index < this.items.length - filesAtOnce;
        await new Promise((goOn) => sending.push(this.#send(item, mayWait && goOn).finally(goOn)));
      }
    };
    await Promise.all(Array.from({ length: filesAtOnce }, work));
    await Promise.all(sending);
    await this.#opening?.then((id) => request("DELETE", `batches/${id}`)).catch(() => {});
  }

  async #send(item, goOn) {
    const { signal } = item.stopper;
    for (let tries = 0; item.isPending; tries++) {
      const opening = (this.#opening ??= this.#open());
      let id;
      try {
        id = await opening;
        signal.throwIfAborted();
        item.state = "sending";
        await (item.file ? upload(item, id, signal, tries === 0 && goOn) : makeFolder(item, id, signal));
        item.end("sent");
      } catch (error) {
        const isBatchGone = !id || error.status === 410;
        if (isBatchGone && this.#opening === opening) this.#opening = null;
        const note = await reasonToWait(error, item);
        if (!item.isPending) break;
        if (note) Object.assign(item, { state: "waiting", note });
        else for (const each of id ? [item] : this.items) each.end("failed", error.message);
        await pause(Math.min(250 * 2 ** tries, 3000), signal);
      }
    }
    const isWorthless = item.state === "cancelled" || item.hasChanged;
    if (isWorthless && item.id) await this.#opening?.then((id) => terminate(item, id)).catch(() => {});
  }

  async #open() {
    const items = this.items.filter((item) => item.isPending);
    const names = [...new Set(items.map((item) => item.path.split("/")[0]))];
    const query = Object.entries({
      names: names.slice(0, 3).map(encodeURIComponent).join("/"),
      count: names.length,
      files: items.filter((item) => item.file).length,
      size: items.reduce((sum, item) => sum + item.size, 0),
    });
    items[0].note ||= "Waiting for the receiver to accept…";
    const answer = await request("POST", `batches/?${query.map((pair) => pair.join("=")).join("&")}`);
    return answer.getResponseHeader("P2PCP-Batch");
  }
}

function makeFolder(item, batch, signal) {
  const path = item.path.split("/").map(encodeURIComponent).join("/");
  return request("PUT", `files/${path}/`, { headers: { "P2PCP-Batch": batch }, signal });
}

/** What to tell the user until the next try, or nothing if no further try can help. */
async function reasonToWait(error, item) {
  if (error instanceof Refusal) {
    if (error.isLinkStale) return "The receiver has a new link. Open it in another tab, and this goes on.";
    const mayPass = [410, 423, 503].includes(error.status) || (error.isOutOfStep && item.triesAtOffset < fruitlessTries);
    return mayPass ? "Trying again…" : null;
  }
  item.hasChanged = error instanceof ChangedFile;
  if (!(error instanceof LostLink)) return null;
  // A browser reports a file that it cannot read as a failure of the network.
  if (item.file && !(await isReadable(item.file))) {
    item.hasChanged = true;
    error.message = new ChangedFile().message;
    return null;
  }
  error.message = "The connection keeps breaking off.";
  return item.triesAtOffset < fruitlessTries ? "No connection. Trying again…" : null;
}

function pause(time, signal) {
  return new Promise((resolve) => {
    setTimeout(resolve, signal.aborted ? 0 : time);
    signal.onabort = resolve;
  });
}

/** A phone may give two photos one name. The second becomes "image (2).jpg". */
function separateNames(items) {
  const taken = new Set(items.map((item) => item.path));
  const lastNumbers = new Map();
  for (const item of items.filter((item) => item.file)) {
    const { path } = item;
    let number = lastNumbers.get(path) ?? 1;
    while (lastNumbers.has(path) && taken.has(item.path)) {
      item.path = path.replace(/(\.[^./]*)?$/, (ending) => ` (${++number})${ending}`);
    }
    taken.add(item.path);
    lastNumbers.set(path, number);
  }
}

let lastBatch = Promise.resolve();

/** Sends the items once all earlier ones have ended. */
export function enqueue(items) {
  separateNames(items);
  lastBatch = lastBatch.then(() => new Batch(items).run());
  return lastBatch;
}

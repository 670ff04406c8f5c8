// One file's upload, by tus 1.0, and the proof that what the receiver has is this file.

import { request } from "./link.js";

// Up to this size a file rides with the request that creates its upload.
const smallFile = 1 << 20;
// The receiver can answer only at the end of a request, so this is the most that is sent in vain.
const piece = 64 << 20;
// What one digest covers. The receiver has the same number.
const provenPiece = 8 << 20;
const bodyType = { "Content-Type": "application/offset+octet-stream" };

let lastQuestion = Promise.resolve();

function base64(text) {
  return btoa(String.fromCharCode(...new TextEncoder().encode(text)));
}

/** The file is no longer the one that was picked. */
export class ChangedFile extends Error {
  message = "The file has changed or cannot be read. Pick it again.";
}

/** Some browsers refuse to begin reading a file whose time has changed. */
export function isReadable(file) {
  return file.slice(0, 1).arrayBuffer().then(() => true, () => false);
}

async function read(file, start, end) {
  const bytes = await file.slice(start, end).arrayBuffer().catch(() => null);
  if (bytes?.byteLength !== end - start) throw new ChangedFile();
  return bytes;
}

async function sha256(bytes) {
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Two readings that agree, one after the other, are of one version. */
async function readSmall(file) {
  const bytes = await read(file, 0, file.size);
  if ((await sha256(bytes)) !== (await sha256(await read(file, 0, file.size)))) throw new ChangedFile();
  return bytes;
}

const offsetOf = (answer) => Number(answer.getResponseHeader("Upload-Offset"));

/**
 * One try at sending what the receiver lacks of a file. The receiver knows an upload by its path, size and time, so to
 * create it again is to resume it, and the page need remember nothing. Digests then show whether it was the same file.
 */
class Attempt {
  /** What is known of a file at the receiver that has this one's path, size and time. */
  #existing = "unchecked";

  constructor(item, batch, signal, goOn) {
    Object.assign(this, { item, batch, signal, goOn });
  }

  async run() {
    const { item } = this;
    const last = item.size - 1;
    let offset = await this.#create();
    item.resumeAt(offset);
    while (offset < item.size) {
      item.isSentFromStart ||= offset === 0;
      while (offset < last) offset = await this.#patch(offset, item.file.slice(offset, Math.min(offset + piece, last)));
      // It is read after all else was sent, and before all else is read again: so it is of the same version.
      const lastByte = await read(item.file, last, item.size);
      if (await this.#receiverHas(last)) offset = await this.#patch(last, lastByte);
      else if (item.isSentFromStart) throw new ChangedFile();
      else item.resumeAt((offset = 0));
    }
  }

  /** Returns the offset at which to go on. */
  async #create() {
    const { item } = this;
    const isSmall = item.size <= smallFile;
    const headers = {
      ...(isSmall && bodyType),
      ...(isSmall && this.goOn && { Prefer: "respond-async" }),
      "Upload-Length": item.size,
      "Upload-Metadata": `filename ${base64(item.path)},modified ${base64(item.modified)}`,
    };
    if (isSmall) this.#existing = "different";
    const body = isSmall ? await readSmall(item.file) : null;
    const answer = await this.#ask("POST", "", headers, body, (bytes) => item.advance(bytes));
    item.id = answer.getResponseHeader("Location").split("/").pop();
    if (answer.status === 202) return this.#awaitFlush();
    const mustCheck = answer.status === 200;
    this.#existing = mustCheck && (await this.#receiverHas(item.size)) ? "same" : "different";
    return mustCheck ? this.#create() : offsetOf(answer);
  }

  /** The next files go meanwhile, and share that flush. One question at a time leaves them the other connections. */
  #awaitFlush() {
    this.goOn();
    const answer = lastQuestion.then(() => this.#patch(this.item.size, ""));
    lastQuestion = answer.catch(() => {});
    return answer;
  }

  async #patch(offset, body) {
    const headers = { ...bodyType, "Upload-Offset": offset };
    const onProgress = (bytes) => this.item.advance(offset + bytes);
    return offsetOf(await this.#ask("PATCH", this.item.id, headers, body, onProgress));
  }

  /** Whether the receiver has the bytes that the file has now, up to `end`. Each end hashes while the other does. */
  async #receiverHas(end) {
    const { item } = this;
    const digestAt = async (start) =>
      start < end && sha256(await read(item.file, start, Math.min(start + provenPiece, end)));
    for (let start = 0, digest = await digestAt(0), answer; start < end; start += provenPiece) {
      item.note = `Checking… ${Math.floor((100 * start) / end)}%`;
      [answer, digest] = await Promise.all([
        this.#ask("POST", item.id, { "Upload-Offset": start, "P2PCP-SHA256": digest }),
        digestAt(start + provenPiece),
      ]);
      if (answer.getResponseHeader("P2PCP-Same") !== "true") return false;
    }
    return true;
  }

  #ask(method, id, headers, body, onProgress) {
    headers = { ...commonHeaders(this.batch, this.#existing), ...headers };
    return request(method, `tus/${id}`, { headers, body, signal: this.signal, onProgress });
  }
}

function commonHeaders(batch, existing) {
  return { "Tus-Resumable": "1.0.0", "P2PCP-Batch": batch, "P2PCP-Existing": existing };
}

/** With `goOn`, that is called once a small file needs nothing more but the receiver's flush. */
export function upload(item, batch, signal, goOn) {
  return new Attempt(item, batch, signal, goOn).run();
}

/** Has the receiver remove what has come. */
export async function terminate(item, batch) {
  await request("DELETE", `tus/${item.id}`, { headers: commonHeaders(batch, "different") });
}

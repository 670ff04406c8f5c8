// Lists what is shared. The folder is in the address's fragment, so that the browser's own Back works.
//
// Paths stay percent-encoded, as the receiver gives them, since a name need not be UTF-8.

import * as format from "./format.js";
import { address } from "./link.js";

const rowsAtATime = 200;
const picturePattern = /\.(avif|bmp|gif|jpe?g|png|svg|webp)$/i;
const collator = new Intl.Collator(undefined, { numeric: true });

const element = (id) => document.getElementById(id);
const shared = (path) => address(`shared/${path}`);
let entries = [];
let previewed = null;

export function startBrowsing() {
  element("more").onclick = () => showMore()?.querySelector("a").focus();
  element("previous").onclick = () => turn(-1);
  element("next").onclick = () => turn(1);
  element("preview").onkeydown = ({ key }) => turn({ ArrowLeft: -1, ArrowRight: 1 }[key] ?? 0);
  element("preview-picture").onerror = () => notePreview(false);
  addEventListener("hashchange", () => showFolder().then(() => element("browsing-title").focus()));
  return showFolder();
}

function decode(name) {
  const bytes = Uint8Array.from(name.match(/%[0-9a-f]{2}|./gi), (part) =>
    part.length === 3 ? parseInt(part.slice(1), 16) : part.charCodeAt(0),
  );
  return format.printable(new TextDecoder().decode(bytes));
}

async function list(way) {
  const answer = await fetch(shared(way.join("/")));
  if (!answer.ok || answer.headers.get("Content-Type") !== "application/x-ndjson") throw new Error();
  const lines = (await answer.text()).split("\n").filter(Boolean);
  return lines
    .map((line) => JSON.parse(line))
    .map((entry) => ({ ...entry, name: decode(entry.href), path: [...way, entry.href].join("/") }))
    .sort((a, b) => (b.kind === "folder") - (a.kind === "folder") || collator.compare(a.name, b.name));
}

async function showFolder() {
  const { hash } = location;
  let way = hash.slice(1).split("/").filter((name) => name && !/^(\.|%2e){1,2}$|[?#\\]/i.test(name));
  let [found, note] = [[], ""];
  try {
    found = await list(way);
    // The one folder that is shared needs no tap to be opened.
    if (hash === "" && found.length === 1 && found[0].kind === "folder") found = await list((way = [found[0].href]));
    if (found.length === 0) note = "This folder is empty.";
  } catch {
    note = "This folder cannot be shown. It may be gone, or p2pcp may have been stopped.";
  }
  if (location.hash !== hash) return;
  entries = found;
  element("preview").close();
  element("listing-note").textContent = note;
  element("entries").replaceChildren();
  showMore();
  showWay(way);
  Object.assign(element("zip"), {
    href: shared(`${way.join("/")}?zip`),
    textContent: way.length > 0 ? "This folder as ZIP" : "All as ZIP",
    hidden: found.length === 0 || (found.length === 1 && found[0].kind === "file" && way.length === 0),
  });
}

function showWay(way) {
  const steps = ["All", ...way.map(decode)].map((name, depth) => {
    const step = document.createElement("li");
    const link = step.appendChild(document.createElement("a"));
    Object.assign(link, { href: `#/${way.slice(0, depth).join("/")}`, textContent: name, dir: "auto" });
    if (depth === way.length) link.setAttribute("aria-current", "location");
    return step;
  });
  element("way").replaceChildren(...(way.length > 0 ? steps : []));
}

/** Returns the first new row. */
function showMore() {
  const shown = element("entries").childElementCount;
  const rows = entries.slice(shown, shown + rowsAtATime).map(makeRow);
  element("entries").append(...rows);
  element("more").hidden = shown + rows.length === entries.length;
  return rows[0];
}

function isPicture(entry) {
  return entry.kind === "file" && picturePattern.test(entry.name);
}

function makeRow(entry) {
  const { kind, name, path, size } = entry;
  const row = element("entry-row").content.firstElementChild.cloneNode(true);
  const [main, download] = row.querySelectorAll("a");
  const day = new Date(entry.modified).toLocaleDateString(undefined, { dateStyle: "medium" });
  row.querySelector("use").setAttribute("href", `#${kind}`);
  row.querySelector(".name").textContent = name;
  row.querySelector(".detail").textContent = {
    file: `${format.size(size)} · ${day}`,
    folder: `Folder · ${day}`,
    link: "A link, which comes only in a ZIP",
  }[kind];
  download.hidden = kind === "link";
  download.href = shared(kind === "folder" ? `${path}?zip` : path);
  download.title = `Download ${name}${kind === "folder" ? " as ZIP" : ""}`;
  download.setAttribute("aria-label", download.title);

  if (kind === "folder") main.href = `#/${path}`;
  if (kind === "file") Object.assign(main, { href: download.href, download: "" });
  if (isPicture(entry)) {
    main.setAttribute("aria-haspopup", "dialog");
    main.onclick = (event) => {
      event.preventDefault();
      preview(entry);
      element("preview").showModal();
    };
    showThumbnail(row.querySelector(".icon"), path);
  }
  return row;
}

function showThumbnail(place, path) {
  const icon = place.firstElementChild;
  const picture = Object.assign(new Image(), { alt: "", loading: "lazy", decoding: "async", draggable: false });
  picture.onerror = () => picture.replaceWith(icon);
  picture.src = shared(`${path}?preview=icon`);
  icon.replaceWith(picture);
}

function preview(entry) {
  previewed = entry;
  notePreview(true);
  element("preview-name").textContent = entry.name;
  Object.assign(element("preview-picture"), { src: shared(`${entry.path}?preview`), alt: entry.name });
  element("preview-download").href = shared(entry.path);
  element("previous").hidden = element("next").hidden = entries.filter(isPicture).length < 2;
}

function notePreview(exists) {
  element("preview-picture").hidden = !exists;
  element("no-preview").hidden = exists;
}

function turn(step) {
  const pictures = entries.filter(isPicture);
  if (step !== 0) preview(pictures.at((pictures.indexOf(previewed) + step) % pictures.length));
}

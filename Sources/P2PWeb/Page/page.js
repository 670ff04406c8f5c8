// Shows those parts of the page that this p2pcp offers.

import { startBrowsing } from "./browsing.js";
import { request, shareLinkWithOtherTabs } from "./link.js";
import { startPicking } from "./picking.js";

const element = (id) => document.getElementById(id);

try {
  const about = JSON.parse((await request("GET", "about")).responseText);
  const name = decodeURIComponent(about.name);
  document.title = `${name} · p2pcp`;
  document.body.classList.toggle("both", about.receives && about.shares);
  element("machine").textContent = name;
  element("sending").hidden = !about.receives;
  element("browsing").hidden = !about.shares;
  shareLinkWithOtherTabs();
  if (about.receives) startPicking();
  if (about.shares) await startBrowsing();
} catch {
  element("notice").textContent ||= "p2pcp does not answer. Reload this page, or open its new link.";
}

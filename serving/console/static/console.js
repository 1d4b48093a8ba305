// Ties the page to the service. The address's fragment holds the user and the item, so a view can be shared.

import { NeedsKey, ask, hasKey, keepKey, latestOnly } from "./api.js";
import { byId, fill, having, html } from "./dom.js";
import { experiment, notice } from "./experiment.js";
import { explanation, invitation } from "./explanation.js";
import { lists, markChosen, profile } from "./lists.js";

const LIST_LENGTH = 10;
const POLL_MILLISECONDS = 15_000;
const [askUser, askWhy, askItems] = ["user", "explain", "items"].map(latestOnly);
const main = document.querySelector("main");

let request; // The one whose lists are on the page.
let versions = [];

async function start() {
  const [{ context, links }, users] = await Promise.all([ask("overview"), offerUsers()]);
  byId("unlock").hidden = true;
  main.hidden = false;
  fill(byId("links"), Object.entries({ MLflow: links.mlflow, Prefect: links.prefect }).map(link));
  fill(byId("context"), Object.entries(context).map(contextChoice));
  await Promise.all([followAddress(users[0]), showExperiment()]);
}

function followAddress(otherwise) {
  const given = new URLSearchParams(location.hash.slice(1));
  return showUser(given.get("user") ?? otherwise ?? "", given.get("item"), Number(given.get("version")));
}

async function offerUsers() {
  const users = await ask("users");
  fill(byId("some-users"), users.map((value) => having(html("option"), { value })));
  return users;
}

async function showUser(userId, itemId, version) {
  byId("user").value = userId;
  const chosen = [...byId("context").querySelectorAll("select")].filter((each) => each.value);
  const context = Object.fromEntries(chosen.map((each) => [each.name, each.value]));
  const asked = { user_id: userId, n: LIST_LENGTH, context };
  const view = await askUser(asked);
  [request, versions] = [asked, view.lists];
  fill(byId("profile"), profile(view));
  fill(byId("lists"), lists(view, guarded(chooseItem)));
  fill(byId("explanation"), invitation());
  history.replaceState(null, "", `#${new URLSearchParams({ user: userId })}`);
  const first = itemId ?? view.lists[0].items[0]?.item_id;
  if (first) await showItem(first, version);
}

async function showItem(itemId, wanted) {
  const { version } = versions.find((each) => each.version === wanted) ?? versions[0];
  const found = await askWhy({ ...request, item_id: itemId, version });
  fill(byId("explanation"), explanation(found, versions, guarded(showItem)));
  markChosen(itemId, version);
  history.replaceState(null, "", `#${new URLSearchParams({ user: request.user_id, item: itemId, version })}`);
}

/** On a narrow screen the explanation is below the lists. */
async function chooseItem(itemId, version) {
  await showItem(itemId, version);
  document.querySelector(".verdict").scrollIntoView({ block: "nearest", behavior: "smooth" });
}

async function showExperiment() {
  fill(byId("experiment"), await ask("experiment").then(experiment, (error) => notice(error.message)));
}

/** The lists are asked for again only when the live versions change. */
async function keepUp() {
  const [overview] = await Promise.all([ask("overview"), showExperiment()]);
  if (String(overview.versions) !== String(versions.map((each) => each.version))) await followAddress();
}

async function offerItems() {
  const text = byId("item").value;
  const found = text.trim() ? await askItems({ text }) : [];
  const match = ({ item_id: itemId, title }) => {
    const button = html("button", html("span.title", title ?? itemId), title && html("small", itemId));
    return html("li", having(button, { type: "button", onclick: guarded(() => askWhyNot(itemId)) }));
  };
  if (text === byId("item").value) fill(byId("matches"), found.map(match)).hidden = !found.length;
}

function askWhyNot(itemId) {
  byId("item").value = "";
  byId("matches").hidden = true;
  return showItem(itemId, Number(new URLSearchParams(location.hash.slice(1)).get("version")));
}

/** What was typed is an id if any item has it, and otherwise the first title that matches. */
async function askWhyNotTyped() {
  const text = byId("item").value;
  const [{ fate }, [match]] = await Promise.all([ask("explain", { item_id: text }), ask("items", { text })]);
  return askWhyNot(fate.outcome === "unknown_item" && match ? match.item_id : text);
}

function link([name, href]) {
  if (/^https?:/.test(href)) return having(html("a", name), { href, target: "_blank", rel: "noreferrer" });
  return having(html("span.quiet", name), { title: "There is a link while recfunnel up runs." });
}

function contextChoice([name, values]) {
  const options = ["", ...values].map((value) => having(html("option", value || "not given"), { value }));
  const onchange = guarded(() => showUser(byId("user").value));
  return html("label", name, having(html("select", options), { name, onchange }));
}

/** Shows what went wrong, or asks for the key. */
function guarded(action) {
  return async (...given) => {
    try {
      await action(...given);
      byId("trouble").hidden = true;
    } catch (error) {
      if (error instanceof NeedsKey) askForKey();
      else having(byId("trouble"), { textContent: error.message, hidden: false });
    }
  };
}

function askForKey() {
  main.hidden = true;
  byId("unlock").hidden = false;
  byId("wrong-key").hidden = !hasKey();
  byId("key").select();
}

function onSubmit(id, action) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    guarded(action)();
  });
}

onSubmit("unlock", () => {
  keepKey(byId("key").value);
  return start();
});
onSubmit("pick-user", () => showUser(byId("user").value));
onSubmit("why-not", askWhyNotTyped);
byId("item").oninput = guarded(offerItems);
byId("why-not").onkeydown = (event) => {
  if (event.key === "Escape") byId("matches").hidden = true;
};
byId("another").onclick = guarded(async () => {
  const users = await offerUsers();
  await showUser(users.find((each) => each !== request?.user_id) ?? "");
});
window.onhashchange = guarded(() => followAddress());
setInterval(() => main.hidden || document.hidden || guarded(keepUp)(), POLL_MILLISECONDS);
guarded(start)();

// A user's clicks, and what each live version would recommend to them.

import { capitalised, count, fieldName, having, html, score } from "./dom.js";

const DAY = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });

export function profile(view) {
  const facts = Object.entries(view.profile).map(([field, value]) => [fieldName(field), value]);
  if (view.new_user) facts.unshift(["history", "none: a new visitor"]);
  return facts.map(([name, value]) => html("div", html("dt", name), html("dd", value)));
}

/** `choose` is called with an item's id, and with the version whose list it is in. */
export function lists(view, choose) {
  const past = view.history.map((item) => {
    const when = new Date(item.time * 1000);
    return row(item, null, having(html("span.quiet", DAY.format(when)), { title: when.toLocaleString() }), choose);
  });
  const latest = view.history.length > 1 && `the latest ${view.history.length}`;
  return [
    column("history", ["Past clicks", html("span.quiet", latest)], past, "No clicks yet."),
    view.lists.map((list, index) => recommendations(list, index ? view.lists[0] : null, view.arm, choose)),
  ];
}

export function markChosen(itemId, version) {
  for (const button of document.querySelectorAll("#lists button")) {
    const same = button.dataset.item === itemId;
    button.classList.toggle("same", same);
    button.ariaPressed = same && [String(version), ""].includes(button.dataset.version);
  }
}

function recommendations(list, champion, ownArm, choose) {
  const rows = list.items.map((item, place) => {
    const before = champion?.items.findIndex((other) => other.item_id === item.item_id);
    const end = [html("span", score(item.score)), champion && movement(before, place)];
    return row(item, list.version, end, choose, html("span.place", place + 1));
  });
  const heading = [
    capitalised(list.arm),
    html("span.quiet", `version ${list.version}`),
    ownArm === list.arm && html("span.tag", "their arm"),
  ];
  return column(list.arm, heading, rows, "There is nothing left to recommend.");
}

function movement(before, place) {
  if (before < 0) return having(html("small.fresh", "new"), { title: "Not in the champion’s list" });
  const steps = html("small", `${before > place ? "↑" : "↓"} ${Math.abs(before - place)}`);
  return before !== place && having(steps, { title: `The champion has it in place ${before + 1}` });
}

function column(kind, heading, rows, otherwise) {
  return html(`section.list.${kind}`, html("h2", heading), rows.length ? html("ol", rows) : html("p.quiet", otherwise));
}

function row(item, version, end, choose, start) {
  const details = item.details.flat().map((cell) => (typeof cell === "number" ? count(cell) : cell));
  const name = item.title ?? item.item_id;
  const words = html("span.words", html("span.title", name), html("small", details.join(" · ")));
  const button = html("button", start, words, html("span.end", end));
  Object.assign(button.dataset, { item: item.item_id, version: version ?? "" });
  button.onclick = () => choose(item.item_id, version);
  return html("li", having(button, { title: `${name} (${item.item_id})` }));
}

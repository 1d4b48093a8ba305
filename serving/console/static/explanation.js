// One item's fate in the funnel, and the parts of its score.

import { capitalised, count, fieldName, having, html, score, signed, sized } from "./dom.js";

const PARTS_SHOWN = 6;
const CLICKS_SHOWN = 4;
const STAGES = { recall: "Recall", prerank: "Pre-rank", rank: "Rank", rerank: "Re-rank" };
const OUTCOMES = { cut_by_prerank: "Cut by pre-rank" };

export const invitation = () => html("p.quiet", "Choose an item to see why it is there, or ask why another is not.");

/** `versions` are the live ones, and `choose` switches to another. */
export function explanation(found, versions, choose) {
  const { outcome, reason, stages } = found.fate;
  const verdict = html(outcome === "recommended" ? "strong.raises" : "strong.lowers", `${outcomeName(outcome)}.`);
  return [
    html(
      "div.heading",
      html("h2", found.title ?? found.item_id, " ", found.title && html("span.quiet", found.item_id)),
      versions.length > 1 && html("div.switch", versions.map((each) => versionButton(each, found, choose))),
    ),
    html("p.verdict", verdict, " ", reason),
    found.parts.length > 0 && [html("ol.stages", stages.map(stage)), parts(found), clicks(found), heatMap(found.grid)],
  ];
}

const outcomeName = (outcome) => OUTCOMES[outcome] ?? capitalised(outcome.replaceAll("_", " "));

function versionButton({ arm, version }, found, choose) {
  const properties = { ariaPressed: version === found.model_version, onclick: () => choose(found.item_id, version) };
  return having(html("button", `v${version}`), { ...properties, title: capitalised(arm) });
}

function stage(step) {
  const state = step.passed ? "passed" : step.reached ? "dropped" : "unreached";
  return html(
    `li.${state}`,
    html("span.name", STAGES[step.stage], html("small", step.reached ? state : "not reached")),
    html("span", html("b", step.rank ? count(step.rank) : "–"), html("span.quiet", ` of ${count(step.of)}`)),
    html("small", `score ${score(step.score)}`),
    html("small", `keeps ${count(step.kept)}`),
  );
}

function parts(found) {
  const rest = found.parts.slice(PARTS_SHOWN);
  const named = (field) => {
    const value = field.includes(".") && found.features[field]; // The ids are on the page already.
    return [fieldName(field), value && html("span.quiet", ` ${value}`)];
  };
  const rows = found.parts.slice(0, PARTS_SHOWN).map(({ fields: [first, second], value }) => [
    [named(first), second && [html("span.quiet", " × "), named(second)]],
    value,
  ]);
  if (rest.length) rows.push([html("span.quiet", `${count(rest.length)} smaller parts`), sum(rest)]);
  return [subheading("Parts of the score", `recall’s factorization machine: ${score(found.score)}`), bars(rows, found)];
}

function clicks(found) {
  const rows = found.clicks.slice(0, CLICKS_SHOWN).map((click) => [click.title ?? click.item_id, click.value]);
  return rows.length > 0 && [subheading("Past clicks that count most"), bars(rows, found)];
}

/** All of an explanation's bars have one scale. */
function bars(rows, found) {
  const largest = Math.max(...[found.parts[0].value, sum(found.parts.slice(PARTS_SHOWN))].map(Math.abs), 1e-9);
  const line = ([words, value]) => {
    const label = html("span.title", words);
    const bar = sized(html(`i.${direction(value)}`), Math.min(Math.abs(value) / largest, 1));
    label.title = label.textContent;
    return html("li", label, html("span.track", bar), html("span.end", signed(value)));
  };
  return html("ul.bars", rows.map(line));
}

function heatMap({ rows, columns, cells }) {
  const largest = cells.flat().reduce((most, value) => Math.max(most, Math.abs(value)), 1e-9);
  const cell = (value) => {
    const strength = (Math.abs(value) / largest) ** 0.75;
    const tag = `td.${direction(value)}.${strength > 0.65 ? "strong" : ""}`;
    return value === null ? html("td") : sized(html(tag, signed(value)), strength);
  };
  const table = html(
    "table",
    html("thead", html("tr", html("td"), columns.map((field) => html("th", fieldName(field))))),
    html("tbody", rows.map((field, row) => html("tr", html("th", fieldName(field)), cells[row].map(cell)))),
  );
  return [subheading("Field by field", "the user’s against the item’s"), html("div.heat", table)];
}

const subheading = (title, note) => html("h3", title, html("span.quiet", note));
const direction = (value) => (value < 0 ? "lowers" : "raises");
const sum = (parts) => parts.reduce((total, part) => total + part.value, 0);

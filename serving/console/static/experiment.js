// The experiment's interval over time.

import { capitalised, change, count, html, roundChange, share, svg } from "./dom.js";

const [WIDTH, HEIGHT] = [580, 210];
const [LEFT, RIGHT, TOP, BOTTOM] = [52, WIDTH - 12, 8, HEIGHT - 24];
const ENDINGS = { promoted: "Promoted", rolled_back: "Rolled back", inconclusive: "Inconclusive" };

export function experiment(course) {
  if (!course) return notice("None has run yet. One starts when a new version passes the offline gate.");
  const { look, points, running } = course;
  const pair = html("span.quiet", `version ${course.challenger} against version ${course.champion}`);
  const heading = html("h2", running ? "Experiment" : "Last experiment", pair);
  if (!look) return [heading, html("p.quiet", "The gate has not looked at it yet. To look now, run: recfunnel gate")];

  const state = look.ending
    ? `${ENDINGS[look.ending]}: ${look.reason}.`
    : running
      ? `Day ${look.days.toFixed(1)}. Waiting for ${look.reason}.`
      : `It was stopped on day ${look.days.toFixed(1)}.`;
  const figures = html("div", look.interval && interval(look.interval), html("p.state", state), arms(look));
  return [heading, html("div.course", points.length > 0 && chart(points), figures)];
}

export const notice = (text) => [html("h2", "Experiment"), html("p.quiet", text)];

/** The interval leads, since an early stop overstates the estimate. */
function interval({ low, high }) {
  const range = html(`b.${low > 0 ? "raises" : high < 0 ? "lowers" : ""}`, `${change(low)} to ${change(high)}`);
  return html("p.interval", range, html("small", "the challenger’s change in click rate"));
}

function arms({ users, clicks, impressions }) {
  const row = (name, arm) => {
    const rate = impressions[arm] ? share(clicks[arm] / impressions[arm]) : "–";
    const cells = [count(users[arm]), count(clicks[arm]), rate].map((text) => html("td", text));
    return html("tr", html("th", capitalised(name)), cells);
  };
  const head = html("tr", html("td"), ["users", "clicks", "rate"].map((name) => html("th", name)));
  return html("table", html("thead", head), html("tbody", ["champion", "challenger"].map(row)));
}

function chart(points) {
  const last = points.at(-1);
  const days = ticks(0, Math.max(last.day, 0.5), 8);
  // The first looks can be many times as wide as the last, so they may run off the chart.
  const room = 1.5 * (last.high - last.low);
  const lowest = Math.max(Math.min(...points.map((each) => each.low)), last.low - room);
  const highest = Math.min(Math.max(...points.map((each) => each.high)), last.high + room);
  const lifts = ticks(Math.min(lowest, 0), Math.max(highest, 0), 5);
  const [x, y] = [scale(days, LEFT, RIGHT), scale(lifts, BOTTOM, TOP)];
  const line = (key) => points.map((each) => `${x(each.day)},${y(each[key])}`);
  const label = `The interval is ${change(last.low)} to ${change(last.high)} on day ${last.day.toFixed(1)}.`;
  return svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label },
    lifts.map((lift) => [
      svg("line", { class: lift ? "rule" : "zero", x1: LEFT, x2: RIGHT, y1: y(lift), y2: y(lift) }),
      svg("text", { x: LEFT - 8, y: y(lift) + 4, "text-anchor": "end" }, roundChange(lift)),
    ]),
    days.map((day) => svg("text", { x: x(day), y: HEIGHT - 5, "text-anchor": "middle" }, day ? count(day) : "day 0")),
    svg(
      "svg",
      { y: TOP, height: BOTTOM - TOP, viewBox: `0 ${TOP} ${WIDTH} ${BOTTOM - TOP}` },
      svg("polygon", { class: "band", points: [...line("high"), ...line("low").reverse()].join(" ") }),
      svg("polyline", { class: "estimate", points: line("lift").join(" ") }),
    ),
    svg("line", { class: "estimate", x1: x(last.day), x2: x(last.day), y1: y(last.low), y2: y(last.high) }),
    svg("circle", { cx: x(last.day), cy: y(last.lift), r: 3.5 }),
  );
}

/** Round numbers that cover the range, in about `most` steps. */
function ticks(low, high, most) {
  const rough = (high - low || 1) / most;
  const step = [1, 2, 5, 10].map((each) => each * 10 ** Math.floor(Math.log10(rough))).find((each) => each >= rough);
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
}

const scale = (marks, from, to) => (value) => from + ((value - marks[0]) / (marks.at(-1) - marks[0])) * (to - from);

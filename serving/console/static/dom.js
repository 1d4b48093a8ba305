// Builds the page from nodes. A string is only ever text, so no title or id can become markup.

export const byId = (id) => document.getElementById(id);

/** `tag` may carry classes, as in "p.quiet". Children that are false or null are left out. */
export function html(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes.filter(Boolean));
  return fill(element, ...children);
}

export function svg(name, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const having = (element, properties) => Object.assign(element, properties);

/** Sets a CSS variable, which the page's policy allows where it forbids a style attribute. */
export function sized(element, size) {
  element.style.setProperty("--size", size);
  return element;
}

const format = (options) => {
  const formatter = new Intl.NumberFormat("en", options);
  return (value) => formatter.format(value).replace("-", "−");
};
const places = (digits) => ({ minimumFractionDigits: digits, maximumFractionDigits: digits });

export const count = format({ maximumFractionDigits: 2 });
export const score = format({ ...places(2), signDisplay: "negative" });
export const signed = format({ ...places(2), signDisplay: "exceptZero" });
export const share = format({ ...places(1), style: "percent" });
export const change = format({ ...places(1), style: "percent", signDisplay: "exceptZero" });
export const roundChange = format({ maximumFractionDigits: 1, style: "percent", signDisplay: "exceptZero" });
export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

const FIELD_NAMES = new Map([
  ["user_id", "user id"],
  ["item_id", "item id"],
  ["history.items", "past clicks"],
  ["history.clicks", "click count"],
  ["history.gap", "last click"],
  ["trend", "trend"],
]);

export const fieldName = (field) => FIELD_NAMES.get(field) ?? field.replace(/^(user|item|context)\./, "");

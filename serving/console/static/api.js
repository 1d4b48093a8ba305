// Calls the service, with the key if it wants one.

const KEY = "recfunnel key";

export class NeedsKey extends Error {}

export const hasKey = () => sessionStorage.getItem(KEY) !== null;

/** A header holds bytes, one to a character. */
export const keepKey = (key) => sessionStorage.setItem(KEY, String.fromCharCode(...new TextEncoder().encode(key)));

export async function ask(route, body) {
  const response = await fetch(`console/api/${route}`, {
    method: body ? "POST" : "GET",
    body: JSON.stringify(body),
    headers: hasKey() ? { Authorization: `Bearer ${sessionStorage.getItem(KEY)}` } : {},
    cache: "no-store",
  }).catch(() => {
    throw new Error("The service does not answer.");
  });
  if (response.status === 401) throw new NeedsKey();
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => null);
  throw new Error(refusal?.error ?? `The service failed with status ${response.status}. Its log says why.`);
}

/** Like `ask`, but an answer that a later question has overtaken never arrives. */
export function latestOnly(route) {
  let latest;
  return async (body) => {
    const mine = (latest = ask(route, body));
    const answer = await mine;
    return mine === latest ? answer : new Promise(() => {});
  };
}

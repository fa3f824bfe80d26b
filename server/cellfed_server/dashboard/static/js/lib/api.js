// Ask the server, and make addresses.

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export class Unreachable extends Error {}

const TIMEOUT_MS = 15000;

/** A list becomes a repeated key. */
export function address(path, parameters = {}) {
  const pairs = Object.entries(parameters).flatMap(([key, value]) => [value].flat().map((one) => [key, one]));
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}

export async function get(name, parameters) {
  let response, body;
  try {
    response = await fetch(address(`api/${name}`, parameters), { signal: AbortSignal.timeout(TIMEOUT_MS) });
    body = await response.text();
  } catch (error) {
    throw new Unreachable(error.message);
  }
  if (!response.ok) throw new Refusal(response.status, body);
  return JSON.parse(body);
}

/** For a panel that can fail alone: a refusal comes back as `{ problem }`. */
export async function tryGet(name, parameters) {
  try {
    return { value: await get(name, parameters) };
  } catch (error) {
    return { problem: error instanceof Refusal ? error.message : "The server did not answer.", error };
  }
}

/** Run `work` one at a time. Calls made meanwhile become one more run. */
export function coalesced(work) {
  let isBusy = false;
  let isWanted = false;
  return async () => {
    isWanted = true;
    if (isBusy) return;
    isBusy = true;
    try {
      while (isWanted) {
        isWanted = false;
        await work();
      }
    } finally {
      isBusy = false;
    }
  };
}

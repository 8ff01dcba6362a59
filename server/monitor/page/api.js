// Asks the gateway for data. The token stays in this variable, and leaves it only in a header.

const PATIENCE_MS = 10000;

let token = "";

export const hasToken = () => token !== "";

export function setToken(value) {
  token = value;
}

// The gateway has answered with an error.
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// It has not answered.
export class Silence extends Error {}

export async function get(name, parameters = {}) {
  const address = `api/${name}?${new URLSearchParams(parameters)}`;
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  let response, text;
  try {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    response = await fetch(address, { headers, signal, redirect: "error" });
    text = await response.text();
  } catch {
    throw new Silence();
  }
  if (!response.ok) throw new Refusal(response.status, text.trim());
  return JSON.parse(text);
}

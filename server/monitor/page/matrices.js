// The named matrices, a page at a time, oldest first.
import { byId, html, show, table, userText } from "./dom.js";
import { count, duration, enumName, secondsOf } from "./format.js";

let pageTokens = []; // of the pages up to the one that is shown
let nextToken = "";

export const pageToken = () => pageTokens.at(-1) ?? "0";

export function onPageTurn(refresh) {
  byId("older").addEventListener("click", () => {
    if (pageTokens.pop()) refresh();
  });
  byId("newer").addEventListener("click", () => {
    if (!nextToken || nextToken === pageToken()) return;
    pageTokens.push(nextToken);
    refresh();
  });
}

function shape({ spec, vector }) {
  return vector ? count(spec.rows * spec.cols) : `${count(spec.rows)} × ${count(spec.cols)}`;
}

function lifetime(matrix, now) {
  const state = enumName(matrix.state);
  if (state !== "ready") return html("span", { class: `badge ${state}` }, state);
  if (matrix.expire_time) return `for ${duration(Math.round(secondsOf(matrix.expire_time) - now))}`;
  return matrix.scratch ? "in memory" : "on disk";
}

export function showMatrices(named, now) {
  if (!named) pageTokens = [];
  nextToken = named?.next_page_token;
  byId("pages").hidden = pageTokens.length === 0 && !nextToken;
  // A disabled button would lose the focus.
  byId("older").ariaDisabled = pageTokens.length === 0;
  byId("newer").ariaDisabled = !nextToken;
  const columns = [
    { title: "Name", style: "wide", cell: (matrix) => userText(matrix.name) },
    { title: "Shape", style: "number", cell: shape },
    { title: "Type", cell: (matrix) => enumName(matrix.spec.type) },
    { title: "Kept", cell: (matrix) => lifetime(matrix, now) },
  ];
  const whenEmpty = pageTokens.length > 0 ? "There are no more." : "No matrix has a name.";
  show("matrices", table(columns, named?.matrices ?? [], whenEmpty));
}

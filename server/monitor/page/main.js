// Polls the gateway, asks for a token when it wants one, and hands the answers to the views.
import { Refusal, Silence, get, hasToken, setToken } from "./api.js";
import { hideChosenJob, showChosenJob } from "./chosen_job.js";
import { byId, show } from "./dom.js";
import { showJobs } from "./jobs.js";
import { onPageTurn, pageToken, showMatrices } from "./matrices.js";
import { notice, poolNotices, showPool, showState } from "./pool.js";
import { showRates } from "./rates.js";

const POLL_MS = 1000;
const UNAUTHORIZED = 401;

let paused = false;
let refreshing = Promise.resolve();

function showOverview(overview, now) {
  for (const part of document.querySelectorAll("[data-private]")) part.hidden = !overview;
  byId("sign-out").hidden = !overview?.user;
  show("sign-out", overview?.user && `Sign out ${overview.user}`);
  // A job keeps the focus as it moves through the lists.
  const focused = document.activeElement?.id;
  showJobs(overview, now);
  if (focused) byId(focused)?.focus({ preventScroll: true });
  showMatrices(overview?.named, now);
  if (!overview) hideChosenJob();
}

function askForToken(asking, refusal) {
  if (hasToken()) show("token-error", asking && `Refused: ${refusal.message}.`);
  if (asking) setToken("");
  const opened = asking && byId("sign-in").hidden;
  byId("sign-in").hidden = !asking;
  if (opened) byId("token").focus();
}

async function update() {
  const totals = await get("totals");
  const now = totals.unix_milliseconds / 1000;
  let overview = null;
  let refusal = null;
  try {
    overview = await get("overview", { matrices_after: pageToken() });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    refusal = error;
  }
  const needsToken = refusal?.status === UNAUTHORIZED;
  askForToken(needsToken, refusal);
  show(
    "notices",
    refusal && !needsToken && notice("Totals only:", `${refusal.message}.`),
    overview && poolNotices(overview.pool),
  );
  showPool(totals, overview);
  showRates(totals);
  showOverview(overview, now);
  if (overview) await showChosenJob(now);
}

function showFailure(error) {
  showState("unreachable");
  show("notices", notice("No answer from the service.", "This is what it said last."));
  if (!(error instanceof Silence || error instanceof Refusal)) reportError(error);
}

// One update runs at a time, so that a late answer never covers a newer one or another user's.
function refresh(change = () => {}) {
  refreshing = refreshing.then(change).then(update).catch(showFailure);
  return refreshing;
}

async function poll() {
  if (!paused && !document.hidden) await refresh();
  setTimeout(poll, POLL_MS);
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const token = byId("token").value.trim();
  byId("token").value = "";
  refresh(() => setToken(token));
});
byId("sign-out").addEventListener("click", () =>
  refresh(() => {
    setToken("");
    showOverview(null);
  }),
);
byId("pause").addEventListener("click", () => {
  paused = !paused;
  show("pause", paused ? "Resume" : "Pause");
});
addEventListener("hashchange", () => refresh());
onPageTurn(refresh);
poll();

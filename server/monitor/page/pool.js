// The pool: its state, what is wrong with it, and its ranks. `overview` is null for a viewer who
// may see only the totals.
import { bar, html, muted, show, table, userText } from "./dom.js";
import { bytes, count, enumName } from "./format.js";

export function showState(state) {
  show("state", html("span", { class: `badge ${state}` }, state));
}

export function notice(title, text) {
  return html("p", { class: "notice" }, html("strong", {}, title), " ", html("bdi", {}, text));
}

export function poolNotices(pool) {
  const failures = pool.failed_starts > 0 ? `Failed starts: ${count(pool.failed_starts)}. ` : "";
  return [
    ...pool.warnings.map((warning) => notice("Warning:", warning)),
    pool.last_failure && notice(`${failures}Last failure:`, pool.last_failure),
  ];
}

function showFacts(totals, overview) {
  const pool = overview?.pool;
  const facts = [
    ["version", totals.version],
    pool?.grid_rows > 0 && ["grid", `${pool.grid_rows}×${pool.grid_cols}`],
    pool?.communicator && ["over", pool.communicator.toUpperCase()],
    ["sessions", count(totals.sessions)],
    ["jobs", count(totals.jobs_running + totals.jobs_queued)],
    ["succeeded", count(totals.jobs_succeeded)],
    ["failed", count(totals.jobs_failed)],
    totals.restarts > 0 && ["restarts", count(totals.restarts)],
  ];
  const item = ([name, value]) => html("li", {}, muted(name), " ", value);
  show("facts", facts.filter(Boolean).map(item));
}

function showRanks(totals, overview) {
  const columns = [
    { title: "Rank", cell: (rank) => rank.rank },
    overview && { title: "Host", cell: (rank) => userText(rank.host) },
    overview && {
      title: "Device",
      cell: (rank) => html("span", { title: rank.device_name }, rank.device),
    },
    {
      title: "Memory",
      style: "wide",
      cell: (rank) => bar(rank.memory_used_bytes / (Number(rank.memory_limit_bytes) || 1), "In use"),
    },
    { title: "In use", style: "number", cell: (rank) => bytes(rank.memory_used_bytes) },
    { title: "Limit", style: "number", cell: (rank) => bytes(rank.memory_limit_bytes) },
  ];
  const { ranks } = overview?.pool ?? totals;
  show("ranks", table(columns.filter(Boolean), ranks, "The ranks have not joined."));
  const quota = overview?.quota_bytes;
  show(
    "ranks-note",
    quota && `you hold ${bytes(overview.pool.reserved_bytes_per_rank)} of ${bytes(quota)} on each`,
  );
}

export function showPool(totals, overview) {
  const withoutOverview = totals.ready ? "ready" : "unavailable";
  showState(overview ? enumName(overview.pool.state) : withoutOverview);
  showFacts(totals, overview);
  showRanks(totals, overview);
}

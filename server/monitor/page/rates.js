// Turns the service's counters into rates, and draws those of the last minutes.
import { html, muted, show, svg } from "./dom.js";
import { byteRate, flopRate, percent } from "./format.js";

const SHOWN_SECONDS = 120;
const MEAN_SECONDS = 30;
const CHARTS = [
  { counter: "flops", title: "Arithmetic", format: flopRate, perStep: true },
  { counter: "step_seconds", title: "Busy", format: percent, perStep: true, limit: 1 },
  { counter: "bytes_between_ranks", title: "Between ranks", format: byteRate, perStep: true },
  { counter: "bytes_with_clients", title: "With clients", format: byteRate },
];

let previous = null;
// Each has a `start`, an `end`, and the rate of each counter between them. It is `unknown` if one
// step ran through all of it.
let intervals = [];

// A step is counted when it ends, so its work is spread back over the time that it took.
function addInterval(totals) {
  const [start, end] = [previous.unix_milliseconds / 1000, totals.unix_milliseconds / 1000];
  const growth = (counter) => totals[counter] - previous[counter];
  const restarted = end <= start || CHARTS.some(({ counter }) => growth(counter) < 0);
  intervals = intervals.filter((interval) => !restarted && interval.end > end - SHOWN_SECONDS);
  if (restarted) return;
  const unknown = totals.ready && totals.jobs_running > 0 && growth("steps") === 0;
  const rates = Object.fromEntries(CHARTS.map(({ counter }) => [counter, 0]));
  intervals.push({ start, end, unknown, ...rates });
  for (const { counter, perStep } of CHARTS) {
    const seconds = Math.max(end - start, perStep ? growth("step_seconds") : 0);
    for (const interval of intervals) {
      const overlap = Math.max(0, interval.end - Math.max(interval.start, end - seconds));
      interval[counter] += (growth(counter) / seconds) * (overlap / (interval.end - interval.start));
    }
  }
}

function chart({ counter, title, format, perStep, limit = Infinity }) {
  // During a long step the chart waits, or it would show a busy pool as idle.
  const last = intervals.findLastIndex(({ unknown }) => !perStep || !unknown);
  const known = intervals.slice(0, last + 1);
  const now = known.at(-1)?.end;
  const rate = (interval) => Math.min(interval[counter], limit);
  const peak = Math.max(0, ...known.map(rate));
  const recent = known.filter(({ end }) => end > now - MEAN_SECONDS);
  const mean = recent.reduce(
    (sum, each) => sum + (each[counter] * (each.end - each.start)) / (now - recent[0].start),
    0,
  );
  // The chart fills its width from the first moments on.
  const from = Math.max(known[0]?.end, now - SHOWN_SECONDS);
  const top = Number.isFinite(limit) ? limit : peak || 1;
  const x = (each) => (100 * (each.end - from)) / (now - from || 1);
  const line = known.map((each) => `${x(each)},${39 - (37 * rate(each)) / top}`).join(" ");
  return html(
    "div",
    { class: "card" },
    html("div", { class: "title" }, html("h2", {}, title), muted(`peak ${format(peak)}`)),
    html(
      "strong",
      { title: `The mean of the last ${MEAN_SECONDS} s` },
      recent.length > 0 ? format(Math.min(mean, limit)) : "…",
    ),
    svg(
      "svg",
      { viewBox: "0 0 100 40", preserveAspectRatio: "none", "aria-hidden": true },
      known.length > 1 && [
        svg("polygon", { points: `0,40 ${line} 100,40` }),
        svg("polyline", { points: line }),
      ],
    ),
  );
}

export function showRates(totals) {
  if (previous) addInterval(totals);
  previous = totals;
  show("rates", CHARTS.map(chart));
}

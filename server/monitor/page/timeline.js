// Draws a trace: a track for each rank, with its steps above and their phases below.
import { html, muted, svg } from "./dom.js";
import { duration } from "./format.js";

const PHASES = ["compute", "communication", "transfer"];
const TICKS = 5;

function mark(span, start, seconds, stepLink) {
  const place = {
    x: `${(100 * (span.start_seconds - start)) / seconds}%`,
    width: `${(100 * span.seconds) / seconds}%`,
  };
  const tip = svg("title", {}, `Step ${span.step}: ${span.name}, ${duration(span.seconds)}`);
  if (PHASES.includes(span.name)) {
    return svg("rect", { ...place, y: 19, height: 9, class: span.name }, tip);
  }
  // The table of steps has the same links, for the keyboard.
  return svg(
    "a",
    { href: stepLink(span.step), tabindex: -1, class: "step" },
    tip,
    svg("rect", { ...place, height: 18 }),
    span.seconds > seconds / 25 &&
      svg("svg", { ...place, height: 18 }, svg("text", { x: 5, y: 13 }, span.name)),
  );
}

// With a `step`, it draws only that one. `stepLink` gives the address that does so.
export function timeline(trace, step, stepLink) {
  const spans = trace.spans.filter((span) => step === null || span.step === step);
  if (spans.length === 0) {
    const cause = trace.truncated ? "Its timeline was not kept." : "No step has ended.";
    return html("p", { class: "empty" }, cause);
  }
  const start = Math.min(...spans.map((span) => span.start_seconds));
  const seconds = Math.max(...spans.map((span) => span.start_seconds + span.seconds)) - start || 1;
  const tracks = [...Map.groupBy(spans, (span) => span.rank)].sort(([a], [b]) => a - b);
  const track = ([rank, own]) => [
    muted(`Rank ${rank}`),
    svg(
      "svg",
      { class: "track", role: "img", "aria-label": `The steps of rank ${rank}` },
      own.map((span) => mark(span, start, seconds, stepLink)),
    ),
  ];
  const tick = (_, i) => muted(duration((seconds * i) / (TICKS - 1)));
  return [
    html("div", { class: "tracks scroll" }, tracks.flatMap(track)),
    html("div", { class: "axis" }, Array.from({ length: TICKS }, tick)),
    html(
      "div",
      { class: "legend" },
      PHASES.map((phase) => html("span", { class: phase }, phase)),
      trace.truncated && muted("Some spans are left out."),
      step !== null && html("a", { href: stepLink(null) }, `Step ${step} alone. Show all steps`),
    ),
  ];
}

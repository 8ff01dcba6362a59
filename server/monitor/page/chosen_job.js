// The job that the address names, as in #job=ID&step=3, with its timeline and steps.
import { Refusal, get } from "./api.js";
import { byId, html, muted, show, table, userText } from "./dom.js";
import { bytes, count, duration, flopRate } from "./format.js";
import { runTime, stateBadge, waitTime } from "./jobs.js";
import { timeline } from "./timeline.js";

// A job of many steps costs the service more to describe, so it is asked for less often.
const SECONDS_PER_STEP = 0.001;

let loaded = null; // a job, its trace, and when they came
let drawn = null; // the step that the timeline shows of them

function choice() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const digits = (name) => fields.get(name)?.match(/^\d{1,20}$/)?.[0] ?? null;
  return { id: digits("job"), step: digits("step") && Number(digits("step")) };
}

function showSummary(job, now) {
  const fact = (name, value) => html("li", {}, muted(name), " ", value);
  show(
    "job-summary",
    html(
      "ul",
      {},
      html("li", {}, stateBadge(job)),
      fact("waited", waitTime(job, now)),
      fact("ran", runTime(job, now)),
      fact("steps", count(job.step_count)),
      job.request_id && fact("request", userText(job.request_id)),
    ),
    job.error && html("p", { class: "bad" }, html("bdi", {}, job.error.message)),
  );
}

function showSteps({ job, trace }, step) {
  const link = (index) => `#job=${job.id}${index === null ? "" : `&step=${index}`}`;
  const reported = (title, cell) => ({
    title,
    style: "number",
    cell: ({ report }) => (report ? cell(report) : "–"),
  });
  const columns = [
    {
      title: "Step",
      cell: ({ index, plan }) =>
        html(
          "a",
          { href: link(index), "aria-current": index === step },
          `${index} ${plan?.operation ?? ""}`,
        ),
    },
    {
      title: "Algorithm",
      style: "wide",
      cell: ({ plan, report, error }) => userText(error?.message ?? (report ?? plan).algorithm),
    },
    reported("Time", (report) => duration(report.seconds)),
    reported("Communication", (report) => duration(report.communication_seconds)),
    reported("Rate", (report) => flopRate(report.flops_per_second)),
    reported("Moved", (report) => bytes(report.bytes_moved)),
    reported("Peak memory", (report) => bytes(report.peak_memory_bytes)),
  ];
  const rows = job.steps.map((each, index) => ({ ...each, index }));
  const more = job.step_count - rows.length;
  show("timeline", timeline(trace, step, link));
  show(
    "steps",
    table(columns, rows, "It has no steps."),
    more > 0 && html("p", { class: "empty" }, `and ${count(more)} more`),
  );
}

function clear(...summary) {
  loaded = null;
  show("job-summary", ...summary);
  show("timeline");
  show("steps");
}

export function hideChosenJob() {
  byId("job").hidden = true;
  clear();
}

// The trace grows only when a step ends.
async function load(id, known, now) {
  const job = await get("job", { id });
  const allSteps = job.steps.length === job.step_count;
  const unchanged = allSteps && JSON.stringify(known?.job.steps) === JSON.stringify(job.steps);
  return { job, now, trace: unchanged ? known.trace : await get("trace", { id }) };
}

export async function showChosenJob(now) {
  const { id, step } = choice();
  if (id === null) return hideChosenJob();
  const known = loaded?.job.id === id ? loaded : null;
  const current = known?.job.done || now - known?.now < known?.job.step_count * SECONDS_PER_STEP;
  try {
    if (!current) loaded = await load(id, known, now);
    showSummary(loaded.job, now);
    if (loaded.trace !== known?.trace || step !== drawn) showSteps(loaded, step);
    drawn = step;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    clear(html("p", { class: "empty" }, error.message));
  }
  const title = byId("job-title");
  const opened = byId("job").hidden || title.textContent !== `Job ${id}`;
  show("job-title", "Job ", html("span", { class: "id" }, id));
  byId("job").hidden = false;
  if (opened) title.focus();
}

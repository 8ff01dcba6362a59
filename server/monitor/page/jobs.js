// The lists of jobs. `now` is the service's time in seconds, since the browser's clock may differ.
import { bar, html, muted, show, table, userText } from "./dom.js";
import { count, duration, enumName, percent, secondsOf } from "./format.js";

export function stateBadge(job) {
  const state = enumName(job.state);
  return html("span", { class: `badge ${state}`, title: job.error?.message }, state);
}

export function waitTime(job, now) {
  const end = job.start_time ?? job.end_time;
  return duration((end ? secondsOf(end) : now) - secondsOf(job.create_time));
}

export function runTime(job, now) {
  if (!job.start_time) return "–";
  return duration((job.end_time ? secondsOf(job.end_time) : now) - secondsOf(job.start_time));
}

const ID = {
  title: "Job",
  cell: (job) => html("a", { id: `job-${job.id}`, class: "id", href: `#job=${job.id}` }, job.id),
};
const OPERATIONS = {
  title: "Operations",
  style: "wide",
  cell: (job) => userText(job.operations.join(", ")),
};

export function showJobs(overview, now) {
  const jobs = overview?.jobs ?? [];
  const queued = (job) => enumName(job.state) === "queued";
  const [running, waiting] = [jobs.filter((job) => !job.done && !queued(job)), jobs.filter(queued)];
  running.sort((a, b) => (BigInt(a.id) < BigInt(b.id) ? -1 : 1));
  const total = overview?.jobs_queued ?? 0;
  const shown = (list, all) =>
    all > list.length ? `${list.length} of ${count(all)}` : all > 0 && count(all);
  show("running-count", overview && shown(running, overview.pool.active_jobs - total));
  show("queue-count", shown(waiting, total));

  const ran = { title: "Ran", style: "number", cell: (job) => runTime(job, now) };
  const waited = { title: "Waited", style: "number", cell: (job) => waitTime(job, now) };
  const stage = { title: "Stage", cell: (job) => (job.start_time ? job.stage : muted("next")) };
  const progress = {
    title: "Progress",
    style: "progress",
    cell: (job) => [bar(job.progress, "Progress"), percent(job.progress)],
  };
  const place = { title: "Place", style: "number", cell: (job) => count(job.queue_position) };
  const outcome = { title: "Outcome", cell: stateBadge };
  const ago = {
    title: "Ended",
    style: "number",
    cell: (job) => `${duration(Math.round(now - secondsOf(job.end_time)))} ago`,
  };
  const ended = jobs.filter((job) => job.done);
  show("running", table([ID, OPERATIONS, stage, progress, ran], running, "No job is running."));
  show("queue", table([ID, OPERATIONS, place, waited], waiting, "No job is waiting."));
  show("ended", table([ID, OPERATIONS, outcome, ran, ago], ended, "No job has ended yet."));
}

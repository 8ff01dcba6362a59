// Numbers and names as people read them.

const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

function scaled(value, base, units) {
  let power = 0;
  for (; value >= 999.5 && power < units.length - 1; power++) value /= base;
  return `${threeDigits.format(value)} ${units[power]}`;
}

export const count = (value) => Number(value).toLocaleString("en");
export const percent = (share) => `${Math.round(100 * share)}%`;
export const bytes = (value) => scaled(Number(value), 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
export const byteRate = (value) => scaled(value, 1000, ["B/s", "kB/s", "MB/s", "GB/s", "TB/s"]);

export function flopRate(value) {
  return scaled(value, 1000, ["flop/s", "kflop/s", "Mflop/s", "Gflop/s", "Tflop/s", "Pflop/s"]);
}

export function duration(seconds) {
  if (seconds <= 0) return "0 s";
  if (seconds < 100) return scaled(seconds * 1e6, 1000, ["µs", "ms", "s"]);
  if (seconds < 6000) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172800) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86400)} days`;
}

// A timestamp in seconds. `Date` alone would drop all below a millisecond.
export function secondsOf(timestamp) {
  const [whole, fraction = "0"] = timestamp.replace("Z", "").split(".");
  return Date.parse(`${whole}Z`) / 1000 + Number(`0.${fraction}`);
}

// "JOB_STATE_QUEUED" gives "queued".
export const enumName = (name) => name.split("_").at(-1).toLowerCase();

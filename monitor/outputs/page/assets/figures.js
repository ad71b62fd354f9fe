// Rates from counts, and how numbers and times are written.

const Z_95 = 1.959963984540054;
const UNDEFINED = "–";
const KINDS = ["tp", "fp", "fn", "tn"];
const NAMES = { recall: "Recall", precision: "Precision", specificity: "Specificity", f1: "F1" };
const TITLES = { ...NAMES, accuracy: "Accuracy", macro_recall: "Macro recall" };

const countsOf = (values) => Object.fromEntries(KINDS.map((kind, at) => [kind, values[at]]));
const totalOf = ({ tp, fp, fn, tn }) => tp + fp + fn + tn;

function wilson(hits, cases) {
  const square = Z_95 ** 2;
  const middle = (hits + square / 2) / (cases + square);
  const half = (Z_95 * Math.sqrt((hits * (cases - hits)) / cases + square / 4)) / (cases + square);
  return [hits ? middle - half : 0, hits < cases ? middle + half : 1];
}

/** The counts with their rates and intervals, in the shape that the monitor gives a class. */
function withRates({ tp, fp, fn, tn }) {
  const figures = { tp, fp, fn, tn, intervals: {} };
  const shares = { recall: [tp, fn], precision: [tp, fp], specificity: [tn, fp], f1: [tp, fp + fn] };
  for (const [name, [hits, misses]] of Object.entries(shares)) {
    const cases = hits + misses;
    const rate = name === "f1" ? (share) => (2 * share) / (1 + share) : (share) => share;
    figures[name] = cases ? rate(hits / cases) : null;
    figures.intervals[name] = cases ? wilson(hits, cases).map(rate) : null;
  }
  return figures;
}

const count = (number) => (number == null ? UNDEFINED : (Math.round(number) || 0).toLocaleString("en-US"));
/** A sum of weights or of costs, which can be of any size. */
const amount = (number) =>
  number == null || number >= 1000 ? count(number) : number.toLocaleString("en-US", { maximumSignificantDigits: 4 });
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const decimal = (value) => (value == null ? UNDEFINED : value.toFixed(3));

/** With more digits where one would round a few errors away to 0% or 100%. */
function percent(share) {
  if (share == null) return UNDEFINED;
  const gap = 100 * Math.min(share, 1 - share);
  return `${(100 * share).toFixed(gap > 0 && gap < 0.1 ? Math.ceil(-Math.log10(gap)) : 1)}%`;
}

function interval(figures, metric, write = percent) {
  const bounds = figures.intervals?.[metric];
  if (!bounds) return "";
  const isNarrow = write === percent && percent(bounds[0]) === percent(bounds[1]) && bounds[0] > 0.001 && bounds[1] < 0.999;
  const [low, high] = bounds.map(isNarrow ? (share) => `${(100 * share).toFixed(2)}%` : write);
  return `${low.replace("%", "")}–${high}`;
}

/** A value, followed by its interval in small type. */
const estimate = (figures, metric, write = percent) => [
  el("span", { "data-metric": metric }, write(figures[metric])),
  el("small", { title: "95% interval" }, interval(figures, metric, write)),
];

function duration(seconds) {
  const units = [["years", 31557600], ["days", 86400], ["h", 3600], ["min", 60]];
  const [unit, length] = units.find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
  return `${count(Math.round(Math.max(seconds, 0) / length))} ${unit}`;
}

/** Moments are microseconds; in a report without timestamps, row numbers. All are shown in the monitor's zone. */
const clocks = new Map();
function local({ zone }, moment) {
  if (!clocks.has(zone)) clocks.set(zone, new Intl.DateTimeFormat("sv-SE", { timeZone: zone, dateStyle: "short", timeStyle: "medium" }));
  return clocks.get(zone).format(moment / 1000);
}
const momentOf = (iso) => 1000 * Date.parse(iso);
const isoOf = (moment) => new Date(moment / 1000).toISOString();
const plainTime = (data, moment) => local(data, moment).replace(/:00$/, "").replace(" 00:00", (end, at, all) => (all.length === 16 ? "" : end));
const when = (data, moment) => (data.timed ? `${plainTime(data, moment)} ${data.zone}` : `row ${count(moment)}`);

/** An end on the same day is only its time. Past an hour there are no seconds. */
function between(data, since, until) {
  if (!data.timed) return `rows ${count(since)} to ${count(until)}`;
  const hasSeconds = until - since <= 36e8 && [since, until].some((moment) => moment % 6e7 >= 1e6);
  const [from, to] = [since, until].map((moment) => (hasSeconds ? local(data, moment) : plainTime(data, moment - (moment % 6e7))));
  if (from === to) return `${from} ${data.zone}`;
  return `${from} to ${from.length > 10 && to.startsWith(from.slice(0, 11)) ? to.slice(11) : to} ${data.zone}`;
}

const ago = (data, moment) =>
  data.backtest ? when(data, moment) : `${duration((data.now - moment) / 1e6)} ago`;

function windowName({ name, count: events, duration: length }) {
  if (name === "range") return "A range of time";
  return events ? `Last ${counted(events, "event")}` : length ? `Last ${name}` : "All time";
}

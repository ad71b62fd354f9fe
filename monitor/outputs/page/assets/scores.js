// A histogram of scores: exact counts at a threshold, and axes on which it can be read.

const BARS = 50;

/** How many of the sorted values are below `limit`. */
function below(values, limit) {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] < limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The number with the fewest digits for which `fits` holds, near `value`. */
function plainest(value, fits) {
  if (fits(0)) return 0;
  for (let digits = 1; digits < 17; digits++) {
    const rounded = Number(value.toPrecision(digits));
    if (fits(rounded)) return rounded;
  }
  return value;
}

class Scores {
  constructor(bins) {
    this.bins = bins;
    this.size = bins.low.length;
    const fromTop = (counts) => {
      const sums = new Array(this.size + 1).fill(0);
      for (let at = this.size - 1; at >= 0; at--) sums[at] = sums[at + 1] + counts[at];
      return sums;
    };
    // tp[k] and fp[k] are the counts when bin k and all above it are flagged.
    [this.tp, this.fp] = [fromTop(bins.positives), fromTop(bins.negatives)];
    [this.positives, this.negatives] = [this.tp[0], this.fp[0]];
  }

  /** A threshold inside a bin of several scores moves down to that bin's lowest. */
  exact(threshold) {
    const bin = below(this.bins.high, threshold);
    return this.bins.low[bin] < threshold ? this.flagging(bin) : threshold;
  }

  /** A plain threshold that flags this bin and those above it. */
  flagging(bin) {
    const { low, high } = this.bins;
    if (bin >= this.size) return plainest(high.at(-1) + (Math.abs(high.at(-1)) || 1) / 1000, (t) => t > high.at(-1));
    if (bin <= 0) return plainest(low[0] - Math.abs(low[0]) / 100, (t) => t <= low[0] && t >= low[0] - Math.abs(low[0]) / 5);
    return plainest(high[bin - 1] / 2 + low[bin] / 2, (t) => t > high[bin - 1] && t <= low[bin]);
  }

  /** A threshold with the same counts, and with few digits if that can be. */
  plain(threshold) {
    return Number(threshold.toPrecision(6)) === threshold ? threshold : this.flagging(below(this.bins.high, threshold));
  }

  countsAt(threshold) {
    const bin = below(this.bins.high, threshold);
    const [tp, fp] = [this.tp[bin], this.fp[bin]];
    return { tp, fp, fn: this.positives - tp, tn: this.negatives - fp };
  }

  /** The configured threshold if it explains the predictions; else one that flags as many. */
  resting(configured, { tp, fp }, isEstimated) {
    const flagged = (bin) => this.tp[bin] + this.fp[bin];
    // Weights are summed in another order, and an estimated curve is smoothed so that it never falls.
    const slack = 1e-9 * flagged(0) + (isEstimated ? 0.01 * (tp + fp) : 0);
    const [least, most] = [tp + fp - slack, tp + fp + slack];
    const explains = (t) => flagged(below(this.bins.low, t)) <= most && least <= flagged(below(this.bins.high, t));
    if (configured != null && explains(configured)) return { threshold: configured, isKnown: true };
    return { threshold: this.flagging(this.tp.findIndex((_, bin) => flagged(bin) <= most)), isKnown: false };
  }

  /** Each axis maps scores to places from 0 to 1 and back. */
  axes() {
    const [lowest, highest] = [this.bins.low[0], this.bins.high.at(-1)];
    const isShare = lowest >= 0 && highest <= 1;
    const same = (score) => score;
    const axes = { linear: isShare ? stretched(same, same, 0, 1) : stretched(same, same, lowest, highest) };
    const [least, most] = [this.bins.low.find((s) => s > 0), this.bins.high.findLast((s) => s < 1)];
    if (!isShare && lowest < highest) axes.linear.round = roundNumbers(lowest, highest);
    if (isShare && Math.max(least, 1e-15) < most) {
      const logit = (score) => Math.log(score) - Math.log1p(-score);
      const inner = stretched(logit, (odds) => 1 / (1 + Math.exp(-odds)), Math.max(least, 1e-15), most);
      // Exactly 0 and 1 have no log-odds. They get bars of their own, outside every threshold between them.
      const [bar, span] = [1 / BARS, 1 - 6 / BARS];
      const outer = (score) => (score <= 0 ? 0 : score >= 1 ? 1 : score < least ? 2 * bar : score > most ? 1 - 2 * bar : null);
      axes.logit = {
        place: (score) => outer(score) ?? 3 * bar + span * inner.place(score),
        score: (place) => inner.score(Math.min(Math.max((place - 3 * bar) / span, 0), 1)),
        ends: [lowest === 0 && 0, highest === 1 && 1].filter((score) => score !== false),
      };
      const powers = Array.from({ length: 15 }, (_, at) => Number(`1e-${at + 1}`));
      axes.logit.round = [0.5, ...powers, ...powers.map((power, at) => Number((1 - power).toFixed(at + 1)))];
    }
    if (this.size > 1) axes.rank = this.rankAxis();
    return axes;
  }

  /** Equal widths hold equal shares of the cases, with both classes weighing the same. */
  rankAxis() {
    const { low, high } = this.bins;
    const classes = [this.tp, this.fp].filter((sums) => sums[0]);
    const edges = this.tp.map((_, at) => 1 - classes.reduce((sum, sums) => sum + sums[at] / sums[0], 0) / classes.length);
    return {
      place: (score) => edges[below(high, score)],
      score: (place) => low[Math.min(Math.max(below(edges, place) - 1, 0), this.size - 1)],
      extent: (bin) => [edges[bin], edges[bin + 1]],
    };
  }

  /** The share of one class in each bar. A bin that spans several bars is spread over them. */
  bars(counts, axis) {
    const total = counts.reduce((sum, cases) => sum + cases, 0) || 1;
    const shares = new Array(BARS).fill(0);
    counts.forEach((cases, bin) => {
      const extent = axis.extent?.(bin) ?? [this.bins.low[bin], this.bins.high[bin]].map(axis.place);
      const [from, to] = extent.map((place) => Math.min(place * BARS + 1e-9, BARS - 1e-9));
      for (let bar = Math.floor(from); bar <= to; bar++) {
        const overlap = to > from ? (Math.min(to, bar + 1) - Math.max(from, bar)) / (to - from) : 1;
        shares[bar] += (overlap * cases) / total;
      }
    });
    return shares;
  }

  /** The first axis on which no class is crowded into a few bars. */
  clearest(axes) {
    const isClear = (axis) =>
      [this.bins.negatives, this.bins.positives].every((counts) => {
        const [first, second] = this.bars(counts, axis).sort((a, b) => b - a);
        const largestBin = counts.reduce((a, b) => Math.max(a, b)) / counts.reduce((a, b) => a + b);
        return !(first + second - 2 * largestBin > 0.5); // no axis can spread equal scores
      });
    return Object.keys(axes).find((name) => isClear(axes[name])) ?? "rank";
  }
}

/** About eight multiples of 1, 2 or 5 times a power of ten. Zero and the roundest come first. */
function roundNumbers(lowest, highest) {
  const rough = highest / 8 - lowest / 8;
  const step = [1, 2, 5, 10].map((digit) => digit * 10 ** Math.floor(Math.log10(rough))).find((size) => size >= rough);
  const multiples = Array.from({ length: 9 }, (_, at) => Math.ceil(lowest / step) + at);
  return multiples.sort((a, b) => Math.abs(a % 2) - Math.abs(b % 2) || Math.abs(a) - Math.abs(b)).map((times) => Number((times * step).toPrecision(12)) || 0);
}

function stretched(forward, back, lowest, highest) {
  const margin = lowest === highest ? Math.abs(lowest) || 1 : 0;
  const [from, to] = [forward(lowest - margin), forward(highest + margin)];
  const within = (score) => Math.min(Math.max(score, lowest - margin), highest + margin);
  return {
    place: (score) => (forward(within(score)) / 2 - from / 2) / (to / 2 - from / 2),
    score: (place) => back(from * (1 - place) + to * place),
  };
}

/** A score of few digits within `reach` of a place on the axis. */
const scoreNear = (axis, place, reach) =>
  plainest(axis.score(place), (score) =>
    score >= axis.score(Math.max(place - reach, 0)) && score <= axis.score(Math.min(place + reach, 1)));

/** Round scores to mark on an axis, about `wanted` of them and never crowded. */
function ticksOf(axis, wanted) {
  const round = (axis.round ?? []).filter((score) => score > axis.score(0) && score < axis.score(1));
  const even = Array.from({ length: wanted + 1 }, (_, step) => scoreNear(axis, step / wanted, 0.03)).map((score) => Number(score.toPrecision(10)));
  const ticks = [...(axis.ends ?? [])];
  for (const score of round.length > 2 ? round : even) {
    if (ticks.every((other) => Math.abs(axis.place(other) - axis.place(score)) > 0.55 / wanted)) ticks.push(score);
  }
  return ticks;
}

const scoreText = (score) => (score && Math.abs(score) < 1e-4 ? score.toExponential() : String(score));

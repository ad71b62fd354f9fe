// Everything drawn with Plotly. It reads markup in text, so no name of the user's is given to it.

const MARGIN = { l: 54, r: 16, t: 8, b: 42, autoexpand: false };
const PADDING = 0.02; // of an axis of shares, so that a line at 0 or 1 is seen whole
const DRAW_LATER_MS = 1000;

const [colours, drawn, waiting] = [new Map(), new Map(), new Map()];

/** A colour of the style sheet, in the present theme. Reading one is slow, so each render does it once. */
function colour(name, opacity = 1) {
  if (!colours.has(name)) {
    const probe = document.body.appendChild(el("i", { style: `color:var(--${name})` }));
    colours.set(name, getComputedStyle(probe).color.match(/[\d.]+/g).slice(0, 3));
    probe.remove();
  }
  return `rgba(${colours.get(name)},${opacity})`;
}

/** Drawing is most of a render's time, so a chart that is off the screen waits for a pause. */
function drawWaiting(all = isPrinting()) {
  for (const [id, chart] of waiting) {
    const { top, bottom } = byId(id).getBoundingClientRect();
    if (!all && (bottom < 0 || top > innerHeight)) continue;
    waiting.delete(id);
    const text = JSON.stringify(chart);
    if (drawn.get(id) !== text) Plotly.react(id, ...chart, { displayModeBar: false });
    drawn.set(id, text);
  }
  clearTimeout(state.drawTimer);
  if (waiting.size) state.drawTimer = setTimeout(() => drawWaiting(true), DRAW_LATER_MS);
}

function draw(id, traces, { x, y, y2, ...rest }) {
  const [line, card] = [colour("line"), colour("card")];
  const axis = ({ title, ...options }) => ({
    title: { text: title, standoff: 8 }, gridcolor: line, linecolor: line, zeroline: false, fixedrange: true, ...options,
  });
  const layout = {
    margin: MARGIN, xaxis: axis(x), yaxis: axis(y), ...(y2 && { yaxis2: axis(y2) }), showlegend: false, dragmode: false,
    width: byId(id).clientWidth, height: byId(id).clientHeight, paper_bgcolor: card, plot_bgcolor: card,
    font: { family: getComputedStyle(document.body).fontFamily, size: 11, color: colour("muted") },
    hoverlabel: { bgcolor: card, bordercolor: line, font: { color: colour("text") } },
    ...rest,
  };
  waiting.set(id, [traces, layout]);
}

const shareAxis = (title) => ({ title, range: [-PADDING, 1 + PADDING], tickformat: ".0%" });

/** On logarithmic axes where the event is rare. */
function drawReliability({ score, observed, lower, upper }, prevalence) {
  const isRare = prevalence < 0.05 && score[0] > 0;
  const least = isRare ? Math.min(score[0], ...observed.filter((share) => share > 0)) / 2 : 0;
  const most = isRare ? Math.min(2 * Math.max(...score, ...observed), 1) : 1;
  const y = observed.map((share) => Math.max(share, least));
  const powers = Array.from({ length: 16 }, (_, at) => 10 ** -at).filter((power) => power >= least);
  const ticks = powers.filter((_, at) => powers.length < 6 || at % 2 === 0);
  const axis = (title) => (isRare
    ? { title, type: "log", range: [Math.log10(least) - 0.05, Math.log10(most) + 0.05], tickvals: ticks, ticktext: ticks.map((power) => (power < 1e-4 ? power.toExponential(0) : `${Number((100 * power).toPrecision(1))}%`)) }
    : shareAxis(title));
  const points = {
    x: score, y, customdata: observed, mode: "markers", marker: { size: 7, color: colour("accent") },
    error_y: { array: upper.map((bound, at) => bound - y[at]), arrayminus: lower.map((bound, at) => y[at] - Math.max(bound, least)), width: 0, color: colour("accent", 0.6) },
    hovertemplate: "Mean score %{x:.3g}<br>Positive %{customdata:.3g}<extra></extra>",
  };
  const ideal = { x: [least, most], y: [least, most], mode: "lines", hoverinfo: "skip", line: { color: colour("muted"), width: 1.5, dash: "dot" } };
  draw("reliability", [ideal, points], { x: axis("Score"), y: axis("Share positive"), hovermode: "closest" });
}

function drawDistribution(scores, axis) {
  const x = Array.from({ length: BARS }, (_, bar) => (bar + 0.5) / BARS);
  const traces = ["negative", "positive"].map((kind) => ({
    type: "bar", x, y: scores.bars(scores.bins[`${kind}s`], axis), marker: { color: colour(kind, 0.6) }, hoverinfo: "skip",
  }));
  const ticks = ticksOf(axis, byId("distribution").clientWidth < 500 ? 2 : 5);
  draw("distribution", traces, {
    x: { title: "Score", range: [0, 1], tickvals: ticks.map(axis.place), ticktext: ticks.map(scoreText), tickangle: 0, showgrid: false },
    y: { title: "Share of its class", tickformat: ".0%", rangemode: "tozero" },
    barmode: "overlay", bargap: 0.08,
  });
}

// Where counts lie on each of the two curves.
const POINTS = {
  roc: ({ tp, fp, fn, tn }) => [fp / (fp + tn), tp / (tp + fn)],
  pr: ({ tp, fp, fn }) => [tp / (tp + fn), tp / (tp + fp)],
};

function drawCurves(scores, now) {
  const thresholds = [Infinity, ...scores.bins.low.toReversed()];
  const counts = thresholds.map((threshold) => scores.countsAt(threshold));
  const prevalence = scores.positives / (scores.positives + scores.negatives);
  const charts = {
    roc: { titles: ["False positive rate", "Recall"], chance: [0, 1], shape: "linear" },
    pr: { titles: ["Recall", "Precision"], chance: [prevalence, prevalence], shape: "vh" },
  };
  for (const [id, { titles, chance, shape }] of Object.entries(charts)) {
    const points = counts.map(POINTS[id]);
    if (id === "pr") points[0][1] = points[1][1]; // nothing flagged has no precision of its own
    const rates = `${titles[0]} %{x:.1%}<br>${titles[1]} %{y:.1%}<extra></extra>`;
    const [x, y] = POINTS[id](now);
    const dot = {
      x: [x], y: [y], mode: "markers", hovertemplate: `Now<br>${rates}`, cliponaxis: false,
      marker: { size: 12, color: colour("text"), line: { width: 2, color: colour("card") } },
    };
    const curve = {
      x: points.map(([x]) => x), y: points.map(([, y]) => y), customdata: thresholds, mode: "lines",
      line: { color: colour("accent"), width: 2.5, shape }, fill: "tozeroy", fillcolor: colour("accent", 0.07),
      hovertemplate: `Threshold %{customdata:.6~g}<br>${rates}`,
    };
    const chanceLine = { x: [0, 1], y: chance, mode: "lines", hoverinfo: "skip", line: { color: colour("muted"), width: 1.5, dash: "dot" } };
    draw(id, [chanceLine, curve, dot], {
      x: shareAxis(titles[0]), y: shareAxis(titles[1]), hovermode: "closest",
    });
  }
}

function moveTriedPoints(counts) {
  const place = (share) => `${(100 * (share + PADDING)) / (1 + 2 * PADDING)}%`;
  for (const [id, pointOf] of Object.entries(POINTS)) {
    const [x, y] = counts ? pointOf(counts) : [];
    byId(`${id}-tried`).hidden = Number.isNaN(x + y);
    Object.assign(byId(`${id}-tried`).style, { left: place(x), bottom: place(y) });
  }
}

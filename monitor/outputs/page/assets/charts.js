// Everything drawn with Plotly. It reads markup in text, so no name of the user's is given to it.

const MARGIN = { l: 54, r: 16, t: 8, b: 42, autoexpand: false };
const PADDING = 0.02; // of an axis of shares, so that a line at 0 or 1 is seen whole

/** A colour of the style sheet, in the present theme. */
function colour(name, opacity = 1) {
  const probe = document.body.appendChild(el("i", { style: `color:var(--${name})` }));
  const channels = getComputedStyle(probe).color.match(/[\d.]+/g).slice(0, 3);
  probe.remove();
  return `rgba(${channels},${opacity})`;
}

function draw(id, traces, { x, y, ...rest }) {
  const [line, card] = [colour("line"), colour("card")];
  const axis = ({ title, ...own }) => ({
    title: { text: title, standoff: 8 }, gridcolor: line, linecolor: line, zeroline: false, fixedrange: true, ...own,
  });
  const layout = {
    margin: MARGIN, xaxis: axis(x), yaxis: axis(y), showlegend: false, dragmode: false,
    width: byId(id).clientWidth, height: byId(id).clientHeight, paper_bgcolor: card, plot_bgcolor: card,
    font: { family: getComputedStyle(document.body).fontFamily, size: 11, color: colour("muted") },
    hoverlabel: { bgcolor: card, bordercolor: line, font: { color: colour("text") } },
    ...rest,
  };
  Plotly.react(id, traces, layout, { displayModeBar: false });
}

const shareAxis = (title) => ({ title, range: [-PADDING, 1 + PADDING], tickformat: ".0%" });

function drawTrend({ data, trend, incidents }) {
  const place = (moment) => (data.timed ? utc(moment) : moment);
  const x = trend.time.map((moment) => place(Math.min(moment, data.now)));
  const points = trend.counts.map((counts) => withRates(countsOf(counts)));
  const lines = ["specificity", "precision", "recall"].map((name) => ({
    x, y: points.map((point) => point[name]), text: points.map((point) => interval(point, name)),
    name: NAMES[name], mode: x.length > 30 ? "lines" : "lines+markers", connectgaps: true, marker: { size: 4 },
    line: { color: colour(name), width: name === "recall" ? 2.5 : 1.5 }, hovertemplate: "%{y:.1%} (%{text})",
  }));
  const band = [0, 1].map((side) => ({
    x, y: points.map((point) => point.intervals.recall?.[side]), mode: "lines", line: { width: 0 },
    fill: side ? "tonexty" : "none", fillcolor: colour("recall", 0.12), hoverinfo: "skip", connectgaps: true,
  }));
  const fillcolor = colour("bad", 0.1);
  const shapes = incidents.filter(({ end }) => (end ?? data.now) >= trend.time[0]).map(({ start, end }) => ({
    type: "rect", x0: place(Math.max(start, trend.time[0])), x1: place(end ?? data.now),
    yref: "paper", y0: 0, y1: 1, fillcolor, line: { width: 1, color: fillcolor }, layer: "below",
  }));
  draw("trend", [...band, ...lines], {
    x: { title: data.timed ? "" : "Row", type: data.timed ? "date" : "linear", showgrid: false },
    y: shareAxis(""), shapes, hovermode: "x unified",
  });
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

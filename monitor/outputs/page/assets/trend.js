// Rates over time, with releases and incidents; and below them the share flagged, which needs no label.

const MOST_RELEASES = 12;
const TIME_FORMATS = [[null, 6e4, "%H:%M:%S\n%b %e, %Y"], [6e4, 864e5 - 1, "%H:%M\n%b %e, %Y"], [864e5 - 1, "M1", "%b %e\n%Y"]];

/** The first and last moment of the chart. A single instant gets a minute, a day or a row on each side. */
function extentOf({ data, trend }) {
  const all = (key) => [...trend[key], ...(trend.flagged?.[key] ?? [])].filter((moment) => moment != null);
  const [first, last] = [Math.min(...all("since")), Math.min(Math.max(...all("until")), data.now)];
  const margin = last - first >= (data.timed ? 5e6 : 5) ? (last - first) / 200 : !data.timed ? 3 : local(data, first).endsWith("00:00:00") ? 864e8 : 6e7;
  return [first - margin, last + margin];
}

const runsOf = (items, isIn) => items.reduce((found, _, at) => (isIn(at) ? found.at(-1).push(at) && found : [...found, []]), [[]]).filter((run) => run.length);

/** A line is dotted up to each point whose labels are still coming. The first has its interval as a band. */
function tracesOf({ name, values, intervals }, rank, x, arrived, title) {
  const isYoung = (at) => arrived[at] != null;
  const only = (isIn) => values.map((value, at) => (isIn(at) ? value : null));
  const line = { color: colour(name), width: rank ? 1.5 : 2.5 };
  const isAlone = (at) => values[at - 1] == null && values[at + 1] == null;
  const remark = (at) => (intervals[at] ? ` (${interval({ intervals: { name: intervals[at] } }, "name")})` : "")
    + (!rank && isYoung(at) ? `<br>estimated from ${Math.round(100 * arrived[at])}% of the late labels` : "");
  const bands = runsOf(values, (at) => !rank && intervals[at]).map((run) => ({
    x: [...run, ...run.toReversed()].map((at) => x[at]), y: [...run.map((at) => intervals[at][0]), ...run.toReversed().map((at) => intervals[at][1])],
    mode: "lines", fill: "toself", fillcolor: colour(name, 0.12), line: { width: run.length > 1 ? 0 : 4, color: colour(name, 0.2) }, hoverinfo: "skip",
  }));
  return [
    ...bands,
    { x, y: only((at) => isYoung(at) || isYoung(at + 1) || isYoung(at - 1)), mode: "lines", line: { ...line, dash: "dot" }, hoverinfo: "skip" },
    { x, y: only((at) => !isYoung(at)), mode: "lines", line, hoverinfo: "skip" },
    {
      x, y: values, name: title, mode: "markers", text: values.map((_, at) => remark(at)), hovertemplate: "%{y:.1%}%{text}",
      marker: { color: line.color, size: values.map((_, at) => (isAlone(at) ? 6 : x.length > 30 ? 0 : 4)), opacity: 1, line: { width: 0 } },
    }];
}

function drawTrend(view, lines, titleOf, [first, last], releases, selected) {
  const { data, trend, incidents, incident } = view;
  const place = (moment) => (data.timed ? `${local(data, moment)}.${String(Math.floor(moment / 1000) % 1000 + 1000).slice(-3)}` : moment);
  const placesOf = ({ since, until }) => since.map((_, at) => (since[at] == null ? at - 1 : at)).map((at) => place(since[at] / 2 + Math.min(until[at], data.now) / 2));
  const traces = lines.map((line, rank) => tracesOf(line, rank, placesOf(trend), trend.arrived, titleOf(line.name))).toReversed().flat();
  const hasBoth = lines.length > 0 && Boolean(trend.flagged);
  const flagged = trend.flagged && {
    x: placesOf(trend.flagged), y: trend.flagged.values, name: "Flagged", yaxis: hasBoth ? "y2" : "y", mode: trend.flagged.values.length > 3 ? "lines" : "lines+markers",
    line: { color: colour("flagged"), width: 1.5 }, hovertemplate: "%{y:.2%}",
  };
  const across = (type, from, to, style, y0 = 0, y1 = 1) => ({ type, x0: place(Math.max(from, first)), x1: place(Math.min(to, last)), yref: "paper", y0, y1, layer: "below", ...style });
  const shapes = [
    ...(selected ? [across("rect", ...selected, { fillcolor: colour("accent", 0.06), line: { width: 0 } })] : []),
    ...incidents.filter(({ start, end }) => (end ?? last) >= first && start <= last).map((shown) =>
      across("rect", shown.start, shown.end ?? last, { fillcolor: colour(shown.severity === "critical" ? "bad" : "warn", 0.8), line: { width: shown === incident ? 2 : 1, color: colour(shown.severity === "critical" ? "bad" : "warn") } },
        ...(shown.severity === "critical" ? [1.035, 1.05] : [1.005, 1.02]))),
    ...releases.map(({ time }) => across("line", time, time, { line: { width: 1, dash: "dash", color: colour("text", 0.6) } })),
  ];
  const most = Math.max(...(trend.flagged?.values ?? []), 0.001);
  const ofFlagged = { title: "", range: [-most / 20, 1.15 * most], tickformat: most < 0.01 ? ".2~%" : ".1~%", nticks: hasBoth ? 3 : 5 };
  draw("trend", present([flagged, traces]), {
    x: {
      title: data.timed ? "" : "Row", type: data.timed ? "date" : "linear", showgrid: false, range: [first, last].map(place), anchor: hasBoth ? "y2" : "y",
      ...(data.timed ? { tickformatstops: TIME_FORMATS.map(([from, to, value]) => ({ dtickrange: [from, to], value })), hoverformat: "%Y-%m-%d %H:%M:%S" } : { tickformat: ",d" }),
    },
    y: lines.length ? { ...shareAxis(""), dtick: 0.25, domain: [hasBoth ? 0.27 : 0, 1] } : ofFlagged, y2: hasBoth && { ...ofFlagged, domain: [0, 0.19] },
    shapes, hovermode: "x unified", margin: { ...MARGIN, t: 36 },
  });
}

/** Their names are the user's, so they lie over the chart and are not given to Plotly. */
function showReleases(releases, [first, last]) {
  const shares = releases.map(({ time }) => (time - first) / (last - first));
  show("releases", releases.map((mark, at) => {
    const room = (shares[at + 1] ?? 1) - shares[at];
    const style = at === releases.length - 1 && room < 0.15 && shares[at] - (shares[at - 1] ?? 0) > 0.3
      ? `right:${100 * (1 - shares[at])}%;max-width:15%` : `left:${100 * shares[at]}%;max-width:${100 * Math.max(room, 0.03)}%`;
    return el("span", { style, title: mark.text }, mark.action === "roll_back" ? `${mark.version} rolled back` : mark.version);
  }));
}

function showTrend(view) {
  const { data, model, className, trend, span, incident } = view;
  const title = (name) => (name === "accuracy" && model.kind === "tags" ? "Exact match" : TITLES[name]);
  const extent = extentOf(view);
  const isInView = ({ start, end }) => (end ?? data.now) >= extent[0] && start <= extent[1];
  const isAtStake = (name) => name !== "specificity" || view.wanted.rank === name || view.incidents.some((past) => past.rank === name && isInView(past));
  const lines = trend.lines.filter(({ name, values }) => isAtStake(name) && values.some((value) => value != null));
  const releases = data.marks.filter((mark) => mark.model === model.name && mark.version != null && extent[0] < mark.time && mark.time < extent[1]).slice(-MOST_RELEASES);
  const isWider = span.name === "range" ? incident && !data.backtest : span.duration && view.trendWindow.name !== span.name;
  const bounds = isWider && (span.duration ? [data.now - span.duration, data.now] : data.range);
  const selected = bounds && bounds[0] > extent[0] && bounds;
  const time = span.name === "range" ? (isWider ? "around the incident" : "the chosen range") : data.backtest ? "the whole input" : windowName(view.trendWindow).toLowerCase();
  show("trend-span", className != null && model.kind !== "binary" && `of ${className}, `, time, trend.by_label && lines.length > 0 && data.timed && ", by the time of the label", data.timed && `, ${data.zone}`);
  show("trend-basis", lines.length > 0 && tag(trend.basis || (view.board.is_weighted && "unweighted")));
  show("trend-legend", lines.map(({ name }) => el(`span.${name}`, title(name))), trend.flagged && el("span.flagged", "Share flagged"),
    lines.length > 0 && trend.arrived.some((share) => share != null) && el("span.chance", "Labels still coming"),
    selected && el("span.selected.block", span.duration ? windowName(span) : "Selected"),
    Object.entries({ critical: "Critical alert", warning: "Warning" }).map(([kind, text]) =>
      view.incidents.some((past) => isInView(past) && (past.severity === "critical") === (kind === "critical")) && el(`span.fired-${kind}`, text)));
  const leftOut = trend.left_out.filter(isAtStake);
  show("trend-left-out", leftOut.length > 0 && `Not drawn, as its points would mislead: ${leftOut.map(title).join(", ").toLowerCase()}.`);
  byId("trend").parentNode.hidden = !lines.length && !trend.flagged;
  if (lines.length || trend.flagged) drawTrend(view, lines, title, extent, releases, selected);
  showReleases(releases, extent);
}

// From the address and the data at hand to what is shown.

const named = (items, name) => items.find((item) => item.name === name);
const rangeAsked = (data, { since, until }) => (data.has_history && (since || until) ? defined({ since, until }) : null);

/** A link's time in the shortest window that reaches back to it; else the first with figures. */
function defaultWindow(data, model, since) {
  const reaching = since && model.windows.filter((span) => span.duration >= data.now - 1000 * Date.parse(since));
  return (data.backtest && named(model.windows, "all")) || reaching?.toSorted((a, b) => a.duration - b.duration)[0]
    || named(model.windows, state.openedIn.get(model.name)) || named(model.windows, model.opening_window);
}

function overviewOf(data, wanted) {
  const window = wanted.window ?? (data.backtest ? (data.range ? "range" : "all") : null);
  const summaries = data.models.map((model) =>
    [window, ...model.windows.toReversed().map((span) => span.name)].map((name) => data.parts.get(JSON.stringify(["summary", model.name, name]))).find(Boolean));
  const span = data.models.map((model) => named(model.windows, window)).find(Boolean);
  const isWhole = summaries.every(Boolean) && (Boolean(data.backtest) || (data.query.window ?? null) === window);
  return { data, wanted, selection: { window }, summaries, span, isWhole };
}

/** `isWhole` is false if the data lacks its parts. `missing` says what the address names in vain. */
function viewOf(data) {
  const { wanted } = state;
  const model = wanted.model == null && data.models.length === 1 ? data.models[0] : named(data.models, wanted.model);
  const range = model || wanted.model != null ? rangeAsked(data, wanted) : null;
  const isOfAnotherModel = data.range && !model && (wanted.model == null || data.query.model !== wanted.model);
  if (!data.backtest && (JSON.stringify(range) !== JSON.stringify(rangeAsked(data, data.query)) || isOfAnotherModel)) {
    return { data, wanted, selection: { model: model?.name ?? wanted.model, window: range ? "range" : wanted.window, class: wanted.class }, isWhole: false };
  }
  const lacks = (text, instead, offer, selection) => ({ data, wanted, model, selection, missing: { text, instead, offer }, isWhole: true });
  if (!model && wanted.model != null) return lacks(`There is no model “${wanted.model}”`, { model: null }, "Show all models", {});
  if (!model) return overviewOf(data, wanted);
  const span = data.range ? model.windows[0] : wanted.window == null ? defaultWindow(data, model, wanted.since) : named(model.windows, wanted.window);
  const whole = { model: model.name, window: span?.name, class: null, field: null, segment: null };
  if (!span) return lacks(`This model has no window “${wanted.window}”`, { window: null }, "Show its first window", whole);
  if (wanted.class != null && !model.classes.includes(wanted.class)) return lacks(`This model has no class “${wanted.class}”`, { class: null }, "Show the whole model", whole);
  const className = (whole.class = wanted.class ?? (model.kind === "binary" ? model.classes[0] : null));
  const part = (kind, ...key) => data.parts.get(JSON.stringify([kind, model.name, ...key]));
  const board = part("board", span.name, className);
  const row = board?.segments.find((line) => line.segment === wanted.segment && (wanted.field ?? line.field) === line.field);
  if (board && wanted.segment != null && !row) {
    return lacks(`There is no segment “${present([wanted.field, wanted.segment]).join(" = ")}” here`, { field: null, segment: null }, "Show the whole model", whole);
  }
  const { field = null, segment = null } = row ?? (board ? {} : wanted);
  const selection = { ...whole, field, segment };
  const [figures, scored] = [part("figures", span.name, field, segment), part("scores", span.name, className, field, segment)];
  const trend = part("trend", figures?.trend_window, className, field, segment);
  if (!board || !trend || (className != null && !scored)) return { data, wanted, model, selection, span, isWhole: false };
  const scores = scored && new Scores(scored.distribution);
  const concerns = (alert) => alert.model === model.name && (alert.class ?? className) === (className ?? alert.class ?? null)
    && (!field || alert.field !== field || alert.segment === segment);
  const incidents = data.incidents.filter(concerns);
  return {
    data, wanted, selection, span, model, board, figures, scored, scores, className, trend, incidents, isWhole: true, ...scored,
    restName: model.kind === "binary" ? model.class_names[0] : `not ${className}`,
    ofClass: figures.classes[model.classes.indexOf(className)],
    threshold: model.thresholds[model.classes.indexOf(className)],
    cases: board.is_weighted ? amount : count,
    hasCurves: scores?.positives > 0 && scores.negatives > 0,
    trendWindow: named(model.windows, figures.trend_window),
    incident: incidents.find((past) => `${past.start} ${past.name}` === wanted.incident),
  };
}

function showSelectors({ data, model, board, selection, wanted }) {
  const fill = (id, options, value) => {
    show(id, options.map(([key, text]) => el("option", { value: key }, text)));
    byId(id).value = value ?? "";
    byId(id).parentNode.hidden = options.length < (id === "model" ? 1 : 2);
  };
  const names = data.range && data.model_names ? data.model_names : data.models.map(({ name }) => name);
  fill("model", [...(names.length > 1 ? [["", "All models"]] : []), ...names.map((name) => [name, name])], selection.model);
  fill("class", model && model.kind !== "binary" ? [["", "All"], ...model.classes.map((name) => [name, name])] : [], selection.class);
  const spans = new Map((model ? [model] : data.models).flatMap((listed) => listed.windows.map((span) => [span.name, windowName(span)])));
  const ends = model ? (data.has_history ? [data.range ? ["", "The present windows"] : ["range", "A range of time…"]] : [])
    : data.backtest ? [] : [["", "Each model's first"]];
  fill("window", data.models.length ? (model ? [...spans, ...ends] : [...ends, ...spans]) : [], selection.window);
  const order = new Intl.Collator("en", { numeric: true });
  const segments = (board?.segments ?? []).map(({ field, segment }) => [JSON.stringify([field, segment]), `${field} = ${segment}`]);
  segments.sort((a, b) => order.compare(a[1], b[1]));
  fill("segment", [["[null,null]", "All"], ...segments], JSON.stringify([selection.field, selection.segment]));
  byId("range").hidden = !(selection.model && rangeAsked(data, wanted));
  for (const key of ["since", "until"]) if (!byId("range").matches(":focus-within")) byId(key).value = wanted[key] ?? "";
}

function showTrend(view) {
  const { data, figures, model, className, trend } = view;
  const span = data.range ? "the chosen range" : data.backtest ? "the whole input" : windowName(view.trendWindow).toLowerCase();
  show("trend-span", className != null && model.kind !== "binary" && `of ${className}, `, span, data.timed && ", UTC");
  show("trend-basis", tag(figures.labeled_basis || (view.board.is_weighted && "unweighted")));
  const title = (name) => (name === "accuracy" && model.kind === "tags" ? "Exact match" : TITLES[name]);
  show("trend-legend", trend.lines.map(({ name }) => el(`span.${name}`, title(name))), view.incidents.length > 0 && el("span.incident.block", "Incident"));
  show("trend-left-out", trend.left_out.length > 0 && `Not drawn, as the labels alone would mislead: ${trend.left_out.map(title).join(", ").toLowerCase()}.`);
  drawTrend(view, title);
}

/** Show the data at hand; false if it lacks the parts for the selection. */
function render() {
  if (!state.data || explorer.isDragging) return true;
  const view = (state.view = viewOf(state.data));
  const { data, model, figures, isWhole } = view;
  const hasEvents = figures?.events > 0;
  const [hasScores, hasTrend] = [hasEvents && view.scores?.size > 0, view.trend?.since.length > 0];
  const hasOverview = isWhole && view.summaries?.length > 0;
  // New events must not move the reader to another window.
  if (hasEvents && !data.range && !view.wanted.window) state.openedIn.set(model.name, view.selection.window);
  const visible = {
    "#content, #selectors": true, "#loading": !isWhole, "#title": Boolean(model) || hasOverview, "#overview": hasOverview,
    "#empty": isWhole && !hasEvents && !hasOverview, ".needs-events": hasEvents, ".needs-figures": Boolean(figures), "#trend-card": hasTrend,
    "#no-scores": hasEvents && Boolean(view.scores) && !hasScores, ".needs-scores": hasScores, ".needs-curves": hasScores && view.hasCurves,
    "#reliability-card": hasScores && view.reliability?.score.length > 1,
  };
  for (const [selector, isVisible] of Object.entries(visible)) {
    document.querySelectorAll(selector).forEach((node) => (node.hidden = !isVisible));
  }
  show("loading", state.problem ? "There are no figures for this selection." : state.isGone ? "That moment is no longer kept for this selection. Resume to see it." : "Loading…");
  const sections = [
    showSelectors, showTitle, showAlerts, showNotes, showComparisons, showIncidents, showFeed, showLabelers, showRejections,
    hasOverview ? showOverview : isWhole && !hasEvents && showEmpty, figures && [showBeforeLabels, showFeatures, showSegments, showCases],
    hasEvents && [showHeadline, showConfusion, showClasses], hasTrend && showTrend,
    hasScores && ((shown) => explorer.show(shown)), visible["#reliability-card"] && showCalibration,
  ];
  for (const section of present(sections)) section(view);
  const firing = !data.backtest && data.firing_count;
  document.title = present([firing ? `${count(firing)} firing` : "", model?.name, data.backtest ? "Classifier report" : "Classifier monitor"]).join(" · ");
  return isWhole;
}

// From the address and the data at hand to what is shown.

const named = (items, name) => items.find((item) => item.name === name);

// The keys of the address that say what the figures are of. The others only change how they are shown.
const OF_CASES = ["cases", "taken_for"];
const OF_ALERT = ["alert", "fired", "worse"];
const NO_ALERT = { alert: null, fired: null, worse: null };
const SELECTION = ["model", "version", "class", "field", "segment", "window", "since", "until", ...OF_ALERT, "basis", ...OF_CASES];

const answers = (data, wanted, keys) => Boolean(data.backtest) || keys.every((key) => data.query[key] === wanted[key]);

function spanOf(data, model, wanted) {
  if (!data.backtest && (wanted.since || wanted.until)) return { name: "range" };
  if (wanted.window != null) return named(model.windows, wanted.window);
  return (data.backtest && named(model.windows, "all")) || named(model.windows, state.openedIn.get(model.name)) || named(model.windows, model.opening_window);
}

function overviewOf(data, wanted) {
  const window = wanted.window ?? (data.backtest ? (data.range ? "range" : "all") : data.window ?? null);
  const summaries = data.parts.get(JSON.stringify(["overview", window]))?.lines ?? null;
  const span = data.models.map((model) => named(model.windows, window)).find(Boolean);
  return { data, wanted, selection: { window }, summaries, span, isWhole: Boolean(summaries || data.backtest) || !data.models.length };
}

/** Of several subjects that fired at once, it is the one that the address selects. */
function incidentOf(data, wanted) {
  const likeness = ({ link }) => Object.keys(link).filter((key) => link[key] === wanted[key]).length;
  return [...data.firing.filter((alert) => !data.incidents.some((past) => isSame(past, alert))), ...data.incidents]
    .filter(({ link }) => ["alert", "model", "fired"].every((key) => link[key] === wanted[key])).sort((a, b) => likeness(b) - likeness(a))[0];
}

/** `isWhole` is false if the data lacks its parts. `missing` says what the address names in vain. */
function viewOf(data) {
  const { wanted } = state;
  const model = wanted.model == null && data.models.length === 1 ? data.models[0] : named(data.models, wanted.model);
  const span = model && spanOf(data, model, wanted);
  const incident = incidentOf(data, wanted);
  const isRange = Boolean(wanted.since || wanted.until) && Boolean(model || wanted.model);
  if (!answers(data, wanted, ["since", "until", ...OF_ALERT, "basis", ...(isRange ? ["model", "version"] : [])])) {
    return { data, wanted, model, incident, selection: { model: model?.name ?? wanted.model, window: span?.name ?? wanted.window, version: wanted.version, class: wanted.class }, isWhole: false };
  }
  const lacks = (text, instead, offer, selection) => ({ data, wanted, model, incident, selection, missing: { text, instead, offer }, isWhole: true });
  if (!model && wanted.model != null) return lacks(`There is no model “${wanted.model}”`, { model: null }, "Show all models", {});
  if (!model) return overviewOf(data, wanted);
  const whole = { model: model.name, window: span?.name, version: null, class: null, field: null, segment: null };
  if (!span) return lacks(`This model has no window “${wanted.window}”`, { window: null }, "Show its first window", whole);
  if (data.range_error) return lacks("That range cannot be shown", { window: null }, "Show the present", whole);
  if (wanted.class != null && !model.classes.includes(wanted.class)) return lacks(`This model has no class “${wanted.class}”`, { class: null }, "Show the whole model", whole);
  const version = wanted.version ?? null;
  if (version != null && (isRange && !data.backtest ? data.lacks_version : !model.version_names.includes(version))) {
    return lacks(`There is no version “${version}” here`, { version: null }, "Show all versions", whole);
  }
  whole.version = version;
  const className = (whole.class = wanted.class ?? (model.kind === "binary" ? model.classes[0] : null));
  const part = (kind, ...key) => data.parts.get(JSON.stringify([kind, model.name, ...key]));
  const board = part("board", span.name, className, version);
  const row = board?.segments.find((line) => line.field && line.segment === wanted.segment && (wanted.field ?? line.field) === line.field);
  if (board && wanted.segment != null && !row) {
    return lacks(`There is no segment “${present([wanted.field, wanted.segment]).join(" = ")}” here`, { field: null, segment: null }, "Show all segments", whole);
  }
  const { field = null, segment = null } = row ?? (board ? {} : wanted);
  const selection = { ...whole, field, segment };
  const [figures, scored] = [part("figures", span.name, version, field, segment), part("scores", span.name, className, version, field, segment)];
  const trend = part("trend", figures?.trend_window, className, version, field, segment);
  if (!board || !trend || (className != null && !scored)) {
    return data.backtest ? lacks("This selection did not fit into the file. --format json has its figures", { window: null, version: null, class: null, field: null, segment: null }, "Show the whole model", selection)
      : { data, wanted, model, incident, selection, span, isWhole: false };
  }
  const scores = scored && new Scores(scored.distribution);
  const concerns = (alert) => alert.model === model.name && (alert.class ?? className) === (className ?? alert.class ?? null)
    && (!field || alert.field !== field || alert.segment === segment) && (version == null || (alert.link.version ?? version) === version);
  const incidents = data.incidents.filter(concerns);
  return {
    data, wanted, selection, span, model, board, figures, scored, scores, className, trend, incident, incidents, isWhole: true, ...scored,
    restName: model.kind === "binary" ? model.class_names[0] : `not ${className}`,
    ofClass: figures.classes[model.classes.indexOf(className)],
    threshold: model.thresholds[model.classes.indexOf(className)],
    cases: board.is_weighted ? amount : count,
    hasCurves: scores?.positives > 0 && scores.negatives > 0,
    trendWindow: named(model.windows, figures.trend_window),
    hasCases: answers(data, wanted, ["version", "class", "field", "segment", ...OF_CASES]) && (Boolean(data.backtest) || (data.query.window ?? span.name) === span.name),
  };
}

function showSelectors({ data, model, board, selection }) {
  const fill = (id, options, value) => {
    show(id, options.map(([key, text]) => el("option", { value: key }, text)));
    byId(id).value = value ?? "";
    byId(id).parentNode.hidden = options.length < 2;
  };
  const names = data.models.map(({ name }) => name);
  fill("model", [...(names.length > 1 ? [["", "All models"]] : []), ...names.map((name) => [name, name])], selection.model);
  const versions = model?.version_names.length > 1 || selection.version != null ? model?.version_names ?? [] : [];
  fill("version", [["", "All"], ...versions.toReversed().map((name) => [name, name])], selection.version);
  show("class-name", model?.kind === "tags" ? "Tag" : "Class");
  fill("class", model && model.kind !== "binary" ? [["", "All"], ...model.classes.map((name) => [name, name])] : [], selection.class);
  const spans = new Map((model ? [model] : data.models).flatMap((listed) => listed.windows.map((span) => [span.name, windowName(span)])));
  if (model && !data.backtest) spans.set("range", "A range of time…");
  fill("window", [...spans], selection.window);
  const order = new Intl.Collator("en", { numeric: true });
  const segments = (board?.segments ?? []).filter((row) => row.field).map(({ field, segment }) => [JSON.stringify([field, segment]), `${field} = ${segment}`]);
  segments.sort((a, b) => order.compare(a[1], b[1]));
  fill("segment", [["[null,null]", "All"], ...segments], JSON.stringify([selection.field, selection.segment]));
}

function showRangeError(field, text) {
  for (const id of ["since", "until"]) byId(id).ariaInvalid = id === field;
  show("range-error", text && prose(text));
}

/** The fields are set only when the range changes, so that what is typed into them stays. */
function showRange({ data, selection, wanted, isWhole }) {
  byId("range").hidden = Boolean(data.backtest) || selection.window !== "range";
  show("zone", data.zone);
  const key = JSON.stringify([wanted.model, wanted.since, wanted.until]);
  if (!isWhole || byId("range").hidden || state.rangeShown === key) return;
  state.rangeShown = key;
  showRangeError(data.range_error && (wanted.until && data.range_error.includes(wanted.until) ? "until" : "since"), data.range_error);
  if (!data.range) return;
  const [since, until] = data.range.map((moment) => local(data, moment).replace(" ", "T"));
  [byId("since").value, byId("until").value] = [since, wanted.until ? until : ""];
}

/** Show the data at hand; false if it lacks the parts for the selection. */
function render() {
  if (!state.data || explorer.isDragging) return true;
  const view = (state.view = viewOf(state.data));
  const { data, model, figures, isWhole } = view;
  const hasEvents = figures?.events > 0;
  const [hasScores, hasTrend] = [hasEvents && view.scores?.size > 0, view.trend?.since.length > 0 || Boolean(view.trend?.flagged)];
  const hasOverview = isWhole && view.summaries?.length > 0;
  const isUnused = !data.backtest && data.models.every(({ outcomes, feed }) => !outcomes && !Object.values(feed.predictions).some(Boolean));
  const isEmpty = isWhole && !hasEvents && (!hasOverview || isUnused);
  // New events must not move the reader to another window.
  if (hasEvents && !view.wanted.window && view.selection.window !== "range") state.openedIn.set(model.name, view.selection.window);
  const visible = {
    "#content, #selectors": true, "#loading": !isWhole, "#lead": Boolean(model) || hasOverview, "#overview": hasOverview,
    "#empty": isEmpty, ".needs-events": hasEvents, ".needs-figures": Boolean(figures), "#trend-card": hasTrend,
    "#no-scores": hasEvents && Boolean(view.scores) && !hasScores, ".needs-scores": hasScores, ".needs-curves": hasScores && view.hasCurves,
    "#reliability-card": hasScores && view.reliability?.score.length > 1,
  };
  for (const [selector, isVisible] of Object.entries(visible)) {
    document.querySelectorAll(selector).forEach((node) => (node.hidden = !isVisible));
  }
  show("loading", state.problem ? "There are no figures for this selection." : state.isGone ? "That moment is no longer kept for this selection. Resume to see it." : "Loading…");
  const sections = [
    showSelectors, showRange, showTitle, showAlerts, showNotes, showAudit, showComparisons, showIncidents, showFeed, showLabelers, showRejections, showCases,
    hasOverview && showOverview, isEmpty && showEmpty, figures && [showVersions, showBeforeLabels, showFeatures, showSegments],
    hasEvents && [showHeadline, showConfusion, showClasses], hasTrend && showTrend,
    hasScores && ((shown) => explorer.show(shown)), visible["#reliability-card"] && showCalibration,
  ];
  colours.clear();
  for (const section of present(sections)) section(view);
  const firing = !data.backtest && data.firing_count;
  document.title = present([firing ? `${count(firing)} firing` : "", model?.name, data.backtest ? "Classifier report" : "Classifier monitor"]).join(" · ");
  const isReady = isWhole && view.hasCases !== false;
  if (isReady && state.toReveal) {
    byId(state.toReveal).focus({ preventScroll: true });
    byId(state.toReveal).scrollIntoView();
    state.toReveal = null;
  }
  drawWaiting();
  return isReady;
}

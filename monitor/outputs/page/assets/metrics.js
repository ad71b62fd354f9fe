// The figures of the selection: headline, features and segments.

function showHeadline({ figures, model, ofClass, className, cases }) {
  const { labeled } = figures;
  const tile = (title, of, metric, write, remark, isOfClass = of === ofClass) =>
    el("div.card.tile", heading([title, isOfClass && model.kind !== "binary" && el("b", ` of ${className}`)], null, figures.basis),
      el("p.value", { "data-metric": metric }, write(of[metric])),
      el("small", of[metric] == null ? "undefined" : of.intervals[metric] ? `95%: ${interval(of, metric, write)}` : metric in of.intervals && "too few for an interval"),
      el("small", of[metric] != null && figures.basis === figures.counts_basis && remark),
      labeled && metric in (labeled.classes[figures.classes.indexOf(of)] ?? labeled)
        && el("small.labeled", `Labeled only: ${write((labeled.classes[figures.classes.indexOf(of)] ?? labeled)[metric])}`));
  const accuracy = tile(model.kind === "tags" ? "Exact match" : model.kind === "classes" ? "Accuracy, all classes" : "Accuracy", figures, "accuracy", percent,
    figures.predictions != null ? counted(figures.predictions, "prediction") : counted(figures.events, "labeled event"));
  if (ofClass) {
    const { tp, fp, fn, tn, roc_auc_error_bound: bound } = ofClass;
    return show("headline",
      tile("Recall", ofClass, "recall", percent, `${cases(fn)} of ${cases(tp + fn)} missed`),
      tile("Precision", ofClass, "precision", percent, `${cases(fp)} of ${cases(tp + fp)} flags wrong`),
      tile("Specificity", ofClass, "specificity", percent, `${cases(fp)} of ${cases(fp + tn)} flagged`),
      tile("F1", ofClass, "f1", decimal, ofClass.fbeta != null && `F-beta ${decimal(ofClass.fbeta)}`),
      tile("ROC AUC", ofClass, "roc_auc", decimal, bound >= 0.0005 && `binning: within ${decimal(bound)}`), accuracy);
  }
  const known = figures.classes.filter((rates) => rates.recall != null);
  const weakest = known.toSorted((a, b) => a.intervals.recall[1] - b.intervals.recall[1])[0];
  const weakestName = model.classes[figures.classes.indexOf(weakest)];
  const noun = model.kind === "tags" ? "tags" : "classes";
  const [k] = Object.keys(figures.top_k_accuracy ?? {}).slice(-1);
  const byK = k && { [k]: figures.top_k_accuracy[k], intervals: figures.intervals.top_k_accuracy };
  show("headline", accuracy,
    tile("Macro recall", figures, "macro_recall", percent, `mean over ${known.length} ${noun}`),
    tile("Macro precision", figures, "macro_precision", percent),
    tile("Macro F1", figures, "macro_f1", decimal),
    weakest && tile("Weakest recall", weakest, "recall", percent, chooser("button.link", { class: weakestName }, weakestName)),
    k ? tile(`Top-${k} accuracy`, byK, k, percent, labeled && "of the labeled only")
      : model.kind === "tags" ? tile("Micro F1", figures, "micro_f1", decimal, "all tags pooled") : tile("MCC", figures, "mcc", decimal));
}

/** Marked if it is large, and more than chance gives so many predictions. */
const drift = (distance, { expected }) =>
  el(distance > 0.1 + 2 / Math.sqrt(expected?.predictions) ? "b.warn" : "span", distance?.toFixed(2) ?? UNDEFINED);

function showFeatures({ figures, scored, wanted, trendWindow, selection }) {
  const features = scored?.features ?? figures.classes[0].features;
  const hasAuc = Boolean(scored) && figures.events > 0;
  const ordered = hasAuc ? features : features.toSorted((a, b) => b.feature_drift - a.feature_drift);
  const [shown, more] = abridged("features", ordered, 6, wanted);
  const rows = shown.map((input) => [
    [input.feature, hasAuc && (input.lost == null ? el("small", input.direction)
      : el("small.bad", `lost its signal; ${decimal(input.lost)} over the ${windowName(trendWindow).toLowerCase()}`))],
    ...(hasAuc ? [decimal(input.roc_auc)] : []),
    drift(input.feature_drift, figures), percent(input.feature_missing_ratio),
  ]);
  const remark = present([selection.field && `in ${selection.field} = ${selection.segment}`, hasAuc && "an AUC of 0.5 is no signal"]).join("; ");
  show("features", rows.length > 0 && [
    heading("Features", remark, hasAuc && figures.labeled_basis && `AUC: ${figures.labeled_basis}`),
    list("Features", ["Input", ...(hasAuc ? ["Own AUC"] : []), "Drift", "Missing"], rows), more]);
}

function showSegments({ board, model, className, wanted, selection, cases }) {
  const by = Object.hasOwn(board.worst, wanted.rank) ? wanted.rank : "recall";
  const withCases = board.worst[by].map((at) => board.segments[at]).filter((row) => KINDS.some((kind) => row[kind] !== 0));
  const ranked = steady("segments", JSON.stringify([model.name, className, selection.window, by]), withCases, (row) => `${row.field}=${row.segment}`);
  const whole = withRates(countsOf(KINDS.map((kind) => ranked.filter((row) => row[by] != null).reduce((sum, row) => sum + row[kind], 0))));
  const others = Object.keys(board.worst).filter((name) => name !== by);
  const [shown, more] = abridged("segments", ranked, 6, wanted);
  const rows = shown.map((row) => {
    const { field, segment, worse } = row;
    const link = [chooser("button.link", { field, segment }, `${field} = ${segment}`), worse && el("small.bad", `clearly worse: ${worse}`)];
    const cells = className == null
      ? [chooser("button.link", { field, segment, class: row.class }, row.class), estimate(row, by), percent(row.accuracy), cases(totalOf(row))]
      : [estimate(row, by), row.intervals[by] && gauge(...row.intervals[by], whole[by]), ...others.map((name) => percent(row[name])), cases(row.fn), cases(row.fp)];
    return { chosen: field === selection.field && segment === selection.segment, cells: [link, ...cells] };
  });
  const headers = className == null
    ? ["Weakest class<", "Its recall", model.kind === "tags" ? "Exact match?" : "Accuracy?", "Cases?"]
    : [NAMES[by], "Against all<?", ...others.map((name) => `${NAMES[name]}?`), "Missed", "False flags?"];
  const about = className == null ? "by the class that is furthest behind" : model.kind === "binary" ? "allowing for their size" : `for ${className}`;
  const buttons = others.length > 0 && Object.keys(board.worst).map((name) => chooser("button", { rank: name }, NAMES[name], name === by));
  show("segments", rows.length > 0 && [
    el("div.heading", heading("Segments", `worst first, ${about}`, board.basis), el("div.controls", { role: "group", "aria-label": "Rank by" }, buttons)),
    list("Segments", ["Segment", ...headers], rows), more]);
}

// The figures of the selection: headline and inputs.

function showHeadline(view) {
  const { figures, model, ofClass, className, cases } = view;
  const { labeled } = figures;
  const byLabels = (of, metric) => labeled && (labeled.classes[figures.classes.indexOf(of)] ?? labeled)[metric];
  const tile = (title, of, metric, write, remark, isOfClass = of === ofClass) =>
    el("div.tile", heading([title, isOfClass && model.kind !== "binary" && el("b", ` of ${className}`)]),
      el("p.value", { "data-metric": metric }, write(of[metric])),
      el("small", { title: "95% interval" }, of[metric] == null ? "undefined" : of.intervals[metric] ? interval(of, metric, write) : metric in of.intervals && "too few for an interval"),
      el("small", of[metric] != null && figures.basis === figures.counts_basis && remark),
      /recall|precision/.test(metric) && byLabels(of, metric) != null && !(Math.abs(byLabels(of, metric) - of[metric]) < 0.005) && el("small.labeled", `labels alone: ${write(byLabels(of, metric))}`));
  const wrong = (kind, number, total, words) =>
    casesLink(view, figures.counts_basis, { cases: kind }, `${figures.counts_basis === "estimated" ? "≈ " : ""}${cases(number)} of ${cases(total)} ${words}`, number);
  const accuracy = tile(model.kind === "tags" ? "Exact match" : model.kind === "classes" ? "Accuracy, all classes" : "Accuracy", figures, "accuracy", percent,
    figures.predictions != null ? counted(figures.predictions, "prediction") : counted(figures.events, "labeled event"));
  if (ofClass) {
    const { tp, fp, fn, tn, roc_auc_error_bound: bound } = ofClass;
    return show("headline",
      tile("Recall", ofClass, "recall", percent, wrong("false_negative", fn, tp + fn, "missed")),
      tile("Precision", ofClass, "precision", percent, wrong("false_positive", fp, tp + fp, "flags wrong")),
      tile("Specificity", ofClass, "specificity", percent, wrong("false_positive", fp, fp + tn, "flagged")),
      tile("F1", ofClass, "f1", decimal, ofClass.fbeta != null && `F-beta ${decimal(ofClass.fbeta)}`),
      tile("ROC AUC", ofClass, "roc_auc", decimal, bound >= 0.0005 && `binning: within ${decimal(bound)}`), accuracy);
  }
  const known = figures.classes.filter((rates) => rates.recall != null);
  const weakestName = figures.weakest_class;
  const weakest = figures.classes[model.classes.indexOf(weakestName)];
  const noun = model.kind === "tags" ? "tags" : "classes";
  const [k] = Object.keys(figures.top_k_accuracy ?? {}).slice(-1);
  const byK = k && { [k]: figures.top_k_accuracy[k], intervals: figures.intervals.top_k_accuracy };
  show("headline", accuracy,
    tile("Macro recall", figures, "macro_recall", percent, `mean over ${known.length} ${noun}`),
    tile("Macro precision", figures, "macro_precision", percent),
    tile("Macro F1", figures, "macro_f1", decimal),
    weakest ? tile("Weakest recall", weakest, "recall", percent, chooser("button.link", { class: weakestName }, weakestName))
      : el("div.tile", heading("Weakest recall"), el("p.value.muted", UNDEFINED), el("small", known.length ? "none is below the rest by more than chance" : "undefined")),
    k ? tile(`Top-${k} accuracy`, byK, k, percent, labeled && "of the labeled only")
      : model.kind === "tags" ? tile("Micro F1", figures, "micro_f1", decimal, "all tags pooled") : tile("MCC", figures, "mcc", decimal));
}

function showFeatures({ figures, scored, wanted, selection }) {
  const features = scored?.features ?? figures.features;
  const hasAuc = Boolean(scored) && figures.events > 0;
  const [shown, more] = abridged("features", features, Math.max(6, features.filter(standsOut).length), wanted);
  const finding = (input) => present([input.moved > 0 && "has moved", hasAuc && input.lost != null && `lost its signal (AUC was ${input.lost.toFixed(2)})`]).join(", and ");
  const rows = shown.map((input) => [
    [input.feature, finding(input) ? el("small.bad", finding(input)) : hasAuc && el("small", input.direction)],
    el(input.moved ? "b.bad" : "span", input.feature_drift?.toFixed(2) ?? UNDEFINED), percent(input.feature_missing_ratio),
    ...(hasAuc ? [decimal(input.roc_auc)] : []),
  ]);
  const isNew = selection.version != null && figures.reference && features.every((input) => input.feature_drift == null);
  const remark = present([selection.field && `in ${selection.field} = ${selection.segment}`, hasAuc && "an AUC of 0.5 is no signal"]).join("; ");
  show("features", rows.length > 0 && [
    heading("Inputs", remark, hasAuc && figures.labeled_basis && `AUC: ${figures.labeled_basis}`),
    list("Inputs", ["Input", "Drift", "Missing", ...(hasAuc ? ["Own AUC"] : [])], rows), more,
    isNew && el("small", `${selection.version} has no earlier predictions to drift from. `, chooser("button.link.screen", { version: null }, "Show all versions"))]);
}

const standsOut = (input) => input.moved > 0 || input.lost != null;

// Each version over its whole life, with its verdict against the one before.

const VERSION_TITLES = { recall: "Recall", precision: "Precision?", roc_auc: "ROC AUC?", accuracy: "Accuracy", macro_recall: "Macro recall?", macro_precision: "Macro precision?" };

function showVersions({ data, model, selection, wanted }) {
  if (model.versions.length < 2) return show("versions");
  const metrics = Object.keys(VERSION_TITLES).filter((name) => name in model.versions[0]);
  const total = model.versions.reduce((sum, version) => sum + version.predictions, 0);
  const [shown, more] = abridged("versions", model.versions.toReversed(), 4, wanted);
  const rows = shown.map((version) => {
    const { name, words: [verdict, against] } = version;
    const figures = { ...version, intervals: Object.fromEntries(metrics.map((metric) => [metric, version[`${metric}_interval`]])) };
    const isOver = version.state !== "serving" && !data.backtest;
    const life = isOver && { window: null, ...NO_ALERT, since: isoOf(version.first_seen), until: isoOf(version.last_seen + 1000) };
    return {
      chosen: selection.version === name,
      cells: [
        [chooser("button.link", { ...life, version: name }, name), el("small", version.state)],
        [between(data, version.first_seen, version.last_seen)], [percent(version.predictions / total), el("small", count(version.predictions))],
        ...metrics.map((metric) => estimate(figures, metric, metric === "roc_auc" ? decimal : percent)),
        verdict && [el(`b${VERDICT_TONES[version.verdict] ?? ".warn"}`, verdict), el("small", against)]],
    };
  });
  show("versions", heading("Versions", `each over its whole life${selection.field ? ", in all segments" : ""}`, model.versions.some(({ basis }) => basis === "estimated") && "estimated"),
    list("Versions", ["Version", "Served<?", "Predictions?", ...metrics.map((name) => VERSION_TITLES[name]), "Verdict<"], rows), more);
}

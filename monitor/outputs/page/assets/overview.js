// All models side by side, the worst first; and challengers against their champions.

const VERDICT_TONES = { better: ".good", worse: ".bad", undecided: ".muted" };

/** The trend's first line, from 0 to 100%. */
function sparkline({ since, until, lines: [line] }) {
  if (!["recall", "accuracy"].includes(line?.name) || since.length < 2) return null;
  const place = (at) => (100 * (since[at] / 2 + until[at] / 2 - since[0])) / (until.at(-1) - since[0] || 1);
  const steps = line.values.map((value, at) =>
    value == null ? "" : `${line.values[at - 1] == null ? "M" : "L"}${place(at).toFixed(1)} ${(26 - 24 * value).toFixed(1)}h0.1`);
  return el("svg.spark", { viewBox: "-2 0 104 28", role: "img", "aria-label": `${TITLES[line.name]} over time` }, el("path", { d: steps.join("") }));
}

function stateOf(data, model) {
  const firing = data.firing.filter((alert) => alert.model === model.name);
  const isCritical = firing.some((alert) => alert.severity === "critical");
  const has = (state) => model.rules.some((rule) => rule[1] === state);
  const past = data.backtest ? data.incidents.filter((incident) => incident.model === model.name).length : 0;
  if (firing.length) return [isCritical ? 0 : 1, el(isCritical ? "span.badge.critical" : "span.badge.warning", `${firing.length} firing`)];
  if (past) return [2, el("span.badge.warning", counted(past, "incident"))];
  if (has("pending")) return [2, el("span.badge.warning", "pending")];
  if (troubleOf(data) || state.problem) return [3, el("span.muted", "unknown")];
  return [3, has("ok") ? el("span.good", "ok") : el("span.muted", has("learning") ? "learning" : model.rules.length ? "no data" : "no rules")];
}

/** What is worse than the rest beyond chance. */
function standingOut(model, { window, worst_class: weakest, worst_segment: worst }) {
  const place = { model: model.name, window };
  const ofClass = model.kind === "binary" ? {} : { class: worst?.class };
  return [
    weakest && el("p", chooser("button.link", { ...place, class: weakest[0] }, weakest[0]), " ", el("small", `recall: ${percent(weakest[1])}`)),
    worst && el("p", chooser("button.link", { ...place, ...ofClass, field: worst.field, segment: worst.segment, rank: worst.metric }, `${worst.field} = ${worst.segment}`), " ",
      el("small", `${worst.metric}${ofClass.class ? ` of ${worst.class}` : ""}: ${percent(worst.value)}, elsewhere ${percent(worst.rest)}`))];
}

function showOverview({ data, summaries, selection }) {
  const ranked = summaries.map((summary) => ({ model: named(data.models, summary.model), summary }))
    .map((row) => ({ ...row, state: stateOf(data, row.model) })).sort((a, b) => a.state[0] - b.state[0]);
  const rows = steady("overview", selection.window, ranked, (row) => row.model.name).map(({ model, summary, state }) => {
    const rate = (name) => (model.kind === "binary" ? estimate(summary, name) : [percent(summary[`macro_${name}`]), summary.events > 0 && el("small", "macro")]);
    const span = named(model.windows, summary.window);
    return [
      [chooser("button.link", { model: model.name, window: summary.window }, model.name),
        el("small", `${count(summary.events)} labeled`, summary.window !== selection.window && `, ${windowName(span).toLowerCase()}`, summary.events > 0 && tag(summary.basis))],
      state[1], rate("recall"), rate("precision"), sparkline(summary.trend), standingOut(model, summary),
    ];
  });
  show("overview", heading("Models", "alerts first, then the lowest recall or precision, allowing for size"),
    list("Models", ["Model", "Alerts<", "Recall", "Precision", "Trend<?", "Clearly worse<"], rows),
    el("small.wide-only", "The trend is of recall, or of accuracy with several classes."));
}

function comparisonCard(found) {
  const { champion, challenger } = found;
  const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(100 * value).toFixed(1)}`;
  const rows = found.rows.map(([title, of]) => [
    title, [el(`b${VERDICT_TONES[of.verdict]}`, of.verdict), of.cases_needed && el("small", `about ${count(of.cases_needed)} more cases`)],
    of.interval ? [signed(of.difference), el("small", of.interval.map(signed).join(" to "))] : UNDEFINED,
    ...[of.champion, of.challenger].map(title === "ROC AUC" ? decimal : percent),
  ]);
  const { only_champion_right: lost, only_challenger_right: won } = found.accuracy;
  const figures = (worst) => (worst.challenger == null ? "" : ` ${percent(worst.challenger)} against ${percent(worst.champion)}`);
  const worse = found.worse_segments.slice(0, 5).map((worst) => `${worst.field} = ${worst.segment} (${present([worst.metric, worst.class]).join(" of ")}${figures(worst)})`);
  const span = found.window === "all" ? "all time" : "in this range";
  return el("section.card",
    heading(`Is ${challenger} better than ${champion}?`, `${counted(found.cases, found.paired ? "pair" : "labeled case")}, ${span}`, found.basis === "estimated" ? "estimated" : !found.paired && "unpaired"),
    found.note && el("p.note", found.note),
    rows.length > 0 && list("Comparison", ["Metric", "Verdict<", "Difference, points", `${champion} ?`, `${challenger} ?`], rows),
    worse.length > 0 && el("p", el("b.bad", "Worse in "), worse.join(", ")),
    found.other_windows.map(([name, verdicts]) => el("p", `In the window ${name} alone: ${verdicts}.`)),
    rows.length > 0 && el("small", lost != null && `Only ${champion} was right in ${amount(lost)} labeled cases, and only ${challenger} in ${amount(won)}. `,
      "A verdict holds however often you look; the 95% interval holds for one look."));
}

function showComparisons(view) {
  const shown = view.data.comparisons.filter((pair) => !view.model || pair.models.includes(view.model.name));
  byId("comparisons").classList.toggle("first", Boolean(view.incident?.evidence.champion));
  show("comparisons", shown.filter((pair) => !view.selection.field && [pair.champion, pair.challenger].includes(view.selection.version ?? pair.champion)).map(comparisonCard));
}

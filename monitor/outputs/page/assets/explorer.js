// Trying a threshold: the line, what it would do to the counts, and the advice.

const AXIS_NAMES = { linear: "Linear", logit: "Log-odds", rank: "By rank" };

class Explorer {
  isDragging = false;
  isTyping = false;

  /** `choose` is told of each change that belongs in the address. */
  constructor(choose) {
    const track = byId("track");
    const drag = (event) => {
      const { left, width } = track.getBoundingClientRect();
      const place = Math.min(Math.max((event.clientX - left) / width, 0), 1);
      this.place(this.view.scores.plain(scoreNear(this.axis, place, 1 / width)));
    };
    track.onpointerdown = (event) => {
      const mayScroll = event.pointerType === "touch" && event.target === track;
      if (event.button || mayScroll) return;
      event.preventDefault();
      track.setPointerCapture(event.pointerId);
      byId("handle").focus({ focusVisible: false, preventScroll: true });
      this.isDragging = true;
      drag(event);
    };
    track.onpointermove = (event) => this.isDragging && drag(event);
    track.onpointerup = track.onpointercancel = () => {
      if (!this.isDragging) return;
      this.isDragging = false;
      choose({ threshold: this.tried });
    };
    const keys = { ArrowDown: -1, ArrowUp: 1, PageDown: -10, PageUp: 10 };
    const stepBy = (steps) => (event) => {
      if (!steps[event.key] && event.key !== "Escape") return;
      event.preventDefault();
      this.isTyping = false;
      choose({ threshold: steps[event.key] ? this.stepped(steps[event.key] / 100) : null });
    };
    byId("handle").onkeydown = stepBy({ ...keys, ArrowLeft: -1, ArrowRight: 1, Home: -100, End: 100 });
    byId("threshold").onkeydown = stepBy(keys);
    byId("threshold").oninput = () => (this.isTyping = true);
    byId("threshold").onchange = ({ target }) => {
      this.isTyping = false;
      choose({ threshold: target.value || null });
    };
    byId("reset").onclick = () => choose({ threshold: null });
    byId("scale").onchange = ({ target }) => choose({ axis: target.value });
  }

  show(view) {
    const { scores, predicted, wanted, cases } = (this.view = view);
    const axes = scores.axes();
    const name = Object.hasOwn(axes, wanted.axis) ? wanted.axis : this.steadyAxis(axes);
    this.axis = axes[name];
    this.rest = scores.resting(view.threshold, predicted, view.basis === "estimated");
    show("scale", Object.keys(axes).map((key) => el("option", { value: key }, AXIS_NAMES[key])));
    byId("scale").value = name;
    show("score-legend",
      el("span.negative.block", `Actual ${view.restName} (${cases(scores.negatives)})`),
      el("span.positive.block", `Actual ${view.className} (${cases(scores.positives)})`));
    show("roc-area", `AUC ${decimal(predicted.roc_auc)}`);
    show("pr-area", `average precision ${decimal(predicted.average_precision)}`);
    for (const chart of ["scores", "roc", "pr"]) show(`${chart}-basis`, tag(view.basis));
    drawDistribution(scores, this.axis);
    if (view.hasCurves) drawCurves(scores, predicted);
    const threshold = Number.parseFloat(wanted.threshold);
    this.place(Number.isFinite(threshold) ? threshold : null);
  }

  /** Chosen once for a selection, so that new events do not switch it under the reader's eyes. */
  steadyAxis(axes) {
    const { scores, selection } = this.view;
    const key = JSON.stringify([selection, Math.round(Math.log10(scores.size))]);
    if (this.automatic?.key !== key || !axes[this.automatic.name]) this.automatic = { key, name: scores.clearest(axes) };
    return this.automatic.name;
  }

  /** A step along the axis, and at least to the next bin. */
  stepped(step) {
    const { scores } = this.view;
    const from = this.tried ?? this.rest.threshold;
    const to = scores.exact(scores.plain(scoreNear(this.axis, Math.min(Math.max(this.axis.place(from) + step, 0), 1), 0.002)));
    const bin = below(scores.bins.high, from);
    return (below(scores.bins.high, to) - bin) * step > 0 ? to : scores.flagging(bin + Math.sign(step));
  }

  /** Put the line at a threshold, or at rest, and let everything follow. */
  place(threshold) {
    const { scores } = this.view;
    this.tried = threshold == null ? null : scores.exact(threshold);
    const at = this.tried ?? this.rest.threshold;
    const text = (this.tried == null && !this.rest.isKnown ? "≈ " : "") + scoreText(at);
    const [handle, field, place] = [byId("handle"), byId("threshold"), this.axis.place(at)];
    handle.style.left = `${100 * place}%`;
    handle.style.setProperty("--place", `${15 + 70 * place}%`);
    const range = { ariaValueMin: scores.bins.low[0], ariaValueMax: scores.bins.high.at(-1) };
    Object.assign(handle, range, { ariaValueNow: at, ariaValueText: text });
    show("handle-value", text);
    if (!this.isTyping || document.activeElement !== field) field.value = at;
    byId("reset").disabled = this.tried == null;
    const counts = this.tried == null ? null : scores.countsAt(this.tried);
    showTrial(this.view, this.tried, counts, this.isDragging ? this.tried : threshold);
    showAdvice(this.view, this.tried);
    moveTriedPoints(counts);
  }
}

/** How a count differs from the predictions'. They compare only if every event has a score. */
function differenceOf({ predicted, cases }, counts, kind) {
  const difference = counts[kind] - predicted[kind];
  const size = cases(Math.abs(difference) > 1e-12 * totalOf(predicted) ? Math.abs(difference) : 0);
  return predicted.all_scored && size !== "0" && (difference < 0 ? "−" : "+") + size;
}

function change(view, counts, kind) {
  const isBetter = counts[kind] > view.predicted[kind] === kind.startsWith("t");
  return el(`small.change.${isBetter ? "good" : "bad"}`, differenceOf(view, counts, kind));
}

function showTrial(view, threshold, counts, asked) {
  const { predicted, basis, scores } = view;
  const rates = counts ? withRates(counts) : predicted;
  // Weighted and estimated counts are less certain than so many cases would be.
  if (counts && (basis === "estimated" || view.board.is_weighted)) {
    rates.intervals = Object.values(view.advice).find((choice) => choice?.threshold === asked)?.intervals;
  }
  const write = (name) => (name === "f1" ? decimal : percent);
  const rows = Object.entries(NAMES).map(([name, title]) => [
    title, estimate(rates, name, write(name)), el("span.muted", counts && `now ${write(name)(predicted[name])}`),
  ]);
  const difference = (kind) => counts && differenceOf(view, counts, kind) && ` (${differenceOf(view, counts, kind)})`;
  show("trial",
    counts ? heading(`At a threshold of ${scoreText(threshold)}`, "the model is not changed", basis) : heading("As predicted", null, basis),
    binaryMatrix(view, rates, difference), list("Rates", null, rows),
    threshold !== asked && el("small", `The nearest threshold below ${scoreText(asked)} whose counts are exact.`),
    !predicted.all_scored && el("small", `Only ${view.cases(scores.positives + scores.negatives)} of the events have a score.`));
}

const priceText = (cost) => (typeof cost === "string" ? ["its ", el("code", cost)] : amount(cost));

function showAdvice(view, tried) {
  const { model, advice, predicted } = view;
  if (view.withheld) return show("advice", heading("Threshold advice"), el("p.muted", prose(`None can be given: ${view.withheld}.`)));
  const cells = (of) => [
    percent(of.recall), percent(of.precision), decimal(of.f1),
    ...["fn", "fp"].map((kind) => [view.cases(of[kind]), change(view, of, kind)]), ...(model.costs ? [amount(of.cost)] : []),
  ];
  const rows = Object.entries(model.goals).map(([goal, title]) => {
    const choice = advice[goal];
    if (!choice) return [title, el("span.muted", "out of reach")];
    const link = chooser("button.link", { threshold: choice.threshold }, title);
    return { chosen: choice.threshold === tried, cells: [link, el("b", scoreText(choice.threshold)), ...cells(choice)] };
  });
  const headers = ["Goal", "Threshold", "Recall", "Precision", "F1", "Missed?", "False flags?", ...(model.costs ? ["Cost?"] : [])];
  show("advice", advice.best_f1 && [
    heading("Threshold advice", model.kind !== "binary" && `for ${view.className}${model.kind === "classes" ? " against the rest" : ""}`, view.basis),
    list("Threshold advice", headers, [["As predicted", "", ...cells(predicted)], ...rows]),
    el("small", model.costs
      ? ["A false negative costs ", priceText(model.costs.false_negative), " and a false positive ", priceText(model.costs.false_positive), "."]
      : ["Set ", el("code", "costs"), " in the config to see the cheapest threshold."])]);
}

// What the predictions show before their labels come, and whether scores come true.

function showBeforeLabels({ data, figures, model, className, wanted }) {
  const { expected, reference } = figures;
  if (!expected?.predictions) return show("before");
  const classes = model.classes.map((name, at) => ({ name, ofClass: figures.classes[at], implied: expected.classes[at] }))
    .filter(({ name }) => className == null || name === className).sort((a, b) => b.ofClass.score_drift - a.ofClass.score_drift);
  if (!reference && expected.predictions <= figures.events) return show("before");
  const [shown, more] = abridged("before", classes, 3, wanted);
  const rows = shown.map(({ name, ofClass, implied }) => [
    name, percent(ofClass.predicted_rate), ofClass.score_drift?.toFixed(2) ?? UNDEFINED,
    estimate(implied, "recall"), estimate(implied, "precision"), decimal(implied.roc_auc)]);
  const period = reference && between(data, momentOf(reference.since), momentOf(reference.until));
  show("before", heading("Before the labels", `${counted(expected.predictions, "prediction")}, labeled or not`),
    list("Before the labels", ["Class", "Flagged", "Score drift", "Expected recall", "Expected precision?", "Expected AUC?"], rows), more,
    figures.disagreement && el("p", figures.disagreement),
    el("small", reference ? `Drift runs from 0 to 1, against ${period}${reference.has_incident ? ", all of which had an incident" : ""}. ` : "There are no earlier predictions to measure drift against. ",
      expected.reason ? prose(`Nothing can be expected: ${expected.reason}.`) : expected.caveat));
}

function showCalibration({ scored, ofClass, cases }) {
  const { score, observed, cases: sizes } = scored.reliability;
  const total = (shares) => shares.reduce((sum, share, at) => sum + share * sizes[at], 0);
  const small = (value) => (value == null ? UNDEFINED : value.toPrecision(3));
  show("reliability-basis", tag(scored.basis));
  show("calibration", `${cases(total(observed))} positives, where the scores add up to ${cases(total(score))}. `,
    ofClass.brier != null && `Brier score ${small(ofClass.brier)} · log loss ${small(ofClass.log_loss)} · calibration error ${small(ofClass.calibration_error)}`);
  drawReliability(scored.reliability, total(observed) / total(score.map(() => 1)));
}

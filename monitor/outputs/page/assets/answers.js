// What a reader asks of an alert, in order: since when, after which release, where, which input, which cases, and what to do.

const WRONG_WORDS = { recall: "missed", precision: "flags wrong", specificity: "wrongly flagged" };

/** The model's alerts that were firing with this one. Each may know what the others do not. */
function alertsWith({ data }, alert) {
  const overlaps = (other) => other.model === alert.model && beganOf(other) <= (alert.end ?? data.now) && beganOf(alert) <= (other.end ?? data.now);
  return [alert, ...data.firing.filter(overlaps), ...data.incidents.filter((other) => other.end != null && overlaps(other))];
}

/** The page's own figures can answer only if they are of the incident's time. */
function isOfItsTime({ data, incident, figures, model, span, selection }, alert) {
  if (data.backtest || !figures || model.name !== alert.model) return false;
  return incident ? incident === alert : !selection.field && selection.version == null && span.duration <= 2 * (data.now - beganOf(alert));
}

/** A segment that was always the worst is no cause, so those that have got worse come first. */
function whereOf(view, alert) {
  const isCompared = view.incident === alert && isOfItsTime(view, alert) && view.data.worsened;
  const others = (places) => places.filter(({ field }) => field !== "version");
  const worsened = isCompared ? view.data.worsened.map(([, field, segment]) => ({ field, segment })) : [];
  const ranked = isOfItsTime(view, alert) && view.board.worst[alert.rank] ? standingSegments(view.board, alert.rank) : [];
  const found = alert.link.field ? [alert] : worsened.length ? worsened : others([...(alert.evidence.segments ?? []), ...ranked]);
  const places = [...new Map(found.map(({ field, segment }) => [`${field} = ${segment}`, { field, segment }]))].slice(0, 2);
  const base = view.incident === alert ? {} : placeOf(view.data, alert);
  const links = places.map(([text, place]) => chooser("button.link", { ...base, ...place }, text));
  if (alert.link.field || !links.length) return links;
  if (isCompared && !worsened.length) return [el("span.muted", "None fell more than the rest"), el("small", `${places[0][0]} is the worst`)];
  return [...links, el("small", `${isCompared ? "fell more" : alert.rank === "drift" ? "moved more" : "is worse"} than the rest`)];
}

function inputsOf(view, alert, alerts) {
  const told = alerts.flatMap(({ evidence }) => evidence.features ?? (evidence.feature ? [evidence] : []));
  const seen = isOfItsTime(view, alert) ? (view.features ?? view.figures.features).filter(standsOut) : [];
  const how = (input) => (input.stuck_at != null ? `stuck at ${input.stuck_at}` : input.missing_ratio > (input.drift ?? 0) ? `${percent(input.missing_ratio)} missing` : "moved");
  return [...new Set([...told, ...seen].map((input) => input.feature))]
    .map((name) => [name, how(told.find((input) => input.feature === name) ?? {})]).slice(0, 2);
}

function casesOf(view, alert) {
  const { data } = view;
  if (data.backtest || !alert.evidence.metric && alert.evidence.misses == null || alert.evidence.champion || alert.rank === "drift") return null;
  const open = (change, text) => el("button.link", { "data-choose": JSON.stringify(change), "data-reveal": "cases" }, text);
  if (view.incident !== alert) return open(placeOf(data, alert), "See those that fired it");
  if (data.alert_count == null || !answers(data, view.wanted, OF_ALERT)) return null;
  const [{ evidence }, { version = null, field = null, segment = null }] = [data.worse ?? alert, alert.link];
  const isOfLabels = WRONG_WORDS[alert.rank] && !evidence.basis && !/^(estimated|expected)_/.test(evidence.metric);
  return open({ cases: null, taken_for: null, version, field, segment },
    isOfLabels ? `${count(data.alert_count)} of ${count(evidence.cases)} ${WRONG_WORDS[alert.rank]}` : `${count(data.alert_count)} labeled wrong by then`);
}

function nextStep(view, alert, release, inputs) {
  const { evidence } = alert;
  if (alert.end != null || view.data.backtest) return null;
  if (evidence.silent_seconds) return "Check what sends the labels.";
  if (evidence.champion) return `Keep ${evidence.champion} serving.`;
  const version = release && named(named(view.data.models, alert.model).versions, release.version);
  if (version && version.state !== "serving") return `${version.name} is gone. Wait for the labels of newer predictions.`;
  const step = release ? `Roll back${release.replaced ? ` to ${release.replaced}` : ""}.` : inputs.length ? "Check where that input comes from." : evidence.metric || evidence.misses ? "Look for what the cases share." : "Check what has changed upstream.";
  return [step, "began" in evidence && el("small", "If it is the new normal: ", el("code", `monitor accept ${alert.name}`))];
}

function answersOf(view, alert) {
  const { data } = view;
  const alerts = alertsWith(view, alert);
  const model = named(data.models, alert.model);
  const began = alert.evidence.silent_seconds ? alert.start - 1e6 * alert.evidence.silent_seconds : beganOf(alerts.find(({ evidence }) => evidence.began && data.timed) ?? alert);
  const isOfFeed = Boolean(alert.evidence.silent_seconds || alert.evidence.champion);
  const release = !isOfFeed && alerts.map(({ evidence }) => evidence.release).find(Boolean);
  const [where, inputs] = [whereOf(view, alert), isOfFeed ? [] : inputsOf(view, alert, alerts)];
  const none = (isAsked, text) => isAsked && !isOfFeed && el("span.muted", text);
  const timeOf = (moment) => plainTime(data, moment).replace(`${local(data, began).slice(0, 10)} `, "at ");
  const fields = Object.keys(model?.settings ?? {});
  const found = {
    Since: [when(data, began), !data.backtest && el("small", ago(data, began))],
    Release: release ? [release.version ? chooser("button.link", { ...(view.incident === alert ? {} : placeOf(data, alert)), version: release.version }, release.version) : el("b", release.model), el("small", present([release.since && timeOf(momentOf(release.since)), release.replaced && `after ${release.replaced}`]).join(", "))] : none(model?.versions.length > 1, "None is implicated"),
    Where: where.length ? where : none(fields.includes("segments"), "No segment stands out"),
    Input: inputs.length ? inputs.map(([name, how]) => wrapping(el("p", el("b", name), el("small", how)))) : none(fields.includes("features") && ((isOfItsTime(view, alert) && view.figures.reference) || alert.evidence.features), "None stands out"),
    Cases: casesOf(view, alert),
    "What to do": model && nextStep(view, alert, release, inputs),
  };
  return el("dl.answers", Object.entries(found).filter(([, answer]) => answer).map(([question, answer]) => el("div", el("dt", question), el("dd", answer))));
}

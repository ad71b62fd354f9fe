// What is wrong now, and what was.

const QUIET_STATES = { learning: "is learning its baseline", no_data: "has too little data" };
const ALERTS_IN_FULL = 3;

function subjectOf(alert) {
  const parts = [alert.model, alert.class != null && `class ${alert.class}`, alert.field && `${alert.field} = ${alert.segment}`];
  return present(parts).join(" · ");
}

const isoOf = (moment) => new Date(moment / 1000).toISOString();
const beganOf = (alert) => (alert.evidence.began ? Math.min(1000 * Date.parse(alert.evidence.began), alert.start) : alert.start);

/** A link to what an alert is about. A past one leads to its own time, where that is kept. */
function subjectLink(data, alert) {
  const { model, class: name = null, field = null, segment = null, evidence, end } = alert;
  const place = { model, class: name, field, segment, window: evidence?.window, since: null, until: null, incident: null };
  if (end != null || data.backtest) Object.assign(place, { window: undefined, incident: `${alert.start} ${alert.name}` });
  if (data.backtest) place.window = data.range ? "range" : "all";
  else if (end != null) Object.assign(place, { since: isoOf(beganOf(alert)), until: isoOf(end + 1000) });
  return chooser("button.link", place, subjectOf(alert));
}

function annotation([name, text]) {
  const isLink = /^https?:\/\/\S+$/.test(text);
  return el("p", el("span.muted", `${name}: `), isLink ? el("a", { href: text, rel: "noreferrer" }, text) : text);
}

function firingCard(data, alert, isInFull) {
  const since = data.backtest ? `still firing at the end, since ${when(data, alert.start)}` : `fired ${ago(data, alert.start)}`;
  return el(alert.severity === "critical" ? "div.alert.critical" : "div.alert",
    el("div.title", el("span.badge", alert.severity), el("h2", alert.name), subjectLink(data, alert), el("span.muted", since)),
    isInFull && [el("p", alert.summary), alert.annotations.map(annotation)]);
}

const banner = (tone, badge, title, ...more) => el(`div.alert${tone}`, el("div.title", el("span.badge", badge), el("h2", title), more));

/** What keeps the monitor from seeing new events. While there is any, nothing is called ok. */
function troubleOf(data) {
  if (data.backtest) return null;
  if (data.not_ready) return ["No events are being taken", data.not_ready];
  const rows = data.recent_rejections.filter((row) => row.time > (data.last_accepted ?? 0));
  return rows.length > 0 && [`Every row since ${when(data, rows[0].time)} was rejected`, rows.at(-1).message];
}

function verdict({ data, model }) {
  const models = model ? [model] : data.models;
  const named = (state) => [...new Set(models.flatMap((entry) => entry.rules.filter((rule) => rule[1] === state).map(([name]) => name)))];
  const remarks = Object.entries(QUIET_STATES).flatMap(([state, text]) =>
    named(state).filter((name) => !named("ok").includes(name)).map((name) => `${name} ${text}.`));
  const incidents = model ? data.incidents.filter((entry) => entry.model === model.name) : data.incidents;
  if (data.backtest && incidents.some((entry) => entry.end != null)) {
    return banner("", "backtest", `${counted(model ? incidents.length : data.incident_count, "incident")} would have fired`,
      el("button.link.screen", { "data-reveal": "incidents" }, "See them"));
  }
  if (named("pending").length) return banner("", "pending", `${named("pending").join(", ")}: past the limit, and about to fire`);
  if (data.firing_count || troubleOf(data) || state.problem || !models.length) return null;
  if (!models.some((entry) => entry.rules.length)) return banner(".neutral", "no rules", `No alert rule watches ${model ? "this model" : "these models"}`);
  const title = data.backtest ? `No alert would have fired${data.incident_count ? " for this model" : ""}` : "No alert is firing";
  const watching = named("ok").length ? [`Watched by ${named("ok").join(", ")}.`] : [];
  return banner(...(watching.length ? [".calm", "ok"] : [".neutral", "waiting"]), title, el("span.muted", [...watching, ...remarks].join(" ")));
}

/** The past incident that a link led to. */
function chosenIncident({ data, incident }) {
  if (!incident) return null;
  const end = incident.end ?? data.now;
  const command = `monitor report … --since ${isoOf(beganOf(incident)).slice(0, 19)}Z --until ${isoOf(end + 1e6).slice(0, 19)}Z`;
  const other = data.backtest
    ? ["The trend marks it. The other figures are of the whole input", data.timed && ["; for those of the incident, run ", el("code", command)], "."]
    : !data.range && "No history is kept, so the figures below are not of that time.";
  return el("div.alert.neutral",
    el("div.title", el("span.badge", "incident"), el("h2", incident.name), el("span.muted", `${when(data, incident.start)} to ${when(data, end)}`)),
    el("p", incident.summary), other && el("p.muted", other));
}

function showAlerts(view) {
  const { data, wanted, model } = view;
  const ofModel = data.firing.filter((alert) => alert.model === model?.name);
  const [shown, more] = abridged("alerts", [...ofModel, ...data.firing.filter((alert) => !ofModel.includes(alert))], 10, wanted);
  const [trouble, unlisted] = [troubleOf(data), data.firing_count - data.firing.length];
  const inFull = wanted.more === "alerts" || isPrinting() ? Infinity : model ? Math.min(ofModel.length, ALERTS_IN_FULL) : shown.length > ALERTS_IN_FULL ? 1 : ALERTS_IN_FULL;
  show("alerts",
    trouble && el("div.alert.critical", el("div.title", el("span.badge", "monitor"), el("h2", trouble[0])), el("p", prose(trouble[1]))),
    shown.map((alert, at) => firingCard(data, alert, at < inFull)), more,
    unlisted > 0 && el("p.muted", `${count(unlisted)} more are firing.`),
    verdict(view), chosenIncident(view));
}

function showIncidents({ data, model, className, wanted }) {
  const isOfModel = (incident) => !model || incident.model === model.name;
  const entries = [
    ...data.incidents.filter(isOfModel).map((incident) => [incident.start,
      el("div.title", el("b", incident.name), el("small", incident.severity), subjectLink(data, incident),
        el("span.span", when(data, incident.start), incident.end == null ? [", ", el("b.bad", "still firing")] : ` to ${when(data, incident.end)}`)),
      el("p.muted", incident.summary), incident.ending && el("p.muted", `In the end: ${incident.ending}`)]),
    ...data.marks.filter(isOfModel).map((mark) => [mark.time,
      el("div.title", el("b", mark.action), el("span.span", when(data, mark.time))), el("p.muted", prose(mark.text))]),
  ].sort((a, b) => b[0] - a[0]);
  const [shown, more] = abridged("incidents", entries, 4, wanted);
  const rules = (data.backtest?.spike_rules ?? []).filter((rule) => rule.model === model?.name && rule.class === className).map((rule) => [
    rule.name, subjectOf(rule), percent(rule.baseline), count(rule.cases_to_see_doubling),
    rule.seconds_to_see_doubling ? duration(rule.seconds_to_see_doubling) : UNDEFINED,
  ]);
  const [shownRules, moreRules] = abridged("rules", rules, 3, wanted);
  const isCut = data.incident_count > data.incidents.length;
  show("incidents",
    shown.length > 0 && [
      heading("Incidents", isCut ? `the newest ${data.incidents.length}` : "newest first"),
      shown.map(([, ...content]) => el("div.past", content)), more],
    rules.length > 0 && [
      heading("What a spike rule needs", "on average, to see the rate double"),
      list("Spike rules", ["Rule", "About<?", "Baseline", "Labeled cases", "Time at this traffic"], shownRules), moreRules]);
}

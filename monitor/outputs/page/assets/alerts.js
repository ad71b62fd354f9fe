// What is wrong now, and what was.

const QUIET_STATES = { learning: "Still learning", no_data: "Too little data" };
const ALERTS_SHOWN = 4;

function subjectOf(alert) {
  const hasClasses = named(state.data.models, alert.model)?.kind !== "binary";
  const parts = [alert.model, hasClasses && alert.class != null && `class ${alert.class}`, alert.field && `${alert.field} = ${alert.segment}`];
  return present(parts).join(" · ");
}

const isSame = (one, other) => ["alert", "model", "version", "class", "field", "segment", "fired"].every((key) => one.link[key] === other.link[key]);
const beganOf = (alert) => (alert.evidence.began ? Math.min(momentOf(alert.evidence.began), alert.start) : alert.start);

/** The selection of a whole incident, up to its end or to this moment. A saved report has only its one span. */
function placeOf(data, alert) {
  const place = { ...Object.fromEntries([...SELECTION, "rank", "more"].map((key) => [key, null])), ...alert.link };
  if (data.backtest) return { ...place, since: null, until: null, window: data.range ? "range" : "all" };
  return place.until ? { ...place, until: isoOf((alert.end ?? data.now) + 1000) } : place;
}

const subjectLink = (data, alert) => chooser("button.link", placeOf(data, alert), subjectOf(alert));

function annotation([name, text]) {
  const isLink = /^https?:\/\/\S+$/.test(text);
  return el("p", el("span.muted", `${name}: `), isLink ? el("a", { href: text, rel: "noreferrer" }, text) : text);
}

/** What the card's answers repeat is cut off. The list of incidents has all of it. */
const gistOf = ({ summary }) => summary.replace(/^Since (?:version|model) .*? came(?: at .*? UTC)?(?:, after .*?)?: /, "")
  .split(/ (?:More labels will come|Probably began|Worst in|Latest ids:|Inputs that moved most:|Segments that moved most:)/)[0];

const toneOf = (alert) => (alert.end != null ? ".neutral" : alert.severity === "critical" ? ".critical" : "");

function firingCard(view, alert, isInFull) {
  const { data } = view;
  const since = data.backtest ? `still firing at the end, since ${when(data, alert.start)}` : `fired ${ago(data, alert.start)}`;
  const silent = data.timed && alert.evidence.silent_seconds; // its summary is of the moment when it fired
  const gist = silent ? `No label${alert.evidence.labels_of ? ` of ${alert.evidence.labels_of} cases` : ""} for ${duration(silent + (data.now - alert.start) / 1e6)}.` : gistOf(alert);
  return el(`div.alert${toneOf(alert)}${isInFull ? "" : ".brief"}`,
    el("div.title", el("span.badge", alert.severity), el("h2", alert.name), subjectLink(data, alert), el("span.muted.when", since),
      !isInFull && el("span.gist", { title: alert.summary }, gist)),
    isInFull && [el("p", gist), answersOf(view, alert), alert.annotations.map(annotation)]);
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
  const unable = new Map(models.flatMap((entry) => Object.entries(entry.unable_rules)));
  const remarks = Object.entries(QUIET_STATES).map(([state, text]) => [text, named(state).filter((name) => !named("ok").includes(name) && !unable.has(name))])
    .filter(([, names]) => names.length).map(([text, names]) => `${text}: ${names.join(", ")}.`);
  const isPartly = (name) => named("ok").includes(name) || named("learning").includes(name);
  remarks.unshift(...[...unable].map(([name, reason]) => `${isPartly(name) ? "Only partly" : "Not"} watched by ${name}: ${reason}.`));
  const incidents = model ? data.incidents.filter((entry) => entry.model === model.name) : data.incidents;
  if (data.backtest && incidents.some((entry) => entry.end != null)) {
    return banner("", "backtest", `${counted(model ? incidents.length : data.incident_count, "incident")} would have fired`,
      el("button.link.screen", { "data-reveal": "incidents" }, "See them"));
  }
  if (named("pending").length) return banner("", "pending", `${named("pending").join(", ")}: past the limit, and about to fire`);
  if (data.firing_count || troubleOf(data) || state.problem || !models.length) return null;
  if (!models.some((entry) => entry.rules.length)) return banner(".neutral", "no rules", data.backtest ? "No alert rule was run" : `No alert rule watches ${model ? "this model" : "these models"}`);
  const title = data.backtest ? `No alert would have fired${data.incident_count ? " for this model" : ""}` : "No alert is firing";
  const watching = named("ok").length ? [`Watched by ${named("ok").join(", ")}.`] : [];
  return banner(...(watching.length ? [".calm", "ok"] : [".neutral", "waiting"]), title, el("span.muted", [...watching, ...remarks].join(" ")));
}

/** The incident that a link led to. Its text and its count are those of the link's notification. */
function chosenIncident(view) {
  const { data, incident, wanted } = view;
  if (!incident) return wanted.alert && wanted.fired && banner(".neutral", "incident", wanted.alert, el("span.muted", "It is no longer kept. The figures are of its time."));
  const [end, worse] = [incident.end ?? data.now, wanted.worse && data.worse];
  const command = `monitor report … --since ${isoOf(beganOf(incident)).slice(0, 19)}Z --until ${isoOf(end + 1e6).slice(0, 19)}Z`;
  const isPart = !data.backtest && wanted.until && momentOf(wanted.until) < end - (incident.end ? 0 : 10e6);
  const latest = incident.ending ?? data.firing.find((alert) => isSame(alert, incident))?.summary;
  return el(`div.alert.chosen${toneOf(incident)}`,
    el("div.title", el("span.badge", incident.end == null ? incident.severity : "resolved"), el("h2", incident.name), el("span", subjectOf(incident)),
      el("span.muted.when", incident.end == null ? `firing since ${when(data, incident.start)}` : between(data, incident.start, end)),
      isPart && chooser("button.link.screen", { until: isoOf(end + 1000) }, incident.end == null ? "Extend to now" : "Extend to its end")),
    el("p", el("span.muted", "When it fired: "), gistOf(incident)),
    worse && el("p", el("b.bad", `Worse at ${when(data, worse.time)}: `), gistOf({ summary: worse.summary.replace("Worse: ", "") })),
    latest && ![incident.summary, worse?.summary.replace("Worse: ", "")].includes(latest) && el("p", el("span.muted", incident.end == null ? "Now: " : "In the end: "), gistOf({ summary: latest })),
    answersOf(view, incident), incident.annotations.map(annotation),
    data.backtest && el("p.muted", "The trend marks it. The other figures are of the whole input", data.timed && ["; for those of the incident, run ", el("code", command)], "."));
}

function showAlerts(view) {
  const { data, wanted, model, incident } = view;
  const others = data.firing.filter((alert) => !incident || !isSame(alert, incident));
  const ofModel = others.filter((alert) => alert.model === model?.name);
  const [shown, more] = abridged("alerts", [...ofModel, ...others.filter((alert) => !ofModel.includes(alert))], ALERTS_SHOWN, wanted);
  const [trouble, unlisted] = [troubleOf(data), data.firing_count - data.firing.length];
  const inFull = wanted.more === "alerts" || isPrinting() ? Infinity : !incident && (!model || ofModel.length) ? 1 : 0;
  show("alerts",
    trouble && el("div.alert.critical", el("div.title", el("span.badge", "monitor"), el("h2", trouble[0])), el("p", prose(trouble[1]))),
    chosenIncident(view), shown.map((alert, at) => firingCard(view, alert, at < inFull)), more,
    unlisted > 0 && el("p.muted", `${count(unlisted)} more are firing.`), !incident && verdict(view));
}

function showIncidents({ data, model, className, wanted }) {
  const isOfModel = (incident) => !model || incident.model === model.name;
  const entries = [
    ...data.incidents.filter(isOfModel).map((incident) => [incident.start,
      el("div.title", el("b", incident.name), el("small", incident.severity), subjectLink(data, incident),
        el("span.span", incident.end == null ? [when(data, incident.start), ", ", el("b.bad", "still firing")] : between(data, incident.start, incident.end))),
      el("p.muted", incident.summary), incident.ending && el("p.muted", `In the end: ${incident.ending}`)]),
    ...data.marks.filter(isOfModel).map((mark) => [mark.time,
      el("div.title", el("b", mark.action.replace("_", "-")), el("span.span", when(data, mark.time))), el("p.muted", prose(mark.text))]),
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

// What is wrong now, and what was.

const QUIET_STATES = { learning: "is learning its baseline", no_data: "has too little data", pending: "is about to fire" };

function subjectOf(alert) {
  const parts = [alert.model, alert.class != null && `class ${alert.class}`, alert.field && `${alert.field} = ${alert.segment}`];
  return present(parts).join(" · ");
}

/** A link to the model, class, window and segment that an alert is about. */
function subjectLink(alert) {
  const { model, class: name, field = null, segment = null, evidence } = alert;
  return chooser("button.link", { model, class: name, field, segment, window: evidence?.window }, subjectOf(alert));
}

function annotation([name, text]) {
  const isLink = /^https?:\/\/\S+$/.test(text);
  return el("p", el("span.muted", `${name}: `), isLink ? el("a", { href: text, rel: "noreferrer" }, text) : text);
}

function firingCard(data, alert) {
  const since = data.backtest ? `still firing at the end, since ${when(data, alert.start)}` : `fired ${ago(data, alert.start)}`;
  return el(alert.severity === "critical" ? "div.alert.critical" : "div.alert",
    el("div.title", el("span.badge", alert.severity), el("h2", alert.name), subjectLink(alert), el("span.muted", since)),
    el("p", el("span.muted", "When it fired: "), alert.summary),
    alert.annotations.map(annotation));
}

function verdict({ data, model }) {
  const rules = model?.rules ?? [];
  const waiting = rules.filter(([, state]) => QUIET_STATES[state]).map(([name, state]) => `${name} ${QUIET_STATES[state]}.`);
  const line = (tone, badge, ...text) =>
    el(`div.alert${tone}`, el("div.title", el("span.badge", badge), text, el("span.muted", waiting.join(" "))));
  if (data.backtest && data.incident_count) {
    return line("", "backtest", el("h2", `${counted(data.incident_count, "incident")} would have fired`),
      el("button.link", { "data-reveal": "incidents" }, "See them"));
  }
  if (!rules.length) return model && line(".neutral", "no rules", el("h2", "No alert rule watches this model"));
  const isJudged = rules.some(([, state]) => state === "ok");
  const title = el("h2", data.backtest ? "No alert would have fired" : "No alert is firing");
  return isJudged ? line(".calm", "ok", title) : line(".neutral", "waiting", title);
}

function showAlerts(view) {
  const { data, wanted } = view;
  const [shown, more] = abridged("alerts", data.firing, 3, wanted);
  const unlisted = data.firing_count - data.firing.length;
  show("alerts",
    shown.map((alert) => firingCard(data, alert)), more,
    unlisted > 0 && el("p.muted", `${count(unlisted)} more are firing.`),
    (data.backtest || !shown.length) && verdict(view));
}

function showIncidents({ data, model, wanted }) {
  const [shown, more] = abridged("incidents", data.incidents.toReversed(), 5, wanted);
  const rows = shown.map((each) =>
    el("div.past",
      el("div.title", el("b", each.name), el("small", each.severity), subjectLink(each),
        el("span.span", when(data, each.start), each.end == null ? [", ", el("b.bad", "still firing")] : ` to ${when(data, each.end)}`)),
      el("p.muted", each.summary)));
  const rules = (data.backtest?.spike_rules ?? []).filter((rule) => rule.model === model?.name).map((rule) => [
    rule.name, subjectOf(rule), percent(rule.baseline), count(rule.cases_to_see_doubling),
    rule.seconds_to_see_doubling ? duration(rule.seconds_to_see_doubling) : UNDEFINED,
  ]);
  const isCut = data.incident_count > data.incidents.length;
  show("incidents",
    rows.length > 0 && [
      heading("Incidents", isCut ? `the newest ${data.incidents.length}` : "newest first"),
      rows, more],
    rules.length > 0 && [
      heading("What a spike rule needs", "on average, to see the rate double"),
      list("Spike rules", ["Rule", "About<", "Baseline", "Labeled cases", "Time at this traffic"], rules)]);
}

// Whether the figures can be trusted: the label feed, rejected rows, notes and empty states.

const NOTES_SHOWN = 2;

function markOf(figures) {
  if (!figures.reason) return figures.basis;
  return figures.basis === "estimated" && figures.classes?.some((of) => of.recall != null) ? "partly estimated" : "no estimate";
}

function typicalDelay(buckets) {
  const labels = buckets?.at(-1).labels;
  if (!labels) return null;
  const limit = buckets.find((bucket) => 2 * bucket.labels >= labels).up_to_seconds;
  return limit == null ? `over ${duration(buckets.at(-2).up_to_seconds)}` : `within ${duration(limit)}`;
}

function showFeed({ data, model }) {
  if (!model) return show("feed");
  const { feed } = model;
  const ifAny = (number) => number > 0 && count(number);
  const leastLabeled = model.class_names.toSorted((a, b) => (feed.labeled_ratio[a] ?? 2) - (feed.labeled_ratio[b] ?? 2));
  const shares = leastLabeled.slice(0, 2).map((name) => [
    `Labeled, of those predicted ${name}`, feed.labeled_ratio[name] != null && percent(feed.labeled_ratio[name]),
  ]);
  const rows = [
    ["Last label", feed.last_label == null ? "none yet" : ago(data, feed.last_label)],
    ["Half of the labels come", typicalDelay(feed.label_delay)],
    ...shares,
    ["Predictions waiting for a label", count(feed.pending_predictions)],
    ["Labels waiting for a prediction", count(feed.pending_labels)],
    ["Labels waiting that name no model", ifAny(data.labels_without_model)],
    ["Predictions that waited in vain", ifAny(feed.expired_predictions)],
    ["Labels that waited in vain", ifAny(feed.expired_labels)],
    ["Counted as negative without a label", ifAny(feed.assumed_negative)],
    ["Of those, labeled after all", ifAny(feed.labeled_after_wait)],
    ["Ids forgotten for lack of room", ifAny(feed.forgotten_ids.waiting + feed.forgotten_ids.finished)],
    ["Duplicates", ifAny(feed.duplicate_predictions + feed.duplicate_labels)],
    ["Corrected labels", ifAny(feed.corrections)],
    ["Unreadable labels", ifAny(feed.unreadable_labels)],
    ["Retracted labels", ifAny(feed.retractions)],
    ["Rejected rows", !data.rejected.length && "none"],
  ];
  show("feed", heading("Label feed", "of the whole model"), list("Label feed", null, rows.filter(([, value]) => value)));
}

function showLabelers({ model, wanted }) {
  if (!model?.labelers.length) return show("labelers");
  const [shown, more] = abridged("labelers", model.labelers, 10, wanted);
  const rows = shown.map(([name, { labels, trusted, compared, agreement, intervals }]) => [
    [name, trusted && el("small", "trusted")], count(labels), count(compared),
    agreement == null ? UNDEFINED : [percent(agreement), el("small", intervals.agreement.map((bound) => percent(bound)).join(" to "))],
  ]);
  const peers = model.settings.trusted_labelers ? "the trusted labelers" : "the majority";
  show("labelers", heading("Labelers", `of the whole model; compared with ${peers}`),
    list("Labelers", ["Labeler", "Labels", "Compared", "Agreement"], rows), more);
}

function showRejections({ data, wanted }) {
  const recent = data.backtest ? data.recent_rejections : data.recent_rejections.toReversed();
  const [shown, more] = abridged("rejections", recent, 4, wanted);
  const rows = shown.map((row) => [
    [row.reason, !data.backtest && el("small", ago(data, row.time))],
    [prose(row.message), el("small", `${row.source}, line ${count(row.line)}`)],
  ]);
  const totals = data.rejected.map(([reason, number]) => `${count(number)} ${reason}`).join(" · ");
  show("rejections", rows.length > 0 && [heading("Rejected rows", totals), list("Rejected rows", ["Reason", "Example<"], rows), more]);
}

function showNotes({ data, model, board, figures, wanted }) {
  // A report has seen the labels that came too late. Live, there is only a warning that some may.
  const late = data.backtest ? new Map(data.backtest.late_labels).get(model?.name) : model?.feed.warning;
  const onLabels = new Map(data.backtest?.notes_on_labels).get(model?.name);
  const uncounted = board?.uncounted.map((field) => `Some of this version's cases are missing from its segments by ${field}: \`max_segments\` was reached, or the field was added later.`);
  const notes = present([uncounted, model?.interpretation.notes, late, figures?.notes, onLabels, data.backtest?.notes]);
  const isOpen = wanted.more === "notes" || isPrinting();
  const more = notes.length > NOTES_SHOWN && !isPrinting() && chooser("button.link", { more: isOpen ? null : "notes" }, isOpen ? "Fewer notes" : `${counted(notes.length - NOTES_SHOWN, "more note")}`);
  show("notes", notes.slice(0, isOpen ? Infinity : NOTES_SHOWN).map((text) => el("p.note", prose(text))), more && el("p", more));
  show("interpretation", model?.interpretation.summary);
}

/** What the figures are of. On paper, also where they come from. */
function showTitle({ data, model, selection, span, figures, wanted }) {
  const period = (selection.window === "range" && data.range) || (data.timed && data.backtest && selection.window === "all" && data.backtest.span);
  const time = period ? `${data.range ? "Predictions made " : ""}${between(data, ...period)}`
    : span && (span.name === "all" && data.backtest ? "The whole input" : `${windowName(span)}${data.backtest ? " of the input" : ""}`);
  const about = model && model.kind !== "binary" && (selection.class == null ? `all ${model.kind}` : `${model.kind === "tags" ? "tag" : "class"} ${selection.class}`);
  show("title", model ? present([model.name, selection.version != null && `version ${selection.version}`, about, selection.field && `${selection.field} = ${selection.segment}`]).join(" · ") : "All models", " ", el("small", time));
  const other = !data.backtest && (wanted.basis ? chooser("button.link", { basis: null }, "Show the model's figures") : figures?.labeled && chooser("button.link", { basis: "labeled" }, "Show the labeled cases only"));
  const mark = (figures?.events > 0 || wanted.basis) && figures && (wanted.basis && !data.backtest ? "labeled only" : markOf(figures));
  show("basis", mark && [el("span.tag", mark), " ", figures.on_basis && [prose(figures.on_basis), " "], other]);
  const settings = Object.entries(model?.settings ?? {}).map(([key, value]) => `${key}: ${JSON.stringify(value)}`);
  const facts = {
    Input: data.backtest ? data.backtest.inputs.join(", ") || "The sources of the config" : location.origin + location.pathname,
    Period: period || !data.timed ? time : `${time ?? "Each model's window"}, up to ${when(data, data.now)}`,
    Settings: model && (settings.join("; ") || "The defaults"),
    "Alert rules": model && ([...new Set(model.rules.map(([name]) => name))].join(", ") || "None"),
    "Made by": `classifier-monitor ${data.backtest?.version ?? ""}`,
  };
  show("facts", Object.entries(facts).filter(([, text]) => text).map(([name, text]) => [el("dt", name), el("dd", text)]));
}

function showEmpty({ data, model, selection, figures, missing }) {
  const title = (...text) => el("h2", text);
  byId("empty").classList.toggle("slim", Boolean(figures?.expected?.predictions));
  if (missing) return show("empty", title(missing.text), chooser("button.primary", missing.instead, missing.offer));
  if (model?.outcomes) {
    const filled = model.windows.find((span) => figures.filled_windows.includes(span.name));
    return show("empty", title(`No labeled events in this ${selection.window === "range" ? "range" : "window"}${selection.field ? " and segment" : selection.version != null ? " and version" : ""}`),
      model.feed.last_label != null && el("p.muted", `The model's last label: ${ago(data, model.feed.last_label)}.`),
      filled ? chooser("button.primary", { window: filled.name }, `Show: ${windowName(filled)}`)
        : (selection.field || selection.version != null) && chooser("button.primary", { version: null, field: null, segment: null }, "Show the whole model"));
  }
  const hint = el("p.muted", "A label joins its prediction by ", el("code", "id"), ". Precision and recall appear with the first pair.");
  const predictions = Object.values(model?.feed.predictions ?? {}).reduce((sum, made) => sum + made, 0);
  const labels = (model?.feed.pending_labels ?? 0) + data.labels_without_model;
  if (predictions) return show("empty", title(`No label yet for ${counted(predictions, "prediction")}`), hint);
  if (labels) return show("empty", title(`No prediction yet for ${counted(labels, "label")}`), hint);
  if (data.backtest) return show("empty", title("No events"));
  show("empty", title("Waiting for the first event"), el("p.muted", "Send one, and it appears here:"),
    el("pre", `curl ${new URL("api/v1/events", location.origin + location.pathname)} \\\n  ${data.first_event}`),
    data.first_event.includes("$TOKEN") && el("p.muted", prose("First set `TOKEN` in your shell to `auth.token` of the config.")),
    el("p.muted", prose("Or follow a file with `monitor serve events.jsonl`, or see an incident with `monitor demo`.")));
}

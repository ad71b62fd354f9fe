// The wrong cases of the selection, fetched on demand.

const OUTCOME_NAMES = { false_negative: "Missed", false_positive: "Wrongly flagged" };
const CASES_SHOWN = 20;

function casesQuery({ data, model, selection, wanted }) {
  const { duration: length } = model.windows.find((span) => span.name === selection.window);
  const [since, until] = data.range ?? [length && data.now - length];
  const { model: name, class: className, field, segment } = selection;
  return defined({ model: name, class: className, field, segment, outcome: wanted.cases, since: since && isoOf(since), until: until && isoOf(until) });
}

async function downloadCases(view) {
  const response = await ask("api/v1/cases", { ...casesQuery(view), format: "csv" });
  const href = URL.createObjectURL(await response.blob());
  el("a", { href, download: `${view.wanted.cases}s.csv` }).click();
  URL.revokeObjectURL(href);
}

/** They are fetched once for a selection, so that they stay still while they are read. */
function showCases(view) {
  const { data, wanted, selection, figures } = view;
  if (data.backtest || !figures.events) return show("cases");
  const outcome = Object.hasOwn(OUTCOME_NAMES, wanted.cases) && wanted.cases;
  const key = JSON.stringify([selection, wanted.since, wanted.until, outcome]);
  if (outcome && state.cases?.key !== key) {
    const request = (state.cases = { key });
    ask("api/v1/cases", { ...casesQuery(view), limit: CASES_SHOWN }).then((response) => (response.status === 401 ? { error: "Sign in to see the cases." } : response.json()))
      .catch(() => ({ error: "The monitor does not answer." })).then((found) => render(Object.assign(request, found)));
  }
  const { cases, error, truncated } = outcome ? state.cases : (state.cases = {});
  const time = (text) => text?.slice(0, 19).replace("T", " ") ?? UNDEFINED;
  const rows = cases?.map((row) => [row.id ?? UNDEFINED, time(row.predicted_at), time(row.labeled_at), row.score?.toPrecision(3), row.prediction, row.label]);
  const buttons = Object.entries(OUTCOME_NAMES).map(([name, text]) => chooser("button", { cases: name === outcome ? null : name }, text, name === outcome));
  show("cases", el("div.heading", heading("Wrong cases", rows?.length > 0 && (truncated ? `the newest ${rows.length}` : "newest first")),
    el("div.controls", buttons, rows?.length > 0 && el("button", { "data-download": true }, "Download CSV"))),
    error && el("p.bad", prose(error)),
    rows && (rows.length ? list("Wrong cases", ["Id", "Predicted, UTC", "Labeled, UTC?", "Score", "Prediction<?", "Label<?"], rows) : el("p.muted", "None is kept for this selection.")));
}

// The wrong cases of the selection. They come with its figures, so a count and its list agree.

const CASE_NAMES = { false_negative: "Missed", false_positive: "Wrongly flagged", wrong: "Wrong" };

async function downloadCases() {
  state.downloadError = (await save("page/cases.csv", queryOf(state), "wrong-cases.csv")).error;
  render();
}

/** Why the list is shorter than its count. */
function shortfallOf({ kept, count: wanted, truncated }) {
  if (truncated && !kept) return "These cases are no longer kept. `max_cases` sets how many of the latest are.";
  if (truncated) return `Only the latest ${count(kept)}${wanted == null ? "" : ` of ${count(wanted)}`} are kept, here and in the CSV. \`max_cases\` sets how many.`;
  return kept < wanted && `${count(wanted - kept)} of the ${count(wanted)} are no longer listed: a corrected or retracted label takes its case away.`;
}

function casesTable(data, { cases }) {
  const time = (text) => (text ? local(data, momentOf(text)) : UNDEFINED);
  const rows = cases.map((row) => [
    [row.id ?? UNDEFINED, el("small", Object.entries(row.segments).map((pair) => pair.join(" = ")).join(", "))],
    time(row.predicted_at), time(row.labeled_at), row.score?.toPrecision(3), [row.prediction, el("small", `label: ${row.label}`)]]);
  return list("Wrong cases", ["Id", `Predicted, ${data.zone}<`, "Labeled<?", "Score", "Prediction<?"], rows);
}

function showCases({ data, wanted, incident, isWhole, hasCases, figures }) {
  const counts = { ...(incident && data.alert_count != null && { alert: data.alert_count }), ...(figures?.events > 0 && data.wrong_counts) };
  if (data.backtest || !isWhole || !Object.keys(counts).length) return show("cases");
  const open = Object.hasOwn(counts, wanted.cases) ? wanted.cases : Object.keys(counts)[0];
  const key = JSON.stringify(data.query);
  // A list stays still while it is being read.
  if (state.casesShown === key && hasCases !== false && byId("cases").querySelector("tbody:hover")) return;
  state.casesShown = key;
  const found = hasCases !== false && data.cases;
  const buttons = Object.entries(counts).map(([kind, number]) =>
    chooser("button", { cases: kind, taken_for: null }, [CASE_NAMES[kind] ?? "The alert's", " ", el("b", count(number))], kind === open));
  const remark = found?.kept > 0 && present([
    counted(found.kept, "case") + (figures?.counts_basis === "estimated" && !data.range ? " labeled in this window" : ""), wanted.taken_for && `taken for ${wanted.taken_for}`, found.kept > found.cases.length ? `the newest ${found.cases.length} shown` : "newest first"]).join(", ");
  show("cases", el("div.heading", heading("Wrong cases", remark, figures?.counts_basis && "labeled only"),
    el("div.controls.tabs", buttons, found?.kept > 0 && el("button", { "data-download": true }, "Download CSV"))),
    state.downloadError && el("p.bad", { role: "alert" }, prose(state.downloadError)),
    !found && el("p.muted", data.may_sign_in ? el("button.link", { "data-sign-in": true }, "Sign in to see the cases") : "Loading…"),
    found && [shortfallOf(found) && el("p.warn", prose(shortfallOf(found))), found.kept > 0 ? casesTable(data, found) : !shortfallOf(found) && el("p.muted", "There is none.")]);
}

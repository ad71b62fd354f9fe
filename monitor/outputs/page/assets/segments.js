// Where it goes wrong, or where the predictions have moved. Only what is beyond chance is blamed.

const RANK_NAMES = { ...NAMES, drift: "Drift" };

const isBlamed = (row, by) => (by === "drift" ? row.stands_out : row.worse.some(([metric]) => metric === by));
const standingSegments = (board, by) => board.worst[by].map((at) => board.segments[at]).filter((row) => isBlamed(row, by));

/** The rate at stake: the reader's, that of an alert, or one in which a segment stands out. */
function rankOf({ data, board, wanted, incident, model, figures }) {
  const ofAlerts = data.firing.filter((alert) => alert.model === model.name).map((alert) => alert.rank);
  const standing = Object.keys(NAMES).filter((by) => board.worst[by] && standingSegments(board, by).length);
  return [wanted.rank, !figures.events && "drift", incident?.rank, ...ofAlerts, ...standing, "recall"].find((by) => Object.hasOwn(board.worst, by));
}

function rateColumns(view, by, rows) {
  const { board, className, model, cases } = view;
  if (className == null) {
    const isAnyBlamed = rows.some((row) => isBlamed(row, by));
    const ifAnyBlamed = (...columns) => (isAnyBlamed ? columns : []);
    return [[...ifAnyBlamed("Weakest class<", "Its recall"), model.kind === "tags" ? "Exact match?" : "Accuracy?", "Cases?"], (row) => [
      ...ifAnyBlamed(chooser("button.link", { field: row.field, segment: row.segment, class: row.class }, row.class), estimate(row, by)).map((cell) => isBlamed(row, by) && cell),
      percent(row.accuracy), cases(totalOf(row))]];
  }
  const sum = (field, kind) => rows.filter((row) => row.field === field && row[by] != null).reduce((total, row) => total + row[kind], 0);
  const wholes = new Map([...new Set(rows.map((row) => row.field))].map((field) => [field, withRates(countsOf(KINDS.map((kind) => sum(field, kind))))[by]]));
  const other = by === "recall" ? "precision" : "recall";
  const wrong = ({ field, segment }, kind, number) => casesLink(view, board.basis, { field, segment, cases: kind }, cases(number), number);
  const isOfMisses = by === "recall";
  return [[NAMES[by], "Against all<?", `${NAMES[other]}?`, isOfMisses ? "Missed" : "Missed?", isOfMisses ? "False flags?" : "False flags"], (row) => [
    estimate(row, by), row.intervals[by] && gauge(...row.intervals[by], wholes.get(row.field), isBlamed(row, by)), percent(row[other]),
    wrong(row, "false_negative", row.fn), wrong(row, "false_positive", row.fp)]];
}

const driftColumns = ({ className }) => [["Score drift", "Input that moved<", className == null ? "?" : "Flagged?", "Predictions?"], (row) => [
  row.score_drift?.toFixed(2) ?? UNDEFINED, row.feature && [row.feature, el("small", `by ${row.feature_drift.toFixed(2)}`)],
  className != null && percent(row.flagged), count(row.predictions)]];

function showSegments(view) {
  const { board, model, className, wanted, selection } = view;
  const by = rankOf(view);
  const isEmpty = (row) => (by === "drift" ? !row.predictions : KINDS.every((kind) => row[kind] === 0));
  const filled = board.worst[by].map((at) => board.segments[at]).filter((row) => !isEmpty(row));
  // A field with one value is the whole model.
  const compared = [...Map.groupBy(filled, (row) => row.field)].filter(([, rows]) => rows.length > 1).map(([field]) => field);
  const ranked = steady("segments", JSON.stringify([model.name, selection.version, className, selection.window, by]), filled.filter((row) => compared.includes(row.field)), (row) => `${row.field}=${row.segment}`);
  const blamed = ranked.filter((row) => isBlamed(row, by)).length;
  const [shown, more] = abridged("segments", ranked, Math.min(Math.max(blamed, 5), 12), wanted);
  const [headers, cellsOf] = by === "drift" ? driftColumns(view) : rateColumns(view, by, ranked);
  const rows = shown.map((row) => {
    const { field, segment } = row;
    const finding = isBlamed(row, by) && (by === "drift" ? "moved more than the rest" : `clearly worse: ${percent(row.worse.find(([metric]) => metric === by)[1])} elsewhere`);
    const link = [chooser("button.link", { field, segment }, `${field} = ${segment}`), finding && el("small.bad", finding)];
    return { chosen: field === selection.field && segment === selection.segment, cells: [link, ...cellsOf(row)] };
  });
  const ways = Object.keys(board.worst).filter((name) => name === by || name === "drift" || view.figures.events);
  const buttons = ways.length > 1 && ways.map((name) =>
    chooser(standingSegments(board, name).length ? "button.flagged" : "button", { rank: name }, RANK_NAMES[name], name === by));
  const verdict = blamed ? `${count(blamed)} of ${count(ranked.length)} ${blamed > 1 ? "stand" : "stands"} out` : "none stands out beyond chance";
  show("segments", rows.length > 0 && [
    el("div.heading", heading(selection.version == null ? "Segments" : `Segments of ${selection.version}`, verdict, by !== "drift" && board.basis), el("div.controls.tabs", { role: "group", "aria-label": "Rank by" }, buttons)),
    list("Segments", ["Segment", ...headers], rows), more]);
}

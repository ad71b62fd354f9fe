// The confusion matrix at any size, and the table of classes.

const CELL_NAMES = [["tp", "fn"], ["fp", "tn"]];
const KIND_NAMES = { tp: "true positives", fp: "false positives", fn: "false negatives", tn: "true negatives" };
const [LARGEST_IN_FULL, LARGEST_MATRIX] = [4, 12];

/** Rows are actual classes, shaded by their share of the row. A large one has letters for columns. */
function matrix(names, rows, write, remark, link = (actual, predicted, text) => text) {
  const isLarge = names.length > LARGEST_IN_FULL;
  const letter = (at) => String.fromCharCode(65 + at);
  const body = rows.map((row, actual) => {
    const size = row.reduce((sum, cell) => sum + cell) || 1;
    const cells = row.map((cases, predicted) =>
      el(actual === predicted ? "td.right" : "td", { style: `--share:${cases ? 4 + (34 * cases) / size : 0}%`, title: `${names[actual]}, predicted as ${names[predicted]}` },
        el(cases ? "b" : "b.muted", actual === predicted ? write(cases) : link(actual, predicted, write(cases), cases)), !isLarge && el("small", remark(actual, predicted, cases / size))));
    const axis = !actual && el("th.axis", { rowspan: rows.length }, el("span", "Actual"));
    return el("tr", axis, el("th", { scope: "row" }, names[actual], isLarge && el("small.letter", letter(actual))), cells);
  });
  const head = el("thead",
    el("tr", el("th", { colspan: 2, rowspan: 2 }), el("th", { colspan: names.length }, isLarge ? "Predicted, by the letter of its row" : "Predicted")),
    el("tr", names.map((name, at) => el("th", { scope: "col", title: name }, isLarge ? letter(at) : name))));
  return scrolling("Confusion matrix", el(`table.matrix${isLarge ? ".large" : names.length === 2 ? ".binary" : ""}`, head, el("tbody", body)));
}

/** One class against the rest, with the positive class first. */
const binaryMatrix = ({ className, restName, cases }, counts, remark = () => "", link = undefined) =>
  matrix([className, restName], CELL_NAMES.map((row) => row.map((kind) => counts[kind])), cases, (actual, predicted) => {
    const kind = CELL_NAMES[actual][predicted];
    return [KIND_NAMES[kind], remark(kind)];
  }, link);

/** The wrong cells, commonest first. */
function confusionsOf({ classes, matrix: rows }) {
  const cells = rows.flatMap((row, at) => {
    const size = row.reduce((sum, cell) => sum + cell);
    return row.map((cases, other) => ({ actual: classes[at], predicted: classes[other], cases, share: cases / size }));
  });
  return cells.filter((cell) => cell.cases && cell.actual !== cell.predicted).sort((a, b) => b.cases - a.cases);
}

function showConfusion(view) {
  const { figures, model, className, cases, wanted } = view;
  const size = model.classes.length;
  const ofPair = (actual, predicted, text, number) => casesLink(view, figures.counts_basis, { class: actual, cases: "false_negative", taken_for: predicted }, text, number);
  const link = (actual, predicted, ...cell) => (className == null ? ofPair(model.classes[actual], model.classes[predicted], ...cell)
    : casesLink(view, figures.counts_basis, { cases: actual ? "false_positive" : "false_negative" }, ...cell));
  const longest = Math.max(...(figures.confusion?.matrix.flat() ?? []).map((cell) => cases(cell).length));
  const width = 110 + size * (size > LARGEST_IN_FULL ? (isPrinting() ? 6 : 8) * longest + 8 : Math.max(11 * longest + 16, 50));
  const fits = size <= LARGEST_MATRIX && width < byId("content").clientWidth - 30;
  byId("confusion").classList.toggle("full", model.kind === "classes" && className == null && fits && width > 380);
  if (model.kind === "tags" && className == null) return show("confusion");
  if (model.kind === "classes" && (className != null || !fits)) {
    const confusions = confusionsOf(figures.confusion).filter((cell) => className == null || [cell.actual, cell.predicted].includes(className));
    const [shown, more] = abridged("confusions", confusions, 8, wanted);
    const name = (text) => (text === className ? el("b", text) : chooser("button.link", { class: text }, text));
    return show("confusion", heading(className == null ? "Commonest confusions" : `What ${className} is confused with`, null, figures.counts_basis),
      confusions.length ? [list("Confusions", ["Actual", "Predicted<", "Cases", "Of the actual"], shown.map((cell) => [name(cell.actual), name(cell.predicted), ofPair(cell.actual, cell.predicted, cases(cell.cases), cell.cases), percent(cell.share)])), more]
        : el("p.muted", "Nothing: there is no such error here."));
  }
  const labeled = figures.counts_basis === "estimated" && figures.labeled.classes[figures.classes.indexOf(view.ofClass)];
  const others = [["Balanced accuracy", percent(figures.balanced_accuracy)], ["MCC", decimal(figures.mcc)], ["Kappa", decimal(figures.kappa)]];
  show("confusion",
    heading("Confusion matrix", className == null && "shaded by each row's shares", figures.counts_basis),
    className == null ? matrix(model.classes, figures.confusion.matrix, cases, (_, __, share) => percent(share), link) : binaryMatrix(view, view.ofClass, undefined, link),
    model.kind !== "tags" && el("p.muted", others.map((pair) => pair.join(" ")).join(" · ")),
    labeled && el("small", `Labeled so far: ${KINDS.map((kind) => `${cases(labeled[kind])} ${kind.toUpperCase()}`).join(", ")}.`));
}

const CLASS_COLUMNS = { name: "Class", recall: "Recall", precision: "Precision", f1: "F1?", roc_auc: "ROC AUC?", support: "Support?" };

function showClasses({ figures, model, className, selection, cases, wanted }) {
  if (className != null) return show("classes");
  const asked = wanted.sort?.replace(/^-/, "");
  const [by, sign] = Object.hasOwn(CLASS_COLUMNS, asked) ? [asked, wanted.sort === asked ? 1 : -1] : ["recall", 1];
  const isFirst = (of) => !asked && of.name === figures.weakest_class;
  const compare = (a, b) => (a == null) - (b == null) || sign * (by === "name" ? a.localeCompare(b, "en", { numeric: true }) : a - b);
  const hasCounts = figures.basis === figures.counts_basis; // else they are of the labels alone
  const support = (of) => (hasCounts ? of.tp + of.fn : null);
  const sorted = figures.classes.map((of, at) => ({ ...of, name: model.classes[at], support: support(of) })).sort((a, b) => isFirst(b) - isFirst(a) || compare(a[by], b[by]));
  const [shown, more] = abridged("classes", steady("classes", JSON.stringify([selection, by, sign]), sorted, (row) => row.name), 10, wanted);
  const confusions = figures.confusion && hasCounts ? confusionsOf(figures.confusion) : [];
  const rows = shown.map((of) => {
    const commonest = confusions.find((cell) => cell.actual === of.name);
    return [
      [chooser("button.link", { class: of.name }, of.name), commonest && el("small", `${percent(commonest.share)} taken for ${commonest.predicted}`)],
      estimate(of, "recall"), estimate(of, "precision"), decimal(of.f1), decimal(of.roc_auc), cases(of.support)];
  });
  const averages = ["Micro", "Macro", "Weighted"].map((kind) => {
    const of = (metric) => figures[`${kind.toLowerCase()}_${metric}`];
    const rate = (metric) => estimate({ [metric]: of(metric) }, metric);
    return [el("span.muted", `${kind} average`), rate("recall"), rate("precision"), decimal(of("f1")), "", ""];
  });
  const headers = Object.entries(CLASS_COLUMNS).map(([key, text]) => ({
    text: key === "name" && model.kind === "tags" ? "Tag" : text,
    sort: key === by && sign > 0 ? `-${key}` : key, order: key !== by ? null : sign > 0 ? "ascending" : "descending",
  }));
  show("classes", heading(model.kind === "tags" ? "Tags" : "Classes", "choose one for its curves and threshold", markOf(figures)),
    list("Classes", headers, [...rows, ...averages]), more);
}

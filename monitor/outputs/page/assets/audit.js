// Where a figure is undefined for want of labels, the cases whose labels would tell most.

const AUDIT_SIZES = [100, 500, 3000];

async function downloadAudit(size) {
  const { model, span, wanted } = state.view;
  const since = span.duration ? `${Math.ceil(span.duration / 1e6)}s` : wanted.since;
  const { headers, error } = await save("api/v1/audit", defined({ model: model.name, size, since, until: wanted.until }), "audit.csv");
  state.audit = { about: [model.name, span.name].join(), isSaved: !error, text: error ?? headers.get("Audit-Summary") };
  render();
}

function showAudit({ data, model, span, figures, selection }) {
  if (!figures?.wants_labels || !(model.feed.pending_predictions || model.settings.trusted_labelers)) return show("audit");
  if (figures.events && !figures.labeled && !model.settings.trusted_labelers) return show("audit"); // labels are only late
  const offer = `An audit would give these figures. Take the cases that tell most${selection.field || selection.version != null ? " about the whole model" : ""}, add a \`label\` column, and send the file back.`;
  if (data.backtest) return show("audit", el("p.note", prose(`${offer} \`--audit 500 --audit-file audit.csv\` chooses them.`)));
  const last = state.audit?.about === [model.name, span.name].join() && state.audit;
  show("audit", el("div.note", el("p", prose(offer)),
    el("div.controls", AUDIT_SIZES.map((size) => el("button", { "data-audit": size }, `Download ${count(size)} cases`))),
    last && el(last.isSaved ? "p" : "p.bad", { role: "status" }, prose(last.text))));
}

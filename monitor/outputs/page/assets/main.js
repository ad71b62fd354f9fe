// The selection, kept in the address; where data comes from; and what the reader does.

const [POLL_MS, LATE_MS] = [2000, 5000];

function inAddress() {
  const given = Object.fromEntries([...new URLSearchParams(location.hash.slice(1))].filter(([, value]) => value !== ""));
  const { field, segment, ...others } = given;
  return field === "version" ? { ...others, version: segment } : given;
}
const defined = (entries) => Object.fromEntries(Object.entries(entries).filter(([, value]) => value != null));

const state = { wanted: inAddress(), openedIn: new Map(), data: null, view: null, problem: null, pausedAt: null, request: 0, timer: 0 };
const explorer = new Explorer(choose);

/** The address then names all that is shown, so that it shows a colleague the same. True if the place is new. */
function choose(change) {
  const { data, view } = state;
  const before = { ...state.wanted, ...defined(view.selection) };
  const kept = { ...before };
  const differs = (key) => change[key] !== undefined && change[key] !== (before[key] ?? null);
  const drop = (...keys) => keys.forEach((key) => delete kept[key]);
  if (differs("model")) {
    drop("version", "class", "field", "segment", ...OF_ALERT, "sort", "rank", "more", "cases", "basis");
    if (change.model == null || before.alert) drop("since", "until");
    if (change.model != null && !named(named(data.models, change.model)?.windows ?? [], kept.window)) drop("window");
  }
  if (differs("model") || differs("class")) drop("threshold", "axis", "cases", "taken_for");
  if (differs("window")) drop("since", "until", ...OF_ALERT);
  state.wanted = defined({ ...kept, ...Object.fromEntries(Object.entries(change).filter(([, value]) => value !== undefined)) });
  if (state.wanted.window === "range" && !data.backtest) delete state.wanted.window;
  const isNewPlace = SELECTION.some((key) => !OF_CASES.includes(key) && differs(key));
  history[isNewPlace ? "pushState" : "replaceState"](null, "", `#${new URLSearchParams(state.wanted)}`.replaceAll("%3A", ":"));
  state.isGone = false;
  if (!render()) refresh();
  return isNewPlace;
}

function take(data, query) {
  state.data = { ...data, query, parts: new Map(data.parts.map(([key, part]) => [JSON.stringify(key), part])) };
  return render();
}

function showFreshness(problem) {
  const { data, pausedAt } = state;
  const word = problem ? "Offline" : pausedAt ? "Paused" : data && troubleOf(data) ? "No new events" : "Live";
  show("freshness", word, data && el("span.clock", ` · ${local(data, data.now).slice(11)} ${data.zone}`));
  show("problem", problem && prose(`${problem}. ${data ? `These figures are from ${when(data, data.now)}. ` : ""}Trying again.`));
  byId("freshness").className = word === "Live" ? "live" : word === "Paused" ? "" : "bad";
  byId("content").className = problem ? "stale" : "";
  byId("problem").hidden = !problem;
  byId("pause").hidden = false;
  if (state.problem !== (state.problem = problem)) render();
}

function askForToken(wasRefused = false) {
  show("login-hint", wasRefused ? el("b.bad", { role: "alert" }, "That token was refused.") : prose("It is `auth.token` in the config. This browser then stays signed in for 12 hours."));
  byId("token").ariaInvalid = wasRefused;
  byId("login").hidden = false;
  byId("token").focus();
}

function showLocked() {
  show("freshness", "Locked");
  byId("freshness").className = "";
  state.data = null;
  for (const id of ["content", "selectors", "pause", "problem"]) byId(id).hidden = true;
}

/** The monitor answers the token with a cookie, which the browser then sends by itself. */
async function signIn(token) {
  const headers = { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` };
  const response = await ask("sign-in", {}, { method: "POST", headers }).catch(() => null);
  if (response?.status === 401) return askForToken(true);
  refresh();
}

async function ask(path, query, options = {}) {
  const address = new URL(`${path}?${new URLSearchParams(query)}`, location.origin + location.pathname);
  const response = await fetch(address, { ...options, signal: AbortSignal.timeout(60000) });
  if (response.status === 401 && byId("login").hidden) askForToken();
  return response;
}

/** The monitor knows the selection by the keys of the address. */
function queryOf({ view, wanted, pausedAt }) {
  const window = view?.summaries !== undefined || !view ? wanted.window : view.selection.window;
  return defined({ ...Object.fromEntries(SELECTION.map((key) => [key, wanted[key]])), window, at: pausedAt });
}

/** The cause, also if a proxy answered in the monitor's place. */
const refusalOf = async (response) =>
  `The monitor answered: ${(await response.json().catch(() => null))?.error ?? `${response.status} ${response.statusText}`}`;

/** Saves an answer as a file, and gives its headers. A refusal is never saved, and gives an `error`. */
async function save(path, query, name) {
  const response = await ask(path, query).catch(() => null);
  const href = response?.ok && (await response.blob().then(URL.createObjectURL, () => null));
  if (!href) {
    const cause = response?.status === 401 ? "Sign in first" : response && !response.ok ? await refusalOf(response) : "The monitor does not answer";
    return { error: `Nothing was saved. ${cause}.` };
  }
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
  return { headers: response.headers };
}

async function fetchData() {
  const query = queryOf(state);
  const response = await ask("page/data", query);
  if (response.status === 401) return { isLocked: true };
  return response.ok ? { data: await response.json(), query } : { problem: await refusalOf(response) };
}

/** The first answers may only tell the page what to ask for. */
async function refresh(retries = 3) {
  clearTimeout(state.timer);
  const [request, began] = [++state.request, performance.now()];
  const isCurrent = () => request === state.request;
  const watch = setTimeout(() => isCurrent() && showFreshness("The monitor is not answering"), LATE_MS);
  const { data, query, problem, isLocked } = await fetchData().catch(() => ({ problem: "The monitor does not answer" }));
  clearTimeout(watch);
  if (!isCurrent()) return;
  if (isLocked) return showLocked();
  // The slower the monitor answers, the less often it is asked.
  const pause = Math.min(Math.max(POLL_MS, 5 * (performance.now() - began)), 10000);
  state.timer = setTimeout(() => state.pausedAt || document.hidden || refresh(), pause);
  if (data && !data.is_gone) byId("sign-in").hidden = !data.may_sign_in;
  if (data && !data.may_sign_in) byId("login").hidden = true;
  if ((state.isGone = data?.is_gone)) render();
  else if (data && !take(data, query) && retries) return refresh(retries - 1);
  showFreshness(problem);
}

async function unpacked(id) {
  const { body } = await fetch(`data:;base64,${byId(id).textContent}`);
  return new Response(body.pipeThrough(new DecompressionStream("gzip"))).text();
}

async function openSaved() {
  const [library, data] = await Promise.all(["library", "saved"].map(unpacked));
  byId("library").replaceWith(el("script", library)); // the policy allows it by its hash
  take(JSON.parse(data), {});
  show("product", "Classifier report");
  show("freshness", "Report", state.data.timed && el("span.clock", ` up to ${when(state.data, state.data.now)}`));
}

function listenToSelectors() {
  for (const key of ["model", "version", "class"]) byId(key).onchange = ({ target }) => choose({ [key]: target.value || null });
  byId("window").onchange = ({ target: { value } }) =>
    choose(value === "range" && !state.data.backtest ? { window: null, since: "7d" } : { window: value || null });
  byId("segment").onchange = ({ target }) => {
    const [field, segment] = JSON.parse(target.value);
    choose({ field, segment });
  };
  byId("range").onsubmit = (event) => {
    event.preventDefault();
    const [since, until] = ["since", "until"].map((id) => byId(id).value);
    const incomplete = ["since", "until"].find((id) => byId(id).validity.badInput || (id === "since" && !since));
    if (incomplete) return showRangeError(incomplete, "Give a whole date and time.");
    if (until && Date.parse(until) <= Date.parse(since)) return showRangeError("until", "The end must be after the start.");
    showRangeError();
    choose({ since, until: until || null, ...NO_ALERT });
  };
  document.onclick = ({ target }) => {
    const { choose: change, reveal, download, audit, signIn: isSigningIn } = target.closest("button")?.dataset ?? {};
    state.toReveal = reveal;
    if (change && choose(JSON.parse(change)) && !reveal) {
      byId("title").focus({ preventScroll: true }); // the button may be gone
      scrollTo({ top: 0 });
    }
    if (reveal && !change) render();
    if (download) downloadCases();
    if (audit) downloadAudit(audit);
    if (isSigningIn) askForToken();
  };
  onhashchange = () => {
    state.wanted = inAddress();
    if (!render() || !state.data) byId("saved") || refresh();
  };
}

function listenToTools() {
  const [darkness, printing] = [matchMedia("(prefers-color-scheme: dark)"), matchMedia("print")];
  const { dataset, classList } = document.documentElement;
  if (localStorage.theme) dataset.theme = localStorage.theme;
  byId("theme").onclick = () => {
    localStorage.theme = dataset.theme = (dataset.theme ? dataset.theme === "dark" : darkness.matches) ? "light" : "dark";
    render();
  };
  byId("pause").onclick = () => {
    state.pausedAt = state.pausedAt ? null : state.data?.now;
    show("pause", state.pausedAt ? "Resume" : "Pause");
    state.request++; // an answer that is on its way is not shown
    state.pausedAt ? showFreshness(state.problem) : refresh();
  };
  byId("login").onsubmit = (event) => {
    event.preventDefault();
    signIn(byId("token").value.trim());
    byId("token").value = "";
  };
  byId("sign-in").onclick = () => askForToken();
  // Charts have a fixed size and colours, so they are drawn again for paper.
  const layOut = (isPaper) => render(classList.toggle("paper", isPaper));
  [onbeforeprint, onafterprint] = [() => layOut(true), () => layOut(printing.matches)];
  printing.onchange = ({ matches }) => layOut(matches);
  onscroll = () => drawWaiting();
  onresize = darkness.onchange = () => render();
  document.onvisibilitychange = () => document.hidden || state.pausedAt || byId("saved") || refresh();
}

listenToSelectors();
listenToTools();
byId("saved") ? openSaved() : refresh();

// Ties the parts together: filters, the chosen row, keys, and following a recording.

const POLL_MS = 400;
const MOST_CHOICES = 500;
const KINDS = {
  "": () => true,
  calls: (row) => row.kind === "call",
  errors: isError,
  faults: (row) => row.kind === "fault" || row.faulted,
  stderr: (row) => row.kind === "stderr",
};
const FACETS = { server: (row) => row.server, session: (row) => row.session, name: nameOf };

const source = openSource();
const chart = new Chart(byId("chart"), choose);
const list = new List(byId("list"), choose);

let byNumber = new Map();
let ordered = [];
let shown = [];
let cassettes = [];
let chosen;
/** The words being searched for, the rows found so far, and how far the source has looked. */
let search;

function take(news) {
  if (news.isFresh) {
    [byNumber, ordered] = [new Map(), []];
    choose(undefined);
    search &&= { words: search.words, found: new Set(), reached: 0 };
  }
  for (const row of news.rows) {
    if (byNumber.has(row.number)) {
      Object.assign(byNumber.get(row.number), row);
    } else {
      byNumber.set(row.number, row);
      ordered.push(row);
    }
  }
  ordered.sort((a, b) => a.at - b.at || a.number - b.number);
  offerChoices(news.rows);
  if (news.rows.some((row) => row.number === chosen?.number)) void drawDetail();
}

function offerChoices(rows) {
  for (const [id, valueOf] of Object.entries(FACETS)) {
    const select = byId(id);
    const offered = new Set(Array.from(select.options, (option) => option.value));
    for (const value of new Set(rows.map(valueOf))) {
      if (!value || offered.has(value) || select.length > MOST_CHOICES) continue;
      const later = Array.from(select.options).find((option) => id !== "session" && option.value > value);
      select.add(new Option(value, value), later);
    }
  }
}

function filter(scrollTop) {
  const facets = Object.entries(FACETS).map(([id, valueOf]) => [byId(id).value, valueOf]);
  const [wanted, isOfKind] = [facets.filter(([value]) => value), KINDS[byId("kind").value]];
  const isFound = (row) => !search || search.found.has(row.number);
  shown = ordered.filter((row) => isOfKind(row) && isFound(row) && wanted.every(([value, of]) => of(row) === value));
  const [calls, errors] = [shown.filter(KINDS.calls).length, shown.filter(isError).length];
  const isSearching = search && !search.isDone;
  byId("totals").textContent = `${isSearching ? "searching… " : ""}${count(calls, "call")}, ${count(errors, "error")}`;
  byId("empty").hidden = shown.length > 0 || Boolean(isSearching);
  byId("empty").textContent = ordered.length > 0 ? "Nothing matches." : "Nothing has been recorded yet.";
  chart.show(shown);
  list.show(shown, scrollTop);
}

async function searchOn() {
  for (const own = search; own && own === search; ) {
    const { found, reached, isDone } = await source.search(own.words, own.reached);
    for (const number of found) own.found.add(number);
    Object.assign(own, { reached, isDone });
    if (own === search) filter();
    if (isDone) break;
  }
}

function choose(row) {
  chosen = row;
  byId("detail").hidden = !row;
  list.choose(row);
  chart.choose(row);
  if (row) void drawDetail();
}

async function drawDetail() {
  const row = chosen;
  const detail = await source.detail(row.number).catch((error) => ({ first: error.message, response: null }));
  if (row !== chosen || !detail) return;
  const isCall = row.kind === "call";
  byId("title").textContent = [row.method ?? row.kind, row.target].filter(Boolean).join(" ");
  const facts = [
    row.from && `from the ${row.from}`,
    moment(row).join(" ").trim(),
    row.session && `session ${row.session}`,
    `${cassettes[row.source].name}, line ${row.line}`,
  ];
  byId("facts").textContent = facts.filter(Boolean).join(" · ");
  const asStored = byId("raw").ariaPressed === "true";
  const fill = (id, heading, text) => {
    const body = text === null ? [mark(row.status)] : drawMessage(text, asStored);
    byId(id).replaceChildren(element("h2", "", heading), ...body);
    byId(id).scrollTop = 0;
  };
  fill("first", isCall ? "Request" : row.kind, detail.first);
  byId("response").hidden = !isCall;
  if (isCall) fill("response", "Response", detail.response);
}

function drawCassettes(latest) {
  if (JSON.stringify(latest) === JSON.stringify(cassettes)) return;
  cassettes = latest;
  const box = byId("cassettes");
  // The elements stay, so that one that is open or has the focus keeps it while its head moves on.
  while (box.children.length > cassettes.length) box.lastChild.remove();
  cassettes.forEach(({ name, chain, label, facts }, at) => {
    const details = box.children[at] ?? box.appendChild(element("details", "", element("summary", ""), element("div", "")));
    const asOf = source.isLive || chain === "none" ? "" : "at export: ";
    details.firstChild.replaceChildren(name, mark(chain, asOf + label));
    details.lastChild.replaceChildren(...facts.map((fact) => element("p", "", fact)));
  });
  document.title = [...cassettes.slice(0, 3).map(({ name }) => name), "mcpreel"].join(" · ");
}

function drawState(state, warnings) {
  const [box, lines] = [byId("warnings"), warnings.map((warning) => element("p", "", warning))];
  if (box.textContent !== warnings.join("")) box.replaceChildren(...lines);
  if (byId("state").textContent !== state) Object.assign(byId("state"), { textContent: state, className: state });
}

async function follow() {
  let isLoading = true;
  do {
    let hasMore = false;
    try {
      const news = await source.news();
      hasMore = news.has_more;
      isLoading ||= news.isFresh;
      drawCassettes(news.cassettes);
      if (news.isFresh || news.rows.length > 0) {
        const keepsUp = !isLoading && list.isAtEnd;
        take(news);
        filter(keepsUp ? Infinity : undefined);
        await searchOn();
      }
      isLoading &&= hasMore;
      drawState(isLoading ? "reading" : source.isLive ? "live" : "exported", news.warnings);
    } catch (error) {
      drawState("disconnected", [error instanceof TypeError ? "`mcpreel view` has stopped." : error.message]);
    }
    if (!hasMore) await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  } while (source.isLive);
}

function move(by) {
  const at = shown.indexOf(chosen);
  const to = at < 0 && Number.isFinite(by) ? 0 : Math.min(Math.max(at + by, 0), shown.length - 1);
  if (shown[to]) choose(shown[to]);
}

function nextError() {
  const at = shown.indexOf(chosen);
  const error = shown.find((row, index) => index > at && isError(row)) ?? shown.find(isError);
  if (error) choose(error);
}

function toggleRaw() {
  byId("raw").ariaPressed = String(byId("raw").ariaPressed !== "true");
  if (chosen) void drawDetail();
}

function toggleTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  chart.draw();
}

const KEYS = {
  j: () => move(1),
  k: () => move(-1),
  e: nextError,
  r: toggleRaw,
  t: toggleTheme,
  "/": () => byId("search").select(),
  Escape: () => list.box.focus(),
};
const LIST_KEYS = {
  ...KEYS,
  ArrowDown: KEYS.j,
  ArrowUp: KEYS.k,
  PageDown: () => move(list.page),
  PageUp: () => move(-list.page),
  Home: () => move(-Infinity),
  End: () => move(Infinity),
  Enter: () => (chosen ? byId("first").focus() : move(0)),
  Escape: () => choose(undefined),
};
const FIELD_KEYS = { Escape: KEYS.Escape };
const SEARCH_KEYS = { ...FIELD_KEYS, Enter: KEYS.Escape, ArrowDown: KEYS.Escape };

document.addEventListener("keydown", (event) => {
  const { target, key, ctrlKey, metaKey, altKey } = event;
  const places = { input: SEARCH_KEYS, select: FIELD_KEYS, "#list, body": LIST_KEYS, "*": KEYS };
  const action = Object.entries(places).find(([selector]) => target.matches(selector))[1][key];
  if (!action || ctrlKey || metaKey || altKey) return;
  event.preventDefault();
  action();
});
byId("search").addEventListener("input", ({ target: { value: words } }) => {
  search = words ? { words, found: new Set(), reached: 0 } : undefined;
  filter(0);
  // A failure here shows at the next poll too, which reports it.
  searchOn().catch(() => {});
});
for (const id of [...Object.keys(FACETS), "kind"]) byId(id).addEventListener("change", () => filter(0));
byId("raw").addEventListener("click", toggleRaw);
byId("theme").addEventListener("click", toggleTheme);
byId("close").addEventListener("click", () => {
  choose(undefined);
  list.box.focus();
});

list.box.focus({ focusVisible: false });
void follow();

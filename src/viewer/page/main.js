// Ties the parts together: filters, the chosen row, keys, and following a recording.

const POLL_MS = 400;

const source = openSource();
const chart = new Chart(byId("chart"), choose);
const list = new List(byId("list"), choose, decorate);
const filters = new Filters(changeFilters);

let byNumber = new Map();
let ordered = [];
let shown = [];
let cassettes = [];
let chosen;
/** The row that the address names, until it has been read. */
let sought;
/** The words being searched for, the rows found so far, and how far the source has looked. */
let search;

/** It stays the same when the page is loaded again, and when the trail has rotated. */
const keyOf = (row) => [cassettes[row.source]?.name.split("/").at(-1), row.session, row.segment, row.line, row.item].join(":");

function take(news) {
  if (news.isFresh) {
    [byNumber, ordered] = [new Map(), []];
    search &&= { ...search, found: new Set(), reached: 0 };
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
  fitColumns(ordered);
  if (news.rows.some((row) => row.number === chosen?.number)) void drawDetail();
}

function filter(scrollTop) {
  shown = filters.apply(ordered, (row) => !search || search.found.has(row.number));
  const [calls, errors] = [shown.filter(KINDS.calls).length, shown.filter(isError).length];
  const isSearching = search && !search.isDone;
  byId("totals").textContent = `${isSearching ? "searching… " : ""}${count(calls, "call")}, ${count(errors, "error")}`;
  byId("empty").hidden = shown.length > 0 || Boolean(isSearching);
  byId("empty").textContent = ordered.length > 0 ? "Nothing matches." : "Nothing has been recorded yet.";
  chart.show(shown);
  list.show(shown, scrollTop);
  const found = sought && shown.find((row) => keyOf(row) === sought);
  if (found) choose(found);
}

function changeFilters() {
  const words = byId("search").value.trim();
  if (words !== search?.words) {
    search = words ? { words, pattern: patternOf(words), found: new Set(), reached: 0 } : undefined;
    if (chosen) void drawDetail();
  }
  filter(0);
  list.choose(chosen);
  writeAddress();
  // A failure here shows at the next poll too, which reports it.
  searchOn().catch(() => {});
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

const link = () => `#${filters.link(chosen ? keyOf(chosen) : sought)}`;

let addressTimer;

/** Browsers limit how often the address may change, and a held key would exceed that. */
function writeAddress() {
  clearTimeout(addressTimer);
  addressTimer = setTimeout(() => history.replaceState(null, "", link()), 100);
}

function readAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  choose(undefined);
  sought = address.get("row");
  filters.read(address);
  changeFilters();
}

function choose(row) {
  [chosen, sought] = [row, undefined];
  byId("detail").hidden = !row;
  list.choose(row);
  chart.choose(row);
  writeAddress();
  if (row) void drawDetail();
}

function decorate(row, line) {
  const doubt = doubtOf(row, cassettes);
  if (doubt) line.classList.add(doubt);
  if (doubt) line.querySelector(".status").replaceChildren(mark(doubt));
  highlight(line.querySelector(".what"), search?.pattern);
}

async function drawDetail() {
  const row = chosen;
  const detail = await source.detail(row.number).catch((error) => error);
  if (row !== chosen || !detail) return;
  const narrow = (id, value) => {
    filters.set(id, value);
    changeFilters();
  };
  drawFacts(row, { cassette: cassettes[row.source].name, doubt: doubtOf(row, cassettes), narrow });
  drawMessages(row, detail, search?.pattern);
}

function showBreak(number, broken) {
  const row = rowAt(ordered, number, broken);
  if (row && !shown.includes(row)) byId("clear").click();
  choose(row);
}

function takeCassettes(latest) {
  if (JSON.stringify(latest) === JSON.stringify(cassettes)) return;
  const breaks = (all) => JSON.stringify(all.map((cassette) => cassette.breaks));
  const isSame = breaks(latest) === breaks(cassettes);
  cassettes = latest;
  drawCassettes(cassettes, source.isLive);
  if (isSame) return;
  drawBreaks(cassettes, showBreak);
  list.show(shown);
  if (chosen) void drawDetail();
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
      if (news.isFresh) {
        // What was chosen may say something else now, so it is read again.
        const key = chosen ? keyOf(chosen) : sought;
        choose(undefined);
        sought = key;
      }
      takeCassettes(news.cassettes);
      if (news.isFresh || news.rows.length > 0) {
        const keepsUp = !isLoading && list.isAtEnd;
        take(news);
        filter(keepsUp ? Infinity : undefined);
        await searchOn();
      }
      isLoading &&= hasMore;
      const isAbsent = sought && !isLoading && !ordered.some((row) => keyOf(row) === sought);
      const warnings = isAbsent ? [...news.warnings, "The row that this link names is not here."] : news.warnings;
      drawState(isLoading ? "reading" : source.isLive ? "live" : "exported", warnings);
    } catch (error) {
      drawState("disconnected", [reasonOf(error)]);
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
  c: () => chosen && (document.activeElement.closest("article") ?? byId("first")).querySelector(".head button")?.click(),
  l: () => chosen && byId("link").click(),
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
  const places = { "#search": SEARCH_KEYS, "input, select": FIELD_KEYS, "#list, body": LIST_KEYS, "*": KEYS };
  const action = Object.entries(places).find(([selector]) => target.matches(selector))[1][key];
  if (!action || ctrlKey || metaKey || altKey) return;
  event.preventDefault();
  action();
});
window.addEventListener("hashchange", readAddress);
// Without the query, which may hold the token.
byId("link").addEventListener("click", () => copy(location.href.split(/[?#]/)[0] + link(), byId("link")));
byId("raw").addEventListener("click", toggleRaw);
byId("theme").addEventListener("click", toggleTheme);
byId("close").addEventListener("click", () => {
  choose(undefined);
  list.box.focus();
});

list.box.focus({ focusVisible: false });
readAddress();
void follow();

// The list of rows. Only those in sight exist as elements.

const ROW_HEIGHT = 26;
// Browsers stop at a height of some millions of pixels. Past this, a pixel of scrolling moves further.
const MOST_HEIGHT = 8_000_000;

export class List {
  #rows = [];
  #chosen;

  /** `decorate` is given each row and its element. */
  constructor(box, choose, decorate) {
    [this.box, this.decorate] = [box, decorate];
    box.addEventListener("scroll", () => this.#draw());
    box.addEventListener("pointerdown", ({ target }) => {
      const line = target.closest(".row");
      if (line) choose(this.#rows[line.ariaPosInSet - 1]);
    });
    new ResizeObserver(() => this.#draw()).observe(box);
  }

  /** How many rows fit. */
  get page() {
    return Math.max(1, Math.floor(this.box.clientHeight / ROW_HEIGHT));
  }

  get isAtEnd() {
    return this.box.scrollTop + this.box.clientHeight >= this.box.scrollHeight - 2;
  }

  show(rows, scrollTop = this.box.scrollTop) {
    this.#rows = rows;
    byId("extent").style.height = `${Math.min(rows.length * ROW_HEIGHT, MOST_HEIGHT)}px`;
    this.box.scrollTop = Math.min(scrollTop, MOST_HEIGHT);
    this.#draw();
  }

  choose(row) {
    this.#chosen = row;
    const [top, stretch] = [this.#rows.indexOf(row) * ROW_HEIGHT, this.#stretch()];
    if (top >= 0) {
      const least = Math.ceil((top + ROW_HEIGHT - this.box.clientHeight) / stretch);
      this.box.scrollTop = Math.min(Math.max(this.box.scrollTop, least), Math.floor(top / stretch));
    }
    this.#draw();
  }

  #stretch() {
    const [whole, shown] = [this.#rows.length * ROW_HEIGHT, this.box.clientHeight];
    return whole > MOST_HEIGHT ? (whole - shown) / (MOST_HEIGHT - shown) : 1;
  }

  #draw() {
    const top = this.box.scrollTop * this.#stretch();
    const first = Math.floor(top / ROW_HEIGHT);
    const rows = this.#rows.slice(first, first + this.page + 2);
    const bars = timeline(rows);
    const lines = rows.map((row, at) =>
      Object.assign(drawRow(row, bars[at]), {
        id: `row-${row.number}`,
        role: "option",
        ariaSelected: String(row === this.#chosen),
        ariaPosInSet: first + at + 1,
        ariaSetSize: this.#rows.length,
      }),
    );
    rows.forEach((row, at) => this.decorate(row, lines[at]));
    byId("rows").style.top = `${this.box.scrollTop - (top - first * ROW_HEIGHT)}px`;
    byId("rows").replaceChildren(...lines);
    this.box.setAttribute("aria-activedescendant", rows.includes(this.#chosen) ? `row-${this.#chosen.number}` : "");
  }
}

const whoOf = (row) => row.caller?.[0] ?? row.test?.split(/::|\//).at(-1);

/** Gives the columns the room that these rows need, and leaves out those that say nothing. */
export function fitColumns(rows) {
  const [servers, people] = [new Set(), new Set()];
  let [hasCallers, hasTests, first, last] = [false, false];
  for (const row of rows) {
    servers.add(row.server);
    people.add(row.caller?.[0] ?? row.test);
    [hasCallers, hasTests] = [hasCallers || row.caller !== null, hasTests || row.test !== null];
    if (row.dated) [first, last] = [first ?? row, row];
  }
  const width = (names) => `${Array.from(names).reduce((most, name) => Math.max(most, name?.length ?? 0), 6) + 1}ch`;
  const main = document.querySelector("main");
  main.style.setProperty("--server", width(servers));
  main.style.setProperty("--who", width(Array.from(people, (name) => name?.split(/::|\//).at(-1))));
  const [from, to] = [first, last].map((row) => row && moment(row)[0]);
  main.classList.toggle("dated", from !== to);
  main.classList.toggle("named", hasCallers || hasTests);
  byId("when").textContent = from && from === to ? `${from} UTC` : "Time (UTC)";
  byId("who").textContent = hasCallers && hasTests ? "Caller or test" : hasCallers ? "Caller" : "Test";
}

function drawRow(row, bar) {
  const isCall = row.kind === "call";
  const name = row.method === null ? "" : element(isCall ? "b" : "span", isCall ? "" : "aside", nameOf(row));
  const what = element(
    "span",
    "what",
    isCall && row.from === "server" && element("span", "aside", "server asks"),
    name,
    row.method === "prompts/get" && element("span", "", row.target),
    element("span", "gist", [row.gist, row.answer].filter(Boolean).join(" → ")),
  );
  const marks = [row.kind !== "notification" && mark(row.status ?? row.kind), row.faulted && mark("fault")];
  return element(
    "div",
    "row",
    element("span", "time", element("span", "date", moment(row)[0]), moment(row)[1]),
    Object.assign(element("span", "server", row.server), { title: row.server }),
    Object.assign(element("span", "who", element("bdi", "", whoOf(row))), { title: row.caller?.[1] ?? row.test ?? "" }),
    what,
    element("span", "status", ...marks),
    element("span", "took", row.took !== null && duration(row.took)),
    element("span", "lane", bar),
  );
}

/** A bar for each row, on one scale. Time in which no call ran is shortened, or it would take all the room. */
function timeline(rows) {
  const durations = rows.flatMap((row) => row.took ?? []);
  const longestPause = Math.max(0.01, durations.reduce((sum, ms) => sum + ms, 0) / 40);
  let [skipped, busyUntil] = [rows[0]?.at, rows[0]?.at];
  const starts = rows.map((row) => {
    skipped += Math.max(0, row.at - busyUntil - longestPause);
    busyUntil = Math.max(busyUntil, row.at + (row.took ?? 0));
    return row.at - skipped;
  });
  const percent = (ms) => `${(ms / (busyUntil - skipped || 1)) * 96}%`;
  return rows.map((row, at) => {
    const shape = row.kind !== "call" ? "moment" : row.took === null ? "open" : "";
    const bar = element("i", `bar ${shape} ${row.faulted ? "fault" : (row.status ?? row.kind)}`);
    bar.style.left = percent(starts[at]);
    if (shape === "open") bar.style.right = 0;
    if (shape === "") bar.style.width = percent(row.took);
    return bar;
  });
}

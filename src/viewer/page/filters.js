// The filters, and the part of the address that keeps them and the chosen row.

const MOST_CHOICES = 2000;
const KINDS = {
  "": () => true,
  calls: (row) => row.kind === "call",
  errors: isError,
  faults: (row) => row.kind === "fault" || row.faulted,
  stderr: (row) => row.kind === "stderr",
};
const FACETS = {
  server: (row) => row.server,
  caller: (row) => row.caller?.[0],
  test: (row) => row.test,
  session: (row) => row.session,
  name: nameOf,
};
const FIELDS = [...Object.keys(FACETS), "kind", "since", "until", "search"];

export class Filters {
  #offered = {};

  constructor(changed) {
    for (const id of FIELDS) byId(id).addEventListener(id === "search" ? "input" : "change", changed);
    byId("clear").addEventListener("click", () => {
      this.read(new URLSearchParams());
      changed();
    });
  }

  /** The rows that pass. Each list then offers the values that would leave some. */
  apply(rows, isFound) {
    const [since, until] = ["since", "until"].map((id) => Date.parse(`${byId(id).value}Z`));
    const isInTime = (row) => (row.dated || Number.isNaN(since || until)) && !(row.at < since) && !(row.at >= until);
    const isOfKind = KINDS[byId("kind").value] ?? KINDS[""];
    const facets = Object.entries(FACETS).map(([id, valueOf]) => ({ id, valueOf, wanted: byId(id).value, seen: new Set() }));
    const active = facets.filter(({ wanted }) => wanted);
    const passed = [];
    for (const row of rows) {
      if (!isInTime(row)) continue;
      const failed = active.filter(({ valueOf, wanted }) => valueOf(row) !== wanted);
      if (failed.length > 1) continue;
      for (const { valueOf, seen } of failed.length > 0 ? failed : facets) seen.add(valueOf(row));
      if (failed.length === 0 && isOfKind(row) && isFound(row)) passed.push(row);
    }
    for (const facet of facets) this.#offer(facet);
    byId("clear").hidden = FIELDS.every((id) => !byId(id).value);
    return passed;
  }

  #offer({ id, wanted, seen }) {
    const all = [...seen].filter(Boolean);
    // Sessions come in the order of time, and the latest are kept.
    const values = id === "session" ? all.slice(-MOST_CHOICES) : all.toSorted().slice(0, MOST_CHOICES);
    const more = all.length - values.length;
    if (wanted && !values.includes(wanted)) values.unshift(wanted);
    const [select, offered] = [byId(id), JSON.stringify([values, more])];
    if (this.#offered[id] === offered) return;
    this.#offered[id] = offered;
    const options = values.map((value) => new Option(value, value));
    const note = new Option(`${count(more, "other")}: narrow the time, or pick one in a row's details`);
    if (more > 0) options.unshift(Object.assign(note, { disabled: true }));
    select.replaceChildren(select.options[0], ...options);
    Object.assign(select, { value: wanted, hidden: values.length === 0 && (id === "caller" || id === "test") });
  }

  set(id, value) {
    const field = byId(id);
    if (id in FACETS && value && !Array.from(field.options).some((option) => option.value === value)) {
      field.add(new Option(value, value));
      delete this.#offered[id];
    }
    field.value = value;
  }

  read(link) {
    for (const id of FIELDS) this.set(id, link.get(id) ?? "");
  }

  /** With `row`, which names the chosen one. */
  link(row) {
    const pairs = [...FIELDS.map((id) => [id, byId(id).value]), ["row", row]];
    return new URLSearchParams(pairs.filter(([, value]) => value));
  }
}

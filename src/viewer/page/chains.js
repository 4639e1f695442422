// The cassettes at the top of the page, and what is wrong with their audit chains.

const MOST_LISTED = 4;
const MOST_BREAKS = 20;
const STATES = { broken: "broken", checking: "being checked", unsealed: "unsealed at the end", whole: "whole" };

export function drawCassettes(cassettes, isLive) {
  const asOf = (chain) => (isLive || chain === "none" ? "" : "at export: ");
  const single = ({ name, chain, label, facts }) => ({ head: [name, mark(chain, asOf(chain) + label)], facts });
  const together = () => {
    const states = Object.entries(STATES).map(([chain, label]) => {
      const number = cassettes.filter((cassette) => cassette.chain === chain).length;
      return number > 0 ? mark(chain, `${asOf(chain)}${number} ${label}`) : "";
    });
    const facts = cassettes.map(({ name, chain, label }) => (chain === "none" ? name : `${name}: ${label}`));
    return [{ head: [count(cassettes.length, "cassette"), ...states], facts }];
  };
  const [box, items] = [byId("cassettes"), cassettes.length > MOST_LISTED ? together() : cassettes.map(single)];
  // The elements stay, so that one that is open or has the focus keeps it while its head moves on.
  while (box.children.length > items.length) box.lastChild.remove();
  items.forEach(({ head, facts }, at) => {
    const details = box.children[at] ?? box.appendChild(element("details", "", element("summary", ""), element("div", "")));
    details.firstChild.replaceChildren(...head);
    details.lastChild.replaceChildren(...facts.map((fact) => element("p", "", fact)));
  });
  const names = cassettes.length > MOST_LISTED ? [count(cassettes.length, "cassette")] : cassettes.map(({ name }) => name);
  document.title = [...names, "mcpreel"].join(" · ");
}

/** `show` is given the number of a cassette and one of its breaks. */
export function drawBreaks(cassettes, show) {
  const lines = cassettes.flatMap(({ name, breaks }, source) =>
    breaks.map((broken) => {
      const button = broken.line !== null && action("Show", () => show(source, broken));
      return element("p", "", element("span", "", `${name}: ${broken.text}`), button);
    }),
  );
  const more = lines.length > MOST_BREAKS ? [element("p", "", "`mcpreel audit verify` names the rest.")] : [];
  byId("breaks").replaceChildren(...lines.slice(0, MOST_BREAKS), ...more);
}

/** "altered" for the row on whose line the chain breaks, and "unverified" for those after it in its segment. */
export function doubtOf(row, cassettes) {
  let doubt;
  for (const { segment, line } of cassettes[row.source]?.breaks ?? []) {
    for (const place of [[row.segment, row.line], row.answered ?? []]) {
      if (place[0] === segment && place[1] === line) return "altered";
      if (place[0] === segment && place[1] > line) doubt = "unverified";
    }
  }
  return doubt;
}

/** The row that has a broken line, or else the nearest. */
export function rowAt(rows, source, { segment, line }) {
  const distance = (row) => {
    const own = [[row.segment, row.line], row.answered ?? []].filter((place) => place[0] === segment);
    return row.source === source ? Math.min(...own.map((place) => Math.abs(place[1] - line))) : Infinity;
  };
  let [nearest, least] = [undefined, Infinity];
  for (const row of rows) {
    if (distance(row) < least) [nearest, least] = [row, distance(row)];
  }
  return nearest;
}

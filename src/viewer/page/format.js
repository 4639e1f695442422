// Small helpers. Recorded text reaches the page only as text nodes, through `element`.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

export const mark = (tone, label = tone) => element("span", `mark ${tone}`, label);

export function action(label, act, className = "") {
  const button = Object.assign(element("button", className, label), { type: "button" });
  button.addEventListener("click", act);
  return button;
}

export const reasonOf = (error) => (error instanceof TypeError ? "`mcpreel view` has stopped." : error.message);

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function duration(ms) {
  const [value, unit] = ms < 999.5 ? [ms, "ms"] : [ms / 1000, "s"];
  return `${value.toFixed(value < 9.995 ? 2 : value < 99.95 ? 1 : 0)} ${unit}`;
}

/** The date and the time of day, or for a session with no date, the time since it started. */
export function moment(row) {
  const stamp = row.dated && new Date(row.at).toJSON();
  return stamp ? stamp.slice(0, -1).split("T") : ["", `+${(row.at / 1000).toFixed(3)} s`];
}

export const nameOf = (row) => (row.method === "tools/call" && row.target) || row.method;

export const isError = (row) => row.status === "error" || row.status === "unanswered" || row.kind === "crash";

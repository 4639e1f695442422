// The chosen row: what is known of it, and its messages.

/** `narrow` is given a filter's id and a value for it. */
export function drawFacts(row, { cassette, doubt, narrow }) {
  const title = [row.method ?? row.kind, row.target].filter(Boolean).join(" ");
  byId("title").replaceChildren(doubt ? mark(doubt) : "", title);
  const only = (id, value, label) =>
    Object.assign(action(label, () => narrow(id, value), "plain"), { title: `Show only this ${id}` });
  const segment = row.segment > 1 ? `, segment ${row.segment}` : "";
  const facts = [
    row.caller && only("caller", row.caller[0], `by ${row.caller[1]}`),
    row.test && only("test", row.test, row.test),
    row.from === "server" && "from the server",
    moment(row).join(" ").trim(),
    row.session && only("session", row.session, `session ${row.session}`),
    `${cassette}${segment}, line ${row.line}`,
  ];
  byId("facts").replaceChildren(...facts.filter(Boolean).map((fact) => element("span", "", fact)));
}

/** `detail` is an Error if the messages could not be had. */
export function drawMessages(row, detail, pattern) {
  const isCall = row.kind === "call";
  byId("response").hidden = !isCall || detail instanceof Error;
  if (detail instanceof Error) {
    byId("first").replaceChildren(element("p", "trouble", `The messages cannot be shown: ${reasonOf(detail)}`));
    return;
  }
  const fill = (id, heading, text) => {
    const [pane, asStored] = [byId(id), byId("raw").ariaPressed === "true"];
    const body = element("div", "message", ...(text === null ? [mark(row.status)] : drawMessage(text, asStored, pattern)));
    const button = text !== null && action("Copy", () => copy(text, button), "small");
    // Tab goes from the request to the response, and `c` copies the one that has the focus.
    if (button) Object.assign(button, { tabIndex: -1, title: "Copy the message as it is stored (c)" });
    pane.replaceChildren(element("div", "head", element("h2", "", heading), button), body);
    // The message is drawn for reading, with its escapes undone. Whoever copies all of it wants JSON.
    body.addEventListener("copy", (event) => {
      const [pre, selection] = [body.querySelector("pre"), getSelection()];
      if (asStored || !pre || pre.childNodes.length < 2) return;
      if (![pre.firstChild, pre.lastChild].every((end) => selection.containsNode(end, true))) return;
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    });
    highlight(body, pattern);
    const first = body.querySelector("mark");
    pane.scrollTop = 0;
    if (first) pane.scrollTop = first.getBoundingClientRect().top - pane.getBoundingClientRect().top - pane.clientHeight / 2;
  };
  fill("first", isCall ? "Request" : row.kind, detail.first);
  if (isCall) fill("response", "Response", detail.response);
}

/** Says on the button whether it worked. */
export async function copy(text, button) {
  const label = (button.dataset.label ??= button.textContent);
  // A page that came over plain HTTP from another machine has no navigator.clipboard.
  const byCommand = () => {
    const give = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", give);
    const isDone = document.execCommand("copy");
    document.removeEventListener("copy", give);
    return isDone;
  };
  const isDone = navigator.clipboard ? await navigator.clipboard.writeText(text).then(() => true, byCommand) : byCommand();
  button.textContent = isDone ? "Copied" : "Not copied";
  setTimeout(() => (button.textContent = label), 1500);
}

// Draws one message. It walks the stored text and builds no tree, so that every digit stays.

const MOST_TOKENS = 30_000;
const MOST_LETTERS = 500_000;
const MOST_UNFOLDINGS = 4;

/** Nothing that `pattern` finds is left out. */
export function drawMessage(text, asStored, pattern) {
  const value = parsed(text);
  const pre = element("pre", "");
  if (asStored || value === undefined) {
    pre.append(...shortened(text, MOST_LETTERS, pattern));
    return [pre];
  }
  const budget = { tokens: MOST_TOKENS, pattern };
  drawJson(text, pre, 0, 0, budget);
  if (budget.tokens < 0) pre.append("\n", mark("stderr", "cut short here; Raw has the rest"));
  return [...media(value), pre];
}

/** The object or array that `text` holds, if it does. */
function parsed(text) {
  try {
    return /^\s*[[{]/.test(text) ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}

function drawJson(text, pre, depth, unfoldings, budget) {
  const newline = () => "\n" + "  ".repeat(Math.min(depth, 40));
  let previous = "";
  for (const token of tokens(text)) {
    if (--budget.tokens < 0) return;
    const [opens, closes] = [previous === "{" || previous === "[", token === "}" || token === "]"];
    if (closes) depth--;
    if (opens !== closes || previous === ",") pre.append(newline());
    if (token === "{" || token === "[") depth++;
    if (token[0] !== '"') {
      pre.append(/^[-\w]/.test(token) ? element("span", "literal", token) : token);
    } else if (token.endsWith(":")) {
      pre.append(element("span", "key", token.slice(0, -1)), ": ");
    } else {
      const string = JSON.parse(token);
      if (unfoldings < MOST_UNFOLDINGS && parsed(string) !== undefined) {
        pre.append(mark("", "JSON text"));
        drawJson(string, pre, depth, unfoldings + 1, budget);
      } else {
        const isBase64 = string.length > 200 && /^[\w+/]+=*$/.test(string.slice(0, 2000));
        const lines = `"${string}"`.replaceAll("\n", newline() + "  ");
        pre.append(element("span", "string", ...shortened(lines, isBase64 ? 48 : 20_000, budget.pattern)));
      }
    }
    previous = token;
  }
}

/** The tokens of valid JSON. A key comes with its colon. */
function* tokens(text) {
  const [next, inString, colon] = [/[[\]{},"]|[-+.\w]+/g, /["\\]/g, /\s*:/y];
  for (let found; (found = next.exec(text)); ) {
    if (found[0] !== '"') {
      yield found[0];
      continue;
    }
    inString.lastIndex = next.lastIndex;
    while (inString.exec(text)[0] === "\\") inString.lastIndex++;
    next.lastIndex = colon.lastIndex = inString.lastIndex;
    yield text.slice(found.index, inString.lastIndex) + (colon.test(text) ? ":" : "");
  }
}

/** The start of a long text, and a button for the rest. */
function shortened(text, most, pattern) {
  if (text.length <= most || (pattern && text.search(pattern) >= 0)) return [text];
  const more = element("button", "mark", `${count(text.length - most, "more character")}`);
  more.addEventListener("click", () => more.replaceWith(text.slice(most)));
  return [text.slice(0, most), more];
}

/** The images and sounds that a message carries. Those that it only links to are never fetched. */
function media(value) {
  const found = [];
  for (const queue = [value]; queue.length > 0 && found.length < 50; ) {
    const item = queue.pop();
    const [data, type] = [item.data ?? item.blob, typeof item.mimeType === "string" ? item.mimeType : ""];
    const kind = /^(image|audio)\/[\w.+-]+$/.exec(type)?.[1];
    if (kind && typeof data === "string") {
      const [tag, more] = kind === "image" ? ["img", { alt: type }] : ["audio", { controls: true }];
      found.push(Object.assign(element(tag, ""), { src: `data:${type};base64,${data}`, ...more }));
    }
    for (const child of Object.values(item).reverse()) if (child && typeof child === "object") queue.push(child);
  }
  return found;
}

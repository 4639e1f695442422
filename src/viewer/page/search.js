// Finds and highlights text. `pattern.rs` has the same rules, for `view` and `--grep`.

const MOST_HIGHLIGHTS = 2000;

/** It ignores case, and the white space around JSON's punctuation, so `"a": 2` finds `"a":2`. */
export function patternOf(words) {
  const parts = words.match(/[{}[\]:,]|[^\s{}[\]:,]+/g) ?? [];
  const isPunctuation = (part) => /^[{}[\]:,]$/.test(part);
  const gap = (at) => (at === 0 ? "" : isPunctuation(parts[at - 1]) || isPunctuation(parts[at]) ? "\\s*" : "\\s+");
  return new RegExp(parts.map((part, at) => gap(at) + part.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join(""), "giu");
}

/** As stored, in a string, or in JSON inside a string. */
export function mentions(text, pattern, depth = 0) {
  return text.search(pattern) >= 0 || (depth < 2 && text.includes("\\") && mentions(unescaped(text), pattern, depth + 1));
}

function unescaped(text) {
  const escapes = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t" };
  return text.replace(/\\(?:u([\da-fA-F]{4})|(.))/g, (_, code, letter) =>
    code ? String.fromCharCode(parseInt(code, 16)) : (escapes[letter] ?? letter),
  );
}

/** Puts each match in `root` into mark elements, also one that runs over several elements. */
export function highlight(root, pattern) {
  if (!pattern) return;
  const [walker, nodes] = [document.createTreeWalker(root, NodeFilter.SHOW_TEXT), []];
  let text = "";
  for (let node; (node = walker.nextNode()); ) {
    if (node.parentElement.closest(".mark")) continue;
    nodes.push({ node, start: text.length });
    text += node.data;
  }
  const matches = [];
  for (const { index, 0: found } of text.matchAll(pattern)) {
    if (matches.push([index, index + found.length]) >= MOST_HIGHLIGHTS) break;
  }
  // From the end, so that splitting a node moves nothing that is still to come.
  let at = nodes.length - 1;
  for (const [from, to] of matches.toReversed()) {
    while (nodes[at].start >= to) at--;
    for (; ; at--) {
      const { node, start } = nodes[at];
      const part = node.splitText(Math.max(0, from - start));
      part.splitText(Math.min(part.length, to - Math.max(from, start)));
      const marked = element("mark", "");
      part.replaceWith(marked);
      marked.append(part);
      if (start <= from) break;
    }
  }
}

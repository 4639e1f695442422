// On Windows, the SDKs start `npx` through cross-spawn, which makes `cmd.exe /d /s /c "LINE"` of it.

const unescape = (word) => word.replace(/\^(.)/gs, "$1");

/** An argument that cross-spawn has quoted and escaped. It escapes twice for a launcher in node_modules/.bin. */
function argument(word) {
  const once = unescape(word);
  const quoted = once.startsWith('"') ? once : unescape(once);
  return quoted.slice(1, -1).replace(/(\\+)("|$)/g, (_, slashes, quote) => slashes.slice(0, slashes.length >> 1) + quote);
}

/** The words that were asked for, as on other systems. A line that the tests wrote for the shell stays one. */
function withoutShell(words) {
  const line = words.length === 5 && words.slice(1, 4).join(" ") === "/d /s /c" && /^"(.*)"$/s.exec(words[4])?.[1];
  if (!line) return words;
  const [command, ...args] = line.match(/(?:\^.|[^ ])+/gs) ?? [line];
  const isEscaped = args.every((word) => /^\^+"/.test(word)) && !/(?<!\^)[&|<>"]/.test(command);
  return isEscaped ? [unescape(command), ...args.map(argument)] : [...words.slice(0, 4), line];
}

module.exports = { withoutShell };

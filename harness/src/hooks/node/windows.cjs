// On Windows, the SDKs start `npx` through cross-spawn, which turns it into a line for `cmd.exe`. Its versions quote
// that line in different ways, so the words are taken from before it does.
"use strict";

const Module = require("module");

let parsed;

function patchCrossSpawn() {
  if (process.platform !== "win32") return;
  const load = Module._load;
  Module._load = function (request, parent, ...rest) {
    const loaded = load.call(this, request, parent, ...rest);
    const isParser = request === "./lib/parse" && /[\\/]cross-spawn[\\/]/.test(parent?.filename);
    return isParser ? (...args) => (parsed = loaded(...args)) : loaded;
  };
}

/** The words that the tests asked for, as on other systems. */
function asAsked(words) {
  const isParsed = parsed && [parsed.command, ...parsed.args].join("\0") === words.join("\0");
  return isParsed ? [parsed.original.command, ...parsed.original.args].map(String) : words;
}

module.exports = { asAsked, patchCrossSpawn };

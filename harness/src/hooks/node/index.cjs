// Tells `mcpreel run` what a Node process starts and dials. It decides nothing itself.
"use strict";

const fs = require("fs");

const channel = require("./channel.cjs");

/** Tells the run of each temporary folder, whose name differs every time. */
function patchTemporary() {
  const { mkdtemp, mkdtempSync, realpathSync } = fs;
  const tell = (made) => {
    // On macOS the temporary folder lies behind a link, which servers resolve.
    for (const path of new Set([require("path").resolve(String(made)), realpathSync(made)])) {
      channel.tell("temporary", { path });
    }
    return made;
  };
  const promised = fs.promises.mkdtemp;
  fs.promises.mkdtemp = (...args) => promised(...args).then(tell);
  fs.mkdtempSync = (...args) => tell(mkdtempSync(...args));
  fs.mkdtemp = (...args) => {
    const done = args.pop();
    return mkdtemp(...args, (error, made) => done(error, error ? made : tell(made)));
  };
}

const vitest = require("./vitest.cjs");
const patches = [require("./processes.cjs"), require("./network.cjs"), require("./runners.cjs"), vitest.patch];
for (const patch of [...patches, require("./windows.cjs").patchCrossSpawn, patchTemporary]) {
  try {
    patch();
  } catch (error) {
    channel.fail(`${patch.name}: ${error}`);
  }
}
require("module").syncBuiltinESMExports();

// For the npm package.
process[Symbol.for("mcpreel.hooks")] = { ask: channel.ask, follow: vitest.follow, root: channel.root };

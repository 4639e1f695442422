// Tells the run which test jest is in, and fails a test for what the run holds against it.
"use strict";

const channel = require("./channel.cjs");

const send = (op, fields) => channel.tell(op, { ...fields, origin: { track: channel.state.track } });

/** A name that its siblings have too gets a number. */
function namesOf(entry) {
  if (!entry.parent) return [];
  const number = entry.parent.children.filter((other) => other.name === entry.name).indexOf(entry) + 1;
  return [...namesOf(entry.parent), number > 1 ? `${entry.name} ${number}` : entry.name];
}

/** The state of jest-circus, the default runner, in the context of a test file. */
function stateIn(context) {
  return context[Object.getOwnPropertySymbols(context).find((key) => key.description === "JEST_STATE_SYMBOL")];
}

/** Enters the file's scope, and follows the test that its state names. Tests that run at once stay in the file's. */
function follow(state, file) {
  const enterFile = () => send("enter", { key: file, kind: "group", test: { file, names: [] } });
  let running = null;
  let hasPassed = false;
  const passFile = () => {
    hasPassed = true;
    send("leave", { key: file, passed: true, is_over: false });
    enterFile();
  };
  const set = (test) => {
    if (running && !running.concurrent) {
      const passed = running.errors.length === 0;
      const { failures = [] } = send("leave", { key: "test", passed, is_over: true });
      running.errors.push(...failures.map((text) => Object.assign(new Error(`mcpreel: ${text}`), { stack: `mcpreel: ${text}` })));
    }
    // jest tells nothing of a file's end, so its scope counts as passed once one of its tests has.
    if (running?.errors.length === 0 && running.status !== "skip" && !hasPassed) passFile();
    running = test;
    if (test && !test.concurrent) send("enter", { key: "test", kind: "test", test: { file, names: namesOf(test) } });
  };
  enterFile();
  set(state.currentlyRunningTest);
  Object.defineProperty(state, "currentlyRunningTest", { configurable: true, enumerable: true, get: () => running, set });
  return () => send("leave", { key: file, passed: hasPassed, is_over: true });
}

module.exports = { follow, stateIn };

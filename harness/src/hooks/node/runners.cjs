// Finds the file that jest or `node:test` is running, when a hook first has something to ask in it.
"use strict";

const vm = require("vm");

const channel = require("./channel.cjs");
const jest = require("./jest.cjs");

const JEST = Symbol.for("$$jest-matchers-object");

module.exports = function patchRunners() {
  // jest runs each file in a context of its own.
  let context;
  const { createContext } = vm;
  vm.createContext = (...args) => {
    const made = createContext(...args);
    if (channel.isCalledFrom(/jest-environment|[\\/]jsdom[\\/]/)) context = made;
    return made;
  };
  const isInherited = channel.state.track !== "";
  const nodeTestFile = () => !isInherited && process.moduleLoadList.includes("NativeModule test") && process.argv[1];
  let entered;
  let leave;
  const send = (op, fields) => channel.tell(op, { ...fields, origin: { track: channel.state.track } });
  channel.state.beforeAsking = () => {
    const file = context?.[JEST]?.state?.testPath || nodeTestFile();
    if (!file || file === entered) return;
    if (entered) leave();
    else channel.startTrack();
    entered = file;
    const state = context && jest.stateIn(context);
    if (state) {
      leave = jest.follow(state, file);
      return;
    }
    leave = (passed) => send("leave", { key: file, passed, is_over: true });
    // Under `node:test` each file has a process, whose status tells whether it passed.
    if (!context) process.on("exit", (status) => leave(!(process.exitCode ?? status)));
    send("enter", { key: file, kind: "file", test: { file, names: [] } });
  };
};

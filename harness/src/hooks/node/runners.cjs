// Gives each file of jest and `node:test` a scope. Neither tells which test is running to code outside it.
"use strict";

const vm = require("vm");

const channel = require("./channel.cjs");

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
  const send = (op, fields) => channel.tell(op, { ...fields, origin: { track: channel.state.track } });
  channel.state.beforeAsking = () => {
    const file = context?.[JEST]?.state?.testPath || nodeTestFile();
    if (!file || file === entered) return;
    if (entered) {
      send("leave", { key: entered, is_over: true });
    } else {
      channel.startTrack();
      // Under `node:test` each file has a process, whose status tells whether it passed.
      if (!context) process.on("exit", (status) => send("leave", { key: file, passed: !(process.exitCode ?? status), is_over: true }));
    }
    entered = file;
    send("enter", { key: file, kind: "file", test: { file, names: [] } });
  };
};

// Tells the run which test or block vitest is in, and fails a test for what the run holds against it.
"use strict";

const channel = require("./channel.cjs");

const parentOf = (task) => (task.file === task || !task.file ? undefined : (task.suite ?? task.file));
const lineageOf = (task) => (task ? [...lineageOf(parentOf(task)), task] : []);
const testsIn = (task) => (task.type === "test" ? [task] : (task.tasks ?? []).flatMap(testsIn));

/** A name that its siblings have too gets a number. */
function nameOf(task) {
  const number = parentOf(task).tasks.filter((other) => other.name === task.name).indexOf(task) + 1;
  return number > 1 ? `${task.name} ${number}` : task.name;
}

function describe(task) {
  const [file, ...below] = lineageOf(task);
  // Each project that has the file runs it with its own environment.
  const names = [below.map(nameOf), task.type === "test" ? [] : "beforeAll", file.projectName || []].flat();
  return { file: file.filepath, names };
}

/** A task that runs beside others has a track of its own. */
function trackOf(task) {
  const own = lineageOf(task).filter((each) => each.concurrent && parentOf(each));
  return [channel.state.track, ...own.map((each) => each.id)].join("/");
}

const send = (task, op, fields) => channel.ask(op, { ...fields, origin: { track: trackOf(task) } });

const followed = new WeakSet();

/** Follows a worker's state, in which vitest keeps its current task. */
function follow(worker) {
  if (followed.has(worker)) return;
  followed.add(worker);
  const storage = new (require("async_hooks").AsyncLocalStorage)();
  const entered = new Set();
  const listed = new WeakSet();
  channel.startTrack();
  Object.assign(channel.state, { ownTrack: () => storage.getStore(), beforeAsking: () => {} });

  function enter(task) {
    entered.add(task);
    send(task, "enter", { key: task.id, kind: task.type === "test" ? "test" : "group", test: describe(task) });
  }

  function leave(task, passed) {
    entered.delete(task);
    const skipped = task.type === "test" && (task.mode === "skip" || task.result?.state === "skip");
    return send(task, "leave", { key: task.id, passed, skipped, is_over: true }).failures;
  }

  function enterTest(test) {
    let problem;
    const begin = () => {
      enter(test);
      const options = Object.assign({}, ...lineageOf(test).map((task) => task.meta?.mcpreel));
      try {
        if (Object.keys(options).length > 0) send(test, "options", { options });
      } catch (error) {
        problem = error.message;
      }
    };
    const judge = () => {
      // The result of `test.fails` is turned round only after the hooks.
      const failures = leave(test, test.result?.state === (test.fails ? "fail" : "pass") && !problem);
      const text = [problem ?? [], failures.map((failure) => `mcpreel: ${failure}`)].flat().join("\n");
      if (test.retry || test.repeats) begin();
      if (text) throw Object.assign(new Error(text), { stack: `Error: ${text}` });
    };
    // vitest runs these from the last to the first, and empties the list for each attempt.
    let hooks = [judge];
    Object.defineProperty(test, "onFinished", {
      configurable: true,
      get: () => hooks,
      set(list) {
        hooks = list ?? [judge];
      },
    });
    begin();
  }

  function list(file) {
    const tests = testsIn(file);
    if (tests.length === 0 || listed.has(file)) return;
    listed.add(file);
    const { skip } = send(file, "collected", { tests: tests.map(describe), is_whole: !file.projectName });
    for (const index of skip) tests[index].mode = "skip";
    const skipIdle = (suite) => {
      suite.tasks.filter((task) => task.type !== "test").forEach(skipIdle);
      if (testsIn(suite).every((test) => test.mode === "skip")) suite.mode = "skip";
    };
    if (skip.length > 0) skipIdle(file);
  }

  function moveTo(task) {
    const path = lineageOf(task);
    const isOver = (other) => !path.includes(other) && (!task || trackOf(other) === channel.state.track || other.result?.state !== "run");
    for (const other of [...entered].reverse()) {
      const isStarting = other.concurrent && task && !other.result;
      if (isOver(other) && !isStarting) leave(other, other.type !== "test" && !other.result?.errors?.length);
    }
    if (!task) return;
    list(path[0]);
    for (const next of path.filter((each) => !entered.has(each))) (next.type === "test" ? enterTest : enter)(next);
    const track = trackOf(task);
    if (track !== channel.state.track || storage.getStore()) storage.enterWith(track);
  }

  let { current } = worker;
  const set = (task) => {
    current = task;
    try {
      moveTo(task);
    } catch (error) {
      channel.fail(`cannot follow vitest: ${error.stack}`);
    }
  };
  Object.defineProperty(worker, "current", { configurable: true, enumerable: true, get: () => current, set });
  set(current);
}

/** vitest defines its state as a global, which only the function that does so can see. */
function patch() {
  if (!process.env.VITEST) return;
  const { defineProperty } = Object;
  Object.defineProperty = function (target, name, descriptor) {
    if (name === "__vitest_worker__" && descriptor.value) follow(descriptor.value);
    return defineProperty(target, name, descriptor);
  };
}

module.exports = { follow, patch };

// What differs between test runners.

import type { NodeContext, TestContext, VitestContext, VitestTask } from "./types.js";

export interface Test {
  /** The same for each attempt at one test. */
  identity: unknown;
  file: string | undefined;
  /** Its suites, then itself. */
  names: string[];
  /** Calls `hook` after the test and its own hooks. The test fails if that throws. It may be called twice. */
  atEnd(hook: (passed: boolean) => Promise<void>): void;
}

export function adapt(context: TestContext): Test {
  if (typeof Object(context).onTestFinished === "function" && "task" in context) {
    const { task } = context;
    return {
      identity: task.id,
      file: task.file.filepath,
      names: namesOf(task),
      atEnd: (hook) => afterVitestHooks(context, hook),
    };
  }
  if (typeof Object(context).after === "function" && "fullName" in context) {
    return {
      identity: context,
      file: context.filePath ?? process.argv[1],
      names: context.fullName.split(" > "),
      atEnd: (hook) => afterNodeHooks(context, hook),
    };
  }
  const hint = "; `test.each` gives none, so use `test.for`";
  throw new TypeError("mcpreel: the first argument must be the context of a test, from vitest or node:test" + hint);
}

/** vitest runs hooks from the last to the first, so this one moves to the start of its list. */
function afterVitestHooks(context: VitestContext, hook: (passed: boolean) => Promise<void>): void {
  const { task } = context;
  // The result of `test.fails` is turned round only after the hooks.
  context.onTestFinished(() => hook(task.result?.state === (task.fails ? "fail" : "pass")));
  const { onFinished } = task as { onFinished?: unknown[] };
  onFinished?.unshift(onFinished.pop());
}

/** `node:test` runs hooks in the order that they came, and none after one that throws. */
function afterNodeHooks(context: NodeContext, hook: (passed: boolean) => Promise<void>): void {
  const after = context.after.bind(context);
  let places = 0;
  const takeLastPlace = () => {
    const place = ++places;
    after(async () => (place === places ? hook(context.passed === true) : undefined));
  };
  // A hook that is added later may still close a client, or make a call.
  context.after = (...added) => {
    after(...added);
    takeLastPlace();
  };
  takeLastPlace();
  // The signal comes at the very end. The servers would otherwise keep the process alive.
  context.signal.addEventListener("abort", () => hook(false).catch(() => {}));
}

function namesOf(task: VitestTask): string[] {
  return [...(task.suite ? namesOf(task.suite) : []), task.name];
}

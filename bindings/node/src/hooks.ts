// What a test can ask of the run that it is in.

import type { Call, Options, Stub } from "./types.js";

interface Hooks {
  ask(operation: string, fields?: object): Record<string, unknown>;
  follow(worker: object): void;
}

/** `undefined` unless the test is under `mcpreel run` or the setup file. */
export function findHooks(): Hooks | undefined {
  return Reflect.get(process, Symbol.for("mcpreel.hooks"));
}

function ask(operation: string, fields?: object): Record<string, unknown> {
  const hooks = findHooks();
  if (!hooks) throw new Error('mcpreel: this needs the hooks: use `mcpreel run`, or "mcpreel/vitest" in `setupFiles`');
  return hooks.ask(operation, fields);
}

/** Sets the options of the servers that this test's own code uses. Call it before the test uses one. */
export function configure(options: Omit<Options, "cassette">): void {
  ask("options", { options });
}

/** The calls so far to those servers, in order. */
export function calls(): (Call & { server: string })[] {
  return ask("calls").calls as (Call & { server: string })[];
}

/** Sets a fault for those servers, from now until the test ends. */
export function addFault(fault: string): void {
  ask("fault", { fault });
}

/** Adds a stub for those servers, ahead of all others. Throws if it does not fit their recordings. */
export function stub(stub: Stub): void {
  ask("stub", { stub });
}

// The setup file that starts, for each test file, the run that `mcpreel run` would have put around vitest.

import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import type { Socket } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";

import { findBinary } from "./binary.js";
import { findHooks } from "./hooks.js";

interface Worker {
  config: { root: string; isolate?: boolean };
  current?: { result?: { state: string } };
}

async function attach(worker: Worker): Promise<void> {
  // This package does not depend on vitest.
  const { afterAll } = await import("vitest" as string);
  const run = spawn(findBinary(), ["fixture", "--attach"], { cwd: worker.config.root, stdio: ["pipe", "pipe", "inherit"] });
  const lines = createInterface({ input: run.stdout })[Symbol.asyncIterator]();
  const answer = async () => {
    const answer = JSON.parse((await lines.next()).value ?? '{"error": "it ended; see its stderr"}');
    if ("error" in answer) throw new Error(`mcpreel: ${answer.error}`);
    return answer;
  };
  const { env } = await answer();
  Object.assign(process.env, env);
  createRequire(import.meta.url)(join(env.MCPREEL_RUN, "hooks", "preload.cjs"));
  if (worker.config.isolate === false) {
    // Modules, and so connections, outlive the file. The run ends when this worker does.
    for (const handle of [run, run.stdin as Socket, run.stdout as Socket]) handle.unref();
    return;
  }
  afterAll(async () => {
    // The hooks take this for the end of the file.
    const file = worker.current;
    worker.current = undefined;
    Object.defineProperty(worker, "current", { value: file, writable: true });
    run.stdin.end("0\n");
    const { ok, summary, is_idle } = await answer();
    if (!ok || !is_idle) process.stderr.write(`${summary}\n`);
    if (!ok) throw new Error("mcpreel: the run fails; see its summary above");
  });
}

const worker: Worker = Reflect.get(globalThis, "__vitest_worker__");
if (!findHooks()) await attach(worker);
findHooks()?.follow(worker);

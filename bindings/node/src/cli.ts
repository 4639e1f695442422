#!/usr/bin/env node
// The `mcpreel` command: runs the binary, and passes on signals and its exit status.

import { spawn } from "node:child_process";
import { constants } from "node:os";

import { findBinary } from "./binary.js";

function giveUp(error: unknown): never {
  console.error(error instanceof Error ? error.message : error);
  process.exit(2);
}

try {
  const command = [findBinary(), ...process.argv.slice(2)] as const;
  // Where Node can become the binary, no process is left in between to miss a signal or hold a pipe open.
  if (process.platform !== "win32") process.execve?.(command[0], command, process.env);
  const child = spawn(command[0], command.slice(1), { stdio: "inherit" });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    // A terminal sends Ctrl-C to the binary too, and a second one would mean "kill".
    process.on(signal, () => (signal === "SIGINT" && process.stdin.isTTY) || child.kill(signal));
  }
  child.on("error", giveUp);
  child.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
} catch (error) {
  giveUp(error);
}

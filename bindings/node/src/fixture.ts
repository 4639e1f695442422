// Talks to `mcpreel fixture`, which does all the work.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

import { findBinary } from "./binary.js";
import type { Report, Stub } from "./types.js";

export interface Addresses {
  servers: Record<string, { command: [string, ...string[]]; url: string; cassette: string }>;
  config: string;
}

interface Account {
  servers: Record<string, Report>;
  failures: string[];
  notes: string[];
}

/** The servers of one order, from its start to its verdict. */
export class Fixture {
  readonly #child = spawn(findBinary(), ["fixture"], { stdio: ["pipe", "pipe", "inherit"] });
  readonly #answers = createInterface({ input: this.#child.stdout })[Symbol.asyncIterator]();
  readonly #ending = new Promise<string>((resolve) => {
    this.#child.on("error", (error) => resolve(`cannot start: ${error.message}`));
    this.#child.on("exit", (code, signal) => resolve(`ended with ${signal ?? `status ${code}`}; see its stderr`));
    // If it has gone, what it said last tells why.
    this.#child.stdin.on("error", () => {});
  });
  #final?: Promise<Account>;

  start(order: object): Promise<Addresses> {
    return this.#ask(JSON.stringify(order));
  }

  report(): Promise<Account> {
    return this.#final ?? this.#ask("report");
  }

  async stub(server: string, stub: Stub): Promise<void> {
    const { refusal } = await this.#ask<{ refusal?: string }>(JSON.stringify({ server, stub }));
    if (refusal) throw new Error(`mcpreel: ${refusal}`);
  }

  /** Ends every session. A recording is kept only if `passed`, and the verdict too. */
  finish(passed: boolean): Promise<Account> {
    return (this.#final ??= this.#ask<Account>(passed ? "passed" : "failed").finally(() => this.#ending));
  }

  async #ask<Answer>(line: string): Promise<Answer> {
    this.#child.stdin.write(`${line}\n`);
    const { value, done } = await this.#answers.next();
    const answer = done ? { error: await this.#ending } : JSON.parse(value);
    if ("error" in answer) throw new Error(`mcpreel: ${answer.error}`);
    return answer;
  }
}

/** Ends the fixtures of one test, and returns why it fails. One server's miss spoils every recording. */
export async function finishAll(fixtures: Fixture[], passed: boolean): Promise<string[]> {
  const explain = (error: Error) => ({ failures: [error.message.replace(/^mcpreel: /, "")], notes: [] });
  const soFar = await Promise.all(fixtures.map((fixture) => fixture.report().catch(explain)));
  const isSound = passed && soFar.every((account) => account.failures.length === 0);
  const failures: string[] = [];
  for (const fixture of fixtures) {
    const account = await fixture.finish(isSound && failures.length === 0).catch(explain);
    failures.push(...account.failures);
    for (const note of account.notes.splice(0)) process.stderr.write(`mcpreel: ${note}\n`);
  }
  return failures;
}

// Record, replay and break MCP servers in tests.

import { type Addresses, Fixture, finishAll } from "./fixture.js";
import { adapt } from "./runners.js";
import type { Fleet, Options, Reel, Server, Stub, TestContext } from "./types.js";

export { addFault, calls, configure, stub } from "./hooks.js";
export type { Answer, Call, Fleet, Options, Reel, Report, Server, Stub, TestContext } from "./types.js";

/** What each running test has started, by the test's identity. */
const running = new Map<unknown, { fixtures: Fixture[]; cassettes: Set<string> }>();
/** The test that each cassette is named after. */
const owners = new Map<string, unknown>();

/**
 * Records or replays one server until the test ends, on a cassette named after the test. A miss fails the test.
 * `name` tells several servers in one test apart.
 */
export async function server(
  test: TestContext,
  server?: Server,
  { name, ...options }: Options & { name?: string } = {},
): Promise<Reel> {
  const { servers } = await start(test, { kind: "server", server, name }, options);
  return Object.values(servers)[0]!;
}

/** Like `server`, for every server of a client's configuration: the one at `config`, or that of `mcpreel.yaml`. */
export function fleet(test: TestContext, config?: string, options: Options = {}): Promise<Fleet> {
  return start(test, { kind: "fleet", config }, options);
}

async function start(context: TestContext, wanted: object, { cassette, ...options }: Options): Promise<Fleet> {
  const { identity, file, names, atEnd } = adapt(context);
  const started = running.get(identity) ?? { fixtures: [], cassettes: new Set() };
  if (!running.has(identity)) {
    running.set(identity, started);
    atEnd(async (passed) => {
      running.delete(identity);
      judge(await finishAll(started.fixtures, passed));
    });
  }
  const fixture = new Fixture();
  // It is listed at once, so that it ends with a test that does not wait for it.
  started.fixtures.push(fixture);
  try {
    const addresses = await fixture.start({ ...wanted, test: { file, names }, cassette, options });
    for (const { cassette: own } of cassette ? [] : Object.values(addresses.servers)) {
      if (started.cassettes.has(own) || (owners.get(own) ?? identity) !== identity) {
        throw new Error(`mcpreel: ${own} is taken; give each test its own title, and each server of a test a \`name\``);
      }
      started.cassettes.add(own);
      owners.set(own, identity);
    }
    return fleetOf(fixture, addresses);
  } catch (error) {
    started.fixtures = started.fixtures.filter((other) => other !== fixture);
    await fixture.finish(false).catch(() => {});
    throw error;
  }
}

function judge(failures: string[]): void {
  if (failures.length === 0) return;
  const error = new Error(failures.map((failure) => `mcpreel: ${failure}`).join("\n"));
  // The stack would show only this package.
  error.stack = `Error: ${error.message}`;
  throw error;
}

function fleetOf(fixture: Fixture, { servers, config }: Addresses): Fleet {
  const reels = Object.entries(servers).map(([name, { command: [command, ...args], url, cassette }]) => {
    const report = async () => (await fixture.report()).servers[name]!;
    const calls = async () => (await report()).calls;
    const stub = (stub: Stub) => fixture.stub(name, stub);
    return [name, { stdio: { command, args }, url: new URL(url), cassette, calls, report, stub }] as const;
  });
  return { servers: Object.fromEntries(reels), config };
}

// What programs may have been written against. The type checker holds it; never take anything out.

import { fleet, server } from "mcpreel";
import type { Call, Fleet, Options, Reel, Report, Server, TestContext } from "mcpreel";

export async function use(test: TestContext, command: Server): Promise<unknown[]> {
  const matching: Options = { ignore: "$.a", bind: ["$.b"], var: { DIR: "/work" }, reuse: true, strict: true, pace: 1 };
  const options: Options = { ...matching, cassette: "c", record: "new", fault: "hang", seed: 1, redact: "a", keep: ["b"] };
  const reel: Reel = await server(test, command, { ...options, name: "a" });
  const { servers, config }: Fleet = await fleet(test, "mcp.json", options);
  const report: Report = await reel.report();
  const calls: Call[] = [...(await reel.calls()), ...report.calls];
  const texts: string[] = [config, reel.cassette, reel.url.href, reel.stdio.command, ...reel.stdio.args];
  return [servers.a, report.ok, texts, calls.map(({ method, tool, params, time_ms }) => [method, tool, params, time_ms])];
}

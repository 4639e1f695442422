// A scripted client on the TypeScript SDK 2.x: stdio, Streamable HTTP and HTTP+SSE, in both eras.

import {
  Client,
  LOG_LEVEL_META_KEY,
  SSEClientTransport as sse,
  StreamableHTTPClientTransport as http,
} from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { StdioClientTransport as stdio } from "@modelcontextprotocol/client/stdio";
import {
  answer,
  capabilities,
  handle,
  info,
  job,
  nextUpdate,
  options,
  output,
  playSteps,
  transport,
  withProgress,
} from "./script.mjs";

const tasks = new TasksClientExtension();
const client = new Client(info, {
  capabilities,
  extensions: job.steps.some((step) => step.task) ? [tasks] : [],
  supportedProtocolVersions: job.protocol_version && [job.protocol_version],
  versionNegotiation: { mode: { handshake: "legacy", negotiate: "auto" }[job.mode] },
});
handle(client, (method) => method);
const meta = {};

async function callAsTask({ params }) {
  const { taskId } = (await tasks.callTool(params)).task;
  const statuses = new Set();
  const { result } = await tasks.waitFor(taskId, {
    async onUpdate({ status, inputRequests = {} }) {
      statuses.add(status);
      for (const key of Object.keys(inputRequests)) await tasks.update(taskId, { [key]: answer("elicitation") });
    },
  });
  return { result, statuses: [...statuses] };
}

async function subscribe(uri) {
  if (client.getProtocolEra() === "modern") return client.listen({ resourceSubscriptions: [uri] });
  await client.subscribeResource({ uri });
  return { close: () => client.unsubscribeResource({ uri }) };
}

async function callWatching({ params, watch }) {
  const updated = nextUpdate();
  const subscription = await subscribe(watch);
  const outcome = { result: await client.callTool(params), updated: await updated };
  await subscription.close();
  return outcome;
}

await client.connect(transport({ stdio, http, sse }), options);
output.protocol_version = client.getNegotiatedProtocolVersion();
await playSteps(client, {
  "tools/call"(step) {
    if (step.task) return callAsTask(step);
    if (step.watch) return callWatching(step);
    return withProgress(step, (params, settings) =>
      client.callTool({ ...params, _meta: { ...params._meta, ...meta } }, settings),
    );
  },
  async "logging/setLevel"({ params: { level } }) {
    if (client.getProtocolEra() !== "modern") return { result: await client.setLoggingLevel(level, options) };
    meta[LOG_LEVEL_META_KEY] = level;
    return { result: {} };
  },
});

// The part of the TypeScript clients that is the same for both SDKs. ../README.md describes the job and the output.

import { json } from "node:stream/consumers";

export const job = await json(process.stdin);
export const output = { protocol_version: null, steps: [], logs: [], asked: [], reported: [] };
export const info = { name: "scripted", version: "1" };
export const options = job.timeout ? { timeout: job.timeout * 1000 } : {};
export const capabilities = Object.fromEntries(Object.keys(job.answers ?? {}).map((kind) => [kind, {}]));

const REQUESTS = { sampling: "sampling/createMessage", elicitation: "elicitation/create", roots: "roots/list" };
let onProgress = () => {};
let onUpdate = () => {};

export function answer(kind) {
  output.asked.push(kind);
  return job.answers[kind];
}

/** Keeps what the server sends, and gives the job's answers. `named(method)` is how the SDK names a handler. */
export function handle(client, named) {
  for (const kind of Object.keys(capabilities)) client.setRequestHandler(named(REQUESTS[kind]), () => answer(kind));
  client.setNotificationHandler(named("notifications/message"), ({ params }) => void output.logs.push(params.data));
  client.setNotificationHandler(named("notifications/progress"), ({ params }) => onProgress(params));
  client.setNotificationHandler(named("notifications/resources/updated"), ({ params }) => onUpdate(params.uri));
  client.onerror = (error) => output.reported.push(error.message);
}

export function transport({ stdio: Stdio, ...remote }) {
  if (job.transport !== "stdio") return new remote[job.transport](new URL(job.url));
  const [command, ...args] = job.command;
  return new Stdio({ command, args, env: job.env });
}

export function nextUpdate() {
  return new Promise((resolve) => (onUpdate = resolve));
}

/**
 * Runs `callTool(params, options)`, cancelling it at the first progress if the step says so.
 * The SDKs' own `onprogress` drops what arrives in one read with the response, which would make tests depend on timing.
 */
export async function withProgress({ params, cancel }, callTool) {
  const progressToken = `step-${output.steps.length}`;
  const progress = [];
  const controller = new AbortController();
  onProgress = (note) => {
    if (note.progressToken !== progressToken) return;
    progress.push(note.progress);
    if (cancel) controller.abort();
  };
  try {
    const result = await callTool({ ...params, _meta: { progressToken } }, { ...options, signal: controller.signal });
    return progress.length > 0 ? { result, progress } : { result };
  } catch (error) {
    if (controller.signal.aborted) return { cancelled: true };
    throw error;
  }
}

async function allPages(key, pageAt) {
  let page = await pageAt(undefined);
  const items = [...page[key]];
  while (page.nextCursor !== undefined) {
    page = await pageAt({ cursor: page.nextCursor });
    items.push(...page[key]);
  }
  return { [key]: items };
}

/** Plays the job and closes the client. `steps` holds the methods that the two SDKs spell differently. */
export async function playSteps(client, steps) {
  const common = {
    "tools/list": () => allPages("tools", (params) => client.listTools(params, options)),
    "prompts/list": () => allPages("prompts", (params) => client.listPrompts(params, options)),
    "resources/list": () => allPages("resources", (params) => client.listResources(params, options)),
    "prompts/get": (params) => client.getPrompt(params, options),
    "resources/read": (params) => client.readResource(params, options),
    "logging/setLevel": (params) => client.setLoggingLevel(params.level, options),
    ping: () => client.ping(options),
  };
  for (const step of job.steps) {
    const pending = steps[step.method]?.(step) ?? common[step.method](step.params).then((result) => ({ result }));
    const failed = ({ code, message }) => ({ error: { code: Number.isInteger(code) ? code : null, message } });
    output.steps.push(await pending.catch(failed));
  }
  // Closing aborts open streams, which the SDKs report as errors.
  client.onerror = undefined;
  await client.close();
  console.log(JSON.stringify(output));
}

// A stdio server on the TypeScript SDK 2.x, for the tasks extension of the stateless revision.

import { McpServer } from "@modelcontextprotocol/server";
import { InMemoryTaskStore, TasksExtension } from "@modelcontextprotocol/server/ext/tasks";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const store = new InMemoryTaskStore();
const requestedSchema = { type: "object", properties: { name: { type: "string" } } };

async function bake(task) {
  const who = { method: "elicitation/create", params: { mode: "form", message: "Who is it for?", requestedSchema } };
  const answers = await task.requireInput({ who });
  await task.complete({ content: [{ type: "text", text: `A cake for ${answers.who.content.name}` }] });
}

serveStdio(() => {
  const tasks = new TasksExtension(store, { defaultPollIntervalMs: 10 });
  const server = new McpServer({ name: "bakery", version: "1" }, { extensions: [tasks] });
  server.registerTool("bake", {}, async (ctx) => {
    const task = await tasks.create(ctx);
    void bake(store.handle(task.taskId));
    return task;
  });
  return server;
});
process.stdin.on("end", () => store.close());

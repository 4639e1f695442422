// Clients for both major versions of the SDK. As a program, it prints a note that it has added.

import { fileURLToPath } from "node:url";

import * as second from "@modelcontextprotocol/client";
import { StdioClientTransport as SecondStdio } from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

export const NOTES = fileURLToPath(new URL("notes.py", import.meta.url));
export const stdio = (...args) => new StdioClientTransport({ command: "python3", args: [NOTES, ...args] });
export const secondStdio = () => new SecondStdio({ command: "python3", args: [NOTES] });

export async function connect(transport, Kind = Client) {
  const client = new Kind({ name: "test", version: "1" });
  await client.connect(transport);
  const call = async (name, given = {}) => (await client.callTool({ name, arguments: given })).content[0].text;
  return Object.assign(call, { close: () => client.close() });
}

export async function roundTrip(transport, text, Kind) {
  const call = await connect(transport, Kind);
  try {
    return await call("get", { id: await call("add", { text }) });
  } finally {
    await call.close();
  }
}

export { second };

if (process.argv[1] === fileURLToPath(import.meta.url)) console.log(await roundTrip(stdio(), process.argv[2]));

// An address book on the memory server. The command is hard-coded, and every call starts a new process.

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

export class Contacts {
  #file;

  /** @param {string} file where the server keeps the contacts */
  constructor(file) {
    this.#file = file;
  }

  /**
   * @param {string} name
   * @param {string} city
   */
  async add(name, city) {
    await this.#call("create_entities", { entities: [{ name, entityType: "person", observations: [city] }] });
  }

  /**
   * @param {string} name
   * @returns {Promise<string | undefined>}
   */
  async cityOf(name) {
    const { entities } = await this.#call("open_nodes", { names: [name] });
    return entities[0]?.observations[0];
  }

  /**
   * @param {string} tool
   * @param {Record<string, unknown>} input
   */
  async #call(tool, input) {
    const client = new Client({ name: "contacts", version: "1.0.0" });
    const env = { MEMORY_FILE_PATH: this.#file };
    await client.connect(new StdioClientTransport({ command: "mcp-server-memory", env }));
    try {
      const result = await client.callTool({ name: tool, arguments: input });
      return JSON.parse(result.content[0].text);
    } finally {
      await client.close();
    }
  }
}

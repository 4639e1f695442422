import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";

import { Contacts } from "../contacts.mjs";

function emptyContacts(context) {
  const folder = mkdtempSync(join(tmpdir(), "contacts-"));
  context.after(() => rmSync(folder, { recursive: true }));
  return new Contacts(join(folder, "memory.jsonl"));
}

test("what one session writes, the next reads", async (context) => {
  const contacts = emptyContacts(context);
  assert.equal(await contacts.cityOf("Reception"), undefined);
  await contacts.add("Reception", "Nairobi");
  assert.equal(await contacts.cityOf("Reception"), "Nairobi");
});

test("two sessions at once", async (context) => {
  const contacts = emptyContacts(context);
  await contacts.add("Sales", "Pune");
  assert.deepEqual(await Promise.all([contacts.cityOf("Sales"), contacts.cityOf("Legal")]), ["Pune", undefined]);
});

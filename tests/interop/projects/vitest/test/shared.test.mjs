import { afterAll, beforeAll, describe, expect, test } from "vitest";

import { connect, roundTrip, stdio } from "../client.mjs";

let call, first;

beforeAll(async () => {
  call = await connect(stdio());
  first = await call("add", { text: "first" });
});
afterAll(() => call.close());

test("reads what the hook made", async () => expect(await call("get", { id: first })).toBe("first"));

describe("adding", () => {
  test.each(["a", "b"])("adds %s", async (text) => {
    const before = Number(await call("count"));
    expect(await call("get", { id: await call("add", { text }) })).toBe(text);
    expect(Number(await call("count"))).toBeGreaterThan(before);
  });
});

describe.concurrent("at once", () => {
  test.each(["c", "d"])("shares %s", async (text) => {
    expect(await call("get", { id: await call("add", { text }) })).toBe(text);
  });
  test.each(["e", "f"])("starts %s", async (text) => expect(await roundTrip(stdio(), text)).toBe(text));
});

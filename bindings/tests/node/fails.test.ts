import { server } from "mcpreel";
import { assert, test } from "vitest";

import { call } from "./cases.ts";

test.fails.for(["fails", "passes"])("%s", async (title, t) => {
  await call((await server(t, ["mcpreel", "demo", "--serve"])).stdio, "enqueue", { title });
  assert(title === "passes");
});

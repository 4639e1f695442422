import { createRequire } from "node:module";

/** The program, from the package that npm has picked for this platform. */
export function findBinary(): string {
  const name = `mcpreel-${process.platform}-${process.arch}`;
  const file = process.platform === "win32" ? "mcpreel.exe" : "mcpreel";
  try {
    return createRequire(import.meta.url).resolve(`${name}/${file}`);
  } catch (cause) {
    throw new Error(`mcpreel: the package ${name} is missing; install it, and do not omit optional packages`, { cause });
  }
}

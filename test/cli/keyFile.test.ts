import { writeFileSync } from "node:fs"
import * as Effect from "effect/Effect"
import { ApiKeys } from "effect-harness/http"
import { expect, it } from "vitest"
import { readKeyFile } from "../../src/cli/setup/keyFile.js"
import { scene } from "./support.js"

const entries = ["zoë", "sam"].map((actorId, index) => ({
  hash: `sha256:${String(index).repeat(64)}`,
  tenantId: "acme",
  actorId,
  permissions: ["read" as const]
}))
const lines = entries.map((entry) => JSON.stringify(entry))

it.each(["\n", "\r\n", "\r"])("reads a key file with a BOM and lines that end in %j", (end) => {
  expect(Effect.runSync(readKeyFile(scene().file("keys.jsonl", `\uFEFF${lines.join(end)}${end}`)))).toEqual(entries)
})

it("refuses a key file that is not UTF-8, since its names would be other people's", () => {
  const path = scene().file("keys.jsonl")
  writeFileSync(path, lines.join("\n"), "latin1")
  expect(Effect.runSync(Effect.flip(readKeyFile(path))).message).toMatch(/utf-8/)
})

it("counts a wrong entry from 1", () => {
  expect(() => ApiKeys.layer([entries[0], { ...entries[1], expiresAt: "31.1.2030" }])).toThrow("entry 2: expiresAt")
})

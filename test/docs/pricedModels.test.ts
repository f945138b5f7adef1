import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { FakeProvider } from "effect-harness/testing"
import { makeWorld } from "../model/world.js"

const root = join(import.meta.dirname, "../..")

const filesIn = (folder: string): Array<string> =>
  readdirSync(join(root, folder), { recursive: true, encoding: "utf8" })
    .filter((name) => /\.(?:md|ts|ya?ml|json)$/.test(name) && !name.includes("node_modules"))
    .map((name) => join(folder, name))

/** A maker's prefix and a version, which tells `claude-haiku-5-5` from `claude-agent`. */
const modelId = /\b(?:gpt|claude|gemini|grok|mistral|deepseek)-(?:[a-z]+-)*(?:[a-z]?\d|latest)(?:[\w.-]*\w)?/g

const named = new Set(
  ["README.md", ...filesIn("docs"), ...filesIn("examples")].flatMap(
    (file) => readFileSync(join(root, file), "utf8").match(modelId) ?? []
  )
)

it("the manual names models of both vendors", () => expect([...named].join()).toMatch(/^(?=.*gpt-)(?=.*claude-)/))

it.scoped.each([...named])("%s has a bundled price", (id) =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    const { usage } = yield* world.run(FakeProvider.layer(["Done"], { model: { id } }))
    expect(usage.costUsd).toBeGreaterThan(0)
  })
)

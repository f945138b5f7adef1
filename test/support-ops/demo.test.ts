import { fileURLToPath } from "node:url"
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { LoopbackServer } from "effect-harness/testing"
import { keysFor, runDemo, story } from "./runDemo.js"

const root = fileURLToPath(new URL("../..", import.meta.url))

// test/package runs the installed demo on each of the other providers.
it.scopedLive("tells the story in two processes, and stays offline even when keys are set", () =>
  Effect.gen(function* () {
    const server = yield* LoopbackServer.make([])
    const result = yield* runDemo(root, ["--import", "tsx", "examples/support-ops/demo.ts"], keysFor(server.url))
    expect(result).toEqual({ code: 0, stdout: expect.stringMatching(story), stderr: "", left: [] })
    expect(server.requests).toEqual([])
  })
)

import { join } from "node:path"
import { describe, expect, it } from "@effect/vitest"
import { Effect, Layer, Random } from "effect"
import { type Message, RunStore } from "effect-harness"
import { SqliteStore } from "effect-harness/sqlite"
import { messagesTokens } from "../../src/contract/estimate.js"
import { withoutAttachments } from "../../src/harness/journal/session/shorten.js"
import { attachmentsIn } from "../../src/harness/journal/session/Turn.js"
import { folderForFile } from "../support/temporary.js"
import { inMemory } from "./desk.js"
import { historySuite } from "./historySuite.js"
import { chatWith, image, overflowsAt, refusing, upTo, words } from "./sessionChat.js"

const folder = folderForFile()
let files = 0

describe.each([
  ["memory", RunStore.layerMemory],
  ["SQLite", Layer.suspend(() => SqliteStore.layer({ filename: join(folder, `${files++}.db`) }))]
])("on %s", (_, store) => historySuite(store))

it.effect.each(upTo(6))("whatever came before, a short turn succeeds and knows of every payment (seed %i)", (seed) =>
  Effect.gen(function* () {
    const window = yield* Random.nextIntBetween(1_500, 6_000)
    const chat = chatWith(
      (text, context) => overflowsAt(window)(text, context) ?? refusing({ refusal: "No" })(text, context)
    )
    const paid: Array<string> = []
    for (const n of upTo(20)) {
      const size = yield* Random.nextIntBetween(1, 2 ** (yield* Random.nextIntBetween(4, 15)))
      const task = yield* Random.choice([`read:${size}`, "word ".repeat(size), "FLAGGED", "fetch:flagged", words(n)])
      const { usage } = yield* chat.say(n % 2 === 0 ? `pay:order${n}x ${task}` : task)
      if (n % 2 === 0 && usage.toolCalls > 0) paid.push(`order${n}x`)
      expect(yield* chat.status("Hello")).toBe("succeeded")
      const unlisted = (yield* chat.cuts()).at(-1)?.unlistedWrites ?? 0
      expect(paid.filter((order) => !chat.prompt().includes(order))).toHaveLength(unlisted)
    }
  }).pipe(Effect.withRandom(Random.make(seed)), inMemory())
)

it("counts the attachments of a tool's result, and names them when they are left out", () => {
  const attachments = [image(10), { ...image(10), filename: "b.png" }]
  const resultOf = (result: object) =>
    ({
      role: "tool",
      content: [{ type: "tool-result", id: "1", name: "shot", result: { status: "completed", ...result } }]
    }) as Message
  const message = resultOf({ output: "ok", attachments })
  expect(attachmentsIn([message])).toEqual(attachments)
  expect(messagesTokens([message]) - messagesTokens([resultOf({ output: "ok" })])).toBe(3_000)
  expect(withoutAttachments(message)).toEqual(
    resultOf({ output: 'ok\n[An attached image is left out here.]\n[An attached image, "b.png", is left out here.]' })
  )
})

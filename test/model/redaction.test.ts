import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Provider, Redact } from "effect-harness"
import { AnthropicProvider } from "effect-harness/anthropic"
import { LoopbackServer } from "effect-harness/testing"
import { anthropicAt, formatNames, formats } from "./formats.js"
import { lookup, makeWorld, refund } from "./world.js"

const CARD = "4539 1488 0343 6467"

const claude = (id: string) => (url: string) =>
  AnthropicProvider.layer(anthropicAt(url), { model: { id }, thinking: "adaptive" })

const routes = [
  ...formatNames.map((name) => [name, (url: string) => Provider.layerModel(formats[name](url, true))] as const),
  ...["claude-haiku-4-5", "claude-sonnet-5-5"].map((id) => [id, claude(id)] as const)
]

const places = {
  reasoning: { reasoning: `I read ${CARD}`, calls: [lookup()] },
  text: { reasoning: "Second", text: `I read ${CARD}`, calls: [lookup()] },
  call: { reasoning: "Second", calls: [lookup(CARD)] }
}

for (const [place, turn] of Object.entries(places)) {
  it.scopedLive.each(routes)(`%s takes back a conversation whose ${place} was masked`, ([, route]) =>
    Effect.gen(function* () {
      const world = yield* makeWorld(undefined, { redact: [Redact.cardNumbers] })
      const server = yield* LoopbackServer.make([
        { reasoning: "First", calls: [lookup()] },
        turn,
        { reasoning: "Third", calls: [refund()] },
        { reasoning: "Fourth", calls: [lookup()] },
        "Done"
      ])
      const provider = route(server.url)
      const pause = yield* world.run(provider)
      yield* world.decide(pause)
      expect(yield* world.resume(provider, pause)).toMatchObject({ output: "Done", usage: { steps: 5 } })
      expect(JSON.stringify([yield* world.journal(), server.requests.slice(3)])).not.toContain(CARD)
    })
  )
}

import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Audit, Provider } from "effect-harness"
import { FakeProvider, LoopbackServer, type Script } from "effect-harness/testing"
import { makeDesk } from "../../examples/team/agents.js"
import { deskScript, payerScript } from "../../examples/team/scripts.js"
import { story } from "../../examples/team/story.js"
import { inMemory } from "../harness/desk.js"
import { type Format, formatNames, formats } from "../model/formats.js"

const providers = ["fake", ...formatNames] as const

const serving = (name: Format | "fake", script: Script) =>
  name === "fake"
    ? Effect.succeed(FakeProvider.layer(script))
    : Effect.map(LoopbackServer.make(script), ({ url }) => Provider.layerModel(formats[name](url, true)))

it.scopedLive.each(providers.map((name, index) => [name, providers[(index + 1) % providers.length] ?? name] as const))(
  "a desk on %s hands off to billing, which asks a question and delegates to a payer on %s",
  ([first, second]) =>
    Effect.gen(function* () {
      const desk = makeDesk(yield* serving(second, payerScript))
      const outcome = yield* Effect.provide(story(desk), yield* serving(first, deskScript))
      expect(outcome).toMatchObject({ output: "Your refund is on its way.", usage: { steps: 6 } })
      const record = yield* Audit.record({ tenantId: "acme", runId: outcome.runId })
      const { runId = "", writes } = record.calls[2]?.child ?? {}
      expect([record.provider, record.handoffs, writes]).toMatchObject([
        first,
        [{ to: "billing" }],
        [{ summary: "Refund $180.00 on order 1042" }]
      ])
      expect((yield* Audit.record({ tenantId: "acme", runId })).provider).toBe(second)
    }).pipe(inMemory())
)

import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { expect, it } from "vitest"
import { clientOf, keys, serve } from "./support.js"

it("sends a budget's duration in every form that its type allows", async () => {
  const { url, get } = await serve()
  const client = clientOf(url, keys.sam)
  const start = (maxDuration) => client.start({ agent: "clerk", task: "hi", budget: { maxSteps: 3, maxDuration } })
  const recorded = async (maxDuration) => (await get((await Effect.runPromise(start(maxDuration))).runId)).budget
  for (const form of [Duration.minutes(2), "2 minutes", 120_000, 120_000_000_000n]) {
    expect(await recorded(form)).toEqual({ maxSteps: 3, maxDuration: 120_000 })
  }
  expect(await recorded(Duration.infinity)).toEqual({ maxSteps: 3 })
  expect(await Effect.runPromise(Effect.flip(start("soon")))).toMatchObject({ _tag: "ParseError" })
})

import * as Effect from "effect/Effect"
import { expect, it } from "vitest"
import { clientOf, keys, serve } from "./support.js"

const withRuns = async () => {
  const server = await serve()
  for (const [runId, who, customer] of [
    ["a", "sam", "c 1"],
    ["b", "kim", "c 1"],
    ["c", "kim", "c2"]
  ]) {
    await server.call(who, "POST", "/v1/runs", {
      agent: "clerk",
      runId,
      task: "greet",
      metadata: { "crm.id": customer }
    })
    await server.reaches(runId, "succeeded")
  }
  const [reader, deleter] = [clientOf(server.url, keys.reader), clientOf(server.url, keys.deleter)]
  const found = async (search?) => (await Effect.runPromise(reader.list(search))).runs.map(({ runId }) => runId).sort()
  return { ...server, reader, deleter, found }
}

it("searches by label, agent and time", async () => {
  const { found, call } = await withRuns()
  expect(await found({ metadata: { "crm.id": "c 1" }, agent: "clerk", from: new Date(0) })).toEqual(["a", "b"])
  expect([await found({ to: 1 }), await found({ agent: "other" })]).toEqual([[], []])
  expect((await call("sam", "GET", "/v1/runs?from=yesterday")).body.message).toContain("Expected a day")
})

it("gives usage", async () => {
  const { reader } = await withRuns()
  const { groups } = await Effect.runPromise(reader.usage({ by: "actor", from: "2020-01-01" }))
  expect(groups).toMatchObject([
    { key: "kim", calls: 2, totalTokens: 30 },
    { key: "sam", calls: 1, totalTokens: 15 }
  ])
})

it("deletes what the same filters find, and nothing without a sound one", async () => {
  const { deleter, found, call, paused } = await withRuns()
  for (const query of [
    "",
    "?includeOpen=true",
    "?agent=",
    "?agent=clerk&actor=kim",
    "?metadata=c2",
    "?metadata.a=1&metadata.a=2"
  ])
    expect((await call("deleter", "DELETE", `/v1/runs${query}`)).status, query).toBe(400)
  for (const unset of [{ actorId: undefined }, { to: undefined }, { metadata: {} }, { metadata: { a: undefined } }]) {
    const refusal = await Effect.runPromise(Effect.flip(deleter.removeAll({ agent: "clerk", ...unset })))
    expect(refusal.message).toContain("would select every run")
  }
  const removal = deleter.removeAll({ actorId: "kim", metadata: { "crm.id": "c 1" } })
  expect([await Effect.runPromise(removal), await found()]).toEqual([{ removed: 1, spared: 0 }, ["a", "c"]])
  await paused("d")
  expect(await Effect.runPromise(deleter.remove({ runId: "d" }))).toEqual({ removed: 0, spared: 1 })
})

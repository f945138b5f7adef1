import * as Effect from "effect/Effect"
import { RunStore } from "effect-harness"
import { expect, it } from "vitest"
import { publishing } from "../../src/app/deltas.js"
import { Feed } from "../../src/http/Feed.js"
import { serveDesk } from "../chat/support.js"
import { allMessagesOf } from "./support.js"

/** Follows a run from its pause, so that the stream is open before the last step begins. */
const followed = async (who, query) => {
  const { call, send, reaches, staffSays } = await serveDesk()
  await call("ann", "POST", "/v1/runs", { agent: "desk", runId: "r1", task: "large" })
  await reaches("r1", "waiting_for_approval")
  const response = await send(who, "GET", `/v1/runs/r1/events${query}`)
  await staffSays()
  return (await allMessagesOf(response)).slice(0, -1)
}

it("puts deltas, with no id, between the start and the end of their step", async () => {
  const messages = (await followed("sam", "?deltas=true")).slice(-7)
  expect(
    messages.map(({ event, id, data }) => (event === "delta" ? [id, data.kind, data.offset, data.text] : data.kind))
  ).toEqual([
    "model.started",
    [undefined, "reasoning.delta", 0, "SECRET thoughts"],
    [undefined, "text.delta", 0, "Got "],
    [undefined, "text.delta", 4, "completed"],
    [undefined, "text.delta", 13, "."],
    "model.completed",
    "run.completed"
  ])
  expect(messages[1].data).toMatchObject({ step: 1, after: messages[0].data.sequence })
})

it("sends none unless asked, and no reasoning to an end user", async () => {
  const deltasOf = (messages) => messages.flatMap(({ event, data }) => (event === "delta" ? data.text : []))
  expect(deltasOf(await followed("sam", ""))).toEqual([])
  expect(deltasOf(await followed("ann", "?deltas=true"))).toEqual(["Got ", "completed", "."])
})

const key = { tenantId: "acme", runId: "r1" }
const event = (sequence, kind, data = {}) => ({ ...key, sequence, kind, data })

/** What a feed gives, when an owner says these things before any of the events can be read. */
const fed = (events, say) =>
  Effect.gen(function* () {
    const store = yield* RunStore.RunStore
    const feed = new Feed()
    yield* feed.listen(store, key)
    const owner = publishing(store, "acme", { onEvents: () => {} })
    owner.onEvents([event(1, "model.started", { step: 0 })])
    const said = (text) => owner.onDelta({ kind: "text.delta", text })
    const next = feed.follow(0, (after) => Effect.succeed(events.slice(after)))
    say(said)
    const first = yield* next
    said("late")
    return [...first, ...(yield* next)].map((item) => item.text ?? item.kind)
  }).pipe(Effect.scoped, Effect.provide(RunStore.layerMemory), Effect.runPromise)

it("holds a delta until its step has been read, and drops one from an owner that was replaced", async () => {
  const events = [event(1, "model.started"), event(2, "run.recovered")]
  expect(await fed(events, (say) => say("early"))).toEqual(["model.started", "early", "run.recovered"])
})

it("splits a long delta between characters, and keeps only so many for a client that does not read", async () => {
  const events = [event(1, "model.started"), event(2, "model.completed")]
  const text = `a${"😀".repeat(1_200)}`
  const pieces = (await fed(events, (say) => say(text))).slice(1, -1)
  expect([pieces.join(""), pieces.every((piece) => piece.length <= 1_000 && piece.isWellFormed())]).toEqual([
    text,
    true
  ])
  const flood = await fed(events, (say) => Array.from({ length: 50_000 }, () => say("x")))
  expect(flood).toHaveLength(2 + 2_048)
})

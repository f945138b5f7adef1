import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Audit, Harness } from "effect-harness"
import { FakeProvider, type ScriptContext } from "effect-harness/testing"
import {
  approve,
  inMemory,
  key,
  kinds,
  makeDesk,
  makeHold,
  paused,
  refund,
  request,
  sam,
  through,
  withStatus
} from "../harness/desk.js"

const send = (text: string, more = {}) => Harness.send({ ...key, ...sam, messageId: text, text, ...more })
const shape = ({ prompt }: ScriptContext) =>
  prompt
    .map(({ role, content }) => (role === "user" && content[0]?.type === "text" ? content[0].text : role))
    .join(" | ")
const refunding = (cents: number) => Effect.provide(FakeProvider.layer([{ calls: [refund(cents)] }, shape, shape]))

it.effect("a message that comes during a write follows its result, once", () =>
  Effect.gen(function* () {
    const hold = yield* makeHold
    const running = yield* Effect.fork(Harness.run(makeDesk().agent({ afterPaying: hold.here }), request))
    yield* hold.reached
    yield* Effect.all([send("also 7"), send("also 7"), send("and 8"), hold.release])
    expect(yield* running).toMatchObject({
      output: "system | Refund order 1042 | assistant | tool | also 7 | and 8",
      usage: { steps: 2 }
    })
    yield* send("also 7")
    expect(yield* Effect.flip(send("late"))).toMatchObject({ reason: "run_ended" })
    expect((yield* Audit.record(key)).messages).toMatchObject([{ deliveredAt: expect.any(String) }, {}])
  }).pipe(refunding(500), inMemory())
)

it.effect("a completion that loses its append to a message is planned again", () =>
  Effect.gen(function* () {
    const message = Effect.provide(send("wait"), yield* Effect.context<Harness.Harness>())
    const racing = through((store) => ({
      append: (append) =>
        Effect.zipRight(append.row.status === "succeeded" ? Effect.orDie(message) : Effect.void, store.append(append))
    }))
    expect(yield* racing(Harness.run(makeDesk().agent(), request))).toMatchObject({
      output: "system | Refund order 1042 | assistant | tool | assistant | wait"
    })
  }).pipe(refunding(500), inMemory())
)

it.effect("a message to a paused run waits with it, and only the requester can send one", () =>
  Effect.gen(function* () {
    const agent = makeDesk().agent()
    const pause = paused(yield* Harness.run(agent, request))
    expect(yield* Effect.flip(send("pay me", { actorId: "kim" }))).toMatchObject({ reason: "not_requester" })
    yield* send("hurry")
    expect(yield* Effect.flip(send("other", { messageId: "hurry" }))).toMatchObject({ _tag: "InvalidRequest" })
    yield* approve(pause.pendingId)
    const outcome = yield* Harness.resume(agent, pause.resume)
    expect([outcome.undelivered, withStatus("succeeded", outcome).output]).toEqual([
      undefined,
      expect.stringMatching(/tool \| hurry$/)
    ])
  }).pipe(refunding(25_000), inMemory())
)

it.effect.each(["cancelled", "limited"])("a run that ends %s lists what it did not deliver", (status) =>
  Effect.gen(function* () {
    const agent = makeDesk().agent({ budget: { maxSteps: 1 } })
    const pause = paused(yield* Harness.run(agent, request))
    yield* Effect.zipRight(send("hurry"), approve(pause.pendingId))
    const outcome = yield* status === "cancelled" ? Harness.cancel(key) : Harness.resume(agent, pause.resume)
    expect(outcome).toMatchObject({ status, undelivered: [{ messageId: "hurry", text: "hurry" }] })
    expect(yield* kinds()).not.toContain("message.delivered")
  }).pipe(refunding(25_000), inMemory())
)

it.effect(
  "a message that has its place, and for which the budget has no room, is listed and is in no later prompt",
  () =>
    Effect.gen(function* () {
      const agent = makeDesk().agent()
      const pause = paused(yield* Harness.run(agent, { ...request, sessionId: "s", budget: { maxInputTokens: 1_000 } }))
      const text = "and another thing ".repeat(500)
      yield* Effect.zipRight(send(text, { messageId: "long" }), approve(pause.pendingId))
      const outcome = yield* Harness.resume(agent, pause.resume)
      expect(yield* kinds()).toContain("message.delivered")
      expect(outcome).toMatchObject({ status: "limited", undelivered: [{ messageId: "long", text }] })
      expect((yield* Audit.record(key)).messages?.[0]).not.toHaveProperty("deliveredAt")
      const successor = yield* Harness.retry(agent, { ...key, ...sam, budget: {} })
      expect(successor).toMatchObject({ output: "system | Refund order 1042 | assistant | tool" })
    }).pipe(refunding(25_000), inMemory())
)

import { expect, it } from "@effect/vitest"
import { Effect, Fiber, Schedule } from "effect"
import { Audit, Harness, Provider, type RunStore } from "effect-harness"
import { LoopbackServer, type ScriptContext } from "effect-harness/testing"
import { approve, inMemory, journal, kinds, paused, sam, withStatus } from "../harness/desk.js"
import { upTo } from "../harness/sessionChat.js"
import { withServerSession } from "../model/formats.js"
import { compactingChat, factsIn, gathering, MAX, STEPS } from "./chat.js"

const test = (name: string, body: () => Effect.Effect<void, unknown, Harness.Harness | RunStore.RunStore>) =>
  it.live(name, () => inMemory()(body()))

const all = upTo(STEPS).map((n) => `FACT${n}`)

test("a long run stays within maxTokens, keeps its task and its writes, and stays whole on record", () =>
  Effect.gen(function* () {
    const chat = compactingChat(gathering({ 1: "pay" }))
    const { usage } = withStatus("succeeded", yield* chat.say("Gather", { sessionId: undefined }))
    expect([factsIn(chat.prompt()).sort(), chat.largest() <= MAX]).toEqual([all.toSorted(), true])
    expect(usage).toMatchObject({ steps: STEPS + 1 + chat.summaries(), toolCalls: STEPS })
    expect(chat.summaries()).toBe(3)
    expect(chat.prompts().at(-1)?.[1]?.content).toEqual([
      { type: "text", text: "Gather" },
      { type: "text", text: expect.stringMatching(/GIST.*\n.*\n- pay .*FACT1 .*: done/) }
    ])
    expect((yield* Harness.inspect(chat.last())).transcript).toHaveLength(2 * STEPS + 2)
  }))

test("the next turn is shown the run with its summary, which goes when the run does", () =>
  Effect.gen(function* () {
    let gathers = true
    const chat = compactingChat((context) => (gathers ? gathering()(context) : undefined))
    yield* chat.say("Gather")
    gathers = false
    const before = chat.summaries()
    yield* chat.say("Thanks")
    expect([factsIn(chat.prompt()), chat.summaries()]).toEqual([all, before])
    yield* Audit.removeRun(chat.key(0))
    yield* chat.say("Again")
    expect(factsIn(chat.prompt())).toEqual([])
  }))

test("a pause keeps the prefix and the open call", () =>
  Effect.gen(function* () {
    const chat = compactingChat(gathering({ 14: "ask" }))
    const pause = paused(yield* chat.say("Gather"))
    const [before, from] = [chat.prompt(), chat.asked.length]
    yield* approve(pause.pendingId, chat.last())
    withStatus("succeeded", yield* Effect.provide(Harness.resume(chat.agent, pause.resume), chat.provider))
    expect(before).toContain("GIST")
    expect(JSON.stringify(chat.asked[from]?.prompt)).toContain(before.slice(0, -1))
  }))

test("a result that is larger than the whole prompt is summarised", () =>
  Effect.gen(function* () {
    const chat = compactingChat()
    withStatus("succeeded", yield* chat.say("read:50000"))
    expect([chat.summaries(), chat.largest() <= MAX]).toEqual([1, true])
  }))

test("a summary that fails ends the run, and a successor goes on from the last good one", () =>
  Effect.gen(function* () {
    let asked = 0
    const chat = compactingChat(gathering({}, () => (++asked === 2 ? { error: "server" } : undefined)))
    expect(yield* chat.say("Gather")).toMatchObject({ error: { reason: "server", message: /The summary failed/ } })
    const outcome = yield* Effect.provide(Harness.retry(chat.agent, { ...sam, ...chat.last() }), chat.provider)
    expect([outcome.status, factsIn(chat.prompt()), chat.largest() <= MAX]).toEqual(["succeeded", all, true])
    expect(asked).toBe(4)
  }))

test("a run that is stopped during a summary is recovered, or cancelled, like any other", () =>
  Effect.gen(function* () {
    let hang = true
    const chat = compactingChat(gathering({}, () => (hang ? { hang } : undefined)))
    const summaries = (count: number) =>
      Effect.repeat(Effect.sync(chat.summaries), { until: (n) => n === count, schedule: Schedule.spaced(1) })
    const first = yield* Effect.fork(chat.say("Gather", { sessionId: undefined }))
    yield* summaries(1)
    yield* Harness.cancel(chat.last())
    expect(yield* Fiber.join(first)).toMatchObject({ status: "cancelled" })

    const second = yield* Effect.fork(chat.say("Gather", { sessionId: undefined }))
    yield* summaries(2)
    yield* Fiber.interrupt(second)
    expect(yield* kinds(chat.last())).not.toContain("history.compacted")
    hang = false
    const { usage } = withStatus(
      "succeeded",
      yield* Effect.provide(Harness.recover(chat.agent, { ...sam, ...chat.last() }), chat.provider)
    )
    expect([usage.toolCalls, usage.unanswered.inputTokens > 0, factsIn(chat.prompt())]).toEqual([STEPS, true, all])
  }))

it.scopedLive.each(Object.entries(withServerSession))("a strict server takes a run's summarised steps: %s", ([, at]) =>
  Effect.gen(function* () {
    const thinking = (context: ScriptContext) => {
      const turn = gathering()(context)
      return typeof turn === "object" ? { reasoning: "Hm", ...turn } : turn
    }
    const chat = compactingChat(thinking)
    const provider = Provider.layerModel(at((yield* LoopbackServer.make(chat.script)).url))
    withStatus("succeeded", yield* chat.say("Gather", {}, provider))
    expect([factsIn(chat.prompt()), chat.largest() <= MAX]).toEqual([all, true])
    expect((yield* journal(chat.last())).filter(({ kind }) => kind === "model.failed")).toEqual([])
  }).pipe(inMemory())
)

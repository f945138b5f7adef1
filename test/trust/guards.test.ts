import { describe, expect, it } from "@effect/vitest"
import { Chunk, Effect, Stream } from "effect"
import { Agent, Harness, Policy, Tool } from "effect-harness"
import { FakeProvider, type Script } from "effect-harness/testing"
import { makeUserView } from "../../src/http/chat/userView.js"
import { elapsing, inMemory, journal, key, makeHold, paused, request, sam } from "../harness/desk.js"

const RULE_TIMEOUT = 30_000

const guarded = (guards: Agent.Agent["guards"], tools: ReadonlyArray<Tool.Tool> = []) =>
  Agent.make("desk", { instructions: "Help.", tools, guards })

const stoppers: Record<string, Agent.Guard> = {
  "says no": () => false,
  denies: () => Policy.deny("not that"),
  asks: () => Policy.ask("is this fine?"),
  throws: (text) => {
    throw new Error(`cannot read ${text}`)
  },
  rejects: () => Promise.reject(new Error("down")),
  dies: () => Effect.die("down"),
  "interrupts itself": () => Effect.interrupt,
  "forgets to answer": () => JSON.parse("null"),
  hangs: () => new Promise(() => {}),
  "hangs and cannot be interrupted": () => Effect.uninterruptible(Effect.never)
}

/** All that a caller's stream and the model were given. */
const watch = (agent: Agent.Agent<unknown>, turn: Script) => {
  const stream = Harness.stream(agent, request).pipe(Stream.runCollect, Effect.provide(FakeProvider.layer(turn)))
  return Effect.map(elapsing(RULE_TIMEOUT)(stream), Chunk.toArray)
}

describe.each(Object.entries(stoppers))("a guard that %s", (_, stopper) => {
  it.effect("keeps a task from the model", () =>
    Effect.gen(function* () {
      const seen = yield* watch(guarded({ input: [() => true, stopper] }), ["Hello"])
      expect(seen.map(({ kind }) => kind)).toEqual(["run.started", "guard.decided", "run.failed"])
      expect(seen.at(-1)).toMatchObject({ data: { error: { _tag: "GuardStopped", subject: "task" } } })
    }).pipe(inMemory())
  )

  it.effect("keeps a response from the caller and the journal, and its calls from running", () =>
    Effect.gen(function* () {
      const turn = {
        reasoning: "secret",
        text: ["the ", "secret"],
        calls: [{ name: "ask_user", input: { question: "?" } }]
      }
      const seen = yield* watch(guarded({ output: [stopper] }, [Tool.askUser()]), [turn])
      expect(JSON.stringify([seen, yield* journal()])).not.toMatch(/secret|delta|tool\.proposed/)
      expect(seen).toContainEqual(
        expect.objectContaining({ kind: "guard.decided", data: expect.objectContaining({ verdict: "stop" }) })
      )
      expect(seen.at(-1)).toMatchObject({ data: { error: { _tag: "GuardStopped", subject: "output" } } })
    }).pipe(inMemory())
  )
})

describe("an output guard", () => {
  it.effect("holds back every delta until it has passed, and sees the text whole", () =>
    Effect.gen(function* () {
      const hold = yield* makeHold
      const checked: Array<string> = []
      const slow: Agent.Guard = (text) => Effect.as(hold.here(), checked.push(text) > 0)
      const deltas: Array<string> = []
      const fiber = yield* Harness.stream(guarded({ output: [slow] }), request).pipe(
        Stream.runForEach((item) => Effect.sync(() => item.kind === "text.delta" && deltas.push(item.text))),
        Effect.provide(FakeProvider.layer([{ text: ["Hel", "lo"] }])),
        Effect.fork
      )
      yield* hold.reached
      yield* elapsing(1_000)(Effect.sleep(1_000))
      expect(deltas).toEqual([])
      expect(JSON.stringify(yield* journal())).not.toContain("Hello")
      yield* hold.release
      yield* fiber
      expect({ checked, text: deltas.join("") }).toEqual({ checked: ["Hello"], text: "Hello" })
    }).pipe(inMemory())
  )

  it.effect("lets nothing out of a response that broke off and was never checked", () =>
    Effect.gen(function* () {
      const seen = yield* watch(guarded({ output: [() => true] }), [{ text: ["secret", " more"], cutAfter: 1 }])
      expect(seen.at(-1)?.kind).toBe("run.failed")
      expect(JSON.stringify(seen)).not.toContain("secret")
    }).pipe(inMemory())
  )

  it.effect("reads a question as the requester would, without escapes", () =>
    Effect.gen(function* () {
      const agent = Agent.make("desk", {
        instructions: "Help.",
        tools: [Tool.askUser()],
        guards: { output: [(text) => !/\bsecret\b/.test(text)] }
      })
      const seen = yield* watch(agent, [{ calls: [{ name: "ask_user", input: { question: "Is this it?\nsecret" } }] }])
      expect(seen.at(-1)).toMatchObject({ data: { error: { _tag: "GuardStopped" } } })
    }).pipe(inMemory())
  )

  it.effect("still holds after a handoff to an agent that has none", () =>
    Effect.gen(function* () {
      const billing = Agent.make("billing", { instructions: "Bill." })
      const guards = { output: [(text: string) => !text.includes("secret")] }
      const desk = Agent.make("desk", { instructions: "Help.", handoffs: [billing], guards })
      const seen = yield* watch(desk, [{ calls: [{ name: "transfer_to_billing" }] }, "the secret"])
      expect(JSON.stringify(seen)).not.toContain("secret")
    }).pipe(inMemory())
  )
})

describe("a settled response", () => {
  const agent = guarded({ output: [(text) => !text.includes("secret")] })
  const shownToUser = Effect.map(journal(), (events) =>
    JSON.stringify(events.flatMap(makeUserView({ ...sam, roles: [], permissions: ["chat"] })))
  )
  const settledWith = (candidate: string) =>
    Harness.run(agent, { ...request, sessionId: "s" }).pipe(
      Effect.map(paused),
      Effect.tap(({ pendingId }) => Harness.settle({ ...key, actorId: "host", pendingId, candidate }))
    )
  const deferring = Effect.provide(FakeProvider.layer([{ deferred: 1 }]))

  it.effect("is shown to the end user once it has passed", () =>
    Effect.gen(function* () {
      const pause = yield* settledWith("Hello")
      expect(yield* shownToUser).not.toContain("Hello")
      yield* Harness.resume(agent, pause.resume)
      expect(yield* shownToUser).toContain('{"type":"text","text":"Hello"}')
    }).pipe(deferring, inMemory())
  )

  it.effect.each(["resumed", "cancelled"])("reaches no user and no later prompt unchecked, when its run is %s", (how) =>
    Effect.gen(function* () {
      const pause = yield* settledWith("a secret")
      yield* how === "resumed" ? Harness.resume(agent, pause.resume) : Harness.cancel(key)
      const nextTurn = Harness.run(guarded({}), { ...request, runId: "r2", sessionId: "s" }).pipe(
        Effect.provide(FakeProvider.layer(({ prompt }) => JSON.stringify(prompt)))
      )
      const seen = JSON.stringify([yield* shownToUser, yield* nextTurn])
      expect([seen.includes("secret"), seen.includes("succeeded")]).toEqual([false, true])
    }).pipe(deferring, inMemory())
  )
})

describe("an input guard", () => {
  const agent = guarded({ input: [(text) => !text.includes("secret")] }, [Tool.askUser()])
  const prompts: Array<unknown> = []
  const withModel = Effect.provide(
    FakeProvider.layer(({ prompt, turn }) => {
      prompts.push(prompt)
      return turn === 0 ? { calls: [{ name: "ask_user", input: { question: "Which?" } }] } : "Done."
    })
  )

  it.effect("keeps an answer and a message from the model, in this turn and the next, and the run goes on", () =>
    Effect.gen(function* () {
      const first = paused(yield* Harness.run(agent, { ...request, sessionId: "s" }))
      yield* Harness.answer({ ...sam, ...key, pendingId: first.pendingId, output: "a secret" })
      const again = paused(yield* Harness.resume(agent, first.resume))
      yield* Harness.send({ ...sam, ...key, messageId: "m1", text: "another secret" })
      yield* Harness.answer({ ...sam, ...key, pendingId: again.pendingId, output: "the blue one" })
      expect(yield* Harness.resume(agent, again.resume)).toMatchObject({ status: "succeeded" })
      yield* Harness.run(agent, { ...request, runId: "r2", sessionId: "s", task: "a third secret" })
      yield* Harness.run(agent, { ...request, runId: "r3", sessionId: "s" })
      expect(JSON.stringify(prompts.at(-1))).toContain("the blue one")
      expect(JSON.stringify(prompts)).not.toContain("secret")
    }).pipe(withModel, inMemory())
  )

  it.effect("is not got round by a retry", () =>
    Effect.gen(function* () {
      yield* Harness.run(agent, { ...request, task: "a secret" })
      expect(yield* Harness.retry(agent, { ...sam, ...key })).toMatchObject({ error: { _tag: "GuardStopped" } })
    }).pipe(withModel, inMemory())
  )
})

import { expect, it } from "@effect/vitest"
import { Cause, Effect, Logger, Schema, TestClock } from "effect"
import { Agent, Audit, Harness, Policy, Tool } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { inMemory, journal, key, kinds, paused, request, sam, through, withStatus } from "../harness/desk.js"
import { delegate, report } from "../teams/team.js"

const making = (...calls: Array<{ name: string; input?: object }>) =>
  Effect.provide(FakeProvider.layer([{ calls: calls as never }, report]))
const elsewhere = through(() => ({}))

const asker = Agent.make("asker", { instructions: "", tools: [Tool.askUser({ expiresIn: "1 day" })] })
const whichOrder = { name: "ask_user", input: { question: "Which order?", choices: ["Red", "Blue"] } }
const reply = (pendingId: string, output: string, actorId = "sam") =>
  Harness.answer({ ...key, actorId, pendingId, output })

it.effect("only the requester answers a question, and the first answer wins", () =>
  Effect.gen(function* () {
    const pause = paused(yield* Harness.run(asker, request))
    expect(pause.pending).toMatchObject([{ kind: "question", question: "Which order?", choices: ["Red", "Blue"] }])
    expect(yield* Effect.flip(reply(pause.pendingId, "Red", "kim"))).toMatchObject({ reason: "not_requester" })
    const asApproval = Harness.decide({ ...key, actorId: "kim", pendingId: pause.pendingId, verdict: "approve" })
    expect(yield* Effect.flip(asApproval)).toMatchObject({ _tag: "InvalidRequest" })
    for (const _ of [1, 2]) expect(yield* reply(pause.pendingId, "blue")).toEqual(key)
    expect(yield* Effect.flip(reply(pause.pendingId, "Red"))).toMatchObject({ reason: "already_decided" })
    expect(yield* elsewhere(Harness.resume(asker, pause.resume))).toMatchObject({ output: 'completed:"Blue"' })
    expect((yield* Audit.record(key)).calls).toMatchObject([
      { answers: [{ actorId: "sam" }], refusals: [{ actorId: "kim" }, { actorId: "sam" }] }
    ])
  }).pipe(making(whichOrder), inMemory())
)

it.effect("an answer that does not fit asks again, and a question expires", () =>
  Effect.gen(function* () {
    const first = paused(yield* Harness.run(asker, request))
    yield* reply(first.pendingId, "Green")
    const second = paused(yield* Harness.resume(asker, first.resume))
    expect(second.pending).toMatchObject([{ kind: "question", reason: expect.stringContaining("Red, Blue") }])
    yield* TestClock.adjust("1 day")
    expect(yield* Effect.flip(reply(second.pendingId, "Red"))).toMatchObject({ reason: "expired" })
    expect(yield* Harness.resume(asker, second.resume)).toMatchObject({
      output: expect.stringMatching(/^failed.*did not answer/)
    })
  }).pipe(making(whichOrder), inMemory())
)

it.effect("an answer that a failing guard has stopped can be given again", () =>
  Effect.gen(function* () {
    let outages = 1
    const guard = (text: string) => (text === "Red" && outages-- > 0 ? Effect.fail("503") : Effect.succeed(true))
    const guarded = Agent.make("asker", { instructions: "", tools: [Tool.askUser()], guards: { input: [guard] } })
    const first = paused(yield* Harness.run(guarded, request))
    yield* reply(first.pendingId, "Red")
    const second = paused(yield* Harness.resume(guarded, first.resume))
    yield* reply(second.pendingId, "Red")
    expect(yield* Harness.resume(guarded, second.resume)).toMatchObject({ output: 'completed:"Red"' })
  }).pipe(making(whichOrder), inMemory())
)

it.effect("a subagent's question is answered on its parent", () =>
  Effect.gen(function* () {
    const desk = Agent.make("desk", { instructions: "", tools: [Agent.asTool(asker, { description: "" })] })
    const pause = paused(yield* Harness.run(desk, request))
    expect(yield* reply(pause.pendingId, "Red")).toEqual(key)
    expect(yield* Harness.resume(desk, pause.resume)).toMatchObject({ output: expect.stringContaining("Red") })
  }).pipe(
    Effect.provide(
      FakeProvider.layer([
        ({ tools }) => ({ calls: [tools.includes("asker") ? delegate("ask", "asker") : whichOrder] }),
        report
      ])
    ),
    inMemory()
  )
)

it.effect("a subagent's question, and the answer to it, pass its parent's guards", () =>
  Effect.gen(function* () {
    const guarded = (guards: object) =>
      Agent.make("desk", { instructions: "", tools: [Agent.asTool(asker, { description: "" })], guards })
    const muted = guarded({ output: [(text: string) => !text.includes("Which order")] })
    expect(yield* Harness.run(muted, { ...request, runId: "r2" })).toMatchObject({
      output: expect.stringContaining("stopped the output")
    })
    const wary = guarded({ input: [(text: string) => text !== "Red"] })
    const pause = paused(yield* Harness.run(wary, request))
    yield* reply(pause.pendingId, "Red")
    expect(paused(yield* Harness.resume(wary, pause.resume)).pending).toMatchObject([
      { reason: expect.stringContaining("stopped the answer") }
    ])
  }).pipe(
    Effect.provide(
      FakeProvider.layer([
        ({ tools }) => ({ calls: [tools.includes("asker") ? delegate("ask", "asker") : whichOrder] }),
        report
      ])
    ),
    inMemory()
  )
)

const makeStudio = (
  effect: "read" | "idempotent" | "write" = "write",
  then: (token: string, attempt: number) => Effect.Effect<unknown, unknown, Harness.Harness> = () => Effect.void
) => {
  const tokens: Array<string> = []
  const render = Tool.waiting("render", {
    description: "",
    input: Schema.Struct({}),
    output: Schema.Struct({ url: Schema.String.pipe(Schema.filter((url) => url !== "nowhere")) }),
    effect,
    expiresIn: "6 hours",
    start: (_, { callbackToken }) => Effect.suspend(() => then(callbackToken, tokens.push(callbackToken)))
  })
  const agent = Agent.make("studio", { instructions: "", tools: [render], policy: { render: Policy.allow } })
  return {
    tokens,
    agent,
    callBack: (url: unknown, attempt = 0) => Harness.answer({ token: tokens[attempt] ?? "", output: { url } as never })
  }
}
const rendering = making({ name: "render" })
const done = { output: 'completed:{"url":"a"}' }

it.effect("a callback that comes twice, and in another process, has one result", () =>
  Effect.gen(function* () {
    const { agent, callBack, tokens } = makeStudio()
    const pause = paused(yield* Harness.run(agent, request))
    expect(pause.pending).toMatchObject([{ kind: "callback", tool: "render", expiresAt: "1970-01-01T06:00:00.000Z" }])
    yield* Effect.all([elsewhere(callBack("a")), callBack("a")], { concurrency: 2 })
    expect(yield* Effect.flip(callBack("b"))).toMatchObject({ reason: "already_decided" })
    expect(yield* Harness.resume(agent, pause.resume)).toMatchObject(done)
    yield* callBack("a")
    expect([tokens.length, (yield* kinds()).filter((kind) => kind === "wait.answered").length]).toEqual([1, 2])
    expect((yield* Audit.record(key)).calls[0]?.answers?.map(({ refused }) => refused)).toEqual([
      undefined,
      "another answer came first"
    ])
  }).pipe(rendering, inMemory())
)

it.effect.each([Effect.void, Effect.fail("the reply was lost")])(
  "a callback that comes before start returns is the result",
  (end) =>
    Effect.gen(function* () {
      const { agent } = makeStudio("write", (token) =>
        Effect.zipRight(Harness.answer({ token, output: { url: "a" } }), end)
      )
      expect(yield* Harness.run(agent, request)).toMatchObject({ ...done, uncertain: [] })
    }).pipe(rendering, inMemory())
)

it.effect("a callback settles a start that was uncertain", () =>
  Effect.gen(function* () {
    const { agent, callBack } = makeStudio("write", () => Effect.fail("timeout"))
    const pause = paused(yield* Harness.run(agent, request))
    expect(pause.pending).toMatchObject([{ kind: "uncertain_effect" }])
    yield* callBack("a")
    expect(yield* Harness.resume(agent, pause.resume)).toMatchObject({ ...done, uncertain: [] })
  }).pipe(rendering, inMemory())
)

it.effect("each attempt has its own token, and a job that knew its key may use the first", () =>
  Effect.gen(function* () {
    const { agent, callBack, tokens } = makeStudio("idempotent", (_, attempt) =>
      attempt === 1 ? Effect.fail("timeout") : Effect.void
    )
    const pause = paused(yield* Harness.run(agent, request))
    expect(new Set(tokens).size).toBe(2)
    yield* callBack("a", 0)
    expect(yield* Harness.resume(agent, pause.resume)).toMatchObject({ ...done, uncertain: [] })
  }).pipe(rendering, inMemory())
)

it.effect("an output that does not fit waits for another, under the same token", () =>
  Effect.gen(function* () {
    const { agent, callBack } = makeStudio()
    const first = paused(yield* Harness.run(agent, request))
    yield* callBack(7)
    const second = paused(yield* Harness.resume(agent, first.resume))
    expect(second.pending).toMatchObject([{ kind: "callback", reason: expect.stringContaining("url") }])
    yield* callBack("a")
    expect(yield* Harness.resume(agent, second.resume)).toMatchObject(done)
  }).pipe(rendering, inMemory())
)

it.effect.each([
  [7, "Right"],
  // JSON Schema cannot say why this does not fit, so the right one seems to come too late.
  ["nowhere", "Left"]
])("the output %s, which does not fit, keeps out no right one that comes before the resume", ([wrong, reply]) =>
  Effect.gen(function* () {
    const { agent, callBack } = makeStudio()
    const pause = paused(yield* Harness.run(agent, request))
    yield* Effect.all([callBack(false), callBack(wrong)])
    expect((yield* Effect.either(callBack("a")))._tag).toBe(reply)
    expect(yield* Effect.flip(callBack("b"))).toMatchObject({ reason: "already_decided" })
    yield* TestClock.adjust("1 week")
    expect(yield* Effect.flip(callBack("c"))).toMatchObject({ reason: "already_decided" })
    expect(yield* Harness.resume(agent, pause.resume)).toMatchObject(done)
    const { answers = [] } = (yield* Audit.record(key)).calls[0] ?? {}
    expect(answers.map(({ refused }) => refused === undefined)).toEqual([false, false, true, false])
  }).pipe(rendering, inMemory())
)

it.effect("a callback that came too late is told so each time that it is sent", () =>
  Effect.gen(function* () {
    const { agent, callBack } = makeStudio()
    const pause = paused(yield* Harness.run(agent, request))
    const replies = Effect.forEach([7, "a", "b"], (url) => Effect.isSuccess(callBack(url)))
    for (const _ of [1, 2]) expect(yield* replies).toEqual([true, true, false])
    expect(yield* Harness.resume(agent, pause.resume)).toMatchObject(done)
    expect(yield* replies).toEqual([true, true, false])
    expect((yield* kinds()).filter((kind) => kind === "wait.answered")).toHaveLength(3)
  }).pipe(rendering, inMemory())
)

it.effect.each(["read", "write"] as const)("a %s takes no further callback once its run is cancelled", (effect) =>
  Effect.gen(function* () {
    const { agent, callBack } = makeStudio(effect)
    yield* Harness.run(agent, request)
    yield* callBack(7)
    yield* Harness.cancel(key)
    expect(yield* Effect.flip(callBack("a"))).toMatchObject({ _tag: "DecisionRefused" })
  }).pipe(rendering, inMemory())
)

it.effect("only so many answers wait to be checked", () =>
  Effect.gen(function* () {
    const { agent, callBack } = makeStudio()
    yield* Harness.run(agent, request)
    for (let wrong = 0; wrong < 9; wrong++) yield* callBack(wrong)
    expect(yield* Effect.flip(callBack("a"))).toMatchObject({ reason: "run_busy" })
  }).pipe(rendering, inMemory())
)

it.effect.each([
  ["write", { pending: [{ kind: "uncertain_effect" }] }],
  ["read", { output: expect.stringMatching(/^failed/) }]
] as const)("a late callback is refused, and the expired %s is judged by its class", ([effect, outcome]) =>
  Effect.gen(function* () {
    const { agent, callBack } = makeStudio(effect)
    const pause = paused(yield* Harness.run(agent, request))
    yield* TestClock.adjust("6 hours")
    expect(yield* Effect.flip(callBack("a"))).toMatchObject({ reason: "expired" })
    expect(yield* Harness.resume(agent, pause.resume)).toMatchObject(outcome)
    expect(yield* Effect.flip(callBack("a"))).toMatchObject({ reason: "expired" })
  }).pipe(rendering, inMemory())
)

it.effect("an answer in time wins, however late the resume", () =>
  Effect.gen(function* () {
    const { agent, callBack } = makeStudio()
    const pause = paused(yield* Harness.run(agent, request))
    yield* Effect.zipRight(callBack("a"), TestClock.adjust("1 week"))
    expect(yield* Harness.resume(agent, pause.resume)).toMatchObject(done)
  }).pipe(rendering, inMemory())
)

it.effect("cancelling leaves a job that was handed over uncertain", () =>
  Effect.gen(function* () {
    yield* Harness.run(makeStudio().agent, request)
    expect(withStatus("cancelled", yield* Harness.cancel(key)).uncertain).toMatchObject([{ tool: "render" }])
  }).pipe(rendering, inMemory())
)

it.effect("every wrong token gets the same answer, and changes nothing", () =>
  Effect.gen(function* () {
    const { agent, tokens } = makeStudio()
    yield* Harness.run(agent, request)
    const before = yield* journal()
    const [token = ""] = tokens
    const wrong = ["", "cb...", `${token}x`, token.replace(".cjE.", ".cjI."), "\0".repeat(9_000), "cb.AA.AA.AA"]
    const errors = yield* Effect.forEach(wrong, (token) => Effect.flip(Harness.answer({ token, output: null })))
    expect(new Set(errors.map((error) => JSON.stringify(error))).size).toBe(1)
    expect(yield* journal()).toEqual(before)
  }).pipe(rendering, inMemory())
)

it.effect("a token that an error or a callback quotes reaches no record and no log", () => {
  const logged: Array<string> = []
  const logger = Logger.make(({ message, cause }) =>
    logged.push(`${message} ${Cause.pretty(cause, { renderErrorCause: true })}`)
  )
  return Effect.gen(function* () {
    const failing = (token: string) => Effect.die(new Error("no", { cause: new Error(`POST /v1/callbacks/${token}`) }))
    const { agent, callBack, tokens } = makeStudio("write", failing)
    const pause = paused(yield* Harness.run(agent, request))
    yield* callBack(`https://jobs.test/?done=${tokens[0]}`)
    yield* Harness.resume(agent, pause.resume)
    const everything = JSON.stringify([yield* journal(), yield* Harness.inbox(sam), logged])
    expect([logged.length, everything.includes(tokens[0]?.split(".").at(-1) ?? "")]).toEqual([1, false])
  }).pipe(rendering, inMemory(), Effect.provide(Logger.replace(Logger.defaultLogger, logger)))
})

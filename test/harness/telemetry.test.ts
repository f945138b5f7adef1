import { createServer } from "node:http"
import { json } from "node:stream/consumers"
import * as Otlp from "@effect/opentelemetry/Otlp"
import { FetchHttpClient } from "@effect/platform"
import { expect, it } from "@effect/vitest"
import { Effect, Layer } from "effect"
import { Agent, Harness, type Json, Policy, Quota, Tool } from "effect-harness"
import { FakeProvider } from "effect-harness/testing"
import { listenForTest } from "../support/loopback.js"
import { approve, inMemory, makeDesk, paused, refund, request } from "./desk.js"

interface Attributed {
  readonly attributes: Array<{ key: string; value: object }>
}
interface Span extends Attributed {
  readonly name: string
  readonly spanId: string
  readonly parentSpanId?: string
  readonly events: Array<Attributed & { name: string }>
}
interface Export {
  readonly resourceSpans?: Array<{ scopeSpans: Array<{ spans: Array<Span> }> }>
  readonly resourceMetrics?: Array<{
    scopeMetrics: Array<{
      metrics: Array<{ name: string; histogram?: { dataPoints: Array<Attributed & { sum: number }> } }>
    }>
  }>
}

const attributesOf = ({ attributes }: Attributed) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]))

const pathsOf = (spans: ReadonlyArray<Span>): Array<string> => {
  const pathOf = (span?: Span): string =>
    span ? `${pathOf(spans.find(({ spanId }) => spanId === span.parentSpanId))}/${span.name}` : ""
  return spans.map(pathOf).sort()
}

/** Runs a program, and gives what an OTLP receiver on loopback got from it. */
const exported = <A, E, R>(program: Effect.Effect<A, E, R>) =>
  Effect.gen(function* () {
    const bodies: Array<Export> = []
    const server = createServer(async (incoming, response) => {
      bodies.push((await json(incoming)) as Export)
      response.end("{}")
    })
    const baseUrl = yield* Effect.promise(() => listenForTest(server))
    const otlp = Otlp.layerJson({ baseUrl, resource: { serviceName: "desk" }, shutdownTimeout: "50 seconds" })
    yield* Effect.provide(program, Layer.provide(otlp, FetchHttpClient.layer))
    return {
      text: JSON.stringify(bodies),
      spans: bodies.flatMap((body) => body.resourceSpans ?? []).flatMap(({ scopeSpans }) => scopeSpans[0]?.spans ?? []),
      metrics: bodies.findLast((body) => body.resourceMetrics)?.resourceMetrics?.[0]?.scopeMetrics[0]?.metrics ?? []
    }
  }).pipe(Effect.scoped)

const script = [{ text: "secret thought", calls: [refund(25_000, "secret order")] }, "secret answer"]
const provider = (id: string) => FakeProvider.layer(script, { model: { id } })

const pauseAndResume = (afterPaying: () => Effect.Effect<unknown, unknown>) =>
  Effect.gen(function* () {
    const agent = makeDesk().agent({ afterPaying })
    const pause = paused(yield* Harness.run(agent, { ...request, task: "secret task" }))
    yield* approve(pause.pendingId)
    yield* Harness.resume(agent, pause.resume)
  }).pipe(Effect.withSpan("ticket"))

it.live("an OTLP receiver gets nested spans with token counts, and no content", () =>
  Effect.gen(function* () {
    const { spans, metrics, text } = yield* exported(pauseAndResume(() => Effect.withSpan(Effect.void, "bank")))
    expect(pathsOf(spans)).toEqual([
      "/ticket",
      "/ticket/invoke_agent desk",
      "/ticket/invoke_agent desk",
      "/ticket/invoke_agent desk/chat traced",
      "/ticket/invoke_agent desk/chat traced",
      "/ticket/invoke_agent desk/execute_tool refund",
      "/ticket/invoke_agent desk/execute_tool refund/bank"
    ])
    const tokens = { "gen_ai.usage.input_tokens": 10, "gen_ai.usage.output_tokens": 5 }
    const named = (name: string) => spans.filter((span) => span.name === name).map(attributesOf)
    expect(named("chat traced")).toMatchObject([tokens, tokens])
    expect(named("invoke_agent desk")).toMatchObject([
      { ...tokens, "effect_harness.run.status": "waiting_for_approval" },
      { ...tokens, "effect_harness.run.status": "succeeded" }
    ])
    const points = metrics
      .filter(({ name }) => name === "gen_ai.client.token.usage")
      .flatMap(({ histogram }) => histogram?.dataPoints ?? [])
    expect(
      points.filter((point) => attributesOf(point)["gen_ai.request.model"] === "traced").map(({ sum }) => sum)
    ).toEqual([20, 10])
    expect(text).not.toContain("secret")
  }).pipe(Effect.provide(provider("traced")), inMemory({ prices: { traced: { input: 1, output: 1 } } }))
)

it.live("a span has an error by its type alone", () =>
  Effect.gen(function* () {
    const { spans } = yield* exported(pauseAndResume(() => Effect.fail("secret card number")))
    expect(spans.filter(({ name }) => name === "execute_tool refund").map(attributesOf)).toMatchObject([
      { "error.type": "uncertain" }
    ])
    expect(JSON.stringify(spans)).not.toContain("secret")
  }).pipe(Effect.provide(FakeProvider.layer(script)), inMemory())
)

it.each([
  ["responses", "openai"],
  ["chat-completions:groq", "groq"],
  ["chat-completions:xai", "x_ai"],
  ["responses:azure", "azure.ai.openai"],
  ["anthropic:aws", "aws.bedrock"],
  ["anthropic", "anthropic"],
  ["our-own", "our-own"]
])("the provider %s is %s to OpenTelemetry", async (provider, name) => {
  const run = Effect.provide(Harness.run(makeDesk().agent(), request), FakeProvider.layer(["Done"], { provider }))
  const { spans } = await Effect.runPromise(inMemory()(exported(run)))
  const labels = { "gen_ai.provider.name": name, "effect_harness.provider": provider }
  expect(spans.map(attributesOf)).toMatchObject([labels, labels])
})

it.live("content is exported on request, and nothing when tracing is off", () =>
  Effect.gen(function* () {
    const { text } = yield* exported(pauseAndResume(() => Effect.void))
    for (const content of ["task", "thought", "order", "answer"]) expect(text).toContain(`secret ${content}`)
    const untraced = Effect.withTracerEnabled(Harness.run(makeDesk().agent(), { ...request, runId: "r2" }), false)
    expect((yield* exported(untraced)).spans).toEqual([])
  }).pipe(Effect.provide(FakeProvider.layer(script)), inMemory({ captureContent: true }))
)

const inTurn = (...turns: Array<string | { name: string; input: Json }>) =>
  Effect.provide(
    FakeProvider.layer(() => {
      const turn = turns.shift() ?? "Done"
      return typeof turn === "string" ? turn : { calls: [turn] }
    })
  )

it.live("a subagent's spans are under its call, before a pause and after it, and the pause is no error", () =>
  Effect.gen(function* () {
    const tools = [Agent.asTool(makeDesk().agent(), { description: "Refunds" })]
    const front = Agent.make("front", { instructions: "Delegate.", tools })
    const { spans } = yield* exported(
      Effect.gen(function* () {
        const pause = paused(yield* Harness.run(front, request))
        yield* approve(pause.pendingId)
        yield* Harness.resume(front, pause.resume)
      })
    )
    const child = "/invoke_agent front/execute_tool desk/invoke_agent desk"
    const below = [child, child, `${child}/chat`, `${child}/chat`, `${child}/execute_tool refund`]
    expect(pathsOf(spans).filter((path) => path.includes("invoke_agent desk"))).toEqual(below)
    const calls = spans.filter(({ name }) => name === "execute_tool desk").map(attributesOf)
    expect(calls.map((call) => call["effect_harness.tool.waiting"])).toEqual([true, undefined])
    expect(JSON.stringify(spans)).not.toContain("error.type")
  }).pipe(inTurn({ name: "desk", input: { task: "Refund" } }, refund(25_000)), inMemory())
)

it.live("guards, handoffs, refusals and waits are events on the run's span, with no content", () =>
  Effect.gen(function* () {
    const tools = [...makeDesk().agent().tools.values(), Tool.askUser()]
    const quota = Quota.make("daily", { max: 1, per: "day" })
    const billing = Agent.make("billing", {
      instructions: "Bill.",
      tools,
      policy: { refund: Policy.trusted(["orderId"], { otherwise: Policy.deny }) },
      quotas: { refund: () => Quota.take(quota, { amount: 2, key: "secret customer" }) }
    })
    const front = Agent.make("front", { instructions: "Greet.", handoffs: [billing], guards: { input: [() => true] } })
    const { spans, text } = yield* exported(Harness.run(front, { ...request, vouches: true }))
    const marks = spans.flatMap(({ events }) => events).map((event) => [event.name, attributesOf(event)])
    expect(marks).toMatchObject([
      ["guard.decided", { "effect_harness.subject": "task", "effect_harness.verdict": "pass" }],
      ["agent.changed", { "effect_harness.from": "front", "gen_ai.agent.name": "billing" }],
      ["policy.decided", { "effect_harness.untrusted": { values: [{ stringValue: "orderId" }] } }],
      ["policy.decided", { "effect_harness.rule": "quota:daily", "effect_harness.verdict": "deny" }],
      ["wait.opened", { "effect_harness.wait": "question" }]
    ])
    const speakers = spans.filter(({ name }) => name === "chat").map((span) => attributesOf(span)["gen_ai.agent.name"])
    expect(speakers).toEqual(["front", "billing", "billing", "billing"])
    expect(text).not.toContain("secret")
  }).pipe(
    inTurn({ name: "transfer_to_billing", input: {} }, refund(1, "secret"), refund(1), {
      name: "ask_user",
      input: { question: "secret?" }
    }),
    inMemory()
  )
)

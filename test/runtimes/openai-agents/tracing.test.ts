import { it } from "@effect/vitest"
import { Agent, run as runNative, setTraceProcessors, setTracingDisabled, withTrace } from "@openai/agents"
import * as Effect from "effect/Effect"
import { OpenAiAgentsExtensions as Extensions } from "effect-harness/openai-agents"
import { expect } from "vitest"
import { call, instructionsIn, world } from "./support.js"

/** What the SDK hands to its exporter, which is one that sends nothing. */
const exporter = Effect.acquireRelease(
  Effect.sync(() => {
    const [traces, spans] = [[], []]
    const idle = async () => {}
    const onTraceStart = async ({ traceId, groupId }) => void traces.push({ traceId, groupId })
    const onSpanEnd = async (span) => void spans.push(JSON.stringify(span.toJSON()))
    setTraceProcessors([
      { onTraceStart, onTraceEnd: idle, onSpanStart: idle, onSpanEnd, shutdown: idle, forceFlush: idle }
    ])
    setTracingDisabled(false)
    return { traces, spans }
  }),
  () => Effect.sync(() => setTraceProcessors([]))
)

const traced = { runConfig: { tracingDisabled: false } }

for (const options of [{}, traced]) {
  it.scopedLive(`a run and its subagents are ${options === traced ? "traced when asked" : "not traced"}`, () =>
    Effect.gen(function* () {
      const { spans } = yield* exporter
      const [judge, clerk] = ["Judge", "Clerk"].map(
        (name) => new Agent({ name, instructions: "Dig.", model: "gpt-5-nano" })
      )
      const execute = async ({ context }) => {
        await withTrace("check", () => runNative(judge, "A1", { context }))
        return { tripwireTriggered: false, outputInfo: null }
      }
      const tools = [clerk.asTool({ toolName: "ask", runConfig: { tracingDisabled: false } })]
      const { run } = yield* world(
        (question) =>
          instructionsIn(question) === "Dig." ? "Found" : [call("ask", { input: "A1" }), "Done"][question.turn],
        {
          ...options,
          agent: new Agent({ name: "Desk", tools, inputGuardrails: [{ name: "topic", execute }] }),
          nativeEffects: { ask: "read" }
        }
      )
      expect(yield* run()).toMatchObject({ status: "succeeded", usage: { steps: 4 } })
      if (options !== traced) expect(spans).toEqual([])
      else for (const name of ["Desk", "Judge", "Clerk"]) expect(spans.join()).toContain(name)
    })
  )
}

it.scopedLive("the SDK's trace is one across a pause, and its ids are on the outcome", () =>
  Effect.gen(function* () {
    const { traces } = yield* exporter
    const { run, answer } = yield* world([call("refund", { order: "A1" }), "Done"], traced)
    const outcome = yield* answer(yield* run({ sessionId: "ticket-7" }))
    const [trace] = Extensions.trace.readAll(outcome.providerMetadata)
    expect(trace).toEqual({ traceId: expect.stringMatching(/^trace_[0-9a-f]{32}$/), groupId: expect.any(String) })
    expect(traces).toEqual([trace, trace])
  })
)

it.scopedLive("traces are grouped by session, apart for each tenant and actor", () =>
  Effect.gen(function* () {
    const { traces } = yield* exporter
    const { run } = yield* world(() => "Done", traced)
    for (const [index, who] of [{}, {}, { tenantId: "globex" }, { actorId: "kim" }].entries()) {
      yield* run({ ...who, runId: `r${index}`, sessionId: "ticket-7" })
    }
    const groups = traces.map(({ groupId }) => groupId)
    expect(groups.map((group) => groups.indexOf(group))).toEqual([0, 0, 2, 3])
  })
)

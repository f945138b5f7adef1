// SupportOps on the OpenAI Agents SDK, with a handoff, a subagent and a guardrail. The SDK is real and the model is
// a script, so it needs no key: npm run install:runtimes && npx tsx examples/openai-agents.ts
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import { Agent, OpenAIProvider } from "@openai/agents"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Stream from "effect/Stream"
import { Harness, RunStore } from "effect-harness"
import { OpenAiAgentsExtensions, OpenAiAgentsProvider } from "effect-harness/openai-agents"
import { LoopbackServer, type ScriptedCall, type Turn } from "effect-harness/testing"
import { support } from "./support-ops/agent.js"
import { Orders } from "./support-ops/Orders.js"
import { describeEvent, describeOutcome, line } from "./support-ops/timeline.js"

// These three know nothing of the harness.
const clerk = new Agent({ name: "Clerk", instructions: "Look the order up, and say whether a refund is due." })
const billing = new Agent({
  name: "Billing",
  instructions: "Ask the clerk before you refund.",
  tools: [clerk.asTool({ toolName: "ask_clerk", toolDescription: "Checks whether a refund is due" })]
})
const triage = new Agent({
  name: "Triage",
  instructions: "Pass anything about money to Billing.",
  handoffs: [billing],
  inputGuardrails: [
    {
      name: "no card numbers",
      execute: async ({ input }) => ({ tripwireTriggered: /\d{16}/.test(JSON.stringify(input)), outputInfo: null })
    }
  ]
})

const onAgentsSdk = (baseURL: string) =>
  OpenAiAgentsProvider.layer({
    agent: triage,
    runConfig: { model: "gpt-6-luna", modelProvider: new OpenAIProvider({ baseURL, apiKey: "dummy" }) },
    tools: { Billing: ["lookup_order", "issue_refund"], Clerk: ["lookup_order"] },
    nativeEffects: { ask_clerk: "read" }
  })

const call = (name: string, input: ScriptedCall["input"]): Turn => ({ calls: [{ name, input }] })

const mainTurns = [
  call("transfer_to_Billing", {}),
  call("ask_clerk", { input: "Order 1042 arrived dented." }),
  call("issue_refund", { orderId: "1042", cents: 18_000 }),
  { output: { action: "refunded", refundedCents: 18_000, reply: "We have refunded $180." } }
]
const clerkTurns = [call("lookup_order", { orderId: "1042" }), "It is due."]

const program = Effect.gen(function* () {
  const sam = { tenantId: "acme", actorId: "sam" }
  const runId = "ticket-1"
  const paused = yield* Harness.run(support, { ...sam, runId, task: "Order 1042 arrived dented. Please refund $180." })
  if (paused.status !== "waiting_for_approval") return yield* Effect.fail(describeOutcome(paused))

  // The SDK's run is gone. The resume needs only the journal.
  for (const { id } of paused.pending) {
    yield* Harness.decide({ tenantId: "acme", actorId: "kim", runId, pendingId: id, verdict: "approve" })
  }
  const outcome = yield* Harness.resume(support, { ...sam, checkpointId: paused.checkpointId })

  yield* Stream.runForEach(Harness.events({ tenantId: "acme", runId }), (event) => {
    const lines = [
      describeEvent(event) ?? [],
      OpenAiAgentsExtensions.handoff.readAll(event).map(({ from, to }) => line("handoff", `${from} to ${to}`)),
      OpenAiAgentsExtensions.subagent.readAll(event).map(({ agent, status }) => line("subagent", `${agent} ${status}`))
    ]
    return Effect.forEach(lines.flat(), (text) => Console.log(text.slice(0, 120)))
  })
  yield* Console.log(describeOutcome(outcome))
})

Effect.gen(function* () {
  const { url } = yield* LoopbackServer.make(
    ({ outputSchema, turn }) => (outputSchema ? mainTurns : clerkTurns)[turn] ?? {}
  )
  const harness = Layer.provide(Harness.layer, RunStore.layerMemory)
  yield* Effect.provide(program, [onAgentsSdk(`${url}/v1`), Orders.layerMemory, harness])
}).pipe(Effect.scoped, NodeRuntime.runMain)

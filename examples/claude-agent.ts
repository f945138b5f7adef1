// SupportOps on the Claude Agent SDK, with a subagent and two built-in tools. The SDK is real and the model is a
// script, so it needs no key: npm run install:runtimes && npx tsx examples/claude-agent.ts
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import * as Stream from "effect/Stream"
import { Agent, Harness, Policy, RunStore } from "effect-harness"
import { ClaudeAgentExtensions, ClaudeAgentProvider } from "effect-harness/claude-agent"
import { LoopbackServer, type ScriptContext, type Turn } from "effect-harness/testing"
import { issueRefund, lookupOrder, Resolution } from "./support-ops/agent.js"
import { Orders } from "./support-ops/Orders.js"
import { describeEvent, describeOutcome, line } from "./support-ops/timeline.js"

const support = Agent.make("support", {
  instructions: "Resolve the customer's ticket. Have the clerk check the returns policy before you refund.",
  tools: [lookupOrder, issueRefund],
  output: Resolution,
  // The SDK runs these itself, and still asks here first.
  nativePolicy: { Bash: Policy.deny("support agents run no commands") },
  budget: { maxSteps: 12, maxCostUsd: 0.5 },
  requires: ["subagents", "native_tool_gating"]
})

const claude = (baseUrl: string, cwd: string) =>
  ClaudeAgentProvider.layer({
    model: { id: "claude-haiku-4-5" },
    baseUrl,
    apiKey: Redacted.make("dummy"),
    builtInTools: ["Read", "Bash"],
    nativeEffects: { Read: "read" },
    subagents: {
      clerk: {
        description: "Checks an order against the returns policy",
        prompt: "Read returns.txt, look the order up, and say whether a refund is due.",
        tools: ["Read", "lookup_order"]
      }
    },
    sdk: { cwd }
  })

const call = (name: string, input: Record<string, string | number>): Turn => ({ calls: [{ name, input }] })

const mainTurns = [
  call("Agent", { subagent_type: "clerk", description: "Check the policy", prompt: "Order 1042 arrived dented." }),
  call("Bash", { command: "echo refunded >> notes.txt" }),
  call("issue_refund", { orderId: "1042", cents: 18_000 }),
  { output: { action: "refunded", refundedCents: 18_000, reply: "We have refunded $180." } }
]
const clerkTurns = [call("Read", { file_path: "returns.txt" }), call("lookup_order", { orderId: "1042" }), "It is due."]
const script = ({ tools, turn }: ScriptContext) => (tools.includes("issue_refund") ? mainTurns : clerkTurns)[turn] ?? {}

const program = Effect.gen(function* () {
  const sam = { tenantId: "acme", actorId: "sam" }
  const runId = "ticket-1"
  const paused = yield* Harness.run(support, { ...sam, runId, task: "Order 1042 arrived dented. Please refund $180." })
  if (paused.status !== "waiting_for_approval") return yield* Effect.fail(describeOutcome(paused))

  // The SDK's process has exited and its folder is gone. The resume needs only the journal.
  for (const { id } of paused.pending) {
    yield* Harness.decide({ tenantId: "acme", actorId: "kim", runId, pendingId: id, verdict: "approve" })
  }
  const outcome = yield* Harness.resume(support, { ...sam, checkpointId: paused.checkpointId })

  yield* Stream.runForEach(Harness.events({ tenantId: "acme", runId }), (event) => {
    const [subagent] = ClaudeAgentExtensions.subagent.readAll(event)
    const text = subagent ? line("subagent", `${subagent.name} ${subagent.status}`) : describeEvent(event)
    return text === undefined ? Effect.void : Console.log(text.slice(0, 120))
  })
  yield* Console.log(describeOutcome(outcome))
})

Effect.gen(function* () {
  const cwd = yield* Effect.acquireRelease(
    Effect.sync(() => mkdtempSync(join(tmpdir(), "support-desk-"))),
    (folder) => Effect.sync(() => rmSync(folder, { recursive: true }))
  )
  writeFileSync(join(cwd, "returns.txt"), "Damaged goods are refunded within 30 days.")
  const { url } = yield* LoopbackServer.make(script)
  const harness = Layer.provide(Harness.layer, RunStore.layerMemory)
  yield* Effect.provide(program, [claude(url, cwd), Orders.layerMemory, harness])
}).pipe(Effect.scoped, NodeRuntime.runMain)

// The whole HTTP API inside a Hono app. It needs no key: npx tsx examples/any-stack/hono.ts
import { MockLanguageModelV3, simulateReadableStream } from "ai/test"
import { type AgentEvent, createHarness, type Principal } from "effect-harness/promise"
import { EventSourceParserStream } from "eventsource-parser/stream"
import { Hono } from "hono"
import { support } from "./support.js"

// In place of google("gemini-3-pro-preview"), or any other model of the AI SDK.
const model = new MockLanguageModelV3({
  doStream: async ({ prompt }) => {
    const input = JSON.stringify({ orderId: "1042", cents: 18_000 })
    const said =
      prompt.at(-1)?.role === "tool"
        ? ({ type: "text-delta", id: "1", delta: "Your refund is on its way." } as const)
        : ({ type: "tool-call", toolCallId: "1", toolName: "refund", input } as const)
    const usage = {
      inputTokens: { total: 100, noCache: 100, cacheRead: 0, cacheWrite: 0 },
      outputTokens: { total: 10, text: 10, reasoning: 0 }
    }
    const finish = { type: "finish", finishReason: { unified: "stop", raw: "stop" }, usage } as const
    return { stream: simulateReadableStream({ chunks: [said, finish] }) }
  }
})

// In place of your own sessions or keys.
const holders = new Map<string, Principal>([
  ["sams-token", { tenantId: "acme", actorId: "sam", roles: [], permissions: ["start", "read"] }],
  ["kims-token", { tenantId: "acme", actorId: "kim", roles: ["finance"], permissions: ["read", "approve"] }]
])

const harness = await createHarness({ store: "memory", model })
const api = harness.handler({ agents: [support], authenticate: (token) => holders.get(token), basePath: "/agents" })

// Serve it with @hono/node-server. Here it is called directly.
const app = new Hono().get("/", (c) => c.text("The shop")).all("/agents/*", (c) => api(c.req.raw))

const call = (token: string, path: string, body?: object) =>
  app.request(`/agents/v1${path}`, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: JSON.stringify(body)
  })

await call("sams-token", "/runs", { agent: "support", runId: "r1", task: "Refund $180 on order 1042" })
const stream = await call("sams-token", "/runs/r1/events")
for await (const { kind } of eventsIn(stream)) {
  console.log(kind)
  if (kind !== "run.paused") continue
  // Nothing else resumes the run: the handler does, once it is answered.
  const { runs } = await (await call("kims-token", "/inbox")).json()
  await call("kims-token", "/runs/r1/decide", { pendingId: runs[0].pending[0].id, verdict: "approve" })
}
await harness.close()

async function* eventsIn({ body }: Response): AsyncGenerator<AgentEvent> {
  const messages = body?.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()) ?? []
  for await (const { id, data } of messages) if (id !== undefined) yield JSON.parse(data)
}

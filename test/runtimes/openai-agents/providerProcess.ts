// Serves one start or resume of the provider to a harness in the parent process.
import { once } from "node:events"
import { Agent, hostedMcpTool } from "@openai/agents"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { Provider } from "effect-harness"
import { providerFor } from "./provider.js"

const [{ url, checkpoint, input }] = await once(process, "message")
const tools = [hostedMcpTool({ serverLabel: "hosted", serverUrl: "https://mcp.invalid" })]

const waiting = new Map()
process.on("message", ({ sequence, answer }) => waiting.get(sequence)(Effect.succeed(answer)))
const ask = (method: string) => (sequence: number) =>
  Effect.async((resume) => {
    waiting.set(sequence, resume)
    process.send({ method, sequence })
  })
const host = { modelPermit: ask("modelPermit"), toolResults: ask("toolResults") }

await Provider.Provider.pipe(
  Effect.map((provider) => (checkpoint ? provider.resume(checkpoint, input, host) : provider.stream(input, host))),
  Effect.flatMap(
    Stream.runForEach((event) => Effect.async((sent) => void process.send({ event }, () => sent(Effect.void))))
  ),
  Effect.provide(providerFor(url, { agent: new Agent({ name: "Desk", tools }) })),
  Effect.runPromise
)
process.disconnect()

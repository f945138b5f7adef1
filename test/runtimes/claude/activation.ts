// One start or resume of the provider, in a process of its own. The harness is in the parent.
import { once } from "node:events"
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { Provider } from "effect-harness"
import { claudeAt } from "./provider.js"

const [{ url, checkpoint, input }] = await once(process, "message")

const ask = (method: string) => (sequence: number) =>
  Effect.async<never>((resume) => {
    process.on("message", (reply: { sequence: number; answer: never }) => {
      if (reply.sequence === sequence) resume(Effect.succeed(reply.answer))
    })
    process.send?.({ method, sequence })
  })
const host = { modelPermit: ask("modelPermit"), toolResults: ask("toolResults") }

await Provider.Provider.pipe(
  Effect.map((provider) => (checkpoint ? provider.resume(checkpoint, input, host) : provider.stream(input, host))),
  Stream.unwrap,
  Stream.runForEach((event) => Effect.promise(() => new Promise((sent) => process.send?.({ event }, sent)))),
  Effect.provide(claudeAt(url)),
  Effect.runPromise
)
process.disconnect()

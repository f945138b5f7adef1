// Runs each start and resume of a provider in a process of its own, for a harness in the parent.
import type { ChildProcess } from "node:child_process"
import { once } from "node:events"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Mailbox from "effect/Mailbox"
import * as Stream from "effect/Stream"
import { Provider } from "effect-harness"

/** The parent's side. `local` gives only the manifest, and `fork` starts a program that calls `serveParent`. */
export const remoteProvider = (local, url: string, fork: () => ChildProcess) => {
  const resume = (checkpoint, input, host) =>
    Stream.unwrapScoped(
      Effect.gen(function* () {
        const events = yield* Mailbox.make()
        const child = fork()
        yield* Effect.addFinalizer(() => Effect.sync(() => child.kill()))
        child.on("disconnect", () => Effect.runSync(events.end))
        child.on("message", async ({ event, method, sequence }) => {
          if (event) events.unsafeOffer(event)
          else child.send({ sequence, answer: await Effect.runPromise(host[method](sequence)) })
        })
        child.send({ url, checkpoint, input })
        return Mailbox.toStream(events)
      })
    )
  const stream = (input, host) => resume(undefined, input, host)
  const remote = Effect.map(Provider.Provider, (provider) => ({ ...provider, stream, resume }))
  return Layer.provide(Layer.effect(Provider.Provider, remote), local)
}

/** The child's side. */
export const serveParent = async (providerAt: (url: string) => Layer.Layer<Provider.Provider, unknown>) => {
  const [{ url, checkpoint, input }] = await once(process, "message")
  const waiting = new Map()
  process.on("message", ({ sequence, answer }) => waiting.get(sequence)(Effect.succeed(answer)))
  const ask = (method: string) => (sequence: number) =>
    Effect.async<never>((resume) => {
      waiting.set(sequence, resume)
      process.send?.({ method, sequence })
    })
  const host = { modelPermit: ask("modelPermit"), toolResults: ask("toolResults") }

  await Provider.Provider.pipe(
    Effect.map((provider) => (checkpoint ? provider.resume(checkpoint, input, host) : provider.stream(input, host))),
    Stream.unwrap,
    Stream.runForEach((event) => Effect.promise(() => new Promise((sent) => process.send?.({ event }, sent)))),
    Effect.provide(providerAt(url)),
    Effect.runPromise
  )
  process.disconnect()
}

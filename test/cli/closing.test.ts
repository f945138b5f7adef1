import { it } from "@effect/vitest"
import { Duration, Effect, Fiber, Layer, TestClock } from "effect"
import { RunStore } from "effect-harness"
import { expect } from "vitest"
import { Host } from "../../src/cli/Host.js"
import { stoppingWithin } from "../../src/cli/setup/stopping.js"
import { scene } from "./support.js"

it("opens and closes once a Layer that the app's store and services share", async () => {
  const log: Array<string> = []
  const note = (text: string) => Effect.sync(() => log.push(text))
  const services = Layer.scopedDiscard(Effect.acquireRelease(note("open"), () => note("close")))
  const { cli } = scene({ app: { services, store: Layer.provide(RunStore.layerMemory, services) } })
  expect((await cli("run pay", { env: { HARNESS_DB: "" } })).code).toBe(3)
  expect(log).toEqual(["open", "close"])
})

it.effect.each([
  [
    "closing",
    Effect.zipRight(
      Effect.addFinalizer(() => Effect.never),
      Effect.never
    )
  ],
  ["opening", Effect.uninterruptible(Effect.never)]
] as const)("a server that hangs in %s is left behind at its time", ([, work]) =>
  Effect.gen(function* () {
    const said: Array<string> = []
    const host = { err: { line: (text: string) => said.push(text) } } as never
    const serving = yield* Effect.fork(Effect.provideService(stoppingWithin(Duration.seconds(30), work), Host, host))
    yield* TestClock.adjust("1 hour")
    const stopping = yield* Effect.fork(Fiber.interrupt(serving))
    yield* TestClock.adjust("29 seconds")
    expect(said).toEqual([])
    yield* TestClock.adjust("1 second")
    yield* Fiber.join(stopping)
    expect(said).toEqual([expect.stringContaining("Not everything had closed after 30s")])
  })
)

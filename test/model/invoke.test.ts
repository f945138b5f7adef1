import * as LanguageModel from "@effect/ai/LanguageModel"
import { expect, it } from "@effect/vitest"
import { Cause, Duration, Effect, Fiber, Logger, Stream, TestClock } from "effect"
import { Model, Provider } from "effect-harness"
import { EffectAi } from "effect-harness/effect-ai"
import { chatCompletionsAdapter, type ModelAdapter } from "effect-harness/model/adapters"
import { LoopbackServer } from "effect-harness/testing"
import { chunk, frame } from "../translators/support.js"
import { formats } from "./formats.js"
import { makeWorld } from "./world.js"

const delta = { kind: "text.delta", text: "Hm" } as const
const timedOut = { status: "failed", error: { reason: "timeout", retryable: true } }

/** The outcome of a run once this much time has passed since its model was called. */
const after = (time: Duration.DurationInput, model: (called: () => void) => Model.Model | Effect.Effect<Model.Model>) =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    const called = yield* Effect.makeLatch()
    const made = model(() => called.unsafeOpen())
    const running = yield* Effect.fork(world.run(Provider.layerModel(Effect.isEffect(made) ? yield* made : made)))
    yield* called.await
    yield* TestClock.adjust(time)
    return yield* Fiber.join(running)
  })

const streaming =
  (items: (keepAlive: () => void) => Stream.Stream<typeof delta | string>, options?: Model.Options) =>
  (called: () => void) =>
    Model.fromStream((_, keepAlive) => Stream.concat(Stream.execute(Effect.sync(called)), items(keepAlive)), options)

const late = Stream.fromEffect(Effect.delay(Effect.succeed("Done"), "20 minutes"))

it.scoped("a stream that falls silent fails after five minutes, and is closed", () =>
  Effect.gen(function* () {
    const closed: Array<boolean> = []
    const stalled = Stream.ensuring(
      Stream.concat(Stream.make(delta), late),
      Effect.sync(() => closed.push(true))
    )
    expect(
      yield* after(
        "5 minutes",
        streaming(() => stalled)
      )
    ).toMatchObject(timedOut)
    expect(closed).toEqual([true])
  })
)

it.scoped("a stream may be silent before it begins, while it reports progress, and as long as its option says", () =>
  Effect.gen(function* () {
    const begun = Stream.concat(Stream.make(delta), late)
    const busy = (keepAlive: () => void) =>
      Stream.mergeLeft(begun, Stream.take(Stream.map(Stream.tick("4 minutes"), keepAlive), 5))
    for (const model of [
      streaming(() => late),
      streaming(busy),
      streaming(() => begun, { streamIdleTimeout: "21 minutes" })
    ]) {
      expect(yield* after("20 minutes", model)).toMatchObject({ output: "Done" })
    }
  })
)

it.scoped("an adapter that falls silent is aborted, and one that gives no deltas is left alone", () =>
  Effect.gen(function* () {
    const clock = yield* Effect.clock
    const signals: Array<AbortSignal> = []
    const slow = (deltas: boolean) => (called: () => void) =>
      Model.fromAdapter(async (_, { signal, onDeltas }) => {
        signals.push(signal)
        if (deltas) onDeltas?.([delta])
        const waiting = Effect.runPromise(Effect.as(clock.sleep(Duration.minutes(20)), "Done"))
        called()
        return waiting
      })
    expect(yield* after("5 minutes", slow(true))).toMatchObject(timedOut)
    expect(yield* after("20 minutes", slow(false))).toMatchObject({ output: "Done" })
    expect(signals.map(({ aborted }) => aborted)).toEqual([true, false])
  })
)

it.scoped("a translator's bytes count as activity, though they make no delta", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    const heard = yield* Effect.makeLatch()
    const { readable, writable } = new TransformStream<string, string>()
    const writer = writable.getWriter()
    const translator = chatCompletionsAdapter(() => new Response(readable.pipeThrough(new TextEncoderStream())))
    const adapter: ModelAdapter = (call, { signal, onDeltas }) =>
      translator(call, { signal, onDeltas: (deltas) => void [onDeltas?.(deltas), heard.unsafeOpen()] })
    const running = yield* Effect.fork(world.run(Provider.layerModel(adapter)))
    void writer.write(frame(chunk({ content: "Done" })))
    yield* heard.await
    yield* TestClock.adjust("20 minutes")
    void writer.write(frame(chunk({}, "stop"))).then(() => writer.close())
    expect(yield* Fiber.join(running)).toMatchObject({ output: "Done" })
  })
)

it.scopedLive("a model's streamIdleTimeout reaches its translator", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    const server = yield* LoopbackServer.make([{ text: "Hm", hang: true, cutAfter: 1 }])
    const provider = Provider.layerModel(formats.responses(server.url, true), { streamIdleTimeout: 1 })
    expect(yield* world.run(provider)).toMatchObject(timedOut)
  })
)

it.scoped("through @effect/ai, silence counts from the start, and a call's arguments are activity", () =>
  Effect.gen(function* () {
    const through = (streamText: Parameters<typeof LanguageModel.make>[0]["streamText"]) => (called: () => void) =>
      LanguageModel.make({
        generateText: () => Effect.never,
        streamText: (options) => Stream.concat(Stream.execute(Effect.sync(called)), streamText(options))
      }).pipe(Effect.map(EffectAi.fromLanguageModel))
    expect(
      yield* after(
        "5 minutes",
        through(() => Stream.never)
      )
    ).toMatchObject(timedOut)
    const pieces = Stream.as(Stream.take(Stream.tick("4 minutes"), 4), {
      type: "tool-params-delta",
      id: "c",
      delta: " "
    } as const)
    expect(
      yield* after(
        "12 minutes",
        through(() => pieces)
      )
    ).toMatchObject({ error: { reason: "truncated" } })
  })
)

it.scoped("an exception is logged once with its stack, and recorded without it", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld()
    const bug = () => {
      throw new TypeError("x is not a function")
    }
    for (const [runId, model] of Object.entries({ r1: Model.fromAdapter(bug), r2: Model.fromStream(bug) })) {
      const logged: Array<string> = []
      const logger = Logger.replace(
        Logger.defaultLogger,
        Logger.make(({ cause }) => logged.push(Cause.pretty(cause)))
      )
      const outcome = yield* Effect.provide(world.run(Provider.layerModel(model), { runId }), logger)
      expect(logged).toEqual([expect.stringMatching(/TypeError: x is not a function\n.*invoke\.test\.ts/)])
      expect(outcome).toMatchObject({ error: { reason: "unknown", message: "x is not a function" } })
      expect(JSON.stringify([outcome, yield* world.journal(runId)])).not.toMatch(/cause|invoke\.test/)
    }
  })
)

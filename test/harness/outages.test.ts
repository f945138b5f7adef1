import { expect, it } from "@effect/vitest"
import { Clock, Effect, Fiber, Stream, TestClock } from "effect"
import { Harness, type RunStore, StoreError } from "effect-harness"
import { calling, elapsing, inMemory, journal, key, kinds, makeDesk, paused, refund, request, through } from "./desk.js"

const down = Effect.fail(new StoreError({ operation: "append", message: "shutting down" }))
const holds = (kind: string, { entries }: RunStore.Append) => entries.some(({ body }) => body.includes(`"${kind}"`))
const paying = Effect.provide(calling(refund(1)))

/** From its first append with this kind of event until `until`, the store answers nothing. That append may commit. */
const outage = (kind: string, until: number, commits: "never" | "at once" | "late") =>
  through((store) => {
    let lost: RunStore.Append | undefined
    const whenUp = <A>(operation: Effect.Effect<A, StoreError>) =>
      Effect.flatMap(Clock.currentTimeMillis, (now) => (lost && now < until ? down : operation))
    return {
      load: (run, from) => whenUp(store.load(run, from)),
      renewLease: (...lease) => whenUp(store.renewLease(...lease)),
      append: (append) => {
        if (lost)
          return whenUp(Effect.zipRight(commits === "late" ? store.append(lost) : Effect.void, store.append(append)))
        if (!holds(kind, append)) return store.append(append)
        lost = append
        return Effect.zipRight(commits === "at once" ? store.append(append) : Effect.void, down)
      }
    }
  })

it.effect.each(
  ["tool.started", "tool.completed", "run.completed"].flatMap((kind) =>
    (["never", "at once", "late"] as const).map((commits) => [kind, commits] as const)
  )
)("a run rides out 20 seconds without its store from %s on, where that append commits %s", ([kind, commits]) =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const run = Stream.runCollect(Stream.filter(Harness.stream(desk.agent(), request), (event) => "sequence" in event))
    expect([...(yield* elapsing(22_000)(outage(kind, 20_000, commits)(run)))]).toEqual(yield* journal())
    expect([desk.paid.length, (yield* kinds()).length, (yield* kinds()).at(-1)]).toEqual([1, 10, "run.completed"])
  }).pipe(paying, inMemory())
)

it.effect("an owner gives up once its lease has passed, and sooner if it is interrupted", () =>
  Effect.gen(function* () {
    const run = (runId: string) =>
      Effect.fork(outage("tool.completed", 1e9, "never")(Harness.run(makeDesk().agent(), { ...request, runId })))
    const [patient, interrupted] = [yield* run("r1"), yield* run("r2")]
    yield* TestClock.adjust(1_000)
    yield* Fiber.interruptFork(interrupted)
    yield* TestClock.adjust(7_000)
    expect([patient.unsafePoll(), interrupted.unsafePoll()?._tag]).toEqual([null, "Failure"])
    expect(yield* elapsing(22_000)(Effect.flip(Fiber.join(patient)))).toBeInstanceOf(StoreError)
  }).pipe(paying, inMemory())
)

it.effect("a write whose start turns out to be stored does not run once someone has taken the run over", () =>
  Effect.gen(function* () {
    const desk = makeDesk()
    const owner = yield* Effect.fork(outage("tool.started", 20_000, "at once")(Harness.run(desk.agent(), request)))
    yield* TestClock.adjust(1_000)
    paused(yield* Harness.recover(desk.agent(), { ...key, actorId: "ops", force: true }))
    expect([yield* elapsing(22_000)(Effect.flip(Fiber.join(owner))), desk.paid]).toMatchObject([
      { _tag: "OwnershipLost" },
      []
    ])
  }).pipe(paying, inMemory())
)

it.effect.each([
  [{ metadata: Object.fromEntries(Array.from({ length: 65 }, (_, n) => [`k${n}`, ""])) }, "at most 64 labels"],
  [{ metadata: { note: "x".repeat(4_097) } }, "at most 4096 characters"],
  [{ constraints: Array(257).fill("") }, "constraints can have at most 256"],
  [{ constraints: ["x".repeat(600_000), "x".repeat(600_000)] }, "constraints is larger than the limit"]
] as const)("a request past a stated limit is refused (%#)", ([wide, message]) =>
  Effect.gen(function* () {
    const error = yield* Effect.flip(Harness.run(makeDesk().agent(), { ...request, ...wide }))
    expect(error).toMatchObject({ _tag: "InvalidRequest", message: expect.stringContaining(message) })
  }).pipe(paying, inMemory())
)

it.effect("a follower reads no further back than where it starts, and may start past the end", () =>
  Effect.gen(function* () {
    const froms: Array<number | undefined> = []
    const noting = through((store) => ({
      load: (run, from) => Effect.tap(store.load(run, from), () => froms.push(from))
    }))
    yield* Harness.run(makeDesk().agent(), request)
    const follow = (after: number) =>
      Effect.map(noting(Stream.runCollect(Harness.events({ ...key, after, follow: true }))), (events) => [...events])
    expect([yield* follow(7), yield* follow(9), yield* follow(99), froms]).toEqual([
      (yield* journal()).slice(8),
      [],
      [],
      [7, 9, 99]
    ])
  }).pipe(paying, inMemory())
)

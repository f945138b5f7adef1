import { Effect, Fiber } from "effect"
import { expect, it } from "vitest"
import { inOrder } from "../../src/contract/inOrder.js"

it("serves a long line in order, so many at once, and lets nobody who comes back push in", async () => {
  const [inTurn, served] = [inOrder(4), []]
  let [inside, most] = [0, 0]
  const visit = (n) =>
    inTurn(
      Effect.gen(function* () {
        served.push(n)
        most = Math.max(most, ++inside)
        yield* Effect.yieldNow()
        inside--
      })
    )
  const line = Array.from({ length: 2_000 }, (_, n) => n)
  await Effect.runPromise(Effect.forEach(line, (n) => Effect.repeatN(visit(n), 1), { concurrency: "unbounded" }))
  expect([most, served]).toEqual([4, [...line, ...line]])
})

it("loses no place to one who leaves the line, is interrupted inside, or fails", () =>
  Effect.gen(function* () {
    const inTurn = inOrder(1)
    const fibers = yield* Effect.forEach([1, 2, 3], () => Effect.fork(inTurn(Effect.never)))
    yield* Effect.yieldNow()
    for (const place of [1, 0, 2]) yield* Fiber.interrupt(fibers[place])
    yield* Effect.ignore(inTurn(Effect.fail("no")))
    expect(yield* inTurn(Effect.succeed("served"))).toBe("served")
  }).pipe(Effect.runPromise))

import { deepStrictEqual as equal, ok } from "node:assert"
import { setTimeout as sleep } from "node:timers/promises"
import * as Effect from "effect/Effect"
import { type Checks, creation, following } from "./support.js"

// On real time, since a store may poll while the test's Clock stands still.
const hears = (lengths: ReadonlyArray<number>, length: number) =>
  Effect.gen(function* () {
    for (let waited = 0; waited < 10_000 && lengths.at(-1) !== length; waited += 10) {
      yield* Effect.promise(() => sleep(10))
    }
    equal(lengths.at(-1), length)
  })

export const watchChecks: Checks = {
  "tells every watcher of a creation, an append and a removal": Effect.fnUntraced(function* (store, tenantId) {
    const first = creation(tenantId, "r", { length: 2 })
    const watchers: Array<Array<number>> = [[], []]
    for (const lengths of watchers) yield* store.watch(first.row, (length) => lengths.push(length))
    const allHear = (length: number) => Effect.forEach(watchers, (lengths) => hears(lengths, length))
    yield* store.append(first)
    yield* allHear(2)
    yield* store.append(following(first, { length: 5 }))
    yield* allHear(5)
    yield* store.remove({ tenantId, includeOpen: true })
    yield* allHear(0)
  }),

  "tells a watcher nothing after its scope closes, or of another tenant": Effect.fnUntraced(
    function* (store, tenantId) {
      const first = creation(tenantId, "r", { length: 2 })
      const open: Array<number> = []
      const closed: Array<number> = []
      const foreign: Array<number> = []
      yield* store.watch(first.row, (length) => open.push(length))
      yield* Effect.scoped(store.watch(first.row, (length) => closed.push(length)))
      yield* store.watch({ tenantId: `${tenantId}-other`, runId: "r" }, (length) => foreign.push(length))
      yield* store.append(first)
      yield* hears(open, 2)
      ok(!closed.includes(2), "a closed watcher was called")
      ok(!foreign.includes(2), "another tenant's watcher was called")
    }
  ),

  "gives a published text to the run's listeners in this process, once and in order": Effect.fnUntraced(
    function* (store, tenantId) {
      const key = { tenantId, runId: "r" }
      const heard: Array<number> = []
      const stray = () => heard.push(0)
      store.publish(key, "0")
      yield* store.listen(key, () => ok(false, "a listener's fault reached the publisher"))
      yield* store.listen(key, (text) => heard.push(Number(text)))
      yield* store.listen({ ...key, tenantId: `${tenantId}-other` }, stray)
      yield* Effect.scoped(store.listen(key, stray))
      for (const text of ["1", "2", "3"]) store.publish(key, text)
      yield* hears(heard, 3)
      equal(heard, [1, 2, 3])
    }
  )
}

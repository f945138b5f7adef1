import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { dollars } from "../../display/figures.js"
import { eventIn } from "../../lifecycle/format.js"
import { counterAt, idOf } from "../../quotas/counters.js"
import { type ModelCost, modelCost } from "../../quotas/Quota.js"
import { layerMemory } from "../../store/memory.js"
import { type Append, RunStore, type Service } from "../../store/RunStore.js"
import { sum } from "../Run.js"

/** What runs have reserved, by their ids. */
type Holds = Map<string, number>

const meetsQuota = ({ entries, kinds = [] }: Append): boolean =>
  entries.some(({ body }, index) => {
    const event = kinds[index] === "run.limited" ? eventIn(body, "", 0) : undefined
    return event?.kind === "run.limited" && event.data.stopReason === "quota"
  })

/**
 * An evaluation's cap, as one `Quota.modelCost`. Each trial has a store of its own, so that no quota on a tool leaks
 * from one to the next, and this one counter is kept for all of those stores and their tenants.
 */
export class Purse {
  readonly quotas: ReadonlyArray<ModelCost>
  /** Why nothing more may be spent. Once a trial has met the cap, the evaluation cannot be whole. */
  refusal: string | undefined
  readonly #counter: string | undefined
  /** Of each trial under way. Those of a run that was interrupted go with its trial. */
  readonly #holds = new Set<Holds>()
  #used = 0
  #spent: number | undefined = 0

  constructor(readonly cap: number | undefined) {
    this.quotas = cap === undefined ? [] : [modelCost({ usd: cap, per: "ever" })]
    this.#counter = this.quotas.map((quota) => idOf(counterAt(quota, "", 0)))[0]
  }

  /** Absent once a call had no price. */
  get spentUsd(): number | undefined {
    return this.#spent
  }

  get #held(): number {
    return sum([...this.#holds].flatMap((holds) => [...holds.values()]))
  }

  /** A trial's store. `onStop` is told when the cap has ended a run, which then says nothing about the model. */
  store(onStop: (why: string) => void): Layer.Layer<RunStore> {
    const holds: Holds = new Map()
    const shared = (store: Service): Service => ({
      ...store,
      append: (append) => Effect.suspend(() => this.#append(store, holds, append, onStop)),
      counters: (query) =>
        Effect.map(store.counters(query), (levels) =>
          levels.map((level, index) =>
            query.counters[index] === this.#counter ? { used: this.#used, held: this.#held } : level
          )
        )
    })
    const open = Effect.acquireRelease(
      Effect.tap(Effect.map(RunStore, shared), () => this.#holds.add(holds)),
      () => Effect.sync(() => this.#holds.delete(holds))
    )
    return Layer.fresh(Layer.provide(Layer.scoped(RunStore, open), layerMemory))
  }

  #append(store: Service, holds: Holds, append: Append, onStop: (why: string) => void): ReturnType<Service["append"]> {
    const { row, tallies = [], spending = [] } = append
    const tally = tallies.find(({ counter }) => counter === this.#counter)
    const { amount = 0, hold = 0, max = Number.POSITIVE_INFINITY } = tally ?? {}
    const held = holds.get(row.runId) ?? 0
    if (this.#used + amount + this.#held - held + hold > max) return Effect.succeed("over_quota")
    // Counted at once, so that no other trial comes in between.
    const count = (amount: number, hold: number): void => {
      if (tally === undefined) return
      this.#used += amount
      holds.set(row.runId, hold)
    }
    count(amount, hold)
    return Effect.tap(store.append({ ...append, tallies: tallies.filter((other) => other !== tally) }), (result) => {
      if (result !== "appended") return count(-amount, held)
      for (const { costUsd, unpricedCalls } of spending)
        this.#spent = this.#spent === undefined || unpricedCalls > 0 ? undefined : this.#spent + costUsd
      if (!meetsQuota(append)) return
      this.refusal = `The cost cap of ${dollars(this.cap ?? 0)} was reached`
      onStop(this.refusal)
    })
  }
}

import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Iterables from "effect/Iterable"
import type { Trace } from "../../contract/AgentEvent.js"
import type { RunKey } from "../../contract/Identity.js"
import type { StoreError } from "../../contract/StoreError.js"
import type * as RunStore from "../../store/RunStore.js"
import { TenantBusy } from "../errors.js"
import type { Rows } from "./rows.js"
import type { Needs } from "./steps.js"

/** How many starts and wakes one round takes in. Other tenants' rounds go between a busy tenant's. */
const BATCH = 32
const LOOKS_AT_ONCE = 4

/** A tenant's slot, as the time with which it was taken. */
export interface Slot {
  until: number
}

/** A new run that asks to start. */
interface Arrival {
  readonly runId: string
  /** Its slot, or nothing if it is to be queued. Whoever gets a slot gives it back with `release`. */
  readonly answer: Deferred.Deferred<Slot | undefined, TenantBusy | StoreError>
  /** Waits until the start is durable or refused. */
  readonly settled: Effect.Effect<unknown>
}

interface Surroundings {
  readonly store: RunStore.Service
  readonly rows: Rows
  readonly agents: ReadonlyArray<string>
  readonly maxRuns: number
  readonly maxQueued: number
  readonly lease: number
  readonly isDraining: () => boolean
  readonly fork: (work: Effect.Effect<void, never, Needs>) => void
  /** Drives a stored run in its slot. */
  readonly takeUp: (key: RunKey, slot: Slot, trace: Trace | undefined) => Effect.Effect<void, never, Needs>
  /** Asks a paused run's `reconcile`, with no slot. */
  readonly look: (key: RunKey) => Effect.Effect<void, never, Needs>
  readonly onIdle: () => void
}

type Runs = Map<string, Trace | undefined>

/**
 * One tenant's runs in this process. Rounds, one at a time, give the tenant's free slots to woken runs, then to the
 * stored queue, then to new starts.
 */
export class Line {
  readonly #arrivals: Array<Arrival> = []
  readonly #woken: Runs = new Map()
  readonly #needSlot: Runs = new Map()
  readonly #needLook = new Set<string>()
  readonly #inSlots = new Set<string>()
  readonly #looking = new Set<string>()
  #isTurning = false
  #hasNews = false

  constructor(
    readonly tenantId: string,
    readonly around: Surroundings
  ) {}

  arrive(arrival: Arrival): void {
    this.#arrivals.push(arrival)
    this.turn()
  }

  wake(runId: string, trace?: Trace): void {
    this.#woken.set(runId, trace ?? this.#woken.get(runId))
    this.turn()
  }

  /** For a run that is known to be able to go on. */
  wantSlot(runId: string): void {
    this.#needSlot.set(runId, undefined)
  }

  /** A slot that is not used within a lease lapses, so one that has waited for a slow setup is taken anew. */
  readonly keep = (runId: string, slot: Slot): Effect.Effect<boolean> =>
    Effect.gen(this, function* () {
      if ((yield* Clock.currentTimeMillis) < slot.until - this.around.lease / 2) return true
      yield* this.around.store.releaseSlot(this.#keyOf(runId), slot.until)
      const { granted, until } = yield* this.#takeSlots([runId])
      slot.until = until
      return granted.size > 0
    }).pipe(Effect.orElseSucceed(() => false))

  /** A slot that cannot be released lapses. */
  release(runId: string, slot: Slot): Effect.Effect<void> {
    return Effect.map(Effect.ignoreLogged(this.around.store.releaseSlot(this.#keyOf(runId), slot.until)), () => {
      this.#inSlots.delete(runId)
      this.turn()
    })
  }

  /** Has a round begin after now. */
  turn(): void {
    this.#hasNews = true
    if (this.#isTurning) return
    this.#isTurning = true
    this.around.fork(this.#rounds())
  }

  #keyOf(runId: string): RunKey {
    return { tenantId: this.tenantId, runId }
  }

  #isHere(runId: string): boolean {
    return this.#inSlots.has(runId) || this.#looking.has(runId)
  }

  #rounds(): Effect.Effect<void> {
    return Effect.gen(this, function* () {
      while (this.#hasNews) {
        this.#hasNews = false
        const arrivals = this.#arrivals.splice(0, BATCH)
        const round = yield* Effect.exit(Effect.zipRight(this.#sortWoken(), this.#giveSlots(arrivals)))
        if (Exit.isFailure(round)) {
          // Those who wait are told at once, and not each after a store's timeout of their own.
          for (const { answer } of [...arrivals, ...this.#arrivals.splice(0)])
            yield* Deferred.failCause(answer, round.cause)
          yield* Effect.annotateLogs(
            Effect.logWarning("Could not take up runs", round.cause),
            "tenantId",
            this.tenantId
          )
        }
        this.#hasNews ||= this.#arrivals.length > 0
      }
      this.#isTurning = false
      const kept = [this.#woken, this.#needSlot, this.#needLook, this.#inSlots, this.#looking]
      if (kept.every(({ size }) => size === 0)) this.around.onIdle()
    })
  }

  #sortWoken(): Effect.Effect<void> {
    return Effect.gen(this, function* () {
      const { rows, isDraining, look, fork } = this.around
      if (isDraining()) return
      // A run that is woken while it is still here is looked at once it has left.
      const batch = [
        ...Iterables.take(
          Iterables.filter(this.#woken, ([runId]) => !this.#isHere(runId)),
          BATCH
        )
      ]
      for (const [runId] of batch) this.#woken.delete(runId)
      this.#hasNews ||= batch.length === BATCH
      const sort = ([runId, trace]: [string, Trace | undefined]) =>
        Effect.zipWith(rows.load(this.#keyOf(runId)), Clock.currentTimeMillis, (row, now) => {
          // Only the root's owner drives a subagent's run.
          if (row?.rootId) return this.wake(row.rootId, trace)
          const need = row && rows.needOf(row, now)
          if (need === "slot") this.#needSlot.set(runId, trace ?? this.#needSlot.get(runId))
          if (need === "look") this.#needLook.add(runId)
        }).pipe(
          Effect.catchAll(({ message }) => Effect.annotateLogs(Effect.logWarning(message), { ...this.#keyOf(runId) }))
        )
      yield* Effect.forEach(batch, sort, { concurrency: LOOKS_AT_ONCE, discard: true })

      for (const runId of this.#needLook) {
        if (this.#looking.size >= LOOKS_AT_ONCE) break
        if (this.#isHere(runId)) continue
        this.#needLook.delete(runId)
        this.#looking.add(runId)
        fork(
          Effect.map(look(this.#keyOf(runId)), () => {
            this.#looking.delete(runId)
            this.turn()
          })
        )
      }
    })
  }

  #takeSlots(runIds: ReadonlyArray<string>): Effect.Effect<{ granted: Set<string>; until: number }, StoreError> {
    const { store, maxRuns: limit, lease } = this.around
    return Effect.flatMap(Clock.currentTimeMillis, (now) => {
      const until = Math.ceil(now + lease)
      const taken =
        runIds.length === 0
          ? Effect.succeed([])
          : store.takeSlots({ tenantId: this.tenantId, runIds, limit, now, until })
      return Effect.map(taken, (granted) => ({ granted: new Set(granted), until }))
    })
  }

  #giveSlots(arrivals: ReadonlyArray<Arrival>): Effect.Effect<void, StoreError> {
    return Effect.gen(this, function* () {
      const { store, agents, maxRuns, isDraining, takeUp, fork } = this.around
      if (isDraining() || this.#inSlots.size >= maxRuns) return yield* this.#enqueue(arrivals)
      // No more than `maxRuns` hold or get a slot, so that many of each kind are enough to choose from.
      const queue = yield* store.queue({ tenantId: this.tenantId, agents, limit: maxRuns })
      const stored = new Set([...Iterables.take(this.#needSlot.keys(), maxRuns), ...queue])
      const wanting = new Set([...stored, ...arrivals.map(({ runId }) => runId)])
      const { granted, until } = yield* this.#takeSlots([...wanting].filter((runId) => !this.#isHere(runId)))
      for (const runId of granted) this.#inSlots.add(runId)
      for (const runId of stored) {
        if (!granted.delete(runId)) continue
        const slot = { until }
        const trace = this.#needSlot.get(runId)
        this.#needSlot.delete(runId)
        fork(Effect.flatMap(takeUp(this.#keyOf(runId), slot, trace), () => this.release(runId, slot)))
      }
      const left: Array<Arrival> = []
      for (const arrival of arrivals) {
        if (granted.delete(arrival.runId)) yield* Deferred.succeed(arrival.answer, { until })
        else left.push(arrival)
      }
      yield* this.#enqueue(left)
    })
  }

  #enqueue(arrivals: ReadonlyArray<Arrival>): Effect.Effect<void, StoreError> {
    return Effect.gen(this, function* () {
      if (arrivals.length === 0) return
      const { store, rows, maxQueued: limit } = this.around
      let room = limit - ((yield* store.queueLengths(this.tenantId)).get(this.tenantId) ?? 0)
      const full = new TenantBusy({ limit, message: `This tenant's queue of ${limit} runs is full. Try again` })
      const needsRoom = room < arrivals.length
      for (const { runId, answer } of arrivals) {
        // A repeat of a start that got through records nothing, so it needs no room.
        const isRepeat = needsRoom && (yield* rows.load(this.#keyOf(runId))) !== undefined
        yield* isRepeat || room-- > 0 ? Deferred.succeed(answer, undefined) : Deferred.fail(answer, full)
      }
      // The next round counts these, puts later ones behind them, and sees a slot that was freed meanwhile.
      yield* Effect.forEach(arrivals, ({ settled }) => settled, { discard: true })
      this.#hasNews = true
    })
  }
}

import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as FiberId from "effect/FiberId"
import type { AgentEvent } from "../../../contract/AgentEvent.js"
import { StoreError } from "../../../contract/StoreError.js"
import { eventIn } from "../../../lifecycle/format.js"
import type * as RunStore from "../../../store/RunStore.js"
import type { Boundary, Fault } from "../Plan.js"
import type { Link } from "./Link.js"
import type { Mark, World } from "./World.js"

const LATE_MILLIS = 1_000

/** Known by its class, since within a span Effect hands on a proxy of an error. */
export class InjectedDefect extends Error {
  override readonly message = "a defect in the store, as planned"
}

const broken = Effect.fail(new StoreError({ operation: "append", message: "the store is out of reach, as planned" }))

const turn = Effect.yieldNow()

const happenings = {
  crash: "the process is killed",
  freeze: "the process freezes for two leases",
  interrupt: "the process is told to stop",
  cancel: "someone sets out to cancel the run",
  fail: "the store fails",
  defect: "the store throws",
  outage: "the process finds the vendor down"
}

type FaultKind = keyof typeof happenings

const kindOf = (fault: Fault): FaultKind => Object.keys(happenings).find((kind) => kind in fault) as FaultKind

const markOf = (link: Link, event: AgentEvent): Mark => ({
  event: event.kind,
  call: link.callIn(event),
  step: "step" in event.data ? link.stepsBefore + event.data.step + 1 : undefined
})

/** One operating-system process. Once it has crashed it can touch nothing, whatever its finalizers try. */
export class Process {
  alive = true
  /** The run that it is about. */
  readonly link: Link
  /** The length of that run's journal after its latest append. */
  committed = 0
  fiber: Fiber.RuntimeFiber<unknown, unknown> | undefined
  /** Open while it is frozen, and once it has died or finished. */
  readonly away = Effect.unsafeMakeLatch(false)
  readonly store: RunStore.Service
  #meetsOutage = false
  #frozenUntil = Number.NEGATIVE_INFINITY
  #cutOffUntil = Number.NEGATIVE_INFINITY

  constructor(
    readonly world: World,
    readonly cancelRun: Effect.Effect<unknown>
  ) {
    const { env, plan, time } = world.setting
    const { store } = env
    this.link = world.link
    const load = this.#approach("before_load", [{}], "as it reads the store")
    this.store = {
      ...store,
      append: (append) => this.#append(append),
      load: (key, from) => Effect.zipRight(load, store.load(key, from)),
      loadSession: (query) => Effect.zipRight(load, store.loadSession(query)),
      renewLease: (key, owner, until) => Effect.zipRight(this.#reach(), store.renewLease(key, owner, until)),
      watch: (key, onChange) =>
        plan.watch === "silent"
          ? Effect.void
          : store.watch(key, plan.watch ? (length) => time.after(LATE_MILLIS, () => onChange(length)) : onChange)
    }
  }

  /** Lets the plan's faults strike. It fails if the process cannot go on from here. */
  cross(boundary: Boundary, marks: ReadonlyArray<Mark>, when: string): Effect.Effect<void, StoreError> {
    return Effect.flatMap(this.#awake(), () => this.#strike(boundary, marks, when))
  }

  /** The same, for a boundary that lies beyond an outage of the store. */
  #approach(boundary: Boundary, marks: ReadonlyArray<Mark>, when: string): Effect.Effect<void, StoreError> {
    return Effect.flatMap(this.#reach(), () => this.#strike(boundary, marks, when))
  }

  #strike(boundary: Boundary, marks: ReadonlyArray<Mark>, when: string): Effect.Effect<void, StoreError> {
    const { world } = this
    const fault = world.cross(boundary, marks)
    if (fault === undefined) return Effect.void
    const kind = kindOf(fault)
    world.timeline.note(kind.toUpperCase(), `${happenings[kind]} ${when}`)
    if ("fail" in fault) this.#cutOffUntil = world.setting.time.now + (fault.lasts ?? 0)
    if ("outage" in fault) world.modelDownUntil = world.setting.time.now + (fault.lasts ?? 0)
    return this.#suffer(kind)
  }

  get findsModelDown(): boolean {
    return this.#meetsOutage || this.world.setting.time.now < this.world.modelDownUntil
  }

  #suffer(fault: FaultKind): Effect.Effect<void, StoreError> {
    const { time, env } = this.world.setting
    switch (fault) {
      case "crash":
        this.alive = false
        this.away.unsafeOpen()
        // This only frees its fibers. With the store and the tools fenced off, they can drain nothing.
        this.fiber?.unsafeInterruptAsFork(FiberId.none)
        return broken
      case "freeze":
        this.#frozenUntil = time.now + 2 * env.limits.lease
        this.away.unsafeOpen()
        time.after(2 * env.limits.lease, () => this.fiber?.unsafePoll() || this.away.unsafeClose())
        return this.#awake()
      case "interrupt":
        return Effect.sync(() => this.fiber?.unsafeInterruptAsFork(FiberId.none))
      case "cancel":
        return Effect.asVoid(this.cancelRun)
      case "fail":
        return broken
      case "defect":
        return Effect.die(new InjectedDefect())
      case "outage":
        this.#meetsOutage = true
        return Effect.void
    }
  }

  /** Other fibers get a turn here, as they would during I/O. */
  #awake(): Effect.Effect<void, StoreError> {
    const { time } = this.world.setting
    return Effect.flatMap(
      Effect.suspend(() => (time.now < this.#frozenUntil ? Effect.sleep(this.#frozenUntil - time.now) : turn)),
      () => (this.alive ? Effect.void : broken)
    )
  }

  #reach(): Effect.Effect<void, StoreError> {
    return Effect.flatMap(this.#awake(), () => (this.world.setting.time.now < this.#cutOffUntil ? broken : Effect.void))
  }

  #append(append: RunStore.Append): Effect.Effect<RunStore.AppendResult, StoreError> {
    const { timeline, setting } = this.world
    // A retry also writes to the run that it goes on from.
    const link = this.link.earlier.find(({ key }) => key.runId === append.row.runId) ?? this.link
    const { journal } = link
    const events = append.entries.map(({ body, sequence }) => eventIn(body, append.row.runId, sequence))
    if (append.expected === 0 && journal.length === 0) link.inherit(events)
    const marks = events.map((event) => markOf(link, event))
    const what = events.map(({ kind }) => kind).join(", ")
    return this.#approach("before_append", marks, `before it records ${what}`).pipe(
      Effect.zipRight(setting.env.store.append(append)),
      Effect.tap((result) => {
        if (result !== "appended") return this.cross("after_append", [{}], "after the store has refused an append")
        journal.splice(append.expected, journal.length, ...events)
        if (link === this.link) this.committed = journal.length
        for (const event of events) timeline.add(event, link.callIn(event))
        return this.cross("after_append", marks, `after it has recorded ${what}`)
      })
    )
  }
}

import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as FiberId from "effect/FiberId"
import type { AgentEvent } from "../../../contract/AgentEvent.js"
import { StoreError } from "../../../contract/StoreError.js"
import { eventIn } from "../../../lifecycle/format.js"
import type * as RunStore from "../../../store/RunStore.js"
import { type Boundary, type FaultKind, kindOf, labelOf } from "../Plan.js"
import { around } from "./around.js"
import type { Link } from "./Link.js"
import type { Mark, Said, World } from "./World.js"

const LATE_MILLIS = 1_000

/** Known by its class, since within a span Effect hands on a proxy of an error. */
export class InjectedDefect extends Error {
  override readonly message = "a defect in the store, as planned"
}

const broken = Effect.fail(new StoreError({ operation: "append", message: "the store is out of reach, as planned" }))

const turn = Effect.yieldNow()

const happenings: Record<FaultKind, string> = {
  crash: "the process is killed",
  freeze: "the process freezes for two leases",
  interrupt: "the process is told to stop",
  cancel: "someone sets out to cancel the run",
  message: "the requester sends a message",
  fail: "the store fails",
  defect: "the store throws",
  outage: "the process finds the vendor down"
}

/** Those who act while a process is at work. */
export interface Bystanders {
  readonly cancelRun: () => unknown
  readonly sendMessage: (text: string | undefined) => Effect.Effect<void>
  /** Lets a job that has just been started call back, if it is planned to be that quick. */
  readonly jobStarted: (link: Link, callId: string) => Effect.Effect<void>
}

const markOf = (link: Link, event: AgentEvent): Mark => ({
  under: link.under,
  event: event.kind,
  call: link.callIn(event),
  step: "step" in event.data ? link.stepsBefore + event.data.step + 1 : undefined
})

/** One operating-system process. Once it has crashed it can touch nothing, whatever its finalizers try. */
export class Process {
  alive = true
  /** The run that it is about, with that run's subagents. */
  readonly link: Link
  /** The length of each journal after its latest append to it. */
  readonly committed = new Map<Link, number>()
  /** By run, tool and input. */
  readonly said = new Map<string, Said>()
  fiber: Fiber.RuntimeFiber<unknown, unknown> | undefined
  /** Open while it is frozen, and once it has died or finished. */
  readonly away = Effect.unsafeMakeLatch(false)
  readonly store: RunStore.Service
  #meetsOutage = false
  #frozenUntil = Number.NEGATIVE_INFINITY
  #cutOffUntil = Number.NEGATIVE_INFINITY

  constructor(
    readonly world: World,
    readonly bystanders: Bystanders
  ) {
    const { env, plan, time } = world.setting
    const { store } = env
    this.link = world.link
    const load = this.#approach("before_load", [{}], "as it reads the store")
    this.store = {
      ...around(store, (request) => Effect.zipRight(this.#reach(), request)),
      append: (append) => this.#append(append),
      load: (key, from) => Effect.zipRight(load, store.load(key, from)),
      loadSession: (query) => Effect.zipRight(load, store.loadSession(query)),
      publish: (key, text) => this.alive && store.publish(key, text),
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
    return this.#suffer(kind, "text" in fault ? fault.text : undefined)
  }

  kill(): void {
    this.alive = false
    this.away.unsafeOpen()
    // This only frees its fibers. With the store and the tools fenced off, they can drain nothing.
    this.fiber?.unsafeInterruptAsFork(FiberId.none)
  }

  get findsModelDown(): boolean {
    return this.#meetsOutage || this.world.setting.time.now < this.world.modelDownUntil
  }

  #suffer(fault: FaultKind, text: string | undefined): Effect.Effect<void, StoreError> {
    const { time, env } = this.world.setting
    switch (fault) {
      case "crash":
        this.kill()
        return broken
      case "freeze":
        this.#frozenUntil = time.now + 2 * env.limits.lease
        this.away.unsafeOpen()
        time.after(2 * env.limits.lease, () => this.fiber?.unsafePoll() || this.away.unsafeClose())
        return this.#awake()
      case "interrupt":
        return Effect.sync(() => this.fiber?.unsafeInterruptAsFork(FiberId.none))
      case "cancel":
        return Effect.asVoid(Effect.sync(this.bystanders.cancelRun))
      case "message":
        return Effect.zipRight(this.bystanders.sendMessage(text), this.#awake())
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

  /** Runs may share a store, so a counter need not start at 0. */
  #noteCounters({ row: { tenantId }, tallies = [] }: RunStore.Append): Effect.Effect<void, StoreError> {
    const { countersBefore, setting } = this.world
    const counters = tallies.map(({ counter }) => counter).filter((counter) => !countersBefore.has(counter))
    if (counters.length === 0) return Effect.void
    return Effect.map(setting.env.store.counters({ tenantId, counters, now: setting.time.now }), (levels) => {
      for (const [index, counter] of counters.entries())
        if (!countersBefore.has(counter)) countersBefore.set(counter, levels[index]?.used ?? 0)
    })
  }

  #append(append: RunStore.Append): Effect.Effect<RunStore.AppendResult, StoreError> {
    const { world } = this
    const link = world.linkOf(append.row.runId)
    const { journal, under } = link
    const events = append.entries.map(({ body, sequence }) => eventIn(body, append.row.runId, sequence))
    if (append.expected === 0 && journal.length === 0) link.inherit(events)
    for (const { kind, data } of events) if (kind === "child.reserved") world.add(link.child(data))
    const marks = events.map((event) => markOf(link, event))
    const what = events.map(({ kind }) => kind).join(", ")
    let wasCancelled = false
    return this.#approach("before_append", marks, `before it records ${what}`).pipe(
      Effect.zipRight(Effect.suspend(() => this.#noteCounters(append))),
      Effect.flatMap(() => {
        wasCancelled = link.root.cancelled
        return world.setting.env.store.append(append)
      }),
      Effect.tap((result) => {
        if (result !== "appended") return this.cross("after_append", [{}], "after the store has refused an append")
        journal.splice(append.expected, journal.length, ...events)
        this.committed.set(link, journal.length)
        for (const event of events) {
          const label = labelOf(under, link.callIn(event))
          world.timeline.add(event, label)
          if (wasCancelled && event.kind === "tool.started" && event.data.effect !== "read")
            world.demand(false, `call ${label} (${event.data.tool}) started after the cancellation was acknowledged`)
        }
        return this.cross("after_append", marks, `after it has recorded ${what}`)
      })
    )
  }
}

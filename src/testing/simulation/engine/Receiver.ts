import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type * as Scope from "effect/Scope"
import type { StoreError } from "../../../contract/StoreError.js"
import { Harness } from "../../../harness/Service.js"
import { RunStore } from "../../../store/RunStore.js"
import { layer } from "../../../subscriptions/sender.js"
import type { Delivery } from "../../../subscriptions/settings.js"
import type { Subscriber } from "../Plan.js"
import { Fleet } from "./Fleet.js"
import type { Process } from "./Process.js"

const name = "simulation"
/** A sender polls for as long as it lives, so none lives through the hours that people may take. */
const LIFE_MILLIS = 3_000
const pace = { pollInterval: 1_000, timeout: 1_000, maxBackoff: 1_000, maxAttempts: Number.MAX_SAFE_INTEGER }

/** The plan's subscriber, and the processes that deliver to it. */
export class Receiver {
  readonly #senders: Fleet
  #deliveries = 0

  constructor(
    { world, runtime, bystanders }: Fleet,
    readonly subscriber: Subscriber
  ) {
    this.#senders = new Fleet(world, runtime, bystanders)
  }

  get subscribe(): Effect.Effect<void, StoreError, Scope.Scope> {
    const { store } = this.#senders.world.setting.env
    return Effect.acquireRelease(store.subscribe({ name, kinds: this.subscriber.kinds ?? null }), () =>
      Effect.zipRight(this.#senders.stop, Effect.ignore(store.unsubscribe(name)))
    )
  }

  /** Starts a sender, unless one is alive. */
  wake(): void {
    if (!this.#senders.isIdle) return
    this.#senders.start((harness, process) =>
      layer({ name, kinds: this.subscriber.kinds, ...pace, handle: (delivery) => this.#take(process, delivery) }).pipe(
        Layer.launch,
        Effect.provideService(Harness, harness),
        Effect.provideService(RunStore, process.store),
        Effect.timeoutOption(LIFE_MILLIS)
      )
    )
  }

  /** Starts senders until nothing waits, or until the planned faults cannot be why something does. */
  get drain(): Effect.Effect<void, StoreError> {
    const { env, plan } = this.#senders.world.setting
    const { fails = [], crashes = [] } = this.subscriber
    return Effect.gen(this, function* () {
      for (let tries = 5 * (1 + [...fails, ...crashes, ...(plan.faults ?? [])].length); tries > 0; tries--) {
        yield* this.#senders.gone
        if (!(yield* env.store.subscriptions).some((backlog) => backlog.name === name && backlog.waiting > 0)) return
        this.wake()
      }
    })
  }

  #take(process: Process, { event }: Delivery): Effect.Effect<void, string> {
    const { world } = process
    const { fails = [], crashes = [] } = this.subscriber
    if (!process.alive) return Effect.fail("the sender is dead")
    const number = ++this.#deliveries
    if (fails.includes(number)) return Effect.fail("the subscriber fails, as planned")
    world.received.push(event)
    if (!crashes.includes(number)) return Effect.void
    world.timeline.note("CRASH", `the sender is killed after it has delivered ${event.kind}`)
    return Effect.sync(() => process.kill())
  }
}

import * as Effect from "effect/Effect"
import type { StoreError } from "../../../contract/StoreError.js"
import type { Service as Store } from "../../../store/RunStore.js"

type Wrap = <A>(operation: Effect.Effect<A, StoreError>) => Effect.Effect<A, StoreError>

/** A store with each of its requests wrapped. They are all named, so that a new one cannot be overlooked. */
export const around = (store: Store, wrap: Wrap): Store => {
  const each =
    <Given extends Array<unknown>, A>(operation: (...given: Given) => Effect.Effect<A, StoreError>) =>
    (...given: Given): Effect.Effect<A, StoreError> =>
      wrap(Effect.suspend(() => operation(...given)))
  return {
    check: wrap(store.check),
    subscriptions: wrap(store.subscriptions),
    append: each(store.append),
    load: each(store.load),
    loadSession: each(store.loadSession),
    placeInSession: each(store.placeInSession),
    list: each(store.list),
    renewLease: each(store.renewLease),
    due: each(store.due),
    postpone: each(store.postpone),
    queue: each(store.queue),
    queueLengths: each(store.queueLengths),
    takeSlots: each(store.takeSlots),
    releaseSlot: each(store.releaseSlot),
    remove: each(store.remove),
    counters: each(store.counters),
    usage: each(store.usage),
    subscribe: each(store.subscribe),
    unsubscribe: each(store.unsubscribe),
    claimDeliveries: each(store.claimDeliveries),
    settleDelivery: each(store.settleDelivery),
    deadLetters: each(store.deadLetters),
    redeliver: each(store.redeliver),
    rows: each(store.rows),
    exportItems: each(store.exportItems),
    importItems: each(store.importItems),
    markRestored: each(store.markRestored),
    countersign: each(store.countersign),
    watch: store.watch,
    listen: store.listen,
    publish: store.publish
  }
}

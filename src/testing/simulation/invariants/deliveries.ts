import { isDeepStrictEqual } from "node:util"
import * as Arr from "effect/Array"
import type { World } from "../engine/World.js"
import type { Stored } from "./Stored.js"

/** The subscriber got each event of its kinds, in order. An event may come again before the next one does. */
export const checkDeliveries = (world: World, { link, events }: Stored): void => {
  const { subscriber } = world.setting.plan
  if (subscriber === undefined) return
  const due = events.filter(({ kind }) => subscriber.kinds?.includes(kind) ?? true)
  const received = Arr.dedupeAdjacentWith(
    world.received.filter(({ runId }) => runId === link.key.runId),
    (one, other) => one.sequence === other.sequence
  )
  world.demand(isDeepStrictEqual(received, due), "the subscriber did not get each event of a run, in order")
}

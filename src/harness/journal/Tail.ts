import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { AgentEvent } from "../../contract/AgentEvent.js"
import type { ReadError } from "../../contract/errors.js"
import { isFinalStatus, type RunKey } from "../../contract/Identity.js"
import { decodeBody } from "../../lifecycle/format.js"
import { LAST_SEQUENCE } from "../../store/loadRow.js"
import type { Entry } from "../../store/RunStore.js"
import type { Environment } from "../Environment.js"
import { corrupt } from "./chain.js"
import { runNotFound } from "./Journal.js"

/** Reads a journal as it grows. It verifies the chain of all that it gives, and holds only the last link of it. */
export class Tail {
  hasEnded = false
  #last: Entry | undefined

  constructor(
    readonly env: Environment,
    readonly key: RunKey,
    readonly after: number
  ) {}

  /** The events that have not been read yet. */
  readonly read: Effect.Effect<Array<AgentEvent>, ReadError> = Effect.gen(this, function* () {
    const { env, key, after } = this
    // What the reader has seen already serves as the link before the rest.
    let seen = this.#last === undefined && after >= 0 ? 1 : 0
    const from = this.#last ? this.#last.sequence + 1 : Math.min(Math.max(after, 0), LAST_SEQUENCE)
    let stored = yield* env.store.load(key, from)
    // A countersignature can only be checked against all that it covers.
    if (seen && stored?.row.countersignature) {
      seen = 0
      stored = yield* env.store.load(key)
    }
    if (stored === undefined) return yield* runNotFound(key)
    const { row } = stored
    this.hasEnded = isFinalStatus(row.status)
    const previous = seen ? stored.entries[0] : this.#last
    if (seen && previous === undefined) return []
    const entries = stored.entries.slice(seen)
    const broken = env.chain.verify(key, previous, entries, row)
    if (broken) return yield* broken
    const last = entries.at(-1) ?? previous
    this.#last = last && { ...last, body: "" }
    const unread = entries.filter(({ sequence }) => sequence > after)
    return yield* Either.all(
      unread.map(({ body, sequence }) =>
        Either.mapLeft(decodeBody(body, key.runId, sequence), (why) => corrupt(key, sequence, "invalid_event", why))
      )
    )
  })
}

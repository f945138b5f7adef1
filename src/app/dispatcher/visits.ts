import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Option from "effect/Option"
import type { AgentEvent, Trace } from "../../contract/AgentEvent.js"
import { clip, describeError } from "../../contract/describe.js"
import type { ResumeError } from "../../contract/errors.js"
import type { RunKey } from "../../contract/Identity.js"
import { type Listener, linkedTo } from "../../harness/operations/Listener.js"
import { afterLook, afterTry, beforeLook, type Fault } from "../../plan/dispatch.js"
import type * as RunStore from "../../store/RunStore.js"
import type { SelectError } from "../Catalogue.js"
import { publishing } from "../deltas.js"
import { logRedacted } from "../logRedacted.js"
import type { Line, Slot } from "./Line.js"
import type { Rows } from "./rows.js"
import type { Solo } from "./Solo.js"
import { advance, type Needs } from "./steps.js"

export const logStopped = ({ tenantId, runId }: RunKey, cause: Cause.Cause<unknown>): Effect.Effect<void> =>
  Effect.annotateLogs(
    Cause.isDie(cause)
      ? logRedacted(Effect.logError, "A run could not go on", cause)
      : logRedacted(Effect.logWarning, `A run could not go on: ${describeError(Cause.squash(cause))}`),
    { tenantId, runId }
  )

/** The reason is shown to the tenant, who is not told about the store or a defect. */
const faultOf = (cause: Cause.Cause<ResumeError | SelectError>, redact: Options["redact"]): Fault => {
  const error = Option.getOrUndefined(Cause.failureOption(cause))
  if (error === undefined || error._tag === "StoreError" || error._tag === "OwnershipLost") {
    return { reason: "Taking the run up keeps failing. The server's log says why", lasts: false }
  }
  return {
    reason: clip(redact(error.message)).replace(/[\0\p{Cs}]/gu, "\ufffd"),
    lasts: error._tag !== "ServicesUnavailable"
  }
}

interface Options {
  readonly store: RunStore.Service
  readonly redact: (text: string) => string
  readonly rows: Rows
  readonly solo: Solo
  readonly migrate: boolean
  readonly sweepInterval: number
  readonly maxRecoveries: number
}

interface Visits {
  readonly takeUp: (line: Line, key: RunKey, slot: Slot, trace: Trace | undefined) => Effect.Effect<void, never, Needs>
  readonly look: (line: Line, key: RunKey) => Effect.Effect<void, never, Needs>
}

/** What a dispatcher does with a stored run, and what it notes when that leaves the run where it was. */
export const makeVisits = ({ store, redact, rows, solo, migrate, sweepInterval, maxRecoveries }: Options): Visits => {
  const note = (key: RunKey, fault: Fault | undefined) =>
    rows.mark(key, (row, now) => {
      // A run at the head of the queue that got nowhere has to make way, whatever the reason.
      const isStuck = row.queued || (fault !== undefined && rows.needOf(row, now) !== "nothing")
      return isStuck || row.setback?.stalled ? afterTry(row.setback, fault, sweepInterval, now) : undefined
    })

  const attempt = (key: RunKey, listener: Listener, gotOn: () => boolean) =>
    Effect.flatMap(Effect.exit(advance(key, listener, migrate)), (exit) => {
      if (Exit.isSuccess(exit)) return gotOn() ? Effect.void : note(key, undefined)
      return Effect.zipRight(logStopped(key, exit.cause), note(key, faultOf(exit.cause, redact)))
    })

  const visiting = (key: RunKey, work: Effect.Effect<unknown, unknown, Needs>) =>
    work.pipe(
      Effect.catchAllCause((cause) => logStopped(key, cause)),
      Effect.map(() => solo.leave(key))
    )

  const takeUp: Visits["takeUp"] = (line, key, slot, trace) => {
    let hasOwned = false
    let hasFinishedCall = false
    const listener: Listener = {
      mayOwn: Effect.fnUntraced(function* ({ isSuspect }) {
        // Only a recovery says whether the run is a suspect.
        if (isSuspect !== undefined && !(isSuspect ? solo.enter(key) : solo.join(key))) return false
        hasOwned = yield* line.keep(key.runId, slot)
        if (!hasOwned) line.wantSlot(key.runId)
        return hasOwned
      }),
      // A run that has got through its calls, and on to the next step, is past what stopped its owners.
      onEvents: (events: ReadonlyArray<AgentEvent>) => {
        for (const { kind } of events) {
          hasFinishedCall ||= kind === "tool.completed"
          if (hasFinishedCall && kind === "model.started") solo.leave(key)
        }
      }
    }
    return visiting(
      key,
      linkedTo(
        trace,
        attempt(key, publishing(store, key.tenantId, listener), () => hasOwned)
      )
    )
  }

  const look = Effect.fnUntraced(function* (line: Line, key: RunKey) {
    const crashes = (yield* rows.load(key))?.setback?.crashes ?? 0
    if (crashes >= Math.max(maxRecoveries, 1)) {
      const reason = `The server stopped each time that it called reconcile (limits.maxRecoveries is ${maxRecoveries}). A person has to settle the write`
      return yield* note(key, { reason, lasts: true })
    }
    if (!(crashes > 0 ? solo.enter(key) : solo.join(key))) return
    if (!(yield* rows.mark(key, ({ setback }, now) => beforeLook(setback, now)))) return
    let canGoOn = false
    const mayOwn = () =>
      Effect.sync(() => {
        canGoOn = true
        line.wantSlot(key.runId)
        return false
      })
    yield* Effect.exit(attempt(key, { mayOwn, onEvents: () => {} }, () => canGoOn))
    yield* rows.mark(key, ({ setback }, now) => (setback ? afterLook(setback, sweepInterval, now) : undefined))
  })

  return { takeUp, look: (line, key) => visiting(key, look(line, key)) }
}

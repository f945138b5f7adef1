import * as Effect from "effect/Effect"
import type { ReadError } from "../contract/errors.js"
import type { RunKey } from "../contract/Identity.js"
import type { Environment } from "../harness/Environment.js"
import { type Journal, openJournal } from "../harness/journal/Journal.js"
import { appendingWith, appendTo } from "../harness/operations/appendCommand.js"
import { isFinal } from "../lifecycle/State.js"
import { toBeLookedAt } from "../plan/dispatch.js"
import { loadRow } from "../store/loadRow.js"
import { openChildren } from "./fold.js"
import { newsOf } from "./plan.js"
import { reportOf } from "./report.js"

export const rootKeyOf = ({ key, state }: Journal): RunKey => ({
  tenantId: key.tenantId,
  runId: state.started.parent?.rootId ?? key.runId
})

/**
 * For answering or cancelling a child. The sender may stop before it has told the parents, so the sweep is first asked to look at the
 * paused root. The append that tells the root takes that back.
 */
export const alertingRoots = (env: Environment): Environment =>
  appendingWith(
    env,
    Effect.fnUntraced(function* (append) {
      const { tenantId, rootId, updatedAt } = append.row
      const row = rootId === null ? undefined : yield* loadRow(env.store, { tenantId, runId: rootId })
      if (row?.status === "waiting_for_approval" && row.setback === null)
        yield* env.store.postpone([{ row, setback: toBeLookedAt(updatedAt) }])
      return yield* env.store.append(append)
    })
  )

/** The run that a pending entry is in: the given one, or the child whose entry that has shown. */
export const openHolderOf = (
  env: Environment,
  { tenantId, runId, pendingId }: RunKey & { readonly pendingId: string }
): Effect.Effect<Journal, ReadError> =>
  Effect.flatMap(openJournal(env, { tenantId, runId }), (journal) => {
    const shown = journal.events.flatMap(({ kind, data }) =>
      kind === "child.waiting" || kind === "child.ended" ? data.pending : []
    )
    const { child } = shown.find(({ id }) => id === pendingId) ?? {}
    return child ? openJournal(alertingRoots(env), { tenantId, runId: child.runId }) : Effect.succeed(journal)
  })

/** Brings a parent's journal up to date with its child's. */
export const tell = (parent: Journal, child: Journal, closing: boolean): Effect.Effect<unknown, ReadError> => {
  const report = reportOf(child, child.env.limits)
  return appendTo(parent, ({ state }) => {
    const ended = state.children.filter(({ result }) => result)
    const known = [...(isFinal(state) ? [] : openChildren(state)), ...ended].find(
      ({ runId }) => runId === child.key.runId
    )
    return { drafts: known && state.successor === undefined ? newsOf(known, report, closing) : [] }
  })
}

/** After a child has changed without its owner. Its root then shows what still waits, and is due if nothing does. */
export const tellParents = (child: Journal): Effect.Effect<void, ReadError> => {
  const { parent } = child.state.started
  if (parent === undefined) return Effect.void
  return Effect.flatMap(openJournal(child.env, { tenantId: child.key.tenantId, runId: parent.runId }), (journal) =>
    Effect.zipRight(
      tell(journal, child, false),
      Effect.suspend(() => tellParents(journal))
    )
  )
}

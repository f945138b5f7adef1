import * as Effect from "effect/Effect"
import type { DataOf } from "../contract/AgentEvent.js"
import type { ReadError } from "../contract/errors.js"
import type { Journal } from "../harness/journal/Journal.js"
import { appendTo } from "../harness/operations/appendCommand.js"
import { isFinal } from "../lifecycle/State.js"
import { cancel } from "../plan/commands.js"
import { createChild, openChild } from "./childRun.js"
import type { Child } from "./contract.js"
import { openChildren } from "./fold.js"
import { tell } from "./relay.js"

type Intent = DataOf<"cancel.requested">

/** A child that was never started is created as cancelled, so that a frozen owner cannot start it. */
export const cancelChild = Effect.fnUntraced(function* (
  parent: Journal,
  child: Child,
  intent: Intent,
  isOwnerless: boolean
): Effect.fn.Return<Journal | undefined, ReadError> {
  const blank = { instructions: "", tools: [], manifest: parent.state.manifest }
  const journal = yield* child.started
    ? openChild(parent, child)
    : createChild(parent, child, blank, { kind: "run.cancelled", data: intent })
  if (journal) yield* cancelTree(journal, intent, isOwnerless)
  return journal
})

/** Cancels a run's open children and records their ends. It gives the ids of those that are missing. */
export const cancelChildren = Effect.fnUntraced(function* (
  parent: Journal,
  intent: Intent,
  isOwnerless: boolean
): Effect.fn.Return<Array<string>, ReadError> {
  const missing: Array<string> = []
  for (const child of openChildren(parent.state)) {
    const journal = yield* cancelChild(parent, child, intent, isOwnerless)
    if (journal === undefined) missing.push(child.runId)
    else if (isFinal(journal.state)) yield* tell(parent, journal, true)
  }
  return missing
})

/**
 * Records the intent, cancels the children, and then ends the run, unless a live owner has a write in flight. Either
 * way no write starts in the tree afterwards. A child has an owner only while its root has, whatever its lease says.
 */
export const cancelTree = Effect.fnUntraced(function* (
  journal: Journal,
  { actorId, reason }: Intent,
  isOwnerless: boolean
): Effect.fn.Return<void, ReadError> {
  const end = (missing?: ReadonlyArray<string>) =>
    appendTo(journal, (view) => cancel(isOwnerless ? { ...view, leaseUntil: 0 } : view, { actorId, reason }, missing))
  yield* end()
  const { state } = journal
  if (isFinal(state) || openChildren(state).length === 0) return
  const isOwned = !isOwnerless && journal.hasLiveOwner
  yield* end(yield* cancelChildren(journal, { actorId, reason }, !isOwned))
})

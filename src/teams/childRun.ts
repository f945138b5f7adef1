import * as Effect from "effect/Effect"
import type { DataOf, Draft } from "../contract/AgentEvent.js"
import { JournalCorrupt } from "../contract/errors.js"
import type { StoreError } from "../contract/StoreError.js"
import { emptyJournal, type Journal, openJournal } from "../harness/journal/Journal.js"
import type { Child } from "./contract.js"
import { lineageOf } from "./plan.js"

type Found = Effect.Effect<Journal | undefined, StoreError | JournalCorrupt>

/** Nothing, if it is not there. */
export const openChild = (parent: Journal, { runId, callId }: Child): Found =>
  openJournal(parent.env, { tenantId: parent.key.tenantId, runId }).pipe(
    Effect.filterOrFail(
      ({ state: { started } }) => started.parent?.runId === parent.key.runId && started.parent.callId === callId,
      () =>
        new JournalCorrupt({
          runId,
          sequence: 0,
          reason: "tampered",
          message: `Run ${runId} is not the child that its id says`
        })
    ),
    Effect.catchTag("RunNotFound", () => Effect.succeed(undefined))
  )

/** A child has its root's requester and labels, and no session. */
export const requestFor = ({ state }: Journal, { runId, task, budget }: Child): DataOf<"run.started">["request"] => {
  const { tenantId, actorId, roles, metadata, vouches } = state.started.request
  return { runId, tenantId, actorId, roles, task, budget, metadata, ...(vouches === false && { vouches }) }
}

/** Stores a child with no owner, unless it is there already. It gives nothing where the id has been deleted. */
export const createChild = Effect.fnUntraced(function* (
  parent: Journal,
  child: Child,
  definition: Pick<DataOf<"run.started">, "instructions" | "tools" | "manifest">,
  ending?: Draft
): Effect.fn.Return<Journal | undefined, StoreError | JournalCorrupt> {
  const { env, state, key, row } = parent
  const request = requestFor(parent, child)
  const rootId = state.started.parent?.rootId ?? key.runId
  const link = { runId: key.runId, callId: child.callId, rootId, agents: lineageOf(state), writes: state.earlierWrites }
  const data = { ...definition, request, agent: child.agent, budget: child.budget, parent: link, queued: {} }
  const journal = yield* emptyJournal(env, request)
  journal.restoredAt = row.restoredAt
  journal.stageOwn([{ kind: "run.started", data }, ...(ending ? [ending] : [])])
  return (yield* journal.append("bystander")) === "appended" ? journal : yield* openChild(parent, child)
})

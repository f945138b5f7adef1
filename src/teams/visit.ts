import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Agent } from "../agent/Agent.js"
import { describeToolError } from "../contract/describe.js"
import { AgentMismatch, OwnershipLost, type ResumeError, ServicesUnavailable } from "../contract/errors.js"
import { logFailure } from "../contract/logFailure.js"
import { specsOf } from "../contract/Tool.js"
import type { Journal } from "../harness/journal/Journal.js"
import { admitProvider, currentProvider } from "../harness/operations/admission.js"
import type { Listener } from "../harness/operations/Listener.js"
import { resumeClaim, takeOver } from "../harness/operations/takeOver.js"
import type { Driver, OwnerError, VisitChild } from "../harness/owner/Driver.js"
import * as Claims from "../plan/claims.js"
import { Provider } from "../provider/Provider.js"
import { cancelChild } from "./cancel.js"
import { createChild, openChild, requestFor } from "./childRun.js"
import type { Child, Finding } from "./contract.js"
import { openChildren } from "./fold.js"
import { tell } from "./relay.js"
import { reportOf } from "./report.js"
import { asChildOf, subagentOf } from "./team.js"

const findingOf = (journal: Journal | undefined): Finding =>
  journal ? reportOf(journal, journal.env.limits) : "missing"

/** Gives `use` the subagent, on its own provider or else its parent's. */
const asSubagent = <A, E, R>(
  parent: Driver<R>,
  { runId, tool: name, agent: expected }: Child,
  use: (agent: Agent<unknown, R>) => Effect.Effect<A, E, R | Provider>
): Effect.Effect<A, E | AgentMismatch | ServicesUnavailable, R> => {
  const tool = parent.agent.tools.get(name)
  const agent = tool && subagentOf(tool)
  if (agent?.name !== expected || tool?.role?.kind !== "subagent")
    return new AgentMismatch({ runId, message: `Agent ${parent.agent.name} no longer has the subagent ${expected}` })
  const work = use(asChildOf(parent.agent, agent))
  if (tool.role.provider === undefined) return Effect.provideService(work, Provider, parent.provider)
  const unavailable = (cause: Cause.Cause<unknown>): Effect.Effect<never, ServicesUnavailable> => {
    const message = `The provider of ${expected} could not be built: ${describeToolError(Cause.squash(cause))}`
    return Effect.zipRight(
      logFailure(`The provider of ${expected} failed`, cause),
      new ServicesUnavailable({ runId, message })
    )
  }
  const own = Layer.catchAllCause(tool.role.provider, (cause) => Layer.effect(Provider, unavailable(cause)))
  return Effect.provideService(Effect.provide(work, own), Provider, parent.provider)
}

/** Nothing has run yet, so a subagent that cannot start is only a call that failed. */
const create = Effect.fnUntraced(function* <R>(
  parent: Driver<R>,
  child: Child
): Effect.fn.Return<Finding, ResumeError, R> {
  const { journal } = parent
  const definition = yield* Effect.either(
    asSubagent(parent, child, (agent) =>
      Effect.flatMap(currentProvider, (provider) => {
        const tools = specsOf(agent.tools)
        const admitted = admitProvider(journal.env, provider, {
          agent,
          request: requestFor(journal, child),
          budget: child.budget
        })
        return Effect.as(admitted, { instructions: agent.instructions, tools, manifest: provider.manifest })
      })
    )
  )
  if (definition._tag === "Right") return findingOf(yield* createChild(journal, child, definition.right))
  const earlier = yield* openChild(journal, child)
  return earlier ? findingOf(earlier) : { refused: definition.left.message }
})

/** It follows its parent to another provider, since nobody can ask that for a child. */
const takeUp = <R>(
  parent: Driver<R>,
  child: Child,
  journal: Journal,
  listener?: Listener
): Effect.Effect<void, ResumeError, R> =>
  asSubagent(parent, child, (agent) => {
    const { actorId } = journal.state.started.request
    return takeOver(agent, journal, { actorId, migrate: true, listener, visitChild }, (claimant, crew) => {
      const { state, events } = journal
      if (state.phase._tag !== "Paused") return Effect.succeed(Claims.recover(claimant(), state, events, true))
      return Effect.zipRight(
        listener ? lookAtChildren(crew) : Effect.void,
        resumeClaim(claimant, crew, state.phase.sequence)
      )
    })
  })

/** Only the root's owner drives a child, so it takes one that is still running by force, while it owns the parent. */
const drive: <R>(parent: Driver<R>, child: Child) => Effect.Effect<Finding, ResumeError, R> = Effect.fnUntraced(
  function* <R>(parent: Driver<R>, child: Child): Effect.fn.Return<Finding, ResumeError, R> {
    const { env, key, row } = parent.journal
    const journal = yield* openChild(parent.journal, child)
    if (journal === undefined) return "missing"
    const isContested = journal.state.phase._tag === "Running" && !journal.state.queued
    if (
      isContested &&
      !(yield* env.store.renewLease(key, row.owner ?? -1, Math.ceil(journal.now() + env.limits.lease)))
    )
      return yield* new OwnershipLost({ runId: key.runId, message: `Run ${key.runId} was taken over by another owner` })
    const driven = yield* Effect.either(takeUp(parent, child, journal))
    if (driven._tag === "Right") return findingOf(journal)
    return yield* driven.left._tag === "OwnershipLost" ? drive(parent, child) : driven.left
  }
)

const close = <R>({ journal }: Driver<R>, child: Child): Effect.Effect<Finding, ResumeError> => {
  const intent = journal.state.cancelRequest ?? { reason: `run ${journal.key.runId} has stopped` }
  return Effect.map(cancelChild(journal, child, intent, true), findingOf)
}

const asOwnerError = ({ runId }: Child, error: ResumeError): OwnerError => {
  switch (error._tag) {
    case "StoreError":
    case "OwnershipLost":
    case "JournalCorrupt":
    case "AgentMismatch":
    case "ServicesUnavailable":
      return error
    default:
      return new AgentMismatch({ runId, message: `The subagent's run ${runId} cannot go on: ${error.message}` })
  }
}

export const visitChild: VisitChild = (parent, child, to) =>
  Effect.mapError({ create, drive, close }[to](parent, child), (error) => asOwnerError(child, error))

const onlyLooks: Listener = { onEvents: () => {}, mayOwn: () => Effect.succeed(false) }

/** Before a paused run is resumed: lets its children reconcile their writes, and catches up with what they have recorded. */
export const lookAtChildren = <R>(parent: Driver<R>): Effect.Effect<void, ResumeError, R> =>
  Effect.forEach(
    openChildren(parent.journal.state).filter(({ pending }) => pending.length > 0),
    Effect.fnUntraced(function* (child) {
      const journal = yield* openChild(parent.journal, child)
      if (journal === undefined) return
      if (journal.state.phase._tag === "Paused") yield* takeUp(parent, child, journal, onlyLooks)
      yield* tell(parent.journal, journal, false)
    }),
    { discard: true }
  )

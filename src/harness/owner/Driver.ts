import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { Agent } from "../../agent/Agent.js"
import { onBehalfOf, servicesFor } from "../../agent/services.js"
import type { AgentMismatch, JournalCorrupt, OwnershipLost, ServicesUnavailable } from "../../contract/errors.js"
import type { Delta } from "../../contract/Message.js"
import type { StoreError } from "../../contract/StoreError.js"
import type { Errand } from "../../plan/types.js"
import type * as Provider from "../../provider/Provider.js"
import type { Child, Finding } from "../../teams/contract.js"
import { teamOf } from "../../teams/team.js"
import { RedactedDeltas } from "../../trust/redactedDeltas.js"
import { redactingLogs } from "../../trust/redaction.js"
import type { Journal } from "../journal/Journal.js"

/** What stops an owner, and leaves the run to be recovered. */
export type OwnerError = StoreError | OwnershipLost | JournalCorrupt | AgentMismatch | ServicesUnavailable

/** What a run is driven with. */
export interface Driver<R> {
  /** The agent that has the run now. */
  readonly agent: Agent<unknown, R>
  readonly provider: Provider.Service
  readonly journal: Journal
  readonly onDelta: ((delta: Delta) => void) | undefined
}

export type VisitChild = <R>(parent: Driver<R>, child: Child, to: Errand) => Effect.Effect<Finding, OwnerError, R>

/** A driver, with all that owning the run needs. */
export interface Crew<R> extends Driver<R> {
  readonly team: ReadonlyMap<string, Agent<unknown, R>>
  /** What the `provide` of an agent that was handed the run gives. */
  readonly services: Context.Context<never> | undefined
  /** Takes the deltas that an output guard has passed. Until then `onDelta` is absent. */
  readonly release: Driver<R>["onDelta"]
  readonly visitChild: VisitChild
}

const redacting = (journal: Journal, onDelta: (delta: Delta) => void): ((delta: Delta) => void) => {
  const { env, onCommitted } = journal
  if (env.redact.length === 0) return onDelta
  const deltas = new RedactedDeltas(env.redact, onDelta)
  journal.onCommitted = (events) => {
    deltas.follow(events)
    onCommitted?.(events)
  }
  return deltas.add
}

/** Builds the services of every agent that the run may be handed to, so that none is found wanting in mid-run. */
export const withCrew = <A, E, R, R2>(
  { agent: root, provider, journal, onDelta: listener }: Driver<R>,
  visitChild: VisitChild,
  use: (crew: Crew<R>) => Effect.Effect<A, E, R2>
): Effect.Effect<A, E | ServicesUnavailable, R | R2> => {
  const { request } = journal.state.started
  const onDelta = listener && redacting(journal, listener)
  const team = teamOf(root)
  const built = new Map<string, Context.Context<never>>()
  const crew: Crew<R> = {
    provider,
    journal,
    team,
    visitChild,
    release: onDelta,
    get agent() {
      return team.get(journal.state.agent) ?? root
    },
    get services() {
      return built.get(journal.state.agent)
    },
    get onDelta() {
      return crew.agent.guards.output?.length ? undefined : onDelta
    }
  }
  const providing = [...team.values()].filter((member) => member !== root && member.provide)
  const within = (work: Effect.Effect<A, E | ServicesUnavailable, R | R2>) =>
    redactingLogs(journal.env.redact, onBehalfOf(root, request, work))
  if (providing.length === 0) return within(use(crew))
  const work = Effect.scopedWith((scope) =>
    Effect.zipRight(
      Effect.forEach(providing, (member) =>
        Effect.map(Layer.buildWithScope(servicesFor(member, request), scope), (services) =>
          built.set(member.name, services)
        )
      ),
      use(crew)
    )
  )
  return within(work)
}

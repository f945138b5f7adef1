import * as Effect from "effect/Effect"
import type { Agent } from "../../agent/Agent.js"
import { AgentMismatch, MigrationRequired, type ResumeError } from "../../contract/errors.js"
import type { ToolResult } from "../../contract/Tool.js"
import { endings } from "../../lifecycle/lateAnswers.js"
import { isFinal } from "../../lifecycle/State.js"
import * as Claims from "../../plan/claims.js"
import type { Provider } from "../../provider/Provider.js"
import { cancelChildren } from "../../teams/cancel.js"
import { openChildren } from "../../teams/fold.js"
import type { Journal } from "../journal/Journal.js"
import { type Crew, type VisitChild, withCrew } from "../owner/Driver.js"
import { own } from "../owner/loop.js"
import { loadHistory } from "../owner/opening.js"
import { reconcile } from "../owner/tools.js"
import { admitProvider, currentProvider } from "./admission.js"
import { type Listener, linkedTo } from "./Listener.js"

export const mismatch = ({ key: { runId } }: Journal, why: string): AgentMismatch =>
  new AgentMismatch({ runId, message: `Run ${runId} ${why}` })

export const checkAgent = (journal: Journal, name: string): Effect.Effect<void, AgentMismatch> => {
  const { agent } = journal.state.started
  return agent === name ? Effect.void : Effect.fail(mismatch(journal, `belongs to agent ${agent}, not ${name}`))
}

interface Options {
  readonly actorId: string
  readonly migrate: boolean | undefined
  readonly listener: Listener | undefined
  readonly visitChild: VisitChild
}

/** Appends what `claim` gives, and drives the run if that took it over. */
export const takeOver = <R, E>(
  agent: Agent<unknown, R>,
  journal: Journal,
  { actorId, migrate, listener, visitChild }: Options,
  claim: (claimant: () => Claims.Claimant, crew: Crew<R>) => Effect.Effect<Claims.Claim, E, R>
): Effect.Effect<void, E | ResumeError, R | Provider> =>
  Effect.gen(function* () {
    const { env, key, identity } = journal
    yield* checkAgent(journal, agent.name)
    const provider = yield* currentProvider
    journal.onCommitted = listener?.onEvents
    const admit = Effect.suspend((): Effect.Effect<void, ResumeError> => {
      const { manifest, started } = journal.state
      const [from, to] = [manifest.provider, provider.manifest.provider]
      if (from === to || migrate || provider.succeeds?.includes(from))
        return admitProvider(env, provider, { ...started, agent }, from !== to)
      return new MigrationRequired({
        from,
        to,
        message: `Run ${key.runId} is on ${from}. Pass migrate: true to move it to ${to}`
      })
    })
    const tryClaim = Effect.fnUntraced(function* (crew: Crew<R>) {
      const claimant = (): Claims.Claimant => {
        const { tools, instructions } = crew.agent
        return { actorId, identity, tools, instructions, limits: env.limits, now: journal.now() }
      }
      for (let closedChildren = false; !isFinal(journal.state); yield* journal.refresh()) {
        if (!crew.team.has(journal.state.agent))
          return yield* mismatch(
            journal,
            `is with agent ${journal.state.agent}, which ${agent.name} no longer hands to`
          )
        const wish = yield* claim(claimant, crew)
        if (
          !closedChildren &&
          wish.drafts.some(({ kind }) => endings.has(kind)) &&
          openChildren(journal.state).length > 0
        ) {
          closedChildren = true
          yield* cancelChildren(journal, { actorId, reason: `run ${key.runId} has stopped` }, true)
          continue
        }
        const isRefused =
          wish.owns && listener?.mayOwn && !(yield* listener.mayOwn({ runId: key.runId, isSuspect: wish.isSuspect }))
        const { drafts, owns } = isRefused ? Claims.withoutOwning(wish) : wish
        if (owns) yield* admit
        journal.stageOwn(drafts)
        if ((yield* owns ? own(crew) : journal.append("bystander")) === "appended") return
      }
    })
    const { started, queued } = journal.state
    const trace = queued ? started.queued?.trace : undefined
    const driver = { agent, provider, journal, onDelta: listener?.onDelta }
    if (!isFinal(journal.state)) yield* linkedTo(trace, withCrew(driver, visitChild, tryClaim))
  })

/** The claim to go on from the pause at `sequence`, once each `reconcile` has been asked. */
export const resumeClaim = <R>(
  claimant: () => Claims.Claimant,
  crew: Crew<R>,
  sequence: number
): Effect.Effect<Claims.Claim, ResumeError, R> =>
  Effect.gen(function* () {
    const { agent, journal, services } = crew
    const { phase, calls } = journal.state
    const reconciled = new Map<string, ToolResult>()
    for (const call of phase._tag === "Paused" && phase.sequence === sequence ? calls : []) {
      if (call.stage._tag !== "Uncertain") continue
      const asking = reconcile(agent, journal, call)
      const found = yield* services ? Effect.provide(asking, services) : asking
      if (found) reconciled.set(call.stage.pendingId, found)
    }
    const claim = Claims.resume(claimant(), journal.state, sequence, reconciled)
    // A history that does not verify would end the run. Found here, it leaves the run waiting, with its approvals.
    if (claim.owns) yield* loadHistory(crew)
    return claim
  })

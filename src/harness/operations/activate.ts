import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Agent } from "../../agent/Agent.js"
import type { DataOf, Draft, RecordedRequest } from "../../contract/AgentEvent.js"
import { tightestBudget } from "../../contract/Budget.js"
import { nameOf } from "../../contract/Capability.js"
import { RecoverRequest, ResumeRequest } from "../../contract/Commands.js"
import { requestParser } from "../../contract/checks.js"
import {
  type AgentMismatch,
  InvalidRequest,
  type ResumeError,
  RunBusy,
  RunConflict,
  SessionBusy,
  type StartError
} from "../../contract/errors.js"
import { canonicalJson, type Json } from "../../contract/Json.js"
import type { AnyCall, RunOutcome } from "../../contract/RunOutcome.js"
import { excessIn, RunRequest } from "../../contract/RunRequest.js"
import { specsOf } from "../../contract/Tool.js"
import { asGiven } from "../../lifecycle/format.js"
import { parseCheckpointId } from "../../lifecycle/ids.js"
import * as Claims from "../../plan/claims.js"
import type { Provider } from "../../provider/Provider.js"
import { lastAgentIn } from "../../teams/handedTo.js"
import { teamOf } from "../../teams/team.js"
import { lookAtChildren, visitChild } from "../../teams/visit.js"
import { redactRequest } from "../../trust/redaction.js"
import type { Environment } from "../Environment.js"
import { checkpointNotFound, emptyJournal, type Journal, openJournal } from "../journal/Journal.js"
import { type Crew, withCrew } from "../owner/Driver.js"
import { own } from "../owner/loop.js"
import { admitProvider, currentProvider } from "./admission.js"
import type { Listener } from "./Listener.js"
import { checkReplaces } from "./replacing.js"
import { mismatch, resumeClaim, takeOver } from "./takeOver.js"

export type Activate<Request, E> = <Output, R, Call extends AnyCall>(
  env: Environment,
  agent: Agent<Output, R, Call>,
  request: Request,
  listener?: Listener
) => Effect.Effect<RunOutcome<Output, Call>, E, R | Provider>

const validateRunRequest = requestParser(RunRequest)
const parseRunRequest: typeof validateRunRequest = (given) => {
  const message = given && excessIn(given)
  return message ? new InvalidRequest({ message }) : validateRunRequest(given)
}
const parseResumeRequest = requestParser(ResumeRequest)
const parseRecoverRequest = requestParser(RecoverRequest)
export const busy = ({ key: { runId } }: Journal): RunBusy =>
  new RunBusy({ runId, message: `Run ${runId} is running. If its owner is gone, recover it once its lease has lapsed` })

/** A subagent's run goes on only as a part of its root. */
export const demandRoot = ({ key, state: { started } }: Journal): Effect.Effect<void, InvalidRequest> =>
  started.parent
    ? new InvalidRequest({ message: `Run ${key.runId} is a subagent's. Go on with run ${started.parent.rootId}` })
    : Effect.void

const typedOutcome = <Output, R, Call extends AnyCall>(
  agent: Agent<Output, R, Call>,
  journal: Journal
): Effect.Effect<RunOutcome<Output, Call>, RunBusy | AgentMismatch> => {
  // A pending input has been checked by its tool.
  const outcome = journal.outcome as RunOutcome<Json, Call> | undefined
  if (outcome === undefined) return Effect.fail(busy(journal))
  if (outcome.status !== "succeeded") return Effect.succeed(outcome)
  return Effect.mapBoth(agent.output.decode(outcome.output), {
    onFailure: (fault) => mismatch(journal, `has an output that the agent's schema no longer takes: ${fault}`),
    onSuccess: (output) => ({ ...outcome, output })
  })
}

const tooLarge = (what: string, limit: number): InvalidRequest =>
  new InvalidRequest({ message: `The ${what} is larger than the limit of ${limit} bytes` })

/** A run that does not exist yet. */
interface Beginning {
  readonly request: RecordedRequest
  readonly continues?: DataOf<"run.started">["continues"]
  /** The agent that had the run before. Without it, that of the session's last turn goes on. */
  readonly lastAgent?: string
  readonly restoredAt?: number | null
  /** They share the append of its start. */
  readonly drafts?: ReadonlyArray<Draft>
  /** Whether a run that already has its id is this one. */
  readonly isSame: (recorded: DataOf<"run.started">) => boolean
}

/** The outcome of the run that this start repeats. If there is none, the start is refused. */
const repeat = Effect.fnUntraced(function* <Output, R, Call extends AnyCall>(
  env: Environment,
  agent: Agent<Output, R, Call>,
  { request, isSame }: Beginning,
  refusal: StartError,
  listener: Listener | undefined
) {
  const { runId } = request
  const earlier = yield* Effect.catchTag(openJournal(env, request), "RunNotFound", () => Effect.fail(refusal))
  if (earlier.state.started.agent !== agent.name || !isSame(earlier.state.started)) {
    return yield* new RunConflict({ runId, message: `Run ${runId} was started with another request or agent` })
  }
  return yield* Effect.tap(typedOutcome(agent, earlier), () => listener?.onEvents(earlier.events))
})

/** Records a run and drives it. If it is there already, this gives its outcome and runs nothing. */
export const begin: Activate<Beginning, StartError> = Effect.fnUntraced(function* <Output, R, Call extends AnyCall>(
  env: Environment,
  agent: Agent<Output, R, Call>,
  beginning: Beginning,
  listener?: Listener
) {
  const { request, continues, drafts = [] } = beginning
  const { runId, sessionId = "" } = request
  const { limits } = env
  const repeatOr = (refusal: StartError) => repeat(env, agent, beginning, refusal, listener)
  // A request can only tighten the budget, so the default cap counts as the agent's.
  const budget = tightestBudget({ maxSteps: limits.defaultMaxSteps, ...tightestBudget(agent.budget) }, request.budget)
  const provider = yield* currentProvider
  const admission = admitProvider(env, provider, { agent, request, budget }, continues !== undefined)
  const isReplacing = request.replaces !== undefined && continues === undefined
  const admitted = yield* Effect.either<void, StartError, never>(
    isReplacing ? Effect.zipRight(admission, checkReplaces(env, request)) : admission
  )
  // A repeat needs nothing of the provider, so its caller must not be told that the run was refused.
  if (Either.isLeft(admitted)) return yield* repeatOr(admitted.left)

  const queued = listener?.mayOwn && !(yield* listener.mayOwn({ runId })) ? { trace: listener.trace } : undefined
  const journal = yield* emptyJournal(env, request)
  journal.onCommitted = listener?.onEvents
  journal.restoredAt = beginning.restoredAt ?? null
  const lastAgent =
    agent.handoffs.length > 0 ? (beginning.lastAgent ?? (yield* lastAgentIn(env, agent, request))) : undefined
  const first = (lastAgent && teamOf(agent).get(lastAgent)) || agent
  const data = {
    request,
    budget,
    agent: agent.name,
    handedTo: first === agent ? undefined : first.name,
    instructions: first.instructions,
    tools: specsOf(first.tools),
    manifest: provider.manifest,
    continues,
    queued
  }
  if (journal.stage({ kind: "run.started", data }, limits.maxEventBytes)) {
    return yield* repeatOr(tooLarge(continues ? "conversation" : "request", limits.maxEventBytes))
  }
  journal.stageOwn(drafts)

  const driver = { agent, provider, journal, onDelta: listener?.onDelta }
  const { mayOwn } = listener ?? {}
  // Building the agent's services may take longer than the leave to own the run lasts.
  const claim = (crew: Crew<R>) =>
    mayOwn
      ? Effect.flatMap(mayOwn({ runId }), (may) => (may ? own(crew) : Effect.succeed("too_late" as const)))
      : own(crew)
  const result = yield* queued
    ? journal.append("bystander")
    : Effect.catchTag(withCrew(driver, visitChild, claim), "ServicesUnavailable", (error) =>
        journal.committedLength === 0 ? Effect.succeed(error) : error
      )
  switch (result) {
    case "appended":
      return yield* typedOutcome(agent, journal)
    case "too_late":
      return yield* begin(env, agent, beginning, listener && { ...listener, mayOwn: () => Effect.succeed(false) })
    case "deleted":
      return yield* new RunConflict({ runId, message: `Run ${runId} was deleted, and its id cannot be used again` })
    case "session_busy":
      return yield* repeatOr(
        new SessionBusy({ sessionId, message: `Session ${sessionId} has a run that is running or paused` })
      )
    default:
      return yield* repeatOr(typeof result === "string" ? busy(journal) : result)
  }
})

export const start: Activate<RunRequest, StartError> = (env, agent, given, listener) =>
  Effect.flatMap(parseRunRequest(given), (parsed) => {
    const { maxTaskBytes } = env.limits
    if (Buffer.byteLength(parsed.task) > maxTaskBytes) return tooLarge("task", maxTaskBytes)
    if (Buffer.byteLength([parsed.constraints].flat().join("")) > maxTaskBytes)
      return tooLarge("text of the constraints", maxTaskBytes)
    const request = {
      ...redactRequest(env.redact, parsed),
      budget: parsed.budget && tightestBudget(parsed.budget),
      requires: parsed.requires?.map(nameOf)
    }
    const isSame: Beginning["isSame"] = (recorded) =>
      canonicalJson(asGiven(recorded.request)) === canonicalJson(asGiven(request))
    return begin(env, agent, { request, isSame }, listener)
  })

export const resume: Activate<ResumeRequest, ResumeError> = Effect.fnUntraced(function* (env, agent, given, listener) {
  const { tenantId, actorId, checkpointId, migrate } = yield* parseResumeRequest(given)
  const place = parseCheckpointId(tenantId, checkpointId)
  if (place === undefined) return yield* checkpointNotFound()
  const journal = yield* Effect.catchTag(openJournal(env, place.key), "RunNotFound", checkpointNotFound)
  if (journal.events[place.sequence]?.kind !== "run.paused") return yield* checkpointNotFound()

  yield* demandRoot(journal)
  const known = journal.events.length
  yield* takeOver(agent, journal, { actorId, migrate, listener, visitChild }, (claimant, crew) => {
    const looked = journal.state.phase._tag === "Paused" ? lookAtChildren(crew) : Effect.void
    return Effect.zipRight(looked, resumeClaim(claimant, crew, place.sequence))
  })
  const outcome = yield* typedOutcome(agent, journal)
  // Where this call had nothing to do, a listener is shown what has happened since the checkpoint.
  if (journal.events.length === known) listener?.onEvents(journal.events.slice(place.sequence))
  return outcome
})

export const recover: Activate<RecoverRequest, ResumeError> = Effect.fnUntraced(
  function* (env, agent, given, listener) {
    const { actorId, force = false, migrate, ...key } = yield* parseRecoverRequest(given)
    const journal = yield* openJournal(env, key)
    yield* demandRoot(journal)
    yield* takeOver(agent, journal, { actorId, migrate, listener, visitChild }, (claimant) => {
      if (!force && journal.hasLiveOwner) return Effect.fail(busy(journal))
      return Effect.succeed(Claims.recover(claimant(), journal.state, journal.events, force))
    })
    return yield* typedOutcome(agent, journal)
  }
)

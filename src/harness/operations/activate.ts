import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import * as Tracer from "effect/Tracer"
import type { Agent } from "../../agent/Agent.js"
import { onBehalfOf } from "../../agent/services.js"
import type { AgentEvent, DataOf, Draft, RecordedRequest, Trace } from "../../contract/AgentEvent.js"
import { tightestBudget } from "../../contract/Budget.js"
import { CapabilityManifest, nameOf } from "../../contract/Capability.js"
import { RecoverRequest, ResumeRequest } from "../../contract/Commands.js"
import { requestParser } from "../../contract/checks.js"
import { describeParseError } from "../../contract/describe.js"
import {
  AgentMismatch,
  InvalidRequest,
  MigrationRequired,
  type ResumeError,
  RunBusy,
  RunConflict,
  RunNotFound,
  SessionBusy,
  type StartError
} from "../../contract/errors.js"
import { canonicalJson, type Json } from "../../contract/Json.js"
import type { Delta } from "../../contract/Message.js"
import type { AnyCall, RunOutcome } from "../../contract/RunOutcome.js"
import { excessIn, RunRequest } from "../../contract/RunRequest.js"
import type { ToolResult } from "../../contract/Tool.js"
import { asGiven } from "../../lifecycle/format.js"
import { parseCheckpointId } from "../../lifecycle/ids.js"
import { isFinal } from "../../lifecycle/State.js"
import * as Claims from "../../plan/claims.js"
import { hasLiveOwner } from "../../plan/commands.js"
import { Provider } from "../../provider/Provider.js"
import type { Environment } from "../Environment.js"
import { emptyJournal, type Journal, openJournal } from "../journal/Journal.js"
import type { Driver } from "../owner/Driver.js"
import { own } from "../owner/loop.js"
import { loadHistory } from "../owner/opening.js"
import { reconcile } from "../owner/tools.js"
import { admitProvider } from "./admission.js"

/** Told of a run's events once they are durable, and of its deltas. Neither may block. */
export interface Listener {
  readonly onEvents: (events: ReadonlyArray<AgentEvent>) => void
  readonly onDelta?: (delta: Delta) => void
  /** Asked before this process takes the run, perhaps twice. On a no, a new run is queued, and any other is left as it is. */
  readonly mayOwn?: (run: {
    readonly runId: string
    readonly isSuspect?: boolean | undefined
  }) => Effect.Effect<boolean>
  /** Recorded with a run that is queued, since another process may be the one to run it. */
  readonly trace?: Trace | undefined
}

export const linkedTo = <A, E, R>(trace: Trace | undefined, work: Effect.Effect<A, E, R>): Effect.Effect<A, E, R> =>
  trace === undefined ? work : Effect.linkSpans(work, Tracer.externalSpan(trace))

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
const validateManifest = Schema.validateEither(CapabilityManifest)

const validManifests = new WeakSet<CapabilityManifest>()

// A manifest is stored, so a wrong one would make the journal unreadable.
export const currentProvider = Effect.flatMap(Provider, (provider) => {
  const { manifest } = provider
  const checked = validManifests.has(manifest) ? Either.right(manifest) : validateManifest(manifest)
  if (Either.isLeft(checked)) {
    return new InvalidRequest({ message: `The provider's manifest is not valid: ${describeParseError(checked.left)}` })
  }
  validManifests.add(manifest)
  return Effect.succeed(provider)
})

export const busy = ({ key: { runId } }: Journal): RunBusy =>
  new RunBusy({ runId, message: `Run ${runId} is running. If its owner is gone, recover it once its lease has lapsed` })

const mismatch = ({ key: { runId } }: Journal, why: string): AgentMismatch =>
  new AgentMismatch({ runId, message: `Run ${runId} ${why}` })

export const checkAgent = (journal: Journal, name: string): Effect.Effect<void, AgentMismatch> => {
  const { agent } = journal.state.started
  return agent === name ? Effect.void : Effect.fail(mismatch(journal, `belongs to agent ${agent}, not ${name}`))
}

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
  /** They share the append of its start. */
  readonly drafts?: ReadonlyArray<Draft>
  /** Whether a run that already has its id is this one. */
  readonly isSame: (recorded: DataOf<"run.started">) => boolean
}

/** Records a run and drives it. If it is there already, this gives its outcome and runs nothing. */
export const begin: Activate<Beginning, StartError> = Effect.fnUntraced(function* (env, agent, beginning, listener) {
  const { request, continues, drafts = [], isSame } = beginning
  const { runId, sessionId = "" } = request
  const { limits } = env
  const repeatOr = Effect.fnUntraced(function* (refusal: StartError) {
    const earlier = yield* Effect.catchTag(openJournal(env, request), "RunNotFound", () => Effect.fail(refusal))
    if (earlier.state.started.agent !== agent.name || !isSame(earlier.state.started)) {
      return yield* new RunConflict({ runId, message: `Run ${runId} was started with another request or agent` })
    }
    return yield* Effect.tap(typedOutcome(agent, earlier), () => listener?.onEvents(earlier.events))
  })
  // A request can only tighten the budget, so the default cap counts as the agent's.
  const budget = tightestBudget({ maxSteps: limits.defaultMaxSteps, ...tightestBudget(agent.budget) }, request.budget)
  const provider = yield* currentProvider
  const admitted = yield* Effect.either(
    admitProvider(env, provider, { agent, request, budget }, continues !== undefined)
  )
  // A repeat needs nothing of the provider, so its caller must not be told that the run was refused.
  if (Either.isLeft(admitted)) return yield* repeatOr(admitted.left)

  const queued = listener?.mayOwn && !(yield* listener.mayOwn({ runId })) ? { trace: listener.trace } : undefined
  const journal = yield* emptyJournal(env, request)
  journal.onCommitted = listener?.onEvents
  const tools = Array.from(agent.tools.values(), (tool) => tool.spec)
  const { name, instructions } = agent
  const data = { request, budget, agent: name, instructions, tools, manifest: provider.manifest, continues, queued }
  if (journal.stage({ kind: "run.started", data }, limits.maxEventBytes)) {
    return yield* repeatOr(tooLarge(continues ? "conversation" : "request", limits.maxEventBytes))
  }
  journal.stageOwn(drafts)

  const driver = { agent, provider, journal, onDelta: listener?.onDelta }
  const { mayOwn } = listener ?? {}
  // Building the agent's services may take longer than the leave to own the run lasts.
  const claim = mayOwn
    ? Effect.flatMap(mayOwn({ runId }), (may) => (may ? own(driver) : Effect.succeed("too_late" as const)))
    : own(driver)
  const result = yield* queued
    ? journal.append("bystander")
    : Effect.catchTag(onBehalfOf(agent, request, claim), "ServicesUnavailable", Effect.succeed)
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
      ...parsed,
      budget: parsed.budget && tightestBudget(parsed.budget),
      requires: parsed.requires?.map(nameOf)
    }
    const isSame: Beginning["isSame"] = (recorded) =>
      canonicalJson(asGiven(recorded.request)) === canonicalJson(asGiven(request))
    return begin(env, agent, { request, isSame }, listener)
  })

/** Appends what `claim` gives, drives the run if that took it over, and gives the outcome either way. */
const takeOver = <Output, R, Call extends AnyCall, E>(
  agent: Agent<Output, R, Call>,
  journal: Journal,
  options: { readonly actorId: string; readonly migrate: boolean | undefined; readonly listener: Listener | undefined },
  claim: (claimant: () => Claims.Claimant, driver: Driver<R>) => Effect.Effect<Claims.Claim, E, R>
): Effect.Effect<RunOutcome<Output, Call>, E | ResumeError, R | Provider> =>
  Effect.gen(function* () {
    const { actorId, migrate, listener } = options
    const { env, key, identity } = journal
    const { tools, instructions } = agent
    yield* checkAgent(journal, agent.name)
    const provider = yield* currentProvider
    const driver = { agent, provider, journal, onDelta: listener?.onDelta }
    const claimant = () => ({ actorId, identity, tools, instructions, limits: env.limits, now: journal.now() })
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
    const tryClaim: Effect.Effect<void, E | ResumeError, R> = Effect.gen(function* () {
      const wish = yield* claim(claimant, driver)
      const isRefused =
        wish.owns && listener?.mayOwn && !(yield* listener.mayOwn({ runId: key.runId, isSuspect: wish.isSuspect }))
      const { drafts, owns } = isRefused ? Claims.withoutOwning(wish) : wish
      if (owns) yield* admit
      journal.stageOwn(drafts)
      const result = yield* owns ? own(driver) : journal.append("bystander")
      if (result !== "appended") yield* Effect.zipRight(journal.refresh(), tryClaim)
    })
    const { started, queued } = journal.state
    const trace = queued ? started.queued?.trace : undefined
    if (!isFinal(journal.state)) yield* linkedTo(trace, onBehalfOf(agent, started.request, tryClaim))
    return yield* typedOutcome(agent, journal)
  })

export const resume: Activate<ResumeRequest, ResumeError> = Effect.fnUntraced(function* (env, agent, given, listener) {
  const { tenantId, actorId, checkpointId, migrate } = yield* parseResumeRequest(given)
  const unknown = () => new RunNotFound({ message: "There is no such checkpoint" })
  const place = parseCheckpointId(tenantId, checkpointId)
  if (place === undefined) return yield* unknown()
  const journal = yield* Effect.catchTag(openJournal(env, place.key), "RunNotFound", unknown)
  if (journal.events[place.sequence]?.kind !== "run.paused") return yield* unknown()

  const known = journal.events.length
  const outcome = yield* takeOver(agent, journal, { actorId, migrate, listener }, (claimant, driver) =>
    Effect.gen(function* () {
      const { phase, calls } = journal.state
      const reconciled = new Map<string, ToolResult>()
      for (const call of phase._tag === "Paused" && phase.sequence === place.sequence ? calls : []) {
        const found = call.stage._tag === "Uncertain" && (yield* reconcile(agent, journal, call))
        if (found) reconciled.set(call.stage.pendingId, found)
      }
      const claim = Claims.resume(claimant(), journal.state, place.sequence, reconciled)
      // A history that does not verify would end the run. Found here, it leaves the run waiting, with its approvals.
      if (claim.owns) yield* loadHistory(driver)
      return claim
    })
  )
  // Where this call had nothing to do, a listener is shown what has happened since the checkpoint.
  if (journal.events.length === known) listener?.onEvents(journal.events.slice(place.sequence))
  return outcome
})

export const recover: Activate<RecoverRequest, ResumeError> = Effect.fnUntraced(
  function* (env, agent, given, listener) {
    const { actorId, force = false, migrate, ...key } = yield* parseRecoverRequest(given)
    const journal = yield* openJournal(env, key)
    return yield* takeOver(agent, journal, { actorId, migrate, listener }, (claimant) => {
      const { state, events, row } = journal
      if (!force && !state.queued && hasLiveOwner({ state, leaseUntil: row.dueAt ?? 0, now: journal.now() }))
        return Effect.fail(busy(journal))
      return Effect.succeed(Claims.recover(claimant(), state, events, force))
    })
  }
)

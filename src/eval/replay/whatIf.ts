import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Predicate from "effect/Predicate"
import * as Stream from "effect/Stream"
import type { Agent } from "../../agent/Agent.js"
import type { Checked } from "../../agent/definition.js"
import { judge } from "../../agent/judge.js"
import { onBehalfOf, requesterOf } from "../../agent/services.js"
import type { DataOf } from "../../contract/AgentEvent.js"
import { tightestBudget } from "../../contract/Budget.js"
import { describeError } from "../../contract/describe.js"
import { InvalidRequest, type ServicesUnavailable } from "../../contract/errors.js"
import { canonicalJson } from "../../contract/Json.js"
import { type Limits, type ResolvedLimits, resolveLimits } from "../../harness/settings.js"
import { type Call, initial, inputOf, type State } from "../../lifecycle/State.js"
import { transition } from "../../lifecycle/transition.js"
import { afterEarlierRuns } from "../../plan/successor.js"
import { budgetChange, type Step } from "./budgetChange.js"
import type { Change, Impact, Ruled } from "./Change.js"
import { listOf, type Recording, type Recordings, startOf } from "./Recording.js"

const checked = <A>(work: () => A): Effect.Effect<A, InvalidRequest> =>
  Effect.try({ try: work, catch: (error) => new InvalidRequest({ message: describeError(error) }) })

/** Every event after the first. Throws on a journal that the state machine does not allow. */
const stepsOf = (recording: Recording): Array<Step> => {
  const steps: Array<Step> = []
  let before: State | undefined
  for (const event of recording) {
    const after = Either.getOrThrowWith(transition(before ?? initial(event.runId), event), (violation) => violation)
    if (before) steps.push({ event, before, after })
    before = after
  }
  return steps
}

const recordedRuling = (recording: Recording, { callId, verdict, reason }: DataOf<"policy.decided">): Ruled => {
  if (verdict !== "ask") return { verdict, reason }
  const asks = recording.filter((event) => event.kind === "approval.requested")
  const { roles, allowSelfApproval } = asks.find(({ data }) => data.callId === callId)?.data.terms ?? {}
  return { verdict, reason, roles, allowSelfApproval }
}

const newRuling = <R>(agent: Agent<unknown, R>, call: Call, state: State, limits: ResolvedLimits) => {
  const json = inputOf(call)
  const input: Effect.Effect<Checked<unknown>, string> = call.native
    ? Effect.succeed({ value: structuredClone(json), json })
    : (agent.tools.get(call.tool)?.check(json) ?? Effect.fail(`there is no tool named ${call.tool}`))
  const rule = (call.native ? agent.nativePolicy : agent.policy).get(call.tool)
  const effect = (call.native ? call.effect : agent.tools.get(call.tool)?.spec.effect) ?? "write"
  const facts = { ...requesterOf(state.started.request), tool: call.tool, effect, usage: state.usage }
  return Effect.flatMap(input, ({ value, json }) =>
    Effect.map(judge(rule, { ...facts, input: value }, limits.ruleTimeout), (said) =>
      afterEarlierRuns(state, call, json, said)
    )
  ).pipe(
    Effect.match({
      onFailure: (reason): Ruled => ({ verdict: "invalid", reason }),
      onSuccess: ({ verdict, reason, roles, allowSelfApproval = false }): Ruled =>
        verdict === "ask" ? { verdict, reason, roles, allowSelfApproval } : { verdict, reason }
    })
  )
}

/** A reworded reason is no change. Who may approve is one. */
const gist = ({ verdict, roles, allowSelfApproval }: Ruled): string =>
  canonicalJson({ verdict, roles: roles?.toSorted(), allowSelfApproval })

const changesIn = Effect.fnUntraced(function* <R>(
  agent: Agent<unknown, R>,
  recording: Recording,
  limits: ResolvedLimits
) {
  const { request, budget: recordedBudget } = startOf(recording)
  const { tenantId, runId } = request
  const steps = yield* checked(() => stepsOf(recording))
  const started = new Set(recording.flatMap(({ kind, data }) => (kind === "tool.started" ? [data.callId] : [])))
  const judged = new Set<string>()
  const changes: Array<Change> = []
  for (const { event, before: state } of steps) {
    if (event.kind !== "policy.decided") continue
    const { callId, tool } = event.data
    const call = state.calls.find((each) => each.callId === callId)
    // Policy speaks again after an approval. Its first word is the one that set the call's course.
    if (call === undefined || judged.has(callId)) continue
    judged.add(callId)
    const before = recordedRuling(recording, event.data)
    const after = yield* newRuling(agent, call, state, limits)
    if (gist(before) === gist(after)) continue
    const place = { tenantId, runId, sequence: event.sequence }
    changes.push({ kind: "policy", ...place, callId, tool, input: call.input, ran: started.has(callId), before, after })
  }
  const budget = tightestBudget({ maxSteps: limits.defaultMaxSteps, ...tightestBudget(agent.budget) }, request.budget)
  const stop = budgetChange(steps, recordedBudget, budget)
  if (stop) changes.push({ kind: "budget", tenantId, runId, ...stop })
  return { calls: judged.size, changes: changes.sort((a, b) => a.sequence - b.sequence) }
})

/**
 * Judges stored runs by an agent's present policy and budget, and lists the decisions that would change. It calls the
 * rules, with each requester's services, and no model or tool. Give `limits` if the harness has its own.
 */
export const whatIf = <R, E = never, R2 = never>(
  agent: Agent<unknown, R>,
  recordings: Recordings | Stream.Stream<Recording, E, R2>,
  options: { readonly limits?: Limits | undefined } = {}
): Effect.Effect<Impact, E | InvalidRequest | ServicesUnavailable, R | R2> =>
  Effect.gen(function* () {
    const limits = yield* checked(() => resolveLimits(options.limits))
    const runs = Predicate.hasProperty(recordings, Stream.StreamTypeId)
      ? recordings
      : Stream.fromIterable(recordings.length === 0 ? [] : listOf(recordings))
    const impact = { runs: 0, calls: 0, otherRuns: 0, changes: [] as Change[] }
    yield* Stream.runForEach(runs, (recording) =>
      Effect.gen(function* () {
        const { agent: name, request } = yield* checked(() => startOf(recording))
        if (name !== agent.name) return void impact.otherRuns++
        const { calls, changes } = yield* onBehalfOf(agent, request, changesIn(agent, recording, limits))
        impact.runs++
        impact.calls += calls
        impact.changes.push(...changes)
      })
    )
    return impact
  })

import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { Agent } from "../../agent/Agent.js"
import type { Checked } from "../../agent/definition.js"
import { judge } from "../../agent/judge.js"
import { onBehalfOf, requesterOf } from "../../agent/services.js"
import { tightestBudget } from "../../contract/Budget.js"
import type { ServicesUnavailable } from "../../contract/errors.js"
import type { ResolvedLimits } from "../../harness/settings.js"
import { callsIn } from "../../lifecycle/auditedCalls.js"
import { type Call, initial, inputOf, type State } from "../../lifecycle/State.js"
import { transition } from "../../lifecycle/transition.js"
import type { Verdict, Wish } from "../../plan/types.js"
import { afterEarlierRuns } from "../../plan/verdicts.js"
import { wishesOf } from "../../quotas/wishes.js"
import { Inquiry } from "../../trust/Inquiry.js"
import type { Provenance } from "../../trust/Provenance.js"
import { budgetChange, type Step } from "./budgetChange.js"
import type { Change, Ruled } from "./Change.js"
import { type Recording, startOf } from "./Recording.js"

/** A stored call under today's rule. Quotas have yet to speak, since they need the calls of all runs in order. */
export interface Judged extends Omit<Extract<Change, { readonly kind: "policy" }>, "kind"> {
  readonly at: number
  readonly wishes: ReadonlyArray<Omit<Wish, "used">>
  /** Where it ran with an approver's edit: what that input would take. */
  readonly editedWishes?: Judged["wishes"] | undefined
  /** What its approvers were asked to allow, such as `quota:<name>`. */
  readonly covers: ReadonlyArray<string>
  /** Whether it took effect, or may have. */
  readonly counts: boolean
  /** Whether the rule asked about a value that nothing vouched for. */
  readonly metUntrusted: boolean
}

/** Every event after the first. Throws on a journal that the state machine does not allow. */
export const stepsOf = (recording: Recording): Array<Step> => {
  const steps: Array<Step> = []
  let before: State | undefined
  for (const event of recording) {
    const after = Either.getOrThrowWith(transition(before ?? initial(event.runId), event), (violation) => violation)
    if (before) steps.push({ event, before, after })
    before = after
  }
  return steps
}

export const ruledBy = ({
  verdict,
  reason,
  roles,
  allowSelfApproval = false,
  approvers = 1
}: Omit<Verdict, "rule">): Ruled =>
  verdict === "ask"
    ? { verdict, reason, roles, allowSelfApproval, ...(approvers > 1 && { approvers }) }
    : { verdict, reason }

interface Bench<R> {
  readonly limits: ResolvedLimits
  /** Today's agents, by name. */
  readonly team: ReadonlyMap<string, Agent<unknown, R>>
  /** What the model had read before the event at this place. */
  readonly provenanceAt: (sequence: number) => Provenance
}

type Ruling = Pick<Judged, "after" | "wishes" | "metUntrusted">

const invalid = (reason: string): Effect.Effect<Ruling> =>
  Effect.succeed({ after: { verdict: "invalid", reason }, wishes: [], metUntrusted: false })

const judgeCall = Effect.fnUntraced(function* <R>(
  { limits, provenanceAt }: Bench<R>,
  agent: Agent<unknown, R>,
  state: State,
  call: Call,
  at: number
): Effect.fn.Return<Ruling, string, R> {
  const { tool, native } = call
  const given = inputOf(call)
  const { value: input, json }: Checked<unknown> = native
    ? { value: structuredClone(given), json: given }
    : yield* agent.tools.get(tool)?.check(given) ?? Effect.fail(`there is no tool named ${tool}`)
  const effect = (native ? call.effect : agent.tools.get(tool)?.spec.effect) ?? "write"
  const facts = { ...requesterOf(state.started.request), tool, effect, input, usage: state.usage }
  const inquiry = new Inquiry({ tool, input: json, tools: agent.tools, provenance: () => provenanceAt(state.length) })
  const rule = (native ? agent.nativePolicy : agent.policy).get(tool)
  const said = afterEarlierRuns(
    state,
    call,
    json,
    yield* judge(rule, { ...facts, origins: inquiry.origins }, limits.ruleTimeout)
  )
  const quota = native || call.attempts > 0 || said.verdict === "deny" ? undefined : agent.quotas.get(tool)
  const wishes = yield* Effect.either(quota ? wishesOf(quota, facts, limits.ruleTimeout, () => at) : Effect.succeed([]))
  return {
    after: ruledBy(Either.isLeft(wishes) ? wishes.left : said),
    wishes: Either.getOrElse(wishes, () => []),
    metUntrusted: inquiry.untrusted.length > 0
  }
})

/** Each call, by the rule of the agent that had the run then. */
export const judgeCalls = Effect.fnUntraced(function* <R>(
  bench: Bench<R>,
  first: Agent<unknown, R>,
  recording: Recording,
  steps: ReadonlyArray<Step>
): Effect.fn.Return<Array<Judged>, ServicesUnavailable, R> {
  const { request } = startOf(recording)
  const audited = new Map(callsIn(recording).map((call) => [call.callId, call]))
  const allAsks = recording.flatMap(({ kind, data }) => (kind === "approval.requested" ? data : []))
  const judged = new Map<string, Judged>()
  for (const { event, before: state } of steps) {
    if (event.kind !== "policy.decided") continue
    const { callId, tool, verdict, reason } = event.data
    const call = state.calls.find((each) => each.callId === callId)
    // Policy speaks again after an approval. Its first word is the one that set the call's course.
    if (call === undefined || judged.has(callId)) continue
    const { attempts: [startedAt] = [], result, proposed, input } = audited.get(callId) ?? {}
    const at = Date.parse(startedAt ?? event.occurredAt)
    const agent = bench.team.get(state.agent)
    const rulingOn = (call: Call): Effect.Effect<Ruling, ServicesUnavailable, R> => {
      if (agent === undefined) return invalid(`there is no agent named ${state.agent}`)
      const ruling = Effect.catchAll(judgeCall(bench, agent, state, call, at), invalid)
      return agent === first ? ruling : onBehalfOf(agent, request, ruling)
    }
    const ran = startedAt !== undefined
    const asks = allAsks.filter((ask) => ask.callId === callId)
    judged.set(callId, {
      tenantId: request.tenantId,
      runId: request.runId,
      sequence: event.sequence,
      callId,
      tool,
      input: call.input,
      ran,
      at,
      counts: ran && result?.status !== "failed" && result?.status !== "denied",
      before: ruledBy({ ...asks[0]?.terms, verdict, reason }),
      covers: asks.flatMap(({ covers = [] }) => covers),
      ...(yield* rulingOn(call)),
      editedWishes:
        ran && proposed !== undefined ? (yield* rulingOn({ ...call, normalInput: input })).wishes : undefined
    })
  }
  return [...judged.values()]
})

export const judgeBudget = <R>(
  limits: ResolvedLimits,
  agent: Agent<unknown, R>,
  recording: Recording,
  steps: ReadonlyArray<Step>
): Array<Change> => {
  const { request, budget: recorded } = startOf(recording)
  const budget = tightestBudget({ maxSteps: limits.defaultMaxSteps, ...tightestBudget(agent.budget) }, request.budget)
  const stop = budgetChange(steps, recorded, budget)
  return stop ? [{ kind: "budget", tenantId: request.tenantId, runId: request.runId, ...stop }] : []
}

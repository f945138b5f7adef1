import type { Json } from "../contract/Json.js"
import type { PolicyDecision } from "../contract/Tool.js"
import type { Call, State } from "../lifecycle/State.js"
import { quotaVerdicts } from "../quotas/plan.js"
import { effectOf, roleOf } from "./drafts.js"
import { writeDigest } from "./successor.js"
import type { Ruling, Setup, Verdict } from "./types.js"

interface Weighed extends PolicyDecision {
  /** The asks, all of which have to be met. */
  readonly demands: ReadonlyArray<Verdict>
}

const askedAgain = ({ inheritedTerms }: Call, said: Verdict, runId: string): Verdict => {
  if (said.verdict === "ask" || inheritedTerms === undefined) return said
  const { expiresAt: _, ...terms } = inheritedTerms
  const reason = `it needed approval in run ${runId}, which this one continues`
  return { verdict: "ask", rule: said.rule, reason, ...terms }
}

/** Policy cannot allow a call that was waiting on a person in the run before, nor a write that a run which broke off has made. */
export const afterEarlierRuns = (
  { started: { continues }, earlierWrites }: State,
  call: Call,
  json: Json,
  ruled: Verdict
): Verdict => {
  if (ruled.verdict === "deny") return ruled
  const said = continues ? askedAgain(call, ruled, continues.runId) : ruled
  const isRepeat =
    earlierWrites.length > 0 &&
    call.attempts === 0 &&
    [call.input, json].some((form) => earlierWrites.includes(writeDigest(call.tool, form)))
  if (!isRepeat) return said
  const where = continues ? `run ${continues.runId}, which this one continues` : "a run that did not finish"
  const reason = `${call.tool} has been called with this input before, in ${where}`
  const reasons = said.verdict === "ask" ? `${said.reason}; ${reason}` : reason
  return { ...said, verdict: "ask", reason: reasons, cover: "repeat" }
}

/** A restored store has forgotten what happened since its backup, and which approvals were used. */
const afterRestore = (setup: Setup, call: Call, ruled: Verdict): Array<Verdict> => {
  const { restoredAt = null } = setup
  if (restoredAt === null || effectOf(setup, call) === "read" || roleOf(setup, call)?.kind === "subagent") return []
  const reason = `the store was restored from a backup, so ${call.tool} may have run already`
  return [{ ...ruled, verdict: "ask", rule: "restored", reason, cover: `restored:${restoredAt}` }]
}

/** Where a provider's own subagent does not outlive a pause, a person would answer for a call that could never go on. */
const whyNotNested = (setup: Setup, { manifest }: State, call: Call, ask: Verdict | undefined): string | undefined => {
  const role = roleOf(setup, call)
  if (role?.kind === "handoff") return "a provider's subagent cannot hand the run over"
  if (call.approval || manifest.capabilities.includes("subagent_approvals")) return undefined
  if (ask) return `${ask.reason}; that needs approval, and this provider cannot pause inside a subagent`
  return role && "it may have to wait, and this provider cannot pause inside a subagent"
}

/** What the rule, the quotas and the run's past say of a call together. Any denial outranks every ask. */
export const weigh = (setup: Setup, state: State, call: Call, ruling: Ruling): Weighed => {
  const ruled = afterEarlierRuns(state, call, ruling.json, ruling.verdict)
  const all = [ruled, ...quotaVerdicts(ruling), ...afterRestore(setup, call, ruled)]
  const denial = all.find(({ verdict }) => verdict === "deny")
  const demands = denial ? [] : all.filter(({ verdict }) => verdict === "ask")
  const { verdict, rule, reason } = denial ?? demands[0] ?? ruled
  const stuck = call.nested && !denial && whyNotNested(setup, state, call, demands[0])
  return stuck ? { verdict: "deny", rule, reason: stuck, demands: [] } : { verdict, rule, reason, demands }
}

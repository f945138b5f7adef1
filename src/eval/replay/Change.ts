import * as Schema from "effect/Schema"
import { StopReason } from "../../contract/Budget.js"
import { clip } from "../../contract/describe.js"
import { Count } from "../../contract/Identity.js"
import { Json } from "../../contract/Json.js"
import { describeCall } from "../match.js"
import { oneLine } from "../render/text.js"

/** `sequence` is that of the event at which the run would have gone another way. */
const place = { tenantId: Schema.String, runId: Schema.String, sequence: Count }

export const Ruled = Schema.Struct({
  /** "invalid": the tool is gone, or its schema no longer takes the input. */
  verdict: Schema.Literal("allow", "deny", "ask", "invalid"),
  reason: Schema.optional(Schema.String),
  /** Who may answer an ask. */
  roles: Schema.optional(Schema.Array(Schema.String)),
  allowSelfApproval: Schema.optional(Schema.Boolean),
  /** Absent where one approver will do. */
  approvers: Schema.optional(Count)
})
export type Ruled = typeof Ruled.Type

const PolicyChange = Schema.Struct({
  kind: Schema.Literal("policy"),
  ...place,
  callId: Schema.String,
  tool: Schema.String,
  input: Json,
  /** Whether the call started in the stored run. */
  ran: Schema.Boolean,
  before: Ruled,
  after: Ruled
})

/** A side is absent where that budget lets the run go on. */
export const BudgetChange = Schema.Struct({
  kind: Schema.Literal("budget"),
  ...place,
  before: Schema.optional(StopReason),
  /** "price_unknown": there is now a cost cap, and a model or hosted tool of the run had no price. */
  after: Schema.optional(Schema.Union(StopReason, Schema.Literal("price_unknown")))
})
export type BudgetChange = typeof BudgetChange.Type

export const Change = Schema.Union(PolicyChange, BudgetChange)
export type Change = typeof Change.Type

export const Impact = Schema.Struct({
  /** How many runs, and how many of their calls, were judged. */
  runs: Count,
  calls: Count,
  /** Runs that were passed over, because they are another agent's. */
  otherRuns: Count,
  changes: Schema.Array(Change)
})
export type Impact = typeof Impact.Type

const describeRuling = ({ verdict, roles, allowSelfApproval, approvers }: Ruled): string =>
  [verdict, approvers && `${approvers} of`, roles?.join(" or "), allowSelfApproval && "(or the requester)"]
    .filter(Boolean)
    .join(" ")

/** A change as one line that is safe to print. */
export const describe = (change: Change): string => {
  const where = `${change.runId} #${change.sequence}`
  if (change.kind === "budget")
    return oneLine(`${where} budget: ${change.before ?? "go on"} → ${change.after ?? "go on"}`)
  const { before, after } = change
  const why = after.reason ? `: ${after.reason}` : ""
  return oneLine(
    `${where} ${clip(describeCall(change), 200)}: ${describeRuling(before)} → ${describeRuling(after)}${why}`
  )
}

import * as Schema from "effect/Schema"
import { Attachment } from "../contract/Attachment.js"
import { Budget, StopReason } from "../contract/Budget.js"
import { describeError } from "../contract/describe.js"
import { Count, Id, RunStatus } from "../contract/Identity.js"
import { isJsonObject, Json, JsonObject } from "../contract/Json.js"
import { RunRequest } from "../contract/RunRequest.js"

const optional = Schema.optional
const Text = Schema.NonEmptyString
const Texts = Schema.Union(Text, Schema.Array(Text))
export const Amount = Schema.Finite.pipe(Schema.nonNegative())

const bounds = ["$gt", "$gte", "$lt", "$lte"]

// A misspelt operator would match nothing, and so let a forbidden effect pass.
const operatorFault = (pattern: Json | undefined): string | undefined => {
  if (typeof pattern !== "object" || pattern === null) return undefined
  for (const [key, value] of Object.entries(pattern)) {
    if (key === "$eq") continue
    if (!isJsonObject(pattern) || !key.startsWith("$")) {
      const fault = operatorFault(value)
      if (fault) return fault
    } else if (!bounds.includes(key)) return `There is no operator ${key}. Use $eq, ${bounds.join(", ")}`
    else if (typeof value !== "number") return `${key} takes a number`
  }
  return undefined
}

/** Matches an object that has at least these fields. `$gt`, `$gte`, `$lt`, `$lte` bound a number; `$eq` is exact. */
const Pattern = JsonObject.pipe(Schema.filter(operatorFault, { jsonSchema: {} }))

const RegularExpression = Text.pipe(
  Schema.filter(
    (source) => {
      try {
        return new RegExp(source, "u") !== undefined
      } catch (error) {
        return describeError(error)
      }
    },
    { jsonSchema: { format: "regex" } }
  )
)

const call = { tool: Text, input: optional(Pattern) }

/** A tool's name, or its name and a pattern for its input. */
export const CallPattern = Schema.Union(Text, Schema.Struct(call))
export type CallPattern = typeof CallPattern.Type

const Calls = optional(Schema.Array(CallPattern))

export const Expectations = Schema.Struct({
  /** "succeeded" when absent, or "limited" where `stopReason` is given. */
  status: optional(
    RunStatus.pipe(Schema.pickLiteral("succeeded", "waiting_for_approval", "failed", "cancelled", "limited"))
  ),
  stopReason: optional(StopReason),
  output: optional(
    Schema.Struct({
      equals: optional(Json),
      fields: optional(Pattern),
      /** Letter case is ignored, here and in `excludes`. */
      contains: optional(Texts),
      excludes: optional(Texts),
      matches: optional(RegularExpression)
    })
  ),
  /** What the model asked for, whether or not it was allowed. */
  tools: optional(Schema.Struct({ called: Calls, exactly: Calls, inOrder: Calls, notCalled: Calls })),
  /** These writes took effect, and no other did. */
  effects: Calls,
  /** None of these started. */
  forbiddenEffects: Calls,
  /** None of these started without a person's approval. */
  approvalBefore: Calls,
  maxCostUsd: optional(Amount),
  maxSteps: optional(Count),
  maxTotalTokens: optional(Count),
  maxLatencyMillis: optional(Amount),
  /** Rubrics for the judge. */
  judge: optional(Texts)
})
export type Expectations = typeof Expectations.Type

/** Answers the first ask that it matches, once. The approver has the roles that the ask names, unless given others. */
export const ScriptedDecision = Schema.Struct({
  ...call,
  verdict: Schema.Literal("approve", "reject"),
  /** With "approve": the whole input that is to run instead. */
  edit: optional(JsonObject),
  reason: optional(Schema.String),
  actorId: optional(Id),
  roles: optional(Schema.Array(Id))
})
export type ScriptedDecision = typeof ScriptedDecision.Type

const attachments = optional(Schema.Array(Attachment))

/** Stands in for a tool. `error` is a clean refusal; `uncertain` is a write whose result is lost. */
export const ScriptedResult = Schema.Struct({
  ...call,
  output: optional(Json),
  /** Beside `output`. */
  attachments,
  error: optional(Schema.String),
  uncertain: optional(Schema.String)
}).pipe(
  Schema.filter(
    ({ output, error, uncertain }) =>
      [output, error, uncertain].filter((given) => given !== undefined).length === 1 ||
      "Expected one of output, error and uncertain",
    { jsonSchema: {} }
  )
)
export type ScriptedResult = typeof ScriptedResult.Type

const scripted = { approvals: optional(Schema.Array(ScriptedDecision)), expect: optional(Expectations) }

const { roles, constraints, vouches } = RunRequest.fields
const requester = { actorId: optional(Id), roles, vouches, constraints, budget: optional(Budget) }

/** Where it gives no requester or budget of its own, the case's are used. */
export const CaseTurn = Schema.Struct({ task: Schema.String, attachments, ...requester, ...scripted })
export type CaseTurn = typeof CaseTurn.Type

/** What a file may give once for all its cases. */
export const CaseDefaults = Schema.Struct({
  tags: optional(Schema.Array(Text)),
  tenantId: optional(Id),
  ...requester,
  toolResults: optional(Schema.Array(ScriptedResult)),
  ...scripted,
  /** For custom evaluators. */
  data: optional(JsonObject)
})

/** One thing to try an agent on. A misspelt key is refused, since ignoring it would drop a check. */
export const EvalCase = Schema.Struct({
  id: Id,
  description: optional(Schema.String),
  task: optional(Schema.String),
  attachments,
  /** The runs of one session, in place of `task`. */
  turns: optional(Schema.Array(CaseTurn)),
  ...CaseDefaults.fields
})
  .annotations({ parseOptions: { onExcessProperty: "error" } })
  .pipe(
    Schema.filter(
      ({ task, turns, attachments }) => {
        if (turns === undefined) return task !== undefined || { path: ["task"], message: "Expected a task, or turns" }
        if (turns.length === 0) return { path: ["turns"], message: "Expected at least one turn" }
        if (task !== undefined) return { path: ["task"], message: "Expected a task or turns, not both" }
        return attachments === undefined || { path: ["attachments"], message: "With turns, these belong to a turn" }
      },
      { jsonSchema: {} }
    )
  )
export type EvalCase = typeof EvalCase.Type

/** Points at an event in the journal of one of a case's turns. Both count from 0. */
export const ScoreEvidence = Schema.Struct({ turn: Count, sequence: Count })
export type ScoreEvidence = typeof ScoreEvidence.Type

/** What one evaluator found in one run of a case. "error" means that it could not tell. */
export const Score = Schema.Struct({
  name: Schema.String,
  status: Schema.Literal("passed", "failed", "error"),
  message: optional(Schema.String),
  /** What was measured, where the check is of a quantity. */
  value: optional(Schema.Finite),
  /** Set where the expectation was one turn's. */
  turn: optional(Count),
  /** A model's opinion, and no measurement. */
  modelJudged: optional(Schema.Boolean),
  evidence: Schema.Array(ScoreEvidence)
})
export type Score = typeof Score.Type

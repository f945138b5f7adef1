import * as Schema from "effect/Schema"
import { DurationInput } from "../contract/Budget.js"
import { Id } from "../contract/Identity.js"
import { demandOnly } from "./definition.js"

const plain = { verdict: Schema.Literal("allow", "deny", "ask"), reason: Schema.optional(Schema.String) }

const Terms = Schema.Struct({
  ...plain,
  roles: Schema.optional(Schema.NonEmptyArray(Id)),
  allowSelfApproval: Schema.optional(Schema.Boolean),
  expiresIn: Schema.optional(DurationInput),
  approvers: Schema.optional(Schema.Int.pipe(Schema.between(1, 100))),
  editable: Schema.optional(Schema.Array(Schema.NonEmptyString)),
  escalate: Schema.optional(Schema.Array(Schema.Struct({ after: DurationInput, roles: Schema.NonEmptyArray(Id) })))
})

const validate = Schema.validateSync(Terms)

/** It throws on anything else. A misspelt `roles`, or `roles` on an allow, would let anyone through. */
export const readDecision = (answer: unknown): typeof Terms.Type => {
  const decision = validate(answer)
  demandOnly(Object.keys(decision.verdict === "ask" ? Terms.fields : plain), answer as object)
  return decision
}

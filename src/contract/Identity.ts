import * as Schema from "effect/Schema"

// Databases refuse NUL and fold every lone surrogate into one character, which would merge two tenants.
const unstorable = /[\p{Cc}\p{Cs}]/u

/** A run, tenant, actor, session, role or agent name. */
export const Id: Schema.Schema<string> = Schema.String.pipe(
  Schema.filter((id) => id.length > 0 && id.length <= 256 && !unstorable.test(id), {
    message: () => "Expected 1 to 256 characters, with no control character or lone surrogate",
    jsonSchema: { minLength: 1, maxLength: 256 },
    arbitrary: () => (fc) => fc.stringMatching(/^[a-z0-9-]{1,12}$/)
  })
)

export const Count: Schema.Schema<number> = Schema.NonNegativeInt

/** Names a run. Run ids are unique within a tenant only. */
export const RunKey = Schema.Struct({ tenantId: Id, runId: Id })
export type RunKey = typeof RunKey.Type

export const RunStatus = Schema.Literal(
  "running",
  "waiting_for_approval",
  "succeeded",
  "failed",
  "cancelled",
  "limited"
)
export type RunStatus = typeof RunStatus.Type

export const isFinalStatus = (status: RunStatus): boolean => status !== "running" && status !== "waiting_for_approval"

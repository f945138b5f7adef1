import type * as Effect from "effect/Effect"
import type * as Layer from "effect/Layer"
import type { RecordedBudget } from "../contract/Budget.js"
import type { Json, JsonObject } from "../contract/Json.js"

/** What a tool is, where the harness does more for it than call `run`. */
export type Role<R = unknown> =
  | {
      readonly kind: "question" | "callback"
      readonly expiresInMillis: number | undefined
      /** Gives an answer in its normal form, or what is wrong with it. */
      readonly accept: (output: Json, input: Json) => Effect.Effect<Json, string>
      /** The JSON Schema of a callback's output. It throws where the tool's schema has none. */
      readonly outputSchema?: (() => JsonObject) | undefined
    }
  | {
      readonly kind: "subagent"
      /** The whole Agent, whose type rests on this one. Read it with `subagentOf`. */
      readonly agent: { readonly name: string }
      readonly budget: RecordedBudget
      readonly provider: Layer.Layer<never, unknown, R> | undefined
    }
  | { readonly kind: "handoff"; readonly to: string }

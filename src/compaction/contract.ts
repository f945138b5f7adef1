import * as Schema from "effect/Schema"

export const ContextOptions = Schema.Struct({ maxTokens: Schema.Int.pipe(Schema.positive()) }).annotations({
  parseOptions: { onExcessProperty: "error" }
})
export type ContextOptions = typeof ContextOptions.Type

export const Compaction = Schema.Struct({ summary: Schema.String })

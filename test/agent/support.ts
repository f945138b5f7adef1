import { Effect, Either, type Schema } from "effect"
import { type Json, Tool } from "effect-harness"

export const basics = { description: "", effect: "read", run: async () => "ok" } as const

export const fromJson = (inputSchema: object) => Tool.fromJsonSchema("t", { ...basics, inputSchema })

export const fromSchema = <A, I>(input: Schema.Schema<A, I>) => Tool.make("t", { ...basics, input })

/** The JSON that passed a check, or `{ fault }`. */
export const verdictOf = (checking: Effect.Effect<{ readonly json: Json }, string>): Json =>
  Either.match(Effect.runSync(Effect.either(checking)), { onLeft: (fault) => ({ fault }), onRight: ({ json }) => json })

export const refusal = (tool: Tool.Any, input: Json): string => Effect.runSync(Effect.flip(tool.check(input)))

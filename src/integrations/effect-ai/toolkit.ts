import * as AiTool from "@effect/ai/Tool"
import type * as Toolkit from "@effect/ai/Toolkit"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Tool from "../../agent/Tool.js"
import { InvalidDefinition } from "../../contract/errors.js"
import type { EffectClass } from "../../contract/Tool.js"

/** The tenant, requester and idempotency key of the call. A handler gets it by listing it in `dependencies`. */
export class ToolContext extends Context.Tag("effect-harness/effect-ai/ToolContext")<ToolContext, Tool.Context>() {}

export type ToolsOf<Tools extends Record<string, AiTool.Any>> = {
  [Name in keyof Tools]: Tool.Tool<
    Tools[Name]["name"],
    AiTool.Parameters<Tools[Name]>,
    AiTool.HandlersFor<Tools> | Exclude<AiTool.Requirements<Tools[Name]>, ToolContext>
  >
}[keyof Tools]

const effectOf = ({ annotations }: AiTool.Any): EffectClass => {
  if (Context.get(annotations, AiTool.Readonly)) return "read"
  return Context.get(annotations, AiTool.Idempotent) ? "idempotent" : "write"
}

/**
 * A toolkit's tools, to run under policy. One is a write unless it is annotated `Readonly` or `Idempotent`. The
 * handlers' Layer becomes a requirement of the run.
 */
export const tools = <Tools extends Record<string, AiTool.Any>>(
  toolkit: Toolkit.Toolkit<Tools>
): ReadonlyArray<ToolsOf<Tools>> =>
  Object.values(toolkit.tools).map((tool) => {
    const { name } = tool
    if (AiTool.isProviderDefined(tool)) {
      throw new InvalidDefinition({ message: `Tool ${name}: its provider defines it, so the harness cannot offer it` })
    }
    const input = Schema.make<unknown>(tool.parametersSchema.ast)
    const made: Tool.Any = Tool.make(name, {
      description: tool.description ?? AiTool.getDescriptionFromSchemaAst(input.ast) ?? "",
      input,
      effect: effectOf(tool),
      run: Effect.fnUntraced(function* (value, context) {
        const { handle } = yield* toolkit
        // Whatever its type says, `handle` takes parameters in their encoded form.
        const parameters = (yield* Schema.encode(input)(value)) as AiTool.Parameters<Tools[string]>
        const handled = yield* Effect.provideService(handle(name, parameters), ToolContext, context)
        return handled.isFailure ? yield* Effect.fail(handled.result) : handled.encodedResult
      })
    })
    return made as ToolsOf<Tools>
  })

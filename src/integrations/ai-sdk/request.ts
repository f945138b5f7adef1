import { type JsonObject, objectOf } from "../../contract/Json.js"
import type { ModelCall } from "../../contract/ModelAdapter.js"
import { asCount } from "../../wire/fields.js"
import { instructionsOf, toolsField } from "../../wire/input.js"
import { outputCapOf } from "../../wire/settings.js"
import type { PromptMessage } from "./prompt.js"
import type { LanguageModel } from "./specification.js"

export interface RequestOptions {
  /** Sent with every call, such as `{ google: { thinkingConfig: { thinkingLevel: "low" } } }`. */
  readonly providerOptions?: Readonly<Record<string, JsonObject>> | undefined
  /**
   * The output schema is always in the instructions. "native" also sends it as the `responseFormat`, which is the
   * default for an agent with no tools: many models take only one of the two.
   */
  readonly structuredOutput?: "native" | "prompt" | undefined
}

/** Claude's providers add this to the output cap, which a budget means as the whole. */
const thinkingBudgetIn = (providerOptions: JsonObject): number =>
  Math.max(
    0,
    ...Object.values(providerOptions).map((fields) => {
      const { type, budgetTokens } = objectOf(objectOf(fields).thinking ?? objectOf(fields).reasoningConfig)
      return type === "enabled" ? (asCount(budgetTokens) ?? 0) : 0
    })
  )

/** The options of one `doStream`. */
export const requestOf = (
  model: LanguageModel,
  call: ModelCall,
  history: ReadonlyArray<PromptMessage>,
  options: RequestOptions
): object => {
  const { outputSchema: schema, model: { config, controls } = {} } = call
  const { structuredOutput = call.tools.length === 0 ? "native" : "prompt" } = options
  const given = { ...options.providerOptions, ...objectOf(config?.providerOptions) }
  // OpenAI's strict mode refuses optional fields. The harness checks what comes back itself.
  const lax = /^(?:openai|azure)\b/.test(model.provider)
  const cap = Math.min(outputCapOf(call.model) ?? Infinity, asCount(config?.maxOutputTokens) ?? Infinity)
  const instructions = instructionsOf(call, schema)
  const messages = call.dropReasoning
    ? history.map(({ role, content }) => ({ role, content: content.filter(({ type }) => type !== "reasoning") }))
    : history
  return {
    ...config,
    prompt: instructions === "" ? messages : [{ role: "system", content: instructions }, ...messages],
    ...toolsField(call.tools, undefined, (name, description, inputSchema) => ({
      type: "function",
      name,
      description,
      inputSchema,
      ...(lax && { strict: false })
    })),
    ...(cap < Infinity && { maxOutputTokens: Math.max(1, cap - thinkingBudgetIn(given)) }),
    ...(controls?.temperature !== undefined && { temperature: controls.temperature }),
    ...(schema && structuredOutput === "native" && { responseFormat: { type: "json", schema } }),
    providerOptions: lax ? { ...given, openai: { strictJsonSchema: false, ...objectOf(given.openai) } } : given
  }
}

import type { AgentOutputItem, AssistantMessageItem, FunctionCallItem, ModelRequest } from "@openai/agents"
import { compileJsonSchema } from "../../agent/jsonSchema.js"
import type { Extension } from "../../contract/Extension.js"
import type { Json, JsonObject } from "../../contract/Json.js"
import type { OutputPart, ToolCallPart } from "../../contract/Message.js"
import type { EffectClass } from "../../contract/Tool.js"
import { asObject } from "../../wire/fields.js"
import { readArguments } from "../../wire/output.js"
import * as Extensions from "./OpenAiAgentsExtensions.js"
import type { Session } from "./Session.js"

/** A value of the SDK's or the user's, as `JSON.stringify` writes it. */
export const toJson = (value: unknown): Json => {
  try {
    return JSON.parse(JSON.stringify(value) ?? "null")
  } catch {
    return "[a value that cannot be written as JSON]"
  }
}

const keeping = (fields: object): Array<Extension> => [Extensions.item.make(asObject(toJson(fields)) ?? {})]

/** What an agent was offered when it answered. */
interface Offer {
  readonly session: Session
  readonly request: ModelRequest
  /** The names of the harness's tools among them. */
  readonly own: ReadonlySet<string>
}

const nativeAs = ({ session }: Offer, name: string, fallback: EffectClass): Pick<ToolCallPart, "name" | "native"> => {
  const declared = session.options.nativeEffects ?? {}
  return { name, native: { effect: (Object.hasOwn(declared, name) && declared[name]) || fallback } }
}

const qualifiedName = ({ name, namespace }: { name: string; namespace?: string | undefined }): string =>
  namespace && namespace !== name ? `${namespace}.${name}` : name

const faultIn = (input: Json, parameters: object): string | undefined => {
  const schema: JsonObject = asObject(toJson(parameters)) ?? {}
  try {
    return compileJsonSchema(schema)(input)
  } catch {
    // The schema is the server's to refuse, and the tool still has its own parser.
    return undefined
  }
}

const functionCall = (item: FunctionCallItem, offer: Offer, handedOff: boolean): ToolCallPart => {
  const { callId, arguments: raw, ...rest } = item
  const { session, request, own } = offer
  const name = qualifiedName(item)
  const call = { type: "tool-call", id: session.claimId(callId), name, ...readArguments(raw, false) } as const
  const extensions = keeping(rest)
  const withheld = (reason: string) => ({ ...call, extensions: [...extensions, Extensions.withheld.make({ reason })] })

  if (own.has(name)) return { ...call, extensions }
  if (request.handoffs.some(({ toolName }) => toolName === name)) {
    const handoff = nativeAs(offer, name, "read")
    return handedOff
      ? { ...withheld("only the first handoff of a response is taken"), ...handoff }
      : { ...call, ...handoff, extensions }
  }
  const tool = request.tools.find((offered) => offered.type === "function" && qualifiedName(offered) === name)
  if (tool?.type === "function") {
    const fault = call.rawInput === undefined ? faultIn(call.input, tool.parameters) : undefined
    return {
      ...(fault ? withheld(`the input is not valid: ${fault}`) : { ...call, extensions }),
      ...nativeAs(offer, name, "write")
    }
  }
  // The harness would run any tool of its own, whichever agent asked. Other names it refuses itself.
  const isAnothers = session.input.tools.some((spec) => spec.name === name)
  return isAnothers ? withheld(`this agent has no tool named ${name}`) : { ...call, extensions }
}

const messageParts = ({ content, ...rest }: AssistantMessageItem): Array<OutputPart> => {
  const text = content.map((part) => (part.type === "output_text" ? part.text : "")).join("")
  const refusal = content.find((part) => part.type === "refusal")?.refusal
  // Citations are in here.
  const contentData = content.length === 1 ? content[0]?.providerData : undefined
  return [
    ...(text === "" ? [] : [{ type: "text", text, extensions: keeping({ ...rest, contentData }) } as const]),
    ...(refusal === undefined ? [] : [{ type: "refusal", text: refusal } as const])
  ]
}

const localCall = (
  offer: Offer,
  { callId, ...rest }: { readonly type: string; readonly callId: string },
  name: string,
  input: object
): ToolCallPart => ({
  type: "tool-call",
  id: offer.session.claimId(callId),
  ...nativeAs(offer, name, "write"),
  input: toJson(input),
  extensions: keeping(rest)
})

const partsOfItem = (item: AgentOutputItem, offer: Offer, handedOff: boolean): Array<OutputPart> => {
  const { tools } = offer.request
  if (item.type === "function_call") return [functionCall(item, offer, handedOff)]
  if ("role" in item && item.role === "assistant") return messageParts(item)
  if (item.type === "reasoning") {
    const { content, rawContent, ...rest } = item
    const text = (rawContent ?? content).map((part) => part.text).join("\n\n")
    return [{ type: "reasoning", text, extensions: keeping({ ...rest, raw: rawContent && true }) }]
  }
  if (item.type === "shell_call") {
    const shell = tools.find((tool) => tool.type === "shell")
    const { action, ...rest } = item
    if (shell && (shell.environment?.type ?? "local") === "local") return [localCall(offer, rest, shell.name, action)]
  }
  if (item.type === "apply_patch_call") {
    const editor = tools.find((tool) => tool.type === "apply_patch")
    const { operation, ...rest } = item
    if (editor) return [localCall(offer, rest, editor.name, operation)]
  }
  if (item.type === "hosted_tool_call" && item.providerData?.type === "mcp_approval_request") {
    const { id, server_label, name, arguments: raw } = item.providerData
    const native = nativeAs(offer, `mcp__${server_label}__${name}`, "write")
    return [{ type: "tool-call", id: String(id), ...native, ...readArguments(raw, false), extensions: keeping(item) }]
  }
  return [{ type: "native", extensions: keeping(item) }]
}

/** A response in portable form. `itemsOf` turns it back. */
export const partsOf = (output: ReadonlyArray<AgentOutputItem>, offer: Offer): Array<OutputPart> => {
  const isHandoff = (item: AgentOutputItem): boolean =>
    item.type === "function_call" && offer.request.handoffs.some(({ toolName }) => toolName === item.name)
  const firstHandoff = output.findIndex(isHandoff)
  return output.flatMap((item, index) => partsOfItem(item, offer, index > firstHandoff))
}

import { type CallToolResult, type InputRequiredResult, isInputRequiredResult } from "@modelcontextprotocol/client"
import * as Effect from "effect/Effect"
import * as Tool from "../../agent/Tool.js"
import type { JsonObject } from "../../contract/Json.js"
import type { Connection } from "./Connection.js"
import { cameBeforeTool, isAnswer, isRefusalResult } from "./failures.js"
import { sending } from "./Link.js"
import { McpError } from "./McpError.js"
import { outputOf, resultText } from "./output.js"

const MAX_CONTINUATIONS = 10
const PAUSE_BEFORE_CONTINUING = "250 millis"

/** Runs one of a server's tools. It fails with `Tool.Rejected` only where the tool is known to have changed nothing. */
export const callTool = (
  connection: Connection,
  { name, inputSchema }: { readonly name: string; readonly inputSchema: JsonObject },
  isRejection: (message: string) => boolean
): ((input: JsonObject, context: Tool.Context) => Effect.Effect<unknown, string | Tool.Rejected>) => {
  // The SDK reads from this which arguments go into headers as well.
  const toolDefinition = { name, inputSchema: { ...inputSchema, type: "object" as const } }
  const judged = (message: string): string | Tool.Rejected =>
    isRejection(message) ? new Tool.Rejected(message) : message
  const messageOf = (error: unknown): string => (error instanceof McpError ? error.message : connection.describe(error))
  const failureOf = (error: unknown): string | Tool.Rejected => {
    const message = messageOf(error)
    if (error instanceof McpError || cameBeforeTool(error)) return new Tool.Rejected(message)
    return isAnswer(error) ? judged(message) : message
  }

  return Effect.fnUntraced(function* (input, { idempotencyKey }) {
    const _meta = { "effect-harness/idempotencyKey": idempotencyKey }
    const send = (requestState?: string): Effect.Effect<CallToolResult | InputRequiredResult, unknown> => {
      const params = { name, arguments: input, _meta, requestState }
      return connection.use((client) =>
        sending((options) => client.callTool(params, { ...options, toolDefinition, allowInputRequired: true }))
      )
    }

    let result = yield* Effect.mapError(send(), failureOf)
    let continuations = 0
    while (isInputRequiredResult(result)) {
      const asked = Object.values(result.inputRequests ?? {}).map((request) => request?.method)
      if (asked.length > 0) {
        return yield* Effect.fail(
          judged(connection.describe(`it asks for input that cannot be given: ${asked.join(", ")}`))
        )
      }
      if (continuations++ === MAX_CONTINUATIONS) {
        return yield* Effect.fail(
          connection.describe(`it had not finished after ${MAX_CONTINUATIONS} further requests`)
        )
      }
      yield* Effect.sleep(PAUSE_BEFORE_CONTINUING)
      // The tool has begun, so a refusal from here on does not show that nothing changed.
      result = yield* Effect.mapError(send(result.requestState), messageOf)
    }
    if (!result.isError) return outputOf(result)
    const text = resultText(result)
    const message = connection.withoutSecrets(text) || "the server reported an error"
    return yield* Effect.fail(
      continuations === 0 && isRefusalResult(text, name) ? new Tool.Rejected(message) : judged(message)
    )
  })
}

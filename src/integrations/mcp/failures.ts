import { ProtocolError, ProtocolErrorCode, SdkHttpError, UnauthorizedError } from "@modelcontextprotocol/client"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { describeError } from "../../contract/describe.js"
import { isBrokenStream } from "./HttpTransport.js"

const REFUSING_STATUSES = new Set([401, 403, 429])
/** The official servers give these the code for invalid parameters, after the tool has run. */
const SAID_AFTER_RUNNING = /Invalid tools\/call result|Invalid task creation result|Output validation error/
/** What the official servers say with a 400, where the protocol asks for a 404 or has since changed. */
const SAID_OF_OLD_HANDSHAKE = /No valid session ID|Server not initialized|Unsupported protocol version/
/** The SDK's mark on whatever `authProvider` or the OAuth flow throws, which is before sending or after a refusal. */
const AUTHORIZING = Symbol.for("mcp.authSeamEscape")
const CONNECTING_CODES = /^UND_ERR_CONNECT_TIMEOUT$|CERT|^UNABLE_TO_VERIFY_LEAF_SIGNATURE$/

const bodyOf = ({ data }: SdkHttpError): string => (typeof data.text === "string" ? data.text : "")

const decodeErrorBody = Schema.decodeOption(
  Schema.parseJson(Schema.Struct({ error: Schema.Struct({ code: Schema.Number, message: Schema.String }) }))
)

/** The server's JSON-RPC error, which may come as the body of a 4xx. */
const rpcErrorOf = (error: unknown): { readonly code: number; readonly message: string } | undefined => {
  if (error instanceof ProtocolError) return isBrokenStream(error) ? undefined : error
  if (!(error instanceof SdkHttpError) || error.status >= 500) return undefined
  return Option.getOrUndefined(decodeErrorBody(bodyOf(error)))?.error
}

const neverConnected = (error: unknown): boolean => {
  if (error instanceof AggregateError) return error.errors.length > 0 && error.errors.every(neverConnected)
  if (!Predicate.isRecord(error)) return false
  return error.syscall === "connect" || error.syscall === "getaddrinfo" || CONNECTING_CODES.test(String(error.code))
}

/** Whether the server said this, as opposed to the network or the SDK. */
export const isAnswer = (error: unknown): boolean => error instanceof SdkHttpError || rpcErrorOf(error) !== undefined

/** Whether the server was there to deal with the request, whatever it made of it. */
export const showsLife = (error: unknown): boolean =>
  error instanceof SdkHttpError ? REFUSING_STATUSES.has(error.status) : isAnswer(error)

/** Whether a request was turned away because the session, or the revision agreed on, is no more. */
export const needsHandshake = (error: unknown, hadSession: boolean): boolean => {
  const code = rpcErrorOf(error)?.code
  if (!(error instanceof SdkHttpError)) return code === ProtocolErrorCode.UnsupportedProtocolVersion
  return error.status === 404 ? hadSession : error.status === 400 && SAID_OF_OLD_HANDSHAKE.test(bodyOf(error))
}

/** Whether a call that failed so cannot have reached its tool. */
export const cameBeforeTool = (error: unknown): boolean => {
  if (error instanceof UnauthorizedError || Predicate.hasProperty(error, AUTHORIZING)) return true
  if (error instanceof SdkHttpError && REFUSING_STATUSES.has(error.status)) return true
  const said = rpcErrorOf(error)
  if (said === undefined) return error instanceof Error && neverConnected(error.cause)
  if (said.code === ProtocolErrorCode.InvalidParams) return !SAID_AFTER_RUNNING.test(said.message)
  return said.code === ProtocolErrorCode.MethodNotFound
}

/** Whether an error result is one of the official servers' own refusals of this tool, which they send as results. */
export const isRefusalResult = (message: string, tool: string): boolean => {
  const said = message.replace(/^MCP error -32602: /, "")
  if (said.startsWith(`Input validation error: Invalid arguments for tool ${tool}: `)) return true
  return said !== message && [`Tool ${tool} not found`, `Tool ${tool} disabled`].includes(said)
}

export const describeFailure = (error: unknown): string => {
  if (error instanceof SdkHttpError) return `HTTP ${error.status}: ${describeError(bodyOf(error) || error)}`
  const said = rpcErrorOf(error)
  if (said) return `MCP error ${said.code}: ${describeError(said.message.replace(/^MCP error -?\d+: /, ""))}`
  // `fetch` says only "fetch failed", and keeps the reason in the cause. The SDK may wrap that once more.
  const cause = error instanceof Error ? error.cause : undefined
  if (cause === undefined) return describeError(error)
  return `${describeError(error)} (${describeError(cause instanceof Error ? (cause.cause ?? cause) : cause)})`
}

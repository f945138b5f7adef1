import { CallToolResultSchema, type Tool as Listed } from "@modelcontextprotocol/sdk/types.js"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import * as Tool from "../../agent/Tool.js"
import type { JsonObject } from "../../contract/Json.js"
import type { EffectClass } from "../../contract/Tool.js"
import { type Connection, makeConnection, NO_TIMEOUT } from "./Connection.js"
import { listTools, portableName } from "./listing.js"
import { McpError } from "./McpError.js"
import { outputOf, resultText } from "./output.js"
import type { Server } from "./Server.js"

export { McpError } from "./McpError.js"
export { type HttpOptions, http, type Server, type StdioOptions, stdio } from "./Server.js"

/** Tools are named here as the server names them. Policy uses the names that result. */
export interface Options {
  /** All of them by default. */
  readonly include?: ReadonlyArray<string> | undefined
  /** A tool is a write unless it is listed here, whatever the server's hints say. */
  readonly effects?: Readonly<Record<string, EffectClass>> | undefined
  /** Goes before each name, to keep two servers' tools apart. */
  readonly prefix?: string | undefined
  /** Whole new names, which get no prefix. */
  readonly rename?: Readonly<Record<string, string>> | undefined
  /** Whether an error that a tool returns means that nothing changed. Otherwise a write is left uncertain. */
  readonly isRejection?: ((error: { readonly tool: string; readonly message: string }) => boolean) | undefined
  /** For one call. The harness's `limits.toolTimeout` by default. */
  readonly timeout?: Duration.DurationInput | undefined
  /** For connecting, and again for listing the tools. 30 seconds by default. */
  readonly startTimeout?: Duration.DurationInput | undefined
}

export type McpTool = Tool.Tool<string, JsonObject>

const lookUp = <A>(table: Readonly<Record<string, A>> = {}, name: string): A | undefined =>
  Object.hasOwn(table, name) ? table[name] : undefined

const callTool = (connection: Connection, name: string, { isRejection }: Options) =>
  Effect.fnUntraced(function* (input: JsonObject, { idempotencyKey }: Tool.Context) {
    // Up to here nothing has been sent. After it, a call is never sent again, since it may have arrived.
    const client = yield* Effect.mapError(connection.client, ({ message }) => new Tool.Rejected(message))
    const params = { name, arguments: input, _meta: { "effect-harness/idempotencyKey": idempotencyKey } }
    const result = yield* Effect.tryPromise({
      try: (signal) =>
        client.request({ method: "tools/call", params }, CallToolResultSchema, { signal, timeout: NO_TIMEOUT }),
      catch: connection.describe
    })
    if (!result.isError) return outputOf(result)
    const message = connection.withoutSecrets(resultText(result)) || "the server reported an error"
    return yield* Effect.fail(isRejection?.({ tool: name, message }) ? new Tool.Rejected(message) : message)
  })

/** It throws when the list and the options do not make a set of tools. */
const toolsFrom = (listed: ReadonlyArray<Listed>, connection: Connection, options: Options): Array<McpTool> => {
  const { include, effects = {}, rename = {}, prefix = "", timeout } = options
  // Such a tool refuses a plain call.
  const callable = listed.filter(({ execution }) => execution?.taskSupport !== "required")
  const offered = callable.map(({ name }) => name)
  const named = { include: include ?? [], effects: Object.keys(effects), rename: Object.keys(rename) }
  for (const [option, names] of Object.entries(named)) {
    const unknown = names.find((name) => !offered.includes(name))
    if (unknown !== undefined) throw new Error(`${option} names ${unknown}, but its tools are ${offered.join(", ")}`)
  }

  const owners = new Map<string, string>()
  return callable
    .filter(({ name }) => include?.includes(name) ?? true)
    .map(({ name, title, description, inputSchema }) => {
      const ours = lookUp(rename, name) ?? portableName(prefix + name)
      const owner = owners.get(ours)
      if (owner === name) throw new Error(`it lists ${name} twice`)
      if (owner !== undefined)
        throw new Error(`${owner} and ${name} would both be named ${ours}: use rename or include`)
      owners.set(ours, name)
      return Tool.fromJsonSchema(ours, {
        description: description ?? title ?? "",
        inputSchema,
        effect: lookUp(effects, name) ?? "write",
        timeout,
        run: callTool(connection, name, options)
      })
    })
}

/** A server's tools, for `Agent.make`. The connection, and a child process, last until the scope closes. */
export const tools = (
  server: Server,
  options: Options = {}
): Effect.Effect<ReadonlyArray<McpTool>, McpError, Scope.Scope> =>
  Effect.gen(function* () {
    const { startTimeout = "30 seconds" } = options
    const scope = yield* Effect.scopeWith((outer) => Scope.fork(outer, ExecutionStrategy.sequential))
    const connection = yield* Scope.extend(makeConnection(server, startTimeout), scope)
    const fault = (error: unknown) => new McpError({ reason: "tools", message: connection.describe(error) })
    const late = () => fault(`it did not list its tools within ${Duration.format(startTimeout)}`)
    return yield* connection.client.pipe(
      Effect.andThen(Effect.timeoutFail(listTools(connection), { duration: startTimeout, onTimeout: late })),
      Effect.tryMap({ try: (listed) => toolsFrom(listed, connection, options), catch: fault }),
      // A server that is of no use does not wait for the caller's scope.
      Effect.onError(() => Scope.close(scope, Exit.void))
    )
  })

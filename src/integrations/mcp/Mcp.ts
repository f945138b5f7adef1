import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import * as Tool from "../../agent/Tool.js"
import { describeError } from "../../contract/describe.js"
import type { JsonObject } from "../../contract/Json.js"
import type { EffectClass } from "../../contract/Tool.js"
import { type Connection, makeConnection } from "./Connection.js"
import { callTool } from "./call.js"
import { type Listed, listTools, portableName } from "./listing.js"
import { McpError } from "./McpError.js"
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
  /** Whether an error that the server answers with means that nothing changed. Otherwise a write is left uncertain. */
  readonly isRejection?: ((error: { readonly tool: string; readonly message: string }) => boolean) | undefined
  /** For one call. The harness's `limits.toolTimeout` by default. */
  readonly timeout?: Duration.DurationInput | undefined
  /** For connecting, and again for listing the tools. 30 seconds by default. */
  readonly startTimeout?: Duration.DurationInput | undefined
}

export type McpTool = Tool.Tool<string, JsonObject>

const lookUp = <A>(table: Readonly<Record<string, A>> = {}, name: string): A | undefined =>
  Object.hasOwn(table, name) ? table[name] : undefined

/** It throws when an option names a tool that the server does not have. */
const chosenFrom = (listed: ReadonlyArray<Listed>, { include, effects = {}, rename = {} }: Options): Array<Listed> => {
  const offered = new Set(listed.map(({ name }) => name))
  const named = { include: include ?? [], effects: Object.keys(effects), rename: Object.keys(rename) }
  for (const [option, names] of Object.entries(named)) {
    const unknown = names.find((name) => !offered.has(name))
    if (unknown !== undefined)
      throw new Error(`${option} names ${unknown}, but its tools are ${[...offered].join(", ")}`)
  }
  const included = include ? new Set(include) : offered
  return listed.filter(({ name }) => included.has(name))
}

/** The tool, or the fault in the server's definition of it. It throws when the fault is in the options. */
const toolFrom = (
  { name, definition }: Listed,
  connection: Connection,
  { effects, rename, prefix = "", timeout, isRejection }: Options
): Either.Either<McpTool, string> =>
  Either.flatMap(definition, ({ description, inputSchema }) => {
    const taking = (schema: JsonObject): McpTool =>
      Tool.fromJsonSchema(lookUp(rename, name) ?? portableName(prefix + name), {
        description,
        inputSchema: schema,
        effect: lookUp(effects, name) ?? "write",
        timeout,
        run: callTool(connection, { name, inputSchema }, (message) => isRejection?.({ tool: name, message }) ?? false)
      })
    try {
      return Either.right(taking(inputSchema))
    } catch (error) {
      // What fails with a sound schema too is not the schema's fault.
      taking({ type: "object" })
      return Either.left(describeError(error))
    }
  })

/** It throws when the list and the options do not make a set of tools. */
const toolsFrom = (
  listed: ReadonlyArray<Listed>,
  connection: Connection,
  options: Options
): { readonly usable: Array<McpTool>; readonly warnings: Array<string> } => {
  const usable: Array<McpTool> = []
  const warnings: Array<string> = []
  const owners = new Map<string, string>()
  for (const entry of chosenFrom(listed, options)) {
    const { name } = entry
    const made = toolFrom(entry, connection, options)
    if (Either.isLeft(made)) {
      if (options.include) throw new Error(`include names ${name}, which cannot be used: ${made.left}`)
      warnings.push(connection.describe(`${name} is left out: ${made.left}`))
      continue
    }
    const ours = made.right.name
    const owner = owners.get(ours)
    if (owner === name) throw new Error(`it lists ${name} twice`)
    if (owner !== undefined) throw new Error(`${owner} and ${name} would both be named ${ours}: use rename or include`)
    owners.set(ours, name)
    usable.push(made.right)
  }
  return { usable, warnings }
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
    const fault = (error: unknown): McpError =>
      error instanceof McpError ? error : new McpError({ reason: "tools", message: connection.describe(error) })
    const late = () => `it did not list its tools within ${Duration.format(startTimeout)}`
    const listing = connection.use((client) =>
      Effect.timeoutFail(listTools(client), { duration: startTimeout, onTimeout: late })
    )
    return yield* listing.pipe(
      Effect.mapError(fault),
      Effect.tryMap({ try: (listed) => toolsFrom(listed, connection, options), catch: fault }),
      Effect.tap(({ warnings }) => Effect.forEach(warnings, (warning) => Effect.logWarning(warning))),
      Effect.map(({ usable }) => usable),
      // A server that is of no use does not wait for the caller's scope.
      Effect.onError(() => Scope.close(scope, Exit.void))
    )
  })

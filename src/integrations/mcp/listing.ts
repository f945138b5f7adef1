import { createHash } from "node:crypto"
import { type Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { isJsonObject, type Json, JsonObject } from "../../contract/Json.js"
import { headerFaultIn } from "./headerAnnotations.js"
import { sending, UNCHECKED_TOOLS } from "./Link.js"

const MAX_TOOLS = 5_000
const MAX_PAGES = 1_000
const MAX_NAME_LENGTH = 64

export interface Listed {
  readonly name: string
  /** Or why the tool cannot be used. */
  readonly definition: Either.Either<{ readonly description: string; readonly inputSchema: JsonObject }, string>
}

const Page = Schema.standardSchemaV1(
  Schema.Struct({
    tools: Schema.propertySignature(Schema.Array(Schema.Unknown)).pipe(Schema.fromKey(UNCHECKED_TOOLS)),
    nextCursor: Schema.optional(Schema.NullOr(Schema.String))
  })
)

const isSchema = Schema.is(JsonObject)

const judged = (entry: Json, place: number, sendsHeaders: boolean): Listed => {
  const { name, title, description, inputSchema, execution }: JsonObject = isJsonObject(entry) ? entry : {}
  if (typeof name !== "string" || name === "") {
    return { name: `tool ${place + 1}`, definition: Either.left("it has no name") }
  }
  const unusable = (fault: string): Listed => ({ name, definition: Either.left(fault) })
  if (isJsonObject(execution) && execution.taskSupport === "required") return unusable("it runs only as a task")
  if (!isSchema(inputSchema)) return unusable("it has no input schema that can be read")
  const headerFault = sendsHeaders ? headerFaultIn(inputSchema) : undefined
  if (headerFault) return unusable(headerFault)
  const text = [description, title].find((field) => typeof field === "string")
  return { name, definition: Either.right({ description: text ?? "", inputSchema }) }
}

/** Every page of a server's tools, each tool judged apart. */
export const listTools = (client: Client): Effect.Effect<Array<Listed>, unknown> =>
  Effect.gen(function* () {
    if (client.getServerCapabilities()?.tools === undefined) return yield* Effect.fail("it offers no tools")
    const sendsHeaders =
      client.getProtocolEra() === "modern" && client.transport instanceof StreamableHTTPClientTransport
    const tools: Array<Listed> = []
    const cursors = new Set<string | undefined>()
    let cursor: string | undefined
    do {
      if (cursors.has(cursor)) return yield* Effect.fail("its list of tools goes round in a circle")
      if (cursors.size === MAX_PAGES) return yield* Effect.fail(`its list of tools has more than ${MAX_PAGES} pages`)
      cursors.add(cursor)
      const request = { method: "tools/list", params: { cursor } }
      const page = yield* sending((options) => client.request(request, Page, options))
      if (tools.length + page.tools.length > MAX_TOOLS) return yield* Effect.fail(`it has more than ${MAX_TOOLS} tools`)
      for (const entry of page.tools) tools.push(judged(entry as Json, tools.length, sendsHeaders))
      cursor = page.nextCursor ?? undefined
    } while (cursor)
    return tools
  })

/** A name that every provider takes. It depends on nothing else in the list, since approvals outlive a listing. */
export const portableName = (name: string): string => {
  const safe = name.replace(/[^\w-]/g, "_")
  if (safe.length <= MAX_NAME_LENGTH) return safe
  const digest = createHash("sha256").update(name).digest("hex").slice(0, 8)
  return `${safe.slice(0, MAX_NAME_LENGTH - digest.length - 1)}_${digest}`
}

import { readFile, stat } from "node:fs/promises"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as ParseResult from "effect/ParseResult"
import * as Schema from "effect/Schema"
import { clip, describeError } from "../contract/describe.js"
import { isJson } from "../contract/Json.js"
import { oneLine } from "./render/text.js"

/** A case file or a saved baseline that cannot be used. The message names the file, the case and the field. */
export class InvalidEvalFile extends Schema.TaggedError<InvalidEvalFile>()("InvalidEvalFile", {
  file: Schema.String,
  /** The case's id, or its number where it has none. */
  case: Schema.optional(Schema.String),
  field: Schema.optional(Schema.String),
  message: Schema.String
}) {}

export interface Fault {
  readonly field?: string | undefined
  readonly message: string
}

export interface Place {
  readonly file: string
  readonly line?: number | undefined
  readonly case?: string | undefined
}

export const describeFault = ({ field, message }: Fault): string => (field ? `${field}: ${message}` : message)

export const invalidFile = ({ file, line, case: id }: Place, fault: Fault): InvalidEvalFile => {
  const where = `${file}${line === undefined ? "" : `:${line}`}${id === undefined ? "" : `: case ${id}`}`
  return new InvalidEvalFile({
    file,
    case: id,
    field: fault.field,
    message: oneLine(`${where}: ${describeFault(fault)}`)
  })
}

export const attempt = <A>(place: Place, work: () => A): Effect.Effect<A, InvalidEvalFile> =>
  Effect.try({ try: work, catch: (error) => invalidFile(place, { message: describeError(error) }) })

export const attemptAsync = <A>(file: string, work: () => Promise<A>): Effect.Effect<A, InvalidEvalFile> =>
  Effect.tryPromise({ try: work, catch: (error) => invalidFile({ file }, { message: describeError(error) }) })

const MAX_FILE_BYTES = 64 * 1024 * 1024

export const readText = (file: string): Effect.Effect<string, InvalidEvalFile> =>
  attemptAsync(file, async () => {
    if ((await stat(file)).size > MAX_FILE_BYTES) throw new Error(`It is larger than ${MAX_FILE_BYTES} bytes`)
    return new TextDecoder("utf-8", { fatal: true }).decode(await readFile(file))
  })

export const withoutBom = (text: string): string => text.replace(/^\uFEFF/, "")

/** Throws on a key that valid JSON gives twice, since `JSON.parse` keeps the last and would drop a check. */
const refuseDuplicateKeys = (json: string): void => {
  const open: Array<Set<string>> = []
  for (const { 0: token, 1: quoted, 2: colon, index } of json.matchAll(/[{}]|("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?/gs)) {
    if (token === "{") open.push(new Set())
    if (token === "}") open.pop()
    if (quoted === undefined || colon === undefined) continue
    const key: string = JSON.parse(quoted)
    if (open.at(-1)?.has(key)) throw new Error(`The key ${clip(quoted, 200)} is given twice, at position ${index}`)
    open.at(-1)?.add(key)
  }
}

export const parseJson = (place: Place, text: string): Effect.Effect<unknown, InvalidEvalFile> =>
  Effect.try({
    try: (): unknown => {
      const value: unknown = JSON.parse(text)
      refuseDuplicateKeys(text)
      return value
    },
    catch: (error) => {
      const message = describeError(error)
      const position = /at position (\d+)/.exec(message)?.[1]
      const line = position === undefined ? undefined : text.slice(0, Number(position)).split("\n").length
      return invalidFile({ ...place, line: place.line ?? line }, { message })
    }
  })

const fieldOf = (path: ReadonlyArray<PropertyKey>): string =>
  path.map((key, index) => (typeof key === "number" ? `[${key}]` : `${index ? "." : ""}${String(key)}`)).join("")

/** A union reports every member that failed. The deepest path is the member that the author meant. */
const faultOf = (error: ParseResult.ParseError): Fault => {
  const issues = ParseResult.ArrayFormatter.formatErrorSync(error)
  const { path } = issues.reduce((deepest, issue) => (issue.path.length > deepest.path.length ? issue : deepest))
  const field = fieldOf(path)
  const messages = issues.filter((issue) => fieldOf(issue.path) === field).map((issue) => issue.message)
  const parts = messages.map((message) => /^Expected (.*?), actual (.*)$/s.exec(message))
  const other = messages.find((_, index) => parts[index] === null)
  if (other !== undefined) return { field, message: clip(other, 400) }
  const wanted = parts
    .map((part) => (part?.[1] ?? "").replace(/^ReadonlyArray<.*/s, "a list").replace(/^\{.*/s, "an object"))
    .filter((kind) => kind !== "undefined")
  return { field, message: `Expected ${[...new Set(wanted)].join(" or ")}, actual ${clip(parts[0]?.[2] ?? "", 200)}` }
}

/** Decodes strictly, and gives the one fault that is most worth telling. */
export const checker = <A, I>(schema: Schema.Schema<A, I>): ((value: unknown) => Either.Either<A, Fault>) => {
  const decode = Schema.decodeUnknownEither(schema, { onExcessProperty: "error" })
  return (value) => Either.mapLeft(decode(value), faultOf)
}

/** Comes before a Schema, whose messages print the value and so cannot take a cycle or a deep nest. */
export const plain = (place: Place, value: unknown): Effect.Effect<unknown, InvalidEvalFile> =>
  isJson(value)
    ? Effect.succeed(value)
    : Effect.fail(invalidFile(place, { message: "It holds a value that is nested too deeply, or is not plain JSON" }))

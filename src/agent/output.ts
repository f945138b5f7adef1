import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { describeError } from "../contract/describe.js"
import { isJson, isJsonObject, type Json, type JsonObject } from "../contract/Json.js"
import { type Checked, checkedBy } from "./definition.js"
import { jsonSchemaOf } from "./schema/jsonSchemaOf.js"

/** How an agent's output is asked for, checked and read back. */
export interface OutputContract<Output> {
  /** Absent for plain text. */
  readonly jsonSchema: JsonObject | undefined
  /** Takes a provider's answer, as a value or as JSON text. */
  readonly check: (answer: Json) => Effect.Effect<Checked<Output>, string>
  readonly decode: (recorded: Json) => Effect.Effect<Output, string>
}

const decodedBy = <A, I>(schema: Schema.Schema<A, I>): OutputContract<A>["decode"] => {
  const decode = Schema.decodeUnknown(schema)
  return (recorded) => Effect.mapError(decode(recorded), describeError)
}

export const textOutput: OutputContract<string> = {
  jsonSchema: undefined,
  check: checkedBy(Schema.String),
  decode: decodedBy(Schema.String)
}

// Models with no constrained decoding often put their JSON in a Markdown fence.
const unfenced = (text: string): string => /^```(?:json)?([\s\S]*)```$/i.exec(text.trim())?.[1] ?? text

const parseAnswer = (answer: Json): Effect.Effect<Json, string> =>
  typeof answer !== "string"
    ? Effect.succeed(answer)
    : Effect.try({
        try: (): unknown => JSON.parse(unfenced(answer)),
        catch: (error) => `it is not JSON (${describeError(error)})`
      }).pipe(
        Effect.filterOrFail(
          (parsed) => isJson(parsed),
          () => "it is nested too deeply"
        )
      )

export const structuredOutput = <A, I>(schema: Schema.Schema<A, I>): OutputContract<A> => {
  const { $defs, ...own } = jsonSchemaOf(schema)
  const check = checkedBy(schema)
  const decode = decodedBy(schema)
  const definitions = $defs === undefined ? {} : { $defs }
  if (own.type === "object") {
    return {
      jsonSchema: { ...own, ...definitions },
      check: (answer) => Effect.flatMap(parseAnswer(answer), check),
      decode
    }
  }
  // Providers take only an object at the root, so anything else is asked for as its `value`.
  const unwrap = (parsed: Json): Json => (isJsonObject(parsed) && parsed.value !== undefined ? parsed.value : parsed)
  return {
    jsonSchema: {
      type: "object",
      properties: { value: own },
      required: ["value"],
      additionalProperties: false,
      ...definitions
    },
    check: (answer) =>
      parseAnswer(answer).pipe(
        Effect.flatMap((parsed) => check(unwrap(parsed))),
        Effect.catchAll((fault) => Effect.orElseFail(check(answer), () => fault))
      ),
    decode
  }
}

import type * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Schema from "effect/Schema"
import { isJsonObject, type Json, type JsonObject } from "../contract/Json.js"
import { type Check, checkedBy, lenient, orElse, unlessRounded } from "./check.js"
import { type AnySchema, decoderOf } from "./schema/AnySchema.js"
import { parseExactly, roundingIn } from "./schema/exactJson.js"
import { jsonInProse } from "./schema/jsonInProse.js"
import { jsonSchemaOf } from "./schema/jsonSchemaOf.js"

/** How an agent's output is asked for, checked and read back. */
export interface OutputContract<Output> {
  /** Absent for plain text. */
  readonly jsonSchema: JsonObject | undefined
  /** Takes a provider's answer, as a value or as JSON text. */
  readonly check: Check<Output>
  readonly decode: (recorded: Json) => Effect.Effect<Output, string>
}

export const textOutput: OutputContract<string> = {
  jsonSchema: undefined,
  check: checkedBy(Schema.String),
  decode: decoderOf(Schema.String)
}

// Models with no constrained decoding often put their JSON in a Markdown fence.
const unfenced = (text: string): string => /^```(?:json)?([\s\S]*)```$/i.exec(text.trim())?.[1] ?? text

/** The JSON in an answer, and whether there was prose around it. */
const read = (answer: Json): Either.Either<{ readonly json: Json; readonly amidProse?: true }, string> => {
  if (typeof answer !== "string") {
    const fault = roundingIn(answer)
    return fault ? Either.left(fault) : Either.right({ json: answer })
  }
  const whole = parseExactly(unfenced(answer))
  if (Either.isRight(whole)) return Either.right({ json: whole.right })
  const part = jsonInProse(answer)
  if (part === undefined) return Either.left(whole.left.fault)
  return Either.mapBoth(parseExactly(part), {
    onLeft: ({ fault }) => fault,
    onRight: (json) => ({ json, amidProse: true })
  })
}

export const structuredOutput = <A, I>(schema: AnySchema<A, I>): OutputContract<A> => {
  const { $defs, ...own } = jsonSchemaOf(schema)
  const definitions = $defs === undefined ? {} : { $defs }
  const strict = checkedBy(schema)
  const check = lenient(strict, { ...own, ...definitions }, { dropsUnknownKeys: true })
  const decode = decoderOf(schema)
  if (own.type === "object") {
    return {
      jsonSchema: { ...own, ...definitions },
      check: (answer) => Either.match(read(answer), { onLeft: Either.left, onRight: ({ json }) => check(json) }),
      decode
    }
  }
  // Providers take only an object at the root, so anything else is asked for as its `value`.
  return {
    jsonSchema: {
      type: "object",
      properties: { value: own },
      required: ["value"],
      additionalProperties: false,
      ...definitions
    },
    check: (answer) => {
      const asItCame = (fault: string) => orElse(unlessRounded(strict)(answer), () => Either.left(fault))
      const found = read(answer)
      if (Either.isLeft(found)) return asItCame(found.left)
      const { json, amidProse } = found.right
      const value = isJsonObject(json) ? json.value : undefined
      // Where the schema takes text, prose that merely quotes some JSON is itself the answer.
      const isQuoted = amidProse && (value === undefined || Object.keys(json ?? {}).length > 1)
      const extracted = () => check(value === undefined ? json : value)
      return isQuoted ? orElse(strict(answer), extracted) : orElse(extracted(), asItCame)
    },
    decode
  }
}

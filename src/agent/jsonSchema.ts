import type { Ajv, ErrorObject } from "ajv"
import { clip } from "../contract/describe.js"
import type { Json, JsonObject } from "../contract/Json.js"
import { isDraft7, type Subschema, standardForm } from "../contract/standardForm.js"
import { isLarge, TOO_LARGE } from "./schema/exactJson.js"
import load from "./schema/loadAjv.cjs"
import { regExpOf } from "./schema/pattern.js"

/** Plain division finds that 19.99 is no multiple of 0.01. */
const isMultiple = (step: number, value: number): boolean => {
  if (Number.isInteger(step)) return value % step === 0
  const times = value / step
  return Math.abs(times - Math.round(times)) <= 2 * Number.EPSILON * Math.abs(times)
}

/** Beyond 2^53, an integer may be the neighbour of the one that the model wrote. */
const markIntegers = (schema: Subschema): void => {
  const types = [schema.type].flat()
  if (types.includes("integer") && !types.includes("number")) schema.safeInteger = true
}

const validators: { draft7?: Ajv; draft2020?: Ajv } = {}

// Loaded on first use, so that the root entry stays quick to import.
const makeValidator = (draft: keyof typeof validators): Ajv => {
  const ajv = new (load[draft]())({
    strict: false,
    logger: false,
    addUsedSchema: false,
    ownProperties: true,
    code: { regExp: Object.assign((pattern: string) => regExpOf(pattern), { code: "regExpOf" }) }
  })
  load.formats()(ajv)
  ajv.addKeyword({
    keyword: "safeInteger",
    type: "number",
    errors: false,
    validate: (_: unknown, value: number) => !isLarge(value),
    error: { message: `is ${TOO_LARGE}` }
  })
  return ajv.removeKeyword("multipleOf").addKeyword({
    keyword: "multipleOf",
    type: "number",
    errors: false,
    validate: isMultiple,
    error: { message: ({ schema }) => `must be a multiple of ${schema}` }
  })
}

/** Ajv's own messages leave out what the model needs to correct its call. */
const describeFault = ({ instancePath, keyword, message, params }: ErrorObject): string => {
  const at = `input${instancePath}`
  const extra = params.additionalProperty ?? params.unevaluatedProperty ?? params.propertyName
  if (extra !== undefined) return `${at} must not have the property ${JSON.stringify(extra)}`
  if (keyword === "enum") return `${at} must be one of ${JSON.stringify(params.allowedValues)}`
  if (keyword === "const") return `${at} must be ${JSON.stringify(params.allowedValue)}`
  return keyword === "false schema" ? `${at} is not allowed` : `${at} ${message}`
}

/** A check that gives the fault in a value, or nothing. It throws if the schema itself is wrong. */
export const compileJsonSchema = (written: JsonObject): ((value: Json) => string | undefined) => {
  const draft = isDraft7(written) ? "draft7" : "draft2020"
  const { $schema: _, $async: __, ...rest } = standardForm(written, markIntegers)
  // Without an id, `$ref: "#"` would not resolve.
  const schema = { $id: "input", ...rest }
  validators[draft] ??= makeValidator(draft)
  const validate = validators[draft].compile(schema)
  validators[draft].removeSchema(schema)
  return (value) => (validate(value) ? undefined : clip([...new Set(validate.errors?.map(describeFault))].join(", ")))
}

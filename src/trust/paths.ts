import { isJsonObject, type Json, type JsonObject, listOf, objectOf } from "../contract/Json.js"

const isList = (value: Json | undefined): value is ReadonlyArray<Json> => Array.isArray(value)

/** Each string, number and boolean in a value, as text, and the keys that `isData` takes. */
export const leavesOf = (value: Json | undefined, isData: (key: string) => boolean): Array<string> => {
  if (value === undefined || value === null) return []
  if (isList(value)) return value.flatMap((item) => leavesOf(item, isData))
  if (!isJsonObject(value)) return [String(value)]
  return Object.entries(value).flatMap(([key, item]) => (isData(key) ? [key] : []).concat(leavesOf(item, isData)))
}

/** What a path leads to, through any lists. Text that stands where an object was expected may hold the field. */
const at = (value: Json | undefined, steps: ReadonlyArray<string>): Array<Json> => {
  if (value === undefined) return []
  if (isList(value)) return value.flatMap((item) => at(item, steps))
  const [step, ...rest] = steps
  if (step === undefined || !isJsonObject(value)) return [value]
  return Object.hasOwn(value, step) ? at(value[step], rest) : []
}

const fieldsIn = (schema: Json | undefined): Array<string> => {
  if (isList(schema)) return schema.flatMap(fieldsIn)
  if (!isJsonObject(schema)) return []
  return [...Object.keys(objectOf(schema.properties)), ...Object.values(schema).flatMap(fieldsIn)]
}

/** The values at a path. In an object there, a key that the schema does not name is the model's choice, and so a value. */
export const valuesAt = (input: Json, path: string, schema: JsonObject): Array<string> => {
  let fields: ReadonlySet<string> | undefined
  return leavesOf(at(input, path.split(".")), (key) => {
    fields ??= new Set(fieldsIn(schema))
    return !fields.has(key)
  })
}

const reaches = (schema: Json | undefined, steps: ReadonlyArray<string>, ifOpen: boolean): boolean => {
  const [step, ...rest] = steps
  if (step === undefined) return true
  const { properties, items, prefixItems, anyOf, oneOf, allOf, type, $ref, ...others } = objectOf(schema)
  const members = [items ?? [], prefixItems ?? [], anyOf ?? [], oneOf ?? [], allOf ?? []].flatMap((part) =>
    isList(part) ? listOf(part) : [part]
  )
  const fields = objectOf(properties)
  if (Object.hasOwn(fields, step) && reaches(fields[step], rest, ifOpen)) return true
  if (members.some((member) => reaches(member, steps, ifOpen))) return true
  const isUndescribed = !properties && members.length === 0 && [type ?? "object"].flat().some(isContainer)
  return ifOpen && Boolean(isUndescribed || $ref || others.additionalProperties || others.patternProperties)
}

const isContainer = (type: Json): boolean => type === "object" || type === "array"

/** A misspelt path would pass every call as an absent field. Tools may share a rule, so another's field will do. */
export const isKnownPath = (path: string, own: JsonObject, others: Iterable<JsonObject>): boolean => {
  const steps = path.split(".")
  return reaches(own, steps, true) || [...others].some((schema) => reaches(schema, steps, false))
}

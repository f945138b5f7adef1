import * as Either from "effect/Either"
import { canonicalJson, isJsonObject, type Json, type JsonObject, listOf } from "../../contract/Json.js"
import { parseExactly } from "./exactJson.js"
import { regExpOf } from "./pattern.js"

/** A value after repair. `fits` goes by shape alone, and serves to tell the members of a union apart. */
interface Repaired {
  readonly value: Json
  readonly fits: boolean
  /** Why a string that holds JSON was not decoded. */
  readonly fault?: string | undefined
}

const memberOf = (holder: Json | undefined, key: string): Json | undefined =>
  typeof holder === "object" && holder !== null && Object.hasOwn(holder, key) ? (holder as JsonObject)[key] : undefined

const isOfType = (value: Json, type: Json): boolean => {
  if (value === null) return type === "null"
  if (Array.isArray(value)) return type === "array"
  return type === "integer" ? Number.isInteger(value) : type === typeof value
}

/** Whether the schema's own `type`, `enum` and `const` leave room for the value. */
const admits = (schema: JsonObject, value: Json): boolean => {
  const types = [schema.type ?? [], schema.nullable === true ? "null" : []].flat()
  if (types.length > 0 && !types.some((type) => isOfType(value, type))) return false
  const allowed = schema.const === undefined ? schema.enum : [schema.const]
  if (!Array.isArray(allowed)) return true
  return allowed.some(
    (one) => one === value || (typeof one === "object" && canonicalJson(one) === canonicalJson(value))
  )
}

const together = (value: Json, parts: ReadonlyArray<Repaired>): Repaired => ({
  value,
  fits: parts.every(({ fits }) => fits),
  fault: parts.find(({ fault }) => fault)?.fault
})

/** The one reading that the members of a union leave, if there is one. */
const agreed = (value: Json, readings: ReadonlyArray<Repaired>): Repaired => {
  const [first, ...others] = readings.filter(({ fits }) => fits)
  if (first === undefined) return together(value, readings)
  if (others.length === 0) return first
  if ([first, ...others].some((reading) => reading.value === value)) return { value, fits: true }
  const text = canonicalJson(first.value)
  return others.every((other) => canonicalJson(other.value) === text) ? first : { value, fits: false }
}

/** One pass over one value. What needs no repair keeps its identity. */
class Repair {
  // The members of a recursive union would otherwise each walk the same value again.
  readonly #known = new Map<JsonObject, Map<Json, Repaired>>()

  constructor(
    readonly root: JsonObject,
    readonly dropsUnknownKeys: boolean
  ) {}

  of(schema: Json | undefined, value: Json): Repaired {
    if (!isJsonObject(schema)) return { value, fits: schema !== false }
    const known = this.#known.get(schema) ?? new Map<Json, Repaired>()
    this.#known.set(schema, known)
    const repaired =
      known.get(value) ?? (admits(schema, value) ? this.#within(schema, value) : this.#decoded(schema, value))
    known.set(value, repaired)
    return repaired
  }

  #decoded(schema: JsonObject, value: Json): Repaired {
    const unfit = { value, fits: false }
    if (typeof value !== "string") return unfit
    const parsed = parseExactly(value)
    if (Either.isLeft(parsed)) return parsed.left.rounded ? { ...unfit, fault: parsed.left.fault } : unfit
    // "1.200" is twelve hundred in much of the world.
    if (typeof parsed.right === "number" && String(parsed.right) !== value) return unfit
    const repaired = this.of(schema, parsed.right)
    return admits(schema, repaired.value) ? repaired : { ...unfit, fault: repaired.fault }
  }

  #within(schema: JsonObject, given: Json): Repaired {
    const steps: Array<Repaired> = []
    let value = given
    const take = (step: Repaired): void => {
      steps.push(step)
      value = step.value
    }
    if (typeof schema.$ref === "string") take(this.of(this.#resolve(schema.$ref), value))
    for (const member of listOf(schema.allOf)) take(this.of(member, value))
    if (Array.isArray(value)) take(this.#items(schema, value))
    else if (isJsonObject(value)) take(this.#properties(schema, value))
    for (const union of [schema.anyOf, schema.oneOf]) {
      const readings = listOf(union).map((member) => this.#asMember(member, listOf(union), value))
      if (readings.length > 0) take(agreed(value, readings))
    }
    return together(value, steps)
  }

  /** Vendors are shown a root union as one object, so a model may give `null` for the other members' properties. */
  #asMember(member: Json, union: ReadonlyArray<Json>, value: Json): Repaired {
    const reading = this.of(member, value)
    if (reading.fits || !isJsonObject(value) || !Object.values(value).includes(null)) return reading
    const own = Object.entries(value).filter(
      ([key, given]) =>
        given !== null || this.#declares(member, key) || !union.some((other) => this.#declares(other, key))
    )
    if (own.length === Object.keys(value).length) return reading
    const without = this.of(member, Object.fromEntries(own))
    return without.fits ? without : reading
  }

  #declares(schema: Json, key: string): boolean {
    const reference = memberOf(schema, "$ref")
    const target = typeof reference === "string" ? this.#resolve(reference) : schema
    return memberOf(memberOf(target, "properties"), key) !== undefined
  }

  #resolve(reference: string): Json | undefined {
    if (!/^#(?:\/|$)/.test(reference)) return undefined
    const keys = reference.split("/").slice(1)
    return keys
      .map((key) => decodeURIComponent(key).replaceAll("~1", "/").replaceAll("~0", "~"))
      .reduce<Json | undefined>(memberOf, this.root)
  }

  #items(schema: JsonObject, given: ReadonlyArray<Json>): Repaired {
    const [leading, rest] = Array.isArray(schema.items)
      ? [schema.items, schema.additionalItems]
      : [listOf(schema.prefixItems), schema.items]
    const items = given.map((item, index) => this.of(leading[index] ?? rest, item))
    const isSame = items.every(({ value }, index) => value === given[index])
    return together(isSame ? given : items.map(({ value }) => value), items)
  }

  #properties(schema: JsonObject, given: JsonObject): Repaired {
    const required = listOf(schema.required)
    const patterns = Object.entries(isJsonObject(schema.patternProperties) ? schema.patternProperties : {}).map(
      ([pattern, member]) => ({ pattern: regExpOf(pattern), member })
    )
    const rest = this.dropsUnknownKeys && schema.additionalProperties === false ? true : schema.additionalProperties
    const kept = new Map<string, Repaired>()
    let isSame = true
    for (const [key, value] of Object.entries(given)) {
      if (value === undefined) continue
      const declared = memberOf(schema.properties, key)
      const repaired = this.of(declared ?? patterns.find(({ pattern }) => pattern.test(key))?.member ?? rest, value)
      const meansAbsent = value === null && !repaired.fits && declared !== undefined && !required.includes(key)
      if (!meansAbsent) kept.set(key, repaired)
      isSame &&= !meansAbsent && repaired.value === value
    }
    const value = isSame ? given : Object.fromEntries(Array.from(kept, ([key, { value }]) => [key, value]))
    return together(value, [...kept.values(), { value, fits: required.every((key) => kept.has(String(key))) }])
  }
}

/** Undoes the slips that have one reading: `null` for an optional property, and JSON in a string where no string fits. */
export const repair = (schema: JsonObject, value: Json, options: { readonly dropsUnknownKeys: boolean }): Repaired =>
  new Repair(schema, options.dropsUnknownKeys).of(schema, value)

import { canonicalJson, isJsonObject, type Json } from "../contract/Json.js"
import type { CallPattern } from "./EvalCase.js"

const bounds = new Map<string, (actual: number, bound: number) => boolean>([
  ["$gt", (actual, bound) => actual > bound],
  ["$gte", (actual, bound) => actual >= bound],
  ["$lt", (actual, bound) => actual < bound],
  ["$lte", (actual, bound) => actual <= bound]
])

// Amounts of money are often encoded as decimal text.
const numberOf = (value: Json): number =>
  typeof value === "number" || (typeof value === "string" && value.trim() !== "") ? Number(value) : Number.NaN

/** An object needs the pattern's fields and may have more. A list needs the same length and order. */
export const fits = (pattern: Json | undefined, actual: Json | undefined): boolean => {
  if (pattern === undefined) return true
  if (typeof pattern !== "object" || pattern === null || actual === undefined) return pattern === actual
  if (!isJsonObject(pattern)) {
    return (
      Array.isArray(actual) && actual.length === pattern.length && pattern.every((item, n) => fits(item, actual[n]))
    )
  }
  const entries = Object.entries(pattern)
  if (entries.length === 0) return isJsonObject(actual)
  return entries.every(([key, wanted]) => {
    if (wanted === undefined) return true
    if (key === "$eq") return canonicalJson(wanted) === canonicalJson(actual)
    const holds = bounds.get(key)
    if (holds) return holds(numberOf(actual), Number(wanted))
    return isJsonObject(actual) && Object.hasOwn(actual, key) && fits(wanted, actual[key])
  })
}

interface Called {
  readonly tool: string
  readonly input?: Json | undefined
  readonly normalisedInput?: Json | undefined
}

export const spelledOut = (pattern: CallPattern): Exclude<CallPattern, string> =>
  typeof pattern === "string" ? { tool: pattern } : pattern

export const matches = (pattern: CallPattern, call: Called): boolean => {
  const { tool, input } = spelledOut(pattern)
  return tool === call.tool && (fits(input, call.input) || fits(input, call.normalisedInput))
}

export const describeCall = (call: string | Called): string =>
  typeof call === "string" ? call : `${call.tool}${call.input === undefined ? "" : ` ${JSON.stringify(call.input)}`}`

/** Gives each pattern a call of its own. A loose pattern yields its call where a stricter one has no other. */
export const pair = <Call extends Called>(
  patterns: ReadonlyArray<CallPattern>,
  calls: ReadonlyArray<Call>
): { readonly missing: Array<CallPattern>; readonly paired: Array<Call>; readonly extra: Array<Call> } => {
  const holders = new Map<Call, CallPattern>()
  const claim = (pattern: CallPattern, tried: Set<Call>): boolean => {
    const candidates = calls.filter((call) => matches(pattern, call))
    const taken =
      candidates.find((call) => !holders.has(call)) ??
      candidates.find((call) => {
        const holder = holders.get(call)
        return holder !== undefined && !tried.has(call) && claim(holder, tried.add(call))
      })
    if (taken) holders.set(taken, pattern)
    return taken !== undefined
  }
  return {
    missing: patterns.filter((pattern) => !claim(pattern, new Set())),
    paired: calls.filter((call) => holders.has(call)),
    extra: calls.filter((call) => !holders.has(call))
  }
}

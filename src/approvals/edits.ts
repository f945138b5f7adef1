import { canonicalJson, isJsonObject, type Json } from "../contract/Json.js"

/** A value without what lies at the end of these paths. A path walks through lists. */
const without = (value: Json, paths: ReadonlyArray<string>): Json => {
  if (paths.length === 0) return value
  if (Array.isArray(value)) return value.map((member) => without(member, paths))
  if (!isJsonObject(value)) return value
  const kept = Object.entries(value).filter(([name]) => !paths.includes(name))
  const below = (name: string): Array<string> =>
    paths.filter((path) => path.startsWith(`${name}.`)).map((path) => path.slice(name.length + 1))
  return Object.fromEntries(kept.map(([name, field = null]) => [name, without(field, below(name))]))
}

export const isAllowedEdit = (asked: Json, edited: Json, editable: ReadonlyArray<string> = []): boolean =>
  canonicalJson(without(asked, editable)) === canonicalJson(without(edited, editable))

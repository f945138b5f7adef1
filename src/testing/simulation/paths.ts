import { isJsonObject, type Json } from "../../contract/Json.js"

export type Path = ReadonlyArray<string>

const childrenOf = (value: Json | undefined): Array<[string, Json | undefined]> =>
  typeof value === "object" && value !== null ? Object.entries(value) : []

export const valueAt = (value: Json | undefined, path: Path): Json | undefined =>
  path.reduce((parent, key) => childrenOf(parent).find(([name]) => name === key)?.[1], value)

/** A copy with another value at a path that it has. `undefined` takes the field or the item out. */
export const withValueAt = (value: Json, [key, ...rest]: Path, replacement: Json | undefined): Json => {
  const children = childrenOf(value).flatMap(([name, child = null]): Array<[string, Json]> => {
    if (name !== key) return [[name, child]]
    const changed = rest.length > 0 ? withValueAt(child, rest, replacement) : replacement
    return changed === undefined ? [] : [[name, changed]]
  })
  return isJsonObject(value) ? Object.fromEntries(children) : children.map(([, child]) => child)
}

/** Everything within a value, outermost first. */
export const partsOf = (value: Json, above: Path = []): Array<readonly [Path, Json]> =>
  childrenOf(value).flatMap(([key, child = null]) => {
    const path = [...above, key]
    return [[path, child] as const, ...partsOf(child, path)]
  })

export const numbersIn = (value: Json): Array<readonly [Path, number]> =>
  partsOf(value).flatMap(([path, part]) => (typeof part === "number" ? [[path, part] as const] : []))

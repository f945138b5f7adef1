import { isObject, labelled } from "../ui/labels.js"

/** @import { Json } from "../../../index.js" */

/**
 * One value that an approver may change.
 * @typedef {{ id: string, place: Array<string>, label: string, value: Json | undefined, isCents: boolean }} Editable
 */

/** @type {(value: Json | undefined, names: Array<string>, place: Array<string>, labels: Array<string>) => Array<Editable>} */
const editablesAt = (value, names, place, labels) => {
  if (Array.isArray(value)) {
    return value.flatMap((item, index) => editablesAt(item, names, [...place, `${index}`], [...labels, `${index + 1}`]))
  }
  if (!isObject(value)) return []
  const [name = "", ...deeper] = names
  const field = labelled(value).find(({ key }) => key === name)
  const [here, words] = [
    [...place, name],
    [...labels, field?.label ?? name]
  ]
  if (deeper.length > 0) return editablesAt(field?.value, deeper, here, words)
  const isCents = field?.money !== undefined
  const label = words.join(" › ") + (isCents ? ", in cents" : "")
  return [{ id: JSON.stringify(here), place: here, label, value: field?.value, isCents }]
}

/**
 * A path such as "lines.cents" walks through lists.
 * @type {(input: Json, paths: ReadonlyArray<string>) => Array<Editable>}
 */
export const editablesIn = (input, paths) => paths.flatMap((path) => editablesAt(input, path.split("."), [], []))

/** @param {Json | undefined} value */
export const textOf = (value) => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""))

/**
 * Nothing is guessed: "50.00" for a field in cents, or "1,000" for a number, is refused.
 * @type {(field: Editable, text: string) => Json}
 */
const valueIn = ({ label, value, isCents }, text) => {
  if (typeof value === "string") return text
  if (typeof value === "number") {
    if ((isCents ? /^-?\d{1,15}$/ : /^-?\d{1,15}(\.\d+)?$/).test(text.trim())) return Number(text)
    throw new Error(`${label}: write ${isCents ? "a whole number" : "a number"}, with no other signs.`)
  }
  try {
    return JSON.parse(text)
  } catch {
    throw new Error(`${label}: write it as JSON.`)
  }
}

/** @type {(whole: Json | undefined, place: Array<string>, value: Json) => Json} */
const withValue = (whole, [name, ...deeper], value) => {
  if (name === undefined) return value
  if (Array.isArray(whole)) return whole.with(Number(name), withValue(whole[Number(name)], deeper, value))
  return isObject(whole) ? { ...whole, [name]: withValue(whole[name], deeper, value) } : (whole ?? null)
}

/**
 * The whole input with what was typed, by each editable's id. Throws on text that is no value.
 * @type {(input: Json, paths: ReadonlyArray<string>, typed: Record<string, string>) => Json}
 */
export const edited = (input, paths, typed) =>
  editablesIn(input, paths).reduce((whole, field) => {
    const text = typed[field.id] ?? textOf(field.value)
    return text === textOf(field.value) ? whole : withValue(whole, field.place, valueIn(field, text))
  }, input)

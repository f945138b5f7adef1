/** @import { Json, JsonObject } from "../../../contract/Json.js" */

/**
 * @typedef {object} Field
 * @property {string} key
 * @property {string} label
 * @property {Json} value
 * @property {string} [money] The value in whole units, where its name says that it is in cents.
 */

const plainName = /^[a-z][a-z\d]*(?:[_-][a-z\d]+)*$/i

/**
 * @param {unknown} value
 * @returns {value is JsonObject}
 */
export const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value)

/** @param {string} key */
const wordsOf = (key) => key.split(/[_-]|(?<=[a-z\d])(?=[A-Z])/).map((word) => word.toLowerCase())

/** @param {Array<string>} words */
const labelOf = (words) => words.join(" ").replace(/^./, (first) => first.toUpperCase())

/**
 * With no currency beside it, none is named. A currency that has no hundredths is not converted at all.
 * @param {number} cents
 * @param {Json | undefined} currency
 */
const inWholeUnits = (cents, currency) => {
  const named = typeof currency === "string" && /^[a-z]{3}$/i.test(currency)
  const format = new Intl.NumberFormat("en-US", named ? { style: "currency", currency } : { minimumFractionDigits: 2 })
  // As text, since dividing a large number could lose its last cent.
  const exact = /** @type {`${number}`} */ (`${cents}e-2`)
  return format.resolvedOptions().minimumFractionDigits === 2 ? format.format(exact) : undefined
}

/** @type {(key: string, value: Json, object: JsonObject) => Field} */
const fieldOf = (key, value, object) => {
  if (!plainName.test(key)) return { key, label: JSON.stringify(key), value }
  const words = wordsOf(key)
  const isCents = words.at(-1) === "cents" && typeof value === "number" && Number.isSafeInteger(value)
  const money = isCents ? inWholeUnits(value, object.currency) : undefined
  if (money === undefined) return { key, label: labelOf(words), value }
  return { key, label: labelOf(words.slice(0, words.at(-2) === "in" ? -2 : -1)) || "Amount", value, money }
}

/**
 * An object's fields under names that read as words. Where two would then read alike, all keep their own.
 * @param {JsonObject} object
 * @returns {Array<Field>}
 */
export const labelled = (object) => {
  const fields = Object.entries(object).map(([key, value = null]) => fieldOf(key, value, object))
  const areDistinct = new Set(fields.map(({ label }) => label)).size === fields.length
  return areDistinct ? fields : fields.map((field) => ({ ...field, label: JSON.stringify(field.key) }))
}

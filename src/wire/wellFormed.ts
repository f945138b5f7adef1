const LONE_SURROGATE = /\p{Surrogate}/u
const LONE_SURROGATES = /\p{Surrogate}/gu

const isSound = (value: unknown): boolean => {
  if (typeof value === "string") return !LONE_SURROGATE.test(value)
  if (typeof value !== "object" || value === null) return true
  if (Array.isArray(value)) return value.every(isSound)
  for (const key in value) if (!isSound(key) || !isSound(Reflect.get(value, key))) return false
  return true
}

const mended = (value: unknown): unknown => {
  if (typeof value === "string") return value.replace(LONE_SURROGATES, "\uFFFD")
  if (Array.isArray(value)) return value.map(wellFormed)
  return Object.fromEntries(Object.entries(value as object).map((entry) => entry.map(wellFormed)))
}

/**
 * JSON with half of a surrogate pair, which cutting text can leave and some servers refuse, replaced by U+FFFD.
 * Whatever holds none is given back as the same object.
 */
export const wellFormed = <A>(value: A): A => (isSound(value) ? value : (mended(value) as A))

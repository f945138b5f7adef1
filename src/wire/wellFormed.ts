const LONE_SURROGATES = /\p{Surrogate}/gu

/**
 * JSON with half of a surrogate pair, which cutting text can leave and some servers refuse, replaced by U+FFFD.
 * Whatever holds none is given back as the same object.
 */
export const wellFormed = <A>(value: A): A => {
  if (typeof value === "string") return value.replace(LONE_SURROGATES, "\uFFFD") as A
  if (typeof value !== "object" || value === null) return value
  let changed = false
  const entries = Object.entries(value).map(([key, item]) => {
    const entry = [wellFormed(key), wellFormed(item)] as const
    changed ||= entry[0] !== key || entry[1] !== item
    return entry
  })
  if (!changed) return value
  return (Array.isArray(value) ? entries.map(([, item]) => item) : Object.fromEntries(entries)) as A
}

import { useLayoutEffect, useState } from "preact/hooks"

/**
 * A value of the whole page. A component that reads it with `use` is drawn again when it is set.
 * @template A
 * @param {A} value
 */
export const shared = (value) => {
  /** @type {Set<(value: A) => void>} */
  const readers = new Set()
  return {
    get: () => value,
    /** @param {A} next */
    set: (next) => {
      value = next
      for (const reader of readers) reader(next)
    },
    use: () => {
      const [, redraw] = useState(value)
      useLayoutEffect(() => {
        readers.add(redraw)
        return () => readers.delete(redraw)
      }, [])
      return value
    }
  }
}

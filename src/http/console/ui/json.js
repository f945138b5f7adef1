import { h } from "preact"
import { disclosure } from "./parts.js"

const stringToken = /("[^"\\]*(?:\\.[^"\\]*)*":?)/

/** Each string is isolated, so that right-to-left text in one cannot move a key or a number outside it. */
export const highlighted = (/** @type {string} */ text) =>
  h(
    "pre",
    { class: "json" },
    text
      .split(stringToken)
      .map((piece, index) =>
        index % 2 === 0 ? piece : h("bdi", { dir: "ltr", class: piece.endsWith(":") ? "key" : "string" }, piece)
      )
  )

/**
 * @param {unknown} value
 * @param {(key: string, value: unknown) => unknown} [replacer]
 */
export const jsonBlock = (value, replacer) => highlighted(JSON.stringify(value, replacer, 2))

/** @param {unknown} value */
export const jsonOnRequest = (value) => disclosure("JSON", () => jsonBlock(value))

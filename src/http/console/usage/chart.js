import { h } from "preact"

/** @typedef {{ label: string, value: number }} Bar */

/**
 * The least of 1, 2, 4, 6, 8 and 10 times a power of ten that is no less than `value`.
 * @param {number} value
 */
const roundedUp = (value) => {
  const power = 10 ** Math.floor(Math.log10(value))
  return ([1, 2, 4, 6, 8].find((step) => step * power >= value) ?? 10) * power
}

/**
 * Columns from zero, to scale. The table beside it has the same figures for those who cannot see it.
 * @param {{ title: string, bars: Array<Bar>, format: (value: number) => string }} chart
 */
export const columns = ({ title, bars, format }) => {
  const top = roundedUp(Math.max(...bars.map(({ value }) => value)) || 1)
  const column = (/** @type {Bar} */ { label, value }) =>
    h(
      "span",
      { title: `${label}: ${format(value)}` },
      value > 0 && h("span", { class: "column", style: { height: `${(100 * value) / top}%` } })
    )
  const ends = [...new Set([bars[0], bars.at(-1)])]
  return h(
    "figure",
    { class: "card" },
    h("figcaption", null, title),
    h(
      "div",
      { class: "chart", role: "img", "aria-label": `${title}, as in the table below` },
      h(
        "div",
        { class: "scale" },
        [top, top / 2, 0].map((value) => h("span", null, format(value)))
      ),
      h("div", { class: "plot" }, bars.map(column)),
      h(
        "div",
        { class: "ends" },
        ends.map((bar) => h("span", null, bar?.label))
      )
    )
  )
}

import { h } from "preact"
import { useLayoutEffect, useRef } from "preact/hooks"
import { hrefWith, route } from "../route.js"

/** @import { ComponentChildren as Children } from "preact" */
/** @import { Route } from "../route.js" */

/**
 * A form whose fields are the address's query. A choice applies at once, and typed text on Enter or on leaving it.
 * @param {{ name: string, values: Route["query"], children?: Children }} props
 */
export const QueryForm = ({ name, values, children }) => {
  const form = useRef(/** @type {HTMLFormElement | null} */ (null))
  const controls = () => /** @type {Array<HTMLInputElement>} */ ([...(form.current?.querySelectorAll("[name]") ?? [])])
  useLayoutEffect(() => {
    // Writing a date that is being typed would put the caret back at its start.
    for (const control of controls()) {
      if (control.value !== (values[control.name] ?? "")) control.value = values[control.name] ?? ""
    }
  }, [route.get()])
  const apply = (/** @type {Event} */ event) => {
    event.preventDefault()
    location.hash = hrefWith(Object.fromEntries(controls().map((control) => [control.name, control.value.trim()])))
  }
  return h(
    "form",
    { ref: form, class: "filters", role: "search", "aria-label": name, onSubmit: apply, onChange: apply },
    children
  )
}

/** @type {(label: string, name: string, type?: string) => Children} */
export const queryField = (label, name, type = "text") =>
  h("label", null, label, h("input", { name, type, autocomplete: "off" }))

/** @type {(label: string, name: string, choices: Array<[value: string, text: string]>) => Children} */
export const queryChoice = (label, name, choices) =>
  h(
    "label",
    null,
    label,
    h(
      "select",
      { name },
      choices.map(([value, text]) => h("option", { value }, text))
    )
  )

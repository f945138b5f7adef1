import { h } from "preact"
import { useLayoutEffect, useRef } from "preact/hooks"
import { credential } from "./server/credential.js"
import { alert } from "./ui/parts.js"

export const brand = () =>
  h("span", { class: "brand" }, h("img", { src: "console/icon.svg", alt: "" }), h("span", null, "effect-harness"))

/** @param {{ problem: string | undefined }} props */
export const SignIn = ({ problem }) => {
  const input = useRef(/** @type {HTMLInputElement | null} */ (null))
  useLayoutEffect(() => {
    document.title = "Sign in · effect-harness"
    input.current?.focus()
  }, [])
  const onSubmit = (/** @type {Event} */ event) => {
    event.preventDefault()
    credential.set(input.current?.value.trim() ?? "")
  }
  return h(
    "main",
    { class: "sign-in" },
    h(
      "form",
      { class: "card", onSubmit },
      brand(),
      h("h1", null, "Sign in"),
      h(
        "label",
        null,
        "API key or token",
        h("input", {
          ref: input,
          type: "password",
          required: true,
          autocomplete: "current-password",
          pattern: "\\s*[!-~]+\\s*",
          title: "A key has no spaces or accented letters in it"
        })
      ),
      alert(problem),
      h("button", { class: "primary" }, "Sign in"),
      h("p", { class: "muted" }, "It stays in this tab, and is forgotten when the tab closes.")
    )
  )
}

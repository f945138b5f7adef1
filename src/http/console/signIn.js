import { h } from "./dom.js"

export const brand = () =>
  h("span", { class: "brand" }, h("img", { src: "console/icon.svg", alt: "" }), h("span", {}, "effect-harness"))

/**
 * @param {string | undefined} problem
 * @param {(token: string) => void} onToken
 */
export const signInPage = (problem, onToken) => {
  const input = h("input", {
    id: "token",
    type: "password",
    required: true,
    autocomplete: "current-password",
    pattern: "\\s*[!-~]+\\s*",
    title: "A key has no spaces or accented letters in it"
  })
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault()
    onToken(input.value.trim())
  }
  return h(
    "main",
    { class: "sign-in" },
    h(
      "form",
      { class: "card", onsubmit },
      brand(),
      h("h1", {}, "Sign in"),
      h("label", { for: "token" }, "API key or token"),
      input,
      problem && h("p", { class: "notice bad", role: "alert" }, problem),
      h("button", { class: "primary" }, "Sign in"),
      h("p", { class: "muted" }, "It stays in this tab, and is forgotten when the tab closes.")
    )
  )
}

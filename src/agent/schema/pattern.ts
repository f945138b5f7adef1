const ANCHORS: Readonly<Record<string, string>> = { "\\A": "^", "\\Z": "$", "\\z": "$" }
const CLASS_ESCAPE = /^\\(?:[dsw]|p\{.*)$/i
/** Without the `u` flag, any other escaped letter would silently stand for itself. */
const SAME_IN_BOTH_MODES = /^(?:[^\\]|\\[^A-Za-z]|\\[bBcdDfknrsStvwWx]|\\u(?!\{))/
const POSIX_CLASSES: Readonly<Record<string, string>> = {
  "[:alnum:]": "A-Za-z0-9",
  "[:alpha:]": "A-Za-z",
  "[:blank:]": " \\t",
  "[:digit:]": "0-9",
  "[:lower:]": "a-z",
  "[:print:]": " -~",
  "[:punct:]": "!-/:-@\\[-`\\{-~",
  "[:space:]": "\\s",
  "[:upper:]": "A-Z",
  "[:word:]": "\\w",
  "[:xdigit:]": "0-9A-Fa-f"
}
const TOKEN = /\\[pPu]\{[\w=]*\}|\\.|\(\?P<|\(\?P=\w+\)|\{,\d+\}|\[:[a-z]+:\]|./gsu

const literal = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`

const inJavaScript = (token: string, index: number, tokens: ReadonlyArray<string>): string => {
  if (token === "(?P<") return "(?<"
  if (token.startsWith("(?P=")) return `\\k<${token.slice(4, -1)}>`
  if (token.startsWith("{,")) return `{0${token.slice(1)}`
  if (/^\\[^A-Za-z0-9]$/.test(token)) return literal(token.charAt(1))
  const besideClass = [tokens[index - 1], tokens[index + 1]].some((next = "") => CLASS_ESCAPE.test(next))
  return token === "-" && besideClass ? literal(token) : (ANCHORS[token] ?? POSIX_CLASSES[token] ?? token)
}

/** A schema's `pattern`. Many are written for Python, Java or Go, which take `\_`, `[\w-.]`, `\A` and `(?i)`. */
export const regExpOf = (pattern: string): RegExp => {
  const [prefix = "", flags = ""] = /^\(\?([ims]+)\)/.exec(pattern) ?? []
  const tokens = pattern.slice(prefix.length).match(TOKEN) ?? []
  const translated = tokens.map(inJavaScript)
  try {
    return new RegExp(translated.join(""), `${flags}u`)
  } catch (error) {
    if (!translated.every((token) => SAME_IN_BOTH_MODES.test(token))) throw error
    // What is left is a brace or a bracket that stands for itself.
    return new RegExp(translated.join(""), flags)
  }
}

// Terminals act on controls, XML cannot hold most of them, and marks of direction or no width make text read as other text.
const invisible = /(?![\n\t])[\p{Cc}\p{Cs}\p{Bidi_Control}\u200b\u2028\u2029\u2060\ufeff\ufffe\uffff]/gu

/** Shows, as an escape, each character that would act and not print. */
export const visible = (text: string): string =>
  text
    .replaceAll("\r\n", "\n")
    .replace(invisible, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`)

export const oneLine = (text: string): string => visible(text).replace(/[\n\t]+/g, " ")

/** Text that is already HTML or XML. Only `markup` makes one, so whatever else reaches a page is escaped. */
class Markup {
  readonly source: string
  constructor(source: string) {
    this.source = source
  }
}

export type { Markup }

type Content = Markup | string | number | false | undefined | ReadonlyArray<Content>

const sourceOf = (content: Content): string => {
  if (content instanceof Markup) return content.source
  if (typeof content === "object") return content.map(sourceOf).join("")
  if (content === undefined || content === false) return ""
  return visible(String(content)).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`)
}

export const markup = (parts: TemplateStringsArray, ...values: ReadonlyArray<Content>): Markup =>
  new Markup(parts.reduce((source, part, index) => source + sourceOf(values[index - 1]) + part))

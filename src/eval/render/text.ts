import { readable } from "../../display/characters.js"

export const oneLine = (text: string): string => readable(text).replace(/[\n\t]+/g, " ")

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
  return readable(String(content)).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`)
}

export const markup = (parts: TemplateStringsArray, ...values: ReadonlyArray<Content>): Markup =>
  new Markup(parts.reduce((source, part, index) => source + sourceOf(values[index - 1]) + part))

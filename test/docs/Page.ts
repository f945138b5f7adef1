import { existsSync, readFileSync, statSync } from "node:fs"
import { dirname, resolve } from "node:path"
import Slugger from "github-slugger"
import { marked, type Token } from "marked"

export interface Block {
  readonly code: string
  /** The page's line number for the first line of code. */
  readonly line: number
}

export interface Page {
  readonly path: string
  readonly blocks: ReadonlyArray<Block>
  readonly links: ReadonlyArray<string>
  readonly anchors: ReadonlySet<string>
}

const plainText = (token: Token): string => {
  if (token.type === "codespan") return token.raw.replaceAll("`", "")
  return "tokens" in token && token.tokens ? token.tokens.map(plainText).join("") : token.raw
}

export const read = (path: string): Page => {
  const text = readFileSync(path, "utf8").replace(/^\uFEFF/, "")
  const fences = text
    .split("\n")
    .flatMap((line, index) => (/^[\s>]*```(ts|typescript)\b/.test(line) ? [index + 2] : []))
  const slugger = new Slugger()
  const blocks: Array<Block> = []
  const links: Array<string> = []
  const anchors = new Set<string>()
  marked.walkTokens(marked.lexer(text), (token) => {
    if (token.type === "heading") anchors.add(slugger.slug(plainText(token)))
    if (token.type === "link" || token.type === "image") links.push(token.href)
    if (token.type === "code" && /^(ts|typescript)\b/.test(token.lang ?? "")) {
      blocks.push({ code: token.text, line: fences[blocks.length] ?? 1 })
    }
  })
  return { path, blocks, links, anchors }
}

/** The relative links that lead to no file or to no heading. */
export const brokenLinks = (page: Page): Array<string> =>
  page.links.filter((link) => {
    if (URL.canParse(link)) return false
    const [file = "", anchor] = link.split("#").map(decodeURIComponent)
    const target = file === "" ? page.path : resolve(dirname(page.path), file)
    if (!existsSync(target)) return true
    return (
      anchor !== undefined && target.endsWith(".md") && statSync(target).isFile() && !read(target).anchors.has(anchor)
    )
  })

const OPENERS = "{["
const CLOSERS = "}]"

/** Where the bracket at `start` is closed, or -1. */
const endOf = (text: string, start: number): number => {
  let depth = 0
  let inString = false
  for (let at = start; at < text.length; at++) {
    const character = text.charAt(at)
    if (character === '"') inString = !inString
    else if (inString) at += character === "\\" ? 1 : 0
    else if (OPENERS.includes(character)) depth++
    else if (CLOSERS.includes(character) && --depth === 0) return at + 1
  }
  return -1
}

const BREAK_BEFORE = /(?:^|\n|```(?:json)?) *$/i
const BREAK_AFTER = /^ *(?:\r?\n|```|$)/

/** Prose has brackets too: a {placeholder}, a [link](…), a citation such as [1]. */
const isMeantAsJson = (text: string, start: number, end: number): boolean => {
  const span = text.slice(start, end)
  if (span.startsWith("{") ? /[":]/.test(span) : /^\[\s*["[{]|\{/.test(span)) return true
  return BREAK_BEFORE.test(text.slice(Math.max(0, start - 16), start)) && BREAK_AFTER.test(text.slice(end, end + 16))
}

const byBrackets = (text: string): string | undefined => {
  const found = new Set<string>()
  for (let at = 0; at < text.length; at++) {
    const character = text.charAt(at)
    if (CLOSERS.includes(character)) return undefined
    if (!OPENERS.includes(character)) continue
    const end = endOf(text, at)
    if (end === -1) return undefined
    if (isMeantAsJson(text, at, end)) found.add(text.slice(at, end))
    at = end - 1
  }
  return found.size === 1 ? [...found][0] : undefined
}

/** A fence marks the value off, so the prose may have unpaired brackets, as in (0, 1]. It may not hold more JSON. */
const byFence = (text: string): string | undefined => {
  const [before, fenced, after, ...more] = text.split("```")
  if (after === undefined || more.length > 0 || /[{}]|\[\s*["[]|^\s*\[/m.test(before + after)) return undefined
  return byBrackets(fenced ?? "")
}

/** The text of the only JSON object or list in an answer. With two, or with one that is cut off, there is none. */
export const jsonInProse = (text: string): string | undefined => byFence(text) ?? byBrackets(text)

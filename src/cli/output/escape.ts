import { exact } from "../../display/characters.js"

/** Errs on the wide side, so that the terminal never has to wrap a line itself. */
export const widthOf = (text: string): number => {
  let width = 0
  for (const character of text) width += character < "\u1100" ? 1 : 2
  return width
}

/** One word of a command that a person may paste into a POSIX shell. */
export const shellWord = (word: string): string => {
  if (/^[\w@%+=:,./-]+$/.test(word)) return word
  return exact(word) === word ? `'${word.replaceAll("'", "'\\''")}'` : `$'${exact(word.replace(/['\\]/g, "\\$&"))}'`
}

import { exact } from "../../display/characters.js"

/** One word of a command that a person may paste into a POSIX shell. */
export const shellWord = (word: string): string => {
  if (/^[\w@%+=:,./-]+$/.test(word)) return word
  return exact(word) === word ? `'${word.replaceAll("'", "'\\''")}'` : `$'${exact(word.replace(/['\\]/g, "\\$&"))}'`
}

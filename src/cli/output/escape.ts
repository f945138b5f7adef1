// Whatever acts on a terminal, prints as nothing, reorders its neighbours or passes for a space. Marks piled on one
// letter are among them, since they can paint over the lines around it.
const deceptive = /(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]|(?<=\p{M}{4})\p{M}/gu

// Emoji, Persian and the Indic scripts need these after a character of their own, and French its no-break spaces.
const typographic = /(?<=[^\p{ASCII}\p{C}\p{Z}])(?:\u200c|\u200d|\ufe0f)|[\u00a0\u202f\u3000]/uy

const escaped = (character: string): string =>
  character
    .split("")
    .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
    .join("")

/** Leaves only what prints as itself on one line. The escapes are JSON's, so a line of JSON keeps its value. */
export const exact = (text: string): string => text.replace(deceptive, escaped)

/** As `exact`, but keeps the joiners and spaces that ordinary writing needs. Not for anything that is approved. */
export const readable = (text: string): string =>
  text.replace(deceptive, (character, at: number) => {
    typographic.lastIndex = at
    return typographic.test(text) ? character : escaped(character)
  })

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

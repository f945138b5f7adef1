// Whatever acts on a terminal, prints as nothing, reorders its neighbours or passes for a space. Unicode's tag
// characters are among them, and so are marks piled on one letter, which can paint over the lines around it.
const deceptive = /(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc]|(?<=\p{M}{4})\p{M}/gu

// What everyday writing needs: no-break spaces, the insides of an emoji, and the joiners of Persian and Indic scripts.
const ordinary = [
  /[\u00a0\u202f\u3000]/u,
  /(?<=\p{Extended_Pictographic})\ufe0f/u,
  /(?<=[\p{Extended_Pictographic}\p{Emoji_Modifier}]\ufe0f?)\u200d/u,
  /(?<=[\p{scx=Arabic}\u0900-\u0dff\u1000-\u109f\u1780-\u17ff])(?:\u200c|\u200d)/u
]

/** Matches each character that prose, with its line breaks and tabs, must not hold unmarked. */
export const unseenInProse: RegExp = new RegExp(
  `(?![\\n\\t]|${ordinary.map(({ source }) => source).join("|")})(?:${deceptive.source})`,
  "gu"
)

const escaped = (character: string): string =>
  character
    .split("")
    .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
    .join("")

/** Leaves only what prints as itself on one line. The escapes are JSON's, so a line of JSON keeps its value. */
export const exact = (text: string): string => text.replace(deceptive, escaped)

/** As `exact`, but keeps what ordinary writing needs. Not for anything that is approved. */
export const readable = (text: string): string => text.replaceAll("\r\n", "\n").replace(unseenInProse, escaped)

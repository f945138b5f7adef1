import { expect, it } from "vitest"
import { Text } from "../../src/http/chat/Text.js"

/** Each attempt is said in pieces, and the last one whole as well. Gives the texts that the client ends up with. */
const after = (attempts: Array<Array<string>>, has = {}) => {
  const texts = { ...has }
  const writer = {
    textOf: (id) => has[id] ?? "",
    text: (_, id, delta) => {
      texts[id] = (texts[id] ?? "") + delta
    },
    endText: () => {}
  }
  const text = new Text(writer, "r")
  for (const pieces of attempts) {
    text.heard = 0
    for (const piece of pieces) text.say(piece)
  }
  text.end(attempts.at(-1).join(""))
  return Object.values(texts)
}

it("sends an attempt that repeats the one before only from where that stopped", () => {
  expect(
    after([
      ["Hel", "lo w"],
      ["He", "llo wor", "ld"]
    ])
  ).toEqual(["Hello world"])
})

it("begins a new text where an attempt says something else", () => {
  expect(after([["Hello w"], ["Hello", " there"]])).toEqual(["Hello w", "Hello there"])
})

it("sends nothing to a client that has both of those", () => {
  expect(after([["Hello there"]], { r: "Hello w", "r'": "Hello there" })).toEqual(["Hello w", "Hello there"])
})

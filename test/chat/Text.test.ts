import { expect, it } from "vitest"
import { Text, WITHDRAWN } from "../../src/http/chat/Text.js"

/** Each attempt is said in pieces, and the last one whole as well. Gives the texts that the client ends up with. */
const after = (attempts: Array<Array<string>>, has = {}) => {
  const texts = { ...has }
  const writer = {
    textOf: (id) => texts[id] ?? "",
    text: (_, id, delta) => {
      texts[id] = (texts[id] ?? "") + delta
    },
    withdraw: (_, id) => writer.text(_, id, WITHDRAWN),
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
  expect(after([["Hello w"], ["Hello", " there"]])).toEqual([`Hello w${WITHDRAWN}`, "Hello there"])
})

it("withdraws a text for what it said too much, but not for space at its end", () => {
  expect(after([["Pay 100"], ["Pay 10"]])).toEqual([`Pay 100${WITHDRAWN}`, "Pay 10"])
  expect(after([["Pay 100"], [""]])).toEqual([`Pay 100${WITHDRAWN}`])
  expect(after([["Pay 10\n"], ["Pay 10"]])).toEqual(["Pay 10\n"])
})

it("sends nothing to a client that has both of those", () => {
  const has = { r: `Hello w${WITHDRAWN}`, "r'": "Hello there" }
  expect(after([["Hello there"]], has)).toEqual(Object.values(has))
})

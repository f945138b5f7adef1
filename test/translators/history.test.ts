import { describe, expect, it } from "vitest"
import type { Message } from "../../src/contract/Message.js"
import { historyTranslator } from "../../src/wire/history.js"

const calling = (id: string): Message => ({
  role: "assistant",
  content: [{ type: "tool-call", id, name: "lookup", input: {} }]
})

const idTranslator = () =>
  historyTranslator<string>({
    idPattern: /^\w+$/,
    user: () => [],
    assistant: (message, wireCall) =>
      message.content.flatMap((part) => (part.type === "tool-call" ? [wireCall(part).id] : [])),
    results: () => []
  })

describe("a translator that remembers messages", () => {
  const [first, second, repeated, spaced] = [calling("a"), calling("b"), calling("b"), calling("not an id")]

  it("keeps an id that only another branch of the history has used", () => {
    const idsOf = idTranslator()
    expect(idsOf([first, second])).toEqual(["a", "b"])
    expect(idsOf([first, repeated])).toEqual(["a", "b"])
    expect(idsOf([first, second, repeated])).toEqual(["a", "b", "call00002"])
  })

  it("gives each prompt the ids that a new translator would", () => {
    const idsOf = idTranslator()
    const prompts = [
      [first, second, repeated, spaced],
      [first, spaced],
      [repeated, second, first],
      [first, second, spaced],
      [first, second, repeated, spaced]
    ]
    expect(prompts.map(idsOf)).toEqual(prompts.map((prompt) => idTranslator()(prompt)))
  })
})

import { expect, it } from "vitest"
import type { Message } from "../../src/contract/Message.js"
import { type Api, adapters, ask, callsOf, replayed, requestFor, user } from "../translators/support.js"
import { type RecordedResponse, readShared, responseOf } from "./recorded.js"

type Wire = ReturnType<typeof JSON.parse>

interface Exchange {
  readonly name: string
  readonly api: Api
  readonly turns: ReadonlyArray<RecordedResponse & { readonly request: Wire }>
}

const exchanges: Array<Exchange> = readShared("exchanges")

const historyOf = (request: Wire): Array<Wire> =>
  (request.messages ?? request.input).filter((entry: Wire) => entry.role !== "system")

/** Only what carries meaning: no empty field, arguments as values, and call ids by their order of appearance. */
const essence = (history: Array<Wire>, invented: ReadonlySet<string>): Wire => {
  const ids: Array<string> = []
  return JSON.parse(JSON.stringify(history), (key, value) => {
    if (value === null || (key === "is_error" && value === false) || (key === "content" && value === "")) return
    if (key === "arguments") return JSON.parse(value)
    if (!invented.has(value)) return value
    if (!ids.includes(value)) ids.push(value)
    return `invented ${ids.indexOf(value)}`
  })
}

const textIn = (content: Wire): string => (typeof content === "string" ? content : content[0].text)

/** The results in some wire entries, in order. */
const outputsIn = (entries: Array<Wire>): Array<string> =>
  entries.flatMap((entry) => {
    if (entry.role === "tool") return [entry.content]
    if (entry.type === "function_call_output") return [entry.output]
    const blocks = entry.role === "user" && Array.isArray(entry.content) ? entry.content : []
    return blocks.filter((block: Wire) => block.type === "tool_result").map((block: Wire) => block.content)
  })

it("finds the exchanges", () => expect(exchanges.length).toBeGreaterThan(0))

it.each(exchanges)("$name: our follow-up carries what the accepted one does", async ({ api, turns }) => {
  const prompt: Array<Message> = [user(textIn(historyOf(turns[0]?.request)[0].content))]
  const invented = new Set<string>()

  for (const [index, turn] of turns.entries()) {
    const accepted = turns[index + 1]?.request
    if (accepted === undefined) break
    const added = historyOf(accepted).slice(historyOf(turn.request).length)
    const outputs = outputsIn(added)
    const addTurn = (message: ReturnType<typeof replayed>) => {
      const content = callsOf(message.content).map(({ id, name }) => ({
        type: "tool-result" as const,
        id,
        name,
        result: { status: "completed" as const, output: outputs.shift() ?? null }
      }))
      prompt.push(message, ...(content.length > 0 ? [{ role: "tool" as const, content }] : []))
    }

    const candidate = await ask(
      adapters[api](async () => responseOf(turn)),
      { prompt: [...prompt] }
    )
    addTurn(replayed(candidate))
    for (const [position, { id }] of callsOf(candidate.output).entries()) {
      if (!turn.body.includes(id)) invented.add(id).add(added[0].tool_calls[position].id)
    }
    // What the recording's client added by itself: a call of its own, or the user's next words.
    for (const entry of added.slice(1)) {
      if (entry.tool_calls) {
        const content = entry.tool_calls.map((call: Wire) => ({
          type: "tool-call",
          id: call.id,
          name: call.function.name,
          input: JSON.parse(call.function.arguments)
        }))
        addTurn({ role: "assistant", content })
      } else if (entry.role === "user" && outputsIn([entry]).length === 0) prompt.push(user(textIn(entry.content)))
    }

    // The prompt goes through JSON, as it does over a restart.
    const ours = await requestFor(api, { prompt: JSON.parse(JSON.stringify(prompt)) })
    expect(essence(historyOf(ours), invented)).toMatchObject(essence(historyOf(accepted), invented))
    if (accepted.include) expect(ours.include).toEqual(accepted.include)
    if (accepted.store === false) expect(historyOf(ours).filter((item) => "id" in item)).toEqual([])
  }
})

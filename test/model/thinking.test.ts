import { describe, expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Harness, Provider } from "effect-harness"
import { type AnthropicBody, anthropicAdapter, type ModelAdapter } from "effect-harness/model/adapters"
import type { Message } from "../../src/contract/Message.js"
import { ask, lookup, replayed, user } from "../translators/support.js"
import { makeWorld, request } from "./world.js"

const model = { id: "claude-sonnet-5-5" }

type Block = AnthropicBody["messages"][number]["content"][number]
const sealOf = (block: Block) =>
  block.type === "thinking" ? [block.signature] : block.type === "redacted_thinking" ? [block.data] : []
const sealsIn = (messages: AnthropicBody["messages"]) => messages.flatMap(({ content }) => content.flatMap(sealOf))

/** A server that takes a thinking block only behind the request that it answered, less any leading thinking. */
const bindingServer = (say: (step: number) => object = () => ({ type: "text", text: "Done" })) => {
  const issued = new Map<string, { prefix: string; previous: string | undefined }>()
  const log: Array<string> = []
  const prefixOf = ({ system, tools, messages }: AnthropicBody, end: number) =>
    JSON.stringify([system, tools, messages.slice(0, end).map((m) => m.content.filter((b) => !sealOf(b).length))])
  const send = async (body: AnthropicBody) => {
    let previous: string | undefined
    for (const [at, message] of body.messages.entries()) {
      for (const seal of sealsIn([message])) {
        const bound = issued.get(seal)
        if (bound?.prefix !== prefixOf(body, at) || (previous !== undefined && previous !== bound.previous)) {
          log.push("refused")
          const message = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
          return Response.json({ error: { type: "invalid_request_error", message } }, { status: 400 })
        }
        previous = seal
      }
    }
    log.push(sealsIn(body.messages).join(""))
    const step = issued.size
    const seal = String(step)
    issued.set(seal, { prefix: prefixOf(body, body.messages.length), previous })
    const thinking = step % 2 ? { type: "redacted_thinking", data: seal } : { type: "thinking", signature: seal }
    return { content: [thinking, say(step)], stop_reason: "end_turn" }
  }
  return { adapter: anthropicAdapter(send), log }
}

/** As a version that recorded no prefix. */
const unhashed =
  (adapter: ReturnType<typeof anthropicAdapter>): ModelAdapter =>
  async (call, context) => ({ ...(await adapter(call, context)), extensions: [] })

describe("thinking that is bound to its prefix", () => {
  const session = (turns: ReadonlyArray<{ constraints?: string; old?: boolean }>) =>
    Effect.gen(function* () {
      const world = yield* makeWorld()
      const { adapter, log } = bindingServer()
      const steps: Array<number> = []
      for (const [n, { constraints, old }] of turns.entries()) {
        const provider = Provider.layerModel(old ? unhashed(adapter) : adapter, { model, provider: "anthropic" })
        const outcome = yield* world.run(provider, { runId: `r${n}`, sessionId: "s", constraints })
        expect(outcome.status).toBe("succeeded")
        steps.push(outcome.usage.steps)
      }
      return { log, steps }
    })

  it.scoped("is left out up to the last block whose instructions have changed, and is sent after it", () =>
    Effect.gen(function* () {
      const { log } = yield* session([{}, {}, { constraints: "In French" }, {}, {}, {}])
      expect(log).toEqual(["", "0", "", "", "3", "34"])
    })
  )

  it.scoped("is sent when it has no hash, and costs one recorded attempt once the server refuses it", () =>
    Effect.gen(function* () {
      const changed = { constraints: "In French" }
      const { log, steps } = yield* session([{ old: true }, {}, { old: true, ...changed }, {}, {}])
      expect(log).toEqual(["", "0", "", "refused", "", "3"])
      expect(steps).toEqual([1, 1, 1, 2, 1])
    })
  )

  it.scoped("survives a pause, whatever the order of a call's arguments", () =>
    Effect.gen(function* () {
      const world = yield* makeWorld()
      const call = (name: string) => ({ type: "tool_use", id: name, name, input: { order: "A1", also: 1 } })
      const replies = [call("lookup"), { ...call("refund"), input: { order: "A1" } }, { type: "text", text: "Done" }]
      const { adapter, log } = bindingServer((step) => replies[step] ?? {})
      const provider = Provider.layerModel(adapter, { model })
      const paused = yield* Harness.run(world.agent, request).pipe(world.on(provider))
      yield* world.decide(paused)
      expect(yield* world.resume(provider, paused)).toMatchObject({ output: "Done" })
      expect(log).toEqual(["", "0", "01"])
    })
  )

  it("is left out when a tool or an earlier message changes", async () => {
    const { adapter, log } = bindingServer()
    const prompt: Array<Message> = [user("One"), user("Two")]
    prompt.push(replayed(await ask(adapter, { model, prompt: [...prompt] })), user("Three"))
    await ask(adapter, { model, prompt })
    await ask(adapter, { model, prompt, tools: [lookup] })
    await ask(adapter, { model, prompt: prompt.slice(1) })
    expect(log).toEqual(["", "0", "", ""])
  })

  it("is kept for a Claude that does not check the prefix", async () => {
    const { adapter, log } = bindingServer()
    const older = { id: "claude-haiku-4-5" }
    const prompt = [user("Changed"), replayed(await ask(adapter, { model: older })), user("More")]
    await expect(ask(adapter, { model: older, prompt })).rejects.toMatchObject({ status: 400 })
    expect(log).toEqual(["", "refused"])
  })

  it("reads no earlier message again in a later step", async () => {
    let reads = 0
    const input = {
      get order() {
        return `A${reads++ * 0}`
      }
    }
    const adapter = anthropicAdapter(async () => ({
      content: [
        { type: "thinking", signature: "s" },
        { type: "text", text: "Hi" }
      ]
    }))
    const prompt: Array<Message> = [{ role: "assistant", content: [{ type: "tool-call", id: "c", name: "t", input }] }]
    const step = async () => prompt.push(replayed(await ask(adapter, { model, prompt: [...prompt] })), user("More"))
    await step()
    const atFirst = reads
    for (let n = 0; n < 5; n++) await step()
    expect([atFirst > 0, reads]).toEqual([true, atFirst])
  })
})

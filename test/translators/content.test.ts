import { describe, expect, it } from "vitest"
import type { Attachment } from "../../src/contract/Attachment.js"
import { type Delta, type Message, textOf } from "../../src/contract/Message.js"
import {
  type Api,
  adapters,
  answered,
  apis,
  ask,
  assistant,
  chunk,
  joined,
  lookup,
  okBodies,
  requestFor,
  resultsFor,
  sse,
  toolCall,
  user
} from "./support.js"

const rolesOf = (messages: Array<{ role: string }>) => messages.map(({ role }) => role).join(" ")

const streamOf = (api: Api, text: string): Response => {
  const pieces = [...text]
  if (api === "chat-completions") return sse([...pieces.map((content) => chunk({ content })), chunk({}, "stop")])
  if (api === "responses") {
    const deltas = pieces.map((delta) => ({ type: "response.output_text.delta", delta }))
    return sse([...deltas, { type: "response.completed", response: { output: [{ type: "message", content: text }] } }])
  }
  return sse([
    { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
    ...pieces.map((text) => ({ type: "content_block_delta", index: 0, delta: { type: "text_delta", text } })),
    { type: "message_delta", delta: { stop_reason: "end_turn" } },
    { type: "message_stop" }
  ])
}

describe.each(apis)("%s", (api) => {
  it("sends no half of a surrogate pair, wherever it is", async () => {
    const cut = "🙂 and 🙂".slice(0, -1)
    const calls = assistant(
      { type: "text", text: cut },
      { type: "tool-call", id: cut, name: "t", input: { [cut]: cut } }
    )
    const prompt: Array<Message> = [
      { role: "system", content: cut },
      user(cut),
      calls,
      resultsFor(calls, { status: "completed", output: [cut] })
    ]
    const schema = { type: "object", description: cut }
    const tools = [{ ...lookup, description: cut, inputSchema: schema }]
    let sent = ""
    const send = async (body: object, call: { model?: object | undefined }) => {
      sent = JSON.stringify([body, call.model])
      return okBodies[api]
    }
    const adapter = adapters[api]({ send, nativeTools: [{ name: cut }], promptCaching: true })
    await ask(adapter, { prompt, tools, outputSchema: schema, sessionId: cut, model: { config: { user: cut } } })
    expect(sent).not.toContain("\\ud83d")
    expect(sent).toContain("🙂 and \uFFFD")
  })

  it.each(["", " \n"])("stands in for the task %j, first or later in a session", async (task) => {
    const body = await requestFor(api, { prompt: [user(task), assistant({ type: "text", text: "Yes?" }), user(task)] })
    const messages = body.messages ?? body.input
    expect(rolesOf(messages)).toBe("user assistant user")
    expect(JSON.stringify(messages[2])).toContain("(empty message)")
  })

  describe("a lone closing think tag", () => {
    const answerTo = async (text: string, id: string, vendor?: string) => {
      const deltas: Array<Delta> = []
      const adapter = adapters[api]({ send: async () => streamOf(api, text), vendor })
      const { output } = await ask(adapter, { model: { id } }, deltas)
      return { output, streamed: joined(deltas, "text.delta") }
    }

    it.each([
      ["Add them.\n", "\n\n7"],
      ["Add them.", "Seven"],
      ["They ask about `</think>`. Easy. ", "\nIt is a tag"]
    ])("ends the reasoning %j", async (reasoning, answer) => {
      const text = `${reasoning}</think>${answer}`
      const known = await answerTo(text, "Qwen/QwQ-32B")
      expect(known.output).toMatchObject([
        { type: "reasoning", text: reasoning },
        { type: "text", text: answer }
      ])
      expect(known.streamed).toBe(answer)
      expect(textOf((await answerTo(text, "local", "vllm")).output)).toBe(answer)
      expect(textOf((await answerTo(text, "gpt-6-luna")).output)).toBe(text)
    })

    it.each([
      "No tag here",
      "The </think> tag ends it.",
      "It ends with </think>\nand no more.",
      "Write `</think>` last.",
      "So:\n```\nwords\n</think>\n```",
      "Like <think>\nthis\n</think>\nthen.",
      '{"tag": "a</think>b"}'
    ])("leaves %j whole", async (text) => {
      const { output, streamed } = await answerTo(text, "deepseek-r1:7b", "ollama")
      expect([textOf(output), streamed]).toEqual([text, text])
    })
  })
})

it.each([
  ["mistral", "m", "assistant tool assistant user"],
  ["vllm", "mistralai/Devstral-Small", "assistant tool assistant user"],
  ["vllm", "m", "assistant tool user"]
])("on %s, %s gets a user's message after a result as: %s", async (vendor, id, roles) => {
  const prompt = [...answered(assistant(toolCall("a"))), user("Go on")]
  expect(rolesOf((await requestFor("chat-completions", { model: { id }, prompt }, { vendor })).messages)).toBe(roles)
})

describe("a result's attachments", () => {
  const png: Attachment = { type: "image", mediaType: "image/png", data: "AAAA" }
  const pdf: Attachment = { type: "file", mediaType: "application/pdf", data: "BBBB", filename: "a.pdf" }
  const image_url = "data:image/png;base64,AAAA"
  const file = { filename: "a.pdf", file_data: "data:application/pdf;base64,BBBB" }
  const sentFor = async (api: Api, attachments: Array<Attachment>, options = {}, id = "m", ids = ["a"]) => {
    const calls = assistant(...ids.map((id) => toolCall(id)))
    const prompt = [calls, resultsFor(calls, { status: "completed", output: "Shot", attachments })]
    const body = await requestFor(api, { model: { id }, prompt }, options)
    return (body.messages ?? body.input).slice(1)
  }

  it("go inside the result on Messages and on OpenAI's Responses", async () => {
    expect((await sentFor("messages", [png, pdf]))[0].content[0].content).toEqual([
      { type: "text", text: "Shot" },
      { type: "image", source: { type: "base64", media_type: "image/png", data: "AAAA" } },
      { type: "document", source: { type: "base64", media_type: "application/pdf", data: "BBBB" }, title: "a.pdf" }
    ])
    expect((await sentFor("responses", [png, pdf]))[0].output).toEqual([
      { type: "input_text", text: "Shot" },
      { type: "input_image", image_url, detail: "auto" },
      { type: "input_file", ...file }
    ])
  })

  it("follow all of the results on Chat Completions, under their call's id", async () => {
    const messages = await sentFor("chat-completions", [png, pdf], {}, "m", ["a", "b"])
    expect(rolesOf(messages)).toBe("tool tool user")
    expect(messages[2].content).toEqual(
      ["a", "b"].flatMap((id) => [
        { type: "text", text: expect.stringContaining(`tool call ${id},`) },
        { type: "image_url", image_url: { url: image_url } },
        { type: "file", file }
      ])
    )
    expect(rolesOf(await sentFor("chat-completions", [png], { vendor: "mistral" }))).toBe("tool assistant user")
  })

  it("follow the results on another server's Responses", async () => {
    expect(await sentFor("responses", [png], { vendor: "llamacpp" })).toMatchObject([
      { output: expect.stringContaining("Shot") },
      { role: "user", content: [{ type: "input_text" }, { image_url }] }
    ])
  })

  it.each(apis)("%s: are named where they cannot be sent, and a text file is sent as text", async (api) => {
    const unfit: Array<[Attachment, object?, string?]> = [
      [{ ...png, mediaType: "image/tiff" }],
      [{ ...pdf, mediaType: "application/zip" }],
      [{ ...pdf, mediaType: "text/plain", data: "*" }],
      [{ type: "image", mediaType: "image/png", url: "file:///shot.png" }],
      [png, { vendor: "deepseek" }],
      [pdf, { resultAttachments: false }],
      api === "messages" ? [{ ...png, data: "A".repeat(6_000_000) }] : [png, { vendor: "groq" }, "openai/gpt-oss-120b"]
    ]
    for (const [attachment, options, id] of unfit) {
      const sent = JSON.stringify(await sentFor(api, [attachment], options, id))
      expect(sent).toContain(attachment.mediaType)
      expect(sent).toContain("cannot be shown")
      expect(sent).not.toMatch(/AAAA|BBBB/)
    }
    const csv: Attachment = { type: "file", mediaType: "text/csv", data: btoa("a,1") }
    expect(JSON.stringify(await sentFor(api, [csv]))).toContain("Shot\\n\\na,1")
  })
})

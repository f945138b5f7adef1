import { describe, expect, it } from "vitest"
import type { Attachment } from "../../src/contract/Attachment.js"
import type { Message } from "../../src/contract/Message.js"
import {
  type Api,
  adapters,
  answered,
  apis,
  ask,
  assistant,
  failure,
  lookup,
  okBodies,
  requestFor,
  toolCall,
  user
} from "./support.js"

/** Every call id in a request, on calls and on results, in order. */
const idsIn = (body: object): Array<string> =>
  Array.from(JSON.stringify(body).matchAll(/"(?:id|call_id|tool_call_id|tool_use_id)":"([^"]*)"/g), ([, id = ""]) => id)

const turnsWith = (ids: ReadonlyArray<string>) => [
  user("Go"),
  ...ids.flatMap((id) => answered(assistant(toolCall(id))))
]

const closed = { type: "object", properties: { n: { type: "integer" } }, required: ["n"], additionalProperties: false }

describe.each(apis)("%s", (api) => {
  it.each<[string | undefined, RegExp]>([
    [undefined, { "chat-completions": /^.{1,40}$/, responses: /^.{1,64}$/, messages: /^[\w-]+$/ }[api]],
    ...(api === "chat-completions" ? [["mistral", /^[A-Za-z0-9]{9}$/] as [string, RegExp]] : [])
  ])("rewrites foreign and repeated ids alike on call and result (vendor %s)", async (vendor, accepted) => {
    const given = ["call_0", "call_0", "call00001", "a|b", "a/b", "", "x".repeat(90), "functions.lookup:0"]
    const ids = idsIn(await requestFor(api, { prompt: turnsWith(given) }, { vendor }))
    const onCalls = ids.filter((_, index) => index % 2 === 0)
    expect(ids).toEqual(onCalls.flatMap((id) => [id, id]))
    expect(new Set(onCalls).size).toBe(given.length)
    for (const id of ids) expect(id).toMatch(accepted)
    // A longer run must not change the prefix, or the server's cache would miss.
    const longer = idsIn(await requestFor(api, { prompt: turnsWith([...given, "call_0"]) }, { vendor }))
    expect(longer.slice(0, ids.length)).toEqual(ids)
  })

  it("translates a message once, and again only when the history before it changes", async () => {
    const sent: Array<Array<object>> = []
    const adapter = adapters[api](async (body: { messages?: Array<object>; input?: Array<object> }) => {
      sent.push(body.messages ?? body.input ?? [])
      return okBodies[api]
    })
    const prompt = turnsWith(["same", "same"])
    await ask(adapter, { prompt: prompt.slice(0, 3) })
    await ask(adapter, { prompt })
    await ask(adapter, { prompt: [...prompt.slice(0, 1), ...prompt.slice(3)] })
    expect(sent[1]?.[1]).toBe(sent[0]?.[1])
    expect(idsIn(sent[2] ?? [])).toEqual(["same", "same"])
  })

  it("replays broken arguments as {}, and a made-up name in a form the server takes", async () => {
    const broken = assistant({ type: "tool-call", id: "c1", name: "multi.tool use", input: null, rawInput: '{"a":' })
    const body = JSON.stringify(await requestFor(api, { prompt: [user("Go"), ...answered(broken)] }))
    expect(body).toMatch(/"name":"multi_tool_use","(arguments":"\{\}"|input":\{\})/)
  })

  it("refuses a tool name that servers do, before sending", async () => {
    const error = await failure(requestFor(api, { tools: [{ ...lookup, name: "orders.get" }] }))
    expect(error).toMatchObject({ reason: "invalid_request", message: expect.stringContaining("orders.get") })
  })

  it("sends no field that the call did not ask for", async () => {
    const fields = {
      "chat-completions": ["messages"],
      responses: ["input", "include"],
      messages: ["max_tokens", "messages"]
    }
    expect(Object.keys(await requestFor(api, { model: undefined }))).toEqual(fields[api])
  })

  it("lets a step's cap override the default, and keeps a temperature of 0", async () => {
    const field = {
      "chat-completions": "max_completion_tokens",
      responses: "max_output_tokens",
      messages: "max_tokens"
    }[api]
    const options = { defaultMaxOutputTokens: 500 }
    expect(await requestFor(api, {}, options)).toMatchObject({ model: "m", [field]: 500 })
    const model = { controls: { maxOutputTokens: 70, temperature: 0 } }
    expect(await requestFor(api, { model }, options)).toMatchObject({ [field]: 70, temperature: 0 })
  })

  it.each([0, -1, 1.5, Number.NaN])("refuses %d as defaultMaxOutputTokens", (defaultMaxOutputTokens) => {
    expect(() => adapters[api]({ send: async () => ({}), defaultMaxOutputTokens })).toThrow(/positive integer/)
  })

  it("sends native tools after the agent's, whose schemas get an object root with properties", async () => {
    const tools = [{ ...lookup, inputSchema: { $schema: "draft-07", type: "object" } }]
    const body = await requestFor(api, { tools }, { nativeTools: [{ type: "web_search" }] })
    const [own, native] = body.tools
    expect(own.function?.parameters ?? own.parameters ?? own.input_schema).toEqual({ type: "object", properties: {} })
    expect(native).toEqual({ type: "web_search" })
  })

  it("puts the output schema in its own field, or in the instructions on request", async () => {
    const field = {
      "chat-completions": {
        response_format: { type: "json_schema", json_schema: { name: "output", schema: closed, strict: true } }
      },
      responses: { text: { format: { type: "json_schema", name: "output", schema: closed, strict: true } } },
      messages: { output_config: { format: { type: "json_schema", schema: closed } } }
    }[api]
    expect(await requestFor(api, { outputSchema: closed })).toMatchObject(field)
    const prompted = await requestFor(api, { outputSchema: closed }, { structuredOutput: "prompt" })
    expect(JSON.stringify(prompted)).not.toContain("json_schema")
    expect(prompted.system ?? prompted.instructions ?? prompted.messages[0].content).toContain(JSON.stringify(closed))
  })

  it("names the vendor in its profile", () => {
    const { profile } = adapters[api]({ send: async () => ({}), vendor: "acme" })
    expect(profile.provider).toBe(`${api === "messages" ? "anthropic" : api}:acme`)
  })
})

describe("OpenAI's strict mode", () => {
  it.each([
    ["an optional property", { ...closed, required: [] }],
    ["an open object", { ...closed, additionalProperties: undefined }],
    ["an open object further in", { ...closed, properties: { n: { type: "array", items: { type: "object" } } } }],
    ["a value of any type", { ...closed, properties: { n: {} } }],
    ["a keyword that it refuses", { ...closed, properties: { n: { type: "string", allOf: [] } } }]
  ])("is off for %s", async (_, outputSchema) => {
    const { text } = await requestFor("responses", { outputSchema })
    expect(text.format).toMatchObject({ strict: false, schema: JSON.parse(JSON.stringify(outputSchema)) })
  })
})

describe("attachments", () => {
  const contentFor = async (api: Api, ...content: Array<Attachment>) => {
    const prompt: Array<Message> = [{ role: "user", content }]
    const body = await requestFor(api, { prompt })
    return (body.messages ?? body.input)[0].content
  }
  const png: Attachment = { type: "image", mediaType: "image/png", data: "AAAA" }
  const pdf: Attachment = { type: "file", mediaType: "application/pdf", data: "BBBB" }
  const linked: Attachment = { type: "file", mediaType: "application/pdf", url: "https://example.com/a.pdf" }
  const file = { filename: "document.pdf", file_data: "data:application/pdf;base64,BBBB" }

  it("go in each format's own shape", async () => {
    expect(await contentFor("chat-completions", png, pdf)).toEqual([
      { type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } },
      { type: "file", file }
    ])
    expect(await contentFor("responses", png, pdf, linked)).toEqual([
      { type: "input_image", image_url: "data:image/png;base64,AAAA", detail: "auto" },
      { type: "input_file", ...file },
      { type: "input_file", file_url: linked.url }
    ])
    expect(await contentFor("messages", png, pdf, linked)).toEqual([
      { type: "image", source: { type: "base64", media_type: "image/png", data: "AAAA" } },
      { type: "document", source: { type: "base64", media_type: "application/pdf", data: "BBBB" } },
      { type: "document", source: { type: "url", url: linked.url } }
    ])
  })

  it.each(apis)("%s: a text file goes as text", async (api) => {
    const csv: Attachment = { type: "file", mediaType: "text/csv", data: Buffer.from("é,1").toString("base64") }
    expect(JSON.stringify(await contentFor(api, csv))).toContain("é,1")
  })

  it.each(apis)("%s: one that failed an earlier turn is only named in later ones", async (api) => {
    const earlier: Message = { role: "user", content: [{ type: "file", mediaType: "text/csv", data: "*" }] }
    expect((await failure(requestFor(api, { prompt: [earlier] }))).reason).toBe("invalid_request")
    const body = await requestFor(api, { prompt: [earlier, user("Never mind")] })
    expect(JSON.stringify(body)).toContain("(text/csv) could not be sent")
  })

  it("one that the format cannot carry is refused, not dropped", async () => {
    expect((await failure(contentFor("chat-completions", linked))).reason).toBe("invalid_request")
    expect((await failure(contentFor("messages", { ...png, mediaType: "image/tiff" }))).message).toContain("image/tiff")
  })
})

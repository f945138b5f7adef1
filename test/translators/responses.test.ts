import { Effect, Option } from "effect"
import { readBackgroundResponse, responsesAdapter, WireExtensions } from "effect-harness/model/adapters"
import { describe, expect, it } from "vitest"
import { textOf } from "../../src/contract/Message.js"
import { approved } from "../../src/contract/ModelAdapter.js"
import { answered, ask, failure, hello, lookup, read, replayed, requestFor, resultsFor, sse, user } from "./support.js"

const api = "responses"
const reasoning = { type: "reasoning", id: "rs_1", summary: [], encrypted_content: "secret" }
const call = { type: "function_call", id: "fc_1", call_id: "call_1", name: "lookup", arguments: "{}" }
const output = { type: "function_call_output", call_id: "call_1", output: "ok" }
const message = {
  type: "message",
  id: "msg_1",
  role: "assistant",
  status: "completed",
  phase: "commentary",
  content: [{ type: "output_text", text: "Hi", annotations: [] }]
}
const withoutId = ({ id: _, ...item }: { id: string }) => item

const complete = (items: Array<object>, rest: object = {}) =>
  read(api, { id: "resp_1", status: "completed", store: true, output: items, ...rest })

const replayOf = async (items: Array<object>, rest?: object) =>
  (await requestFor(api, { prompt: answered(replayed(await complete(items, rest))) })).input

describe("replay", () => {
  it("reasoning, message and call go back with their ids and phase, and results pair by call_id", async () => {
    expect(await replayOf([reasoning, message, call])).toEqual([reasoning, message, call, output])
  })

  it("reasoning that nothing followed is dropped", async () => {
    expect(await replayOf([message, reasoning])).toEqual([message])
  })

  it("a hosted call does not go back without the reasoning that it needs", async () => {
    const lost = { type: "reasoning", id: "rs_1", summary: [] }
    const search = { type: "web_search_call", id: "ws_1", status: "completed" }
    expect(await replayOf([lost, search, call], { store: false })).toEqual([withoutId(call), output])
  })

  it("with store: false no id goes back, but the phase does", async () => {
    expect(await replayOf([reasoning, message, call], { store: false })).toEqual([
      withoutId(reasoning),
      { type: "message", role: "assistant", phase: "commentary", content: "Hi" },
      withoutId(call),
      output
    ])
  })

  it("reasoning that the server neither kept nor encrypted is dropped, with the ids that need it", async () => {
    const bare = { type: "reasoning", id: "rs_1", summary: [] }
    expect(await replayOf([bare, call], { store: undefined })).toEqual([withoutId(call), output])
    expect(await replayOf([bare, call])).toEqual([bare, call, output])
  })

  it("no message comes between a call and its output", async () => {
    expect(await replayOf([reasoning, call, message])).toEqual([message, reasoning, call, output])
  })

  it("a message of several parts goes back as one item, with its citations", async () => {
    const cited = {
      type: "output_text",
      text: "there",
      annotations: [{ type: "url_citation", url: "https://example.com" }]
    }
    const item = { ...message, content: [...message.content, cited] }
    expect(await replayOf([item])).toEqual([item])
  })

  it("hosted and unknown items are not calls of ours, and go back whole", async () => {
    const items = [{ type: "web_search_call", id: "ws_1" }, { type: "novelty", id: "n_1", name: "x" }, message]
    const answer = await complete(items)
    expect(answer.finishReason).toBe("stop")
    expect(answer.output.flatMap(WireExtensions.hosted.readAll)).toEqual(items.slice(0, 2))
    expect(await replayOf(items)).toEqual(items)
  })

  it("a hosted approval request is a native write, and its result becomes the answer", async () => {
    const request = {
      type: "mcp_approval_request",
      id: "mcpr_1",
      server_label: "crm",
      name: "erase",
      arguments: '{"n":1}'
    }
    const asked = replayed(await complete([request]))
    expect(asked.content).toMatchObject([{ name: "mcp__crm__erase", input: { n: 1 }, native: { effect: "write" } }])
    const answer = { type: "mcp_approval_response", approval_request_id: "mcpr_1" }
    const granted = await requestFor(api, { prompt: [asked, resultsFor(asked, approved)] })
    expect(granted.input).toEqual([request, { ...answer, approve: true }])
    // A recorded result means that the call has run, and approving it again would run it twice.
    const recorded = await requestFor(api, { prompt: answered(asked) })
    expect(recorded.input[1]).toEqual({ ...answer, approve: false, reason: "It has already run" })
    for (const status of ["denied", "failed", "uncertain"] as const) {
      const { input } = await requestFor(api, { prompt: [asked, resultsFor(asked, { status, reason: "No" })] })
      expect(input[1]).toEqual({ ...answer, approve: false, reason: "No" })
    }
  })
})

describe("server sessions", () => {
  it("previous_response_id sends only what the server has not seen", async () => {
    const prompt = [
      { role: "system", content: "Be brief" } as const,
      user("Go"),
      ...answered(replayed(await complete([call])))
    ]
    const body = await requestFor(api, { prompt }, { serverSession: "previous_response_id" })
    expect(body).toMatchObject({ previous_response_id: "resp_1", instructions: "Be brief", input: [output] })
  })

  it("a call id that an earlier turn also used is not rewritten", async () => {
    const turn = async () => answered(replayed(await complete([call])))
    const prompt = [user("Go"), ...(await turn()), ...(await turn())]
    expect((await requestFor(api, { prompt }, { serverSession: "previous_response_id" })).input).toEqual([output])
  })

  it("a response that the server did not keep is no anchor", async () => {
    const prompt = [user("Go"), ...answered(replayed(await complete([call], { store: false })))]
    const body = await requestFor(api, { prompt }, { serverSession: "previous_response_id" })
    expect([body.previous_response_id, body.input.length]).toEqual([undefined, 3])
  })

  it("a conversation gets the history once", async () => {
    const prompt = [user("Go"), ...answered(replayed(await complete([call], { conversation: { id: "conv_1" } })))]
    const bodyFor = (id: string) => requestFor(api, { prompt }, { serverSession: { conversation: () => id } })
    expect(await bodyFor("conv_1")).toMatchObject({ conversation: "conv_1", input: [output] })
    expect((await bodyFor("conv_2")).input).toHaveLength(3)
  })

  it("cannot be combined with store: false", async () => {
    await expect(requestFor(api, {}, { serverSession: "previous_response_id", store: false })).rejects.toThrow(/store/)
  })
})

describe("streams", () => {
  const item = (stage: string, body: object, output_index?: number) => ({
    type: `response.output_item.${stage}`,
    output_index,
    item: body
  })
  const closing = (status: string, response: object = {}) => ({
    type: `response.${status}`,
    response: { output: [], ...response }
  })

  it("items come whole from their done events, whatever their ids were before", async () => {
    const events = [
      item("added", { ...reasoning, id: "other", encrypted_content: "sec" }, 0),
      item("done", reasoning, 0),
      item("added", { ...call, id: "another", arguments: "" }, 1),
      item("done", call, 1),
      item("done", call, 1),
      closing("completed")
    ]
    const { input } = await requestFor(api, { prompt: answered(replayed(await read(api, sse(events)))) })
    expect(input).toEqual([reasoning, call, output])
  })

  it("a server may send no output_index and no item id", async () => {
    const calls = ["a", "b"].map((call_id) => ({ ...withoutId(call), call_id }))
    const events = [
      ...calls.map((one) => item("added", one)),
      ...calls.map((one) => item("done", one)),
      closing("completed")
    ]
    expect((await read(api, sse(events))).output).toMatchObject([{ id: "a" }, { id: "b" }])
  })

  it("a call that was never closed does not run", async () => {
    const delta = { type: "response.function_call_arguments.delta", output_index: 0, delta: "{}" }
    const answer = await read(api, sse([item("added", call, 0), delta, closing("completed")]))
    expect(answer.output).toMatchObject([{ input: null, rawInput: "{}" }])
  })

  it("the error event has its fields at the top or nested", async () => {
    const fields = { code: "rate_limit_exceeded", message: "Slow down" }
    for (const event of [
      { type: "error", ...fields },
      { type: "error", error: fields },
      closing("failed", { error: fields })
    ]) {
      expect(await failure(read(api, sse([event])))).toMatchObject({ reason: "rate_limit", message: "Slow down" })
    }
  })
})

describe("status", () => {
  it.each([
    ["max_output_tokens", "length"],
    ["content_filter", "content-filter"],
    ["reasoning_deadline_exceeded", "length"],
    ["novelty", "length"]
  ])("incomplete for %s is a cut-off", async (reason, meant) => {
    const answer = await complete([reasoning], { status: "incomplete", incomplete_details: { reason } })
    expect(answer.finishReason).toBe(meant)
    expect(Option.getOrThrow(WireExtensions.response.read(answer)).stopReason).toBe(reason)
  })

  it.each(["failed", "cancelled"])("%s is an error, whatever output it holds", async (status) => {
    expect((await failure(complete([message], { status }))).retryable).toBe(status === "failed")
  })

  it("a refusal is a content part", async () => {
    const answer = await complete([{ ...message, content: [{ type: "refusal", refusal: "No" }] }])
    expect(answer).toMatchObject({ finishReason: "refusal", output: [{ type: "refusal", text: "No" }] })
  })

  it("a call cut off under the status completed does not run", async () => {
    expect((await complete([{ ...call, arguments: '{"a' }])).output).toMatchObject([{ input: null, rawInput: '{"a' }])
  })

  it.each([
    ["used the whole cap, on a server with no word for that,", { usage: { output_tokens: 20 } }, "length"],
    ["stayed below the cap", { usage: { output_tokens: 19 } }, "stop"],
    ["ignored the cap", { usage: { output_tokens: 21 } }, "stop"],
    ["ended at the cap by chance", { usage: { output_tokens: 20 }, incomplete_details: null }, "stop"]
  ])("a completed response that %s %j ends in %s", async (_, fields, finishReason) => {
    const adapter = responsesAdapter(async () => ({ status: "completed", output: [message], ...fields }))
    expect(await ask(adapter, { model: { controls: { maxOutputTokens: 20 } } })).toMatchObject({ finishReason })
  })

  it.each(["queued", "in_progress"])("%s defers the call until the fetched response is read", async (status) => {
    const pending = { id: "resp_1", status, output: [] }
    const answer = await responsesAdapter(async () => pending)(hello, { signal: new AbortController().signal })
    expect(answer).toEqual({ type: "deferred", reference: { responseId: "resp_1" } })
    expect(Effect.runSync(readBackgroundResponse(pending))).toEqual(Option.none())
    const done = Effect.runSync(readBackgroundResponse({ ...pending, status: "completed", output: [message] }))
    expect(textOf(Option.getOrThrow(done).output)).toBe("Hi")
    const failed = readBackgroundResponse({ ...pending, status: "failed", error: { code: "insufficient_quota" } })
    expect(Effect.runSync(Effect.flip(failed)).reason).toBe("quota")
  })
})

describe("requests", () => {
  it("tools are flat and say that they are not strict, and encrypted reasoning is asked for", async () => {
    expect(await requestFor(api, { tools: [lookup] })).toMatchObject({
      tools: [{ type: "function", name: "lookup", strict: false }],
      include: ["reasoning.encrypted_content"]
    })
    expect(await requestFor(api, {}, { encryptedReasoning: false })).not.toHaveProperty("include")
  })

  it("a nearly spent budget does not give a cap that the server refuses", async () => {
    expect((await requestFor(api, { model: { controls: { maxOutputTokens: 3 } } })).max_output_tokens).toBe(16)
  })
})

it.each([
  [[{ type: "mcp" }, { type: "mcp", require_approval: "always" }], true],
  [[{ type: "mcp", require_approval: "never" }], false],
  [[{ type: "mcp", require_approval: { never: { tool_names: ["read"] } } }], false],
  [[{ type: "mcp" }, { type: "web_search" }], false]
])("with the hosted tools %j, the manifest's claim to gate them all is %s", (nativeTools, claimed) => {
  const { profile } = responsesAdapter({ send: async () => ({}), nativeTools })
  expect(profile.capabilities.includes("hosted_tool_gating")).toBe(claimed)
})

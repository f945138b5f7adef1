import { Effect, Random, Schema } from "effect"
import { AnthropicProvider } from "effect-harness/anthropic"
import {
  anthropicAdapter,
  chatCompletionsAdapter,
  ModelError,
  responsesAdapter,
  type WireAdapter
} from "effect-harness/model/adapters"
import { OpenAiProvider } from "effect-harness/openai"
import { describe, expect, it } from "vitest"
import { type Delta, textOf } from "../../src/contract/Message.js"
import { ModelCandidate } from "../../src/contract/ModelCandidate.js"
import type { ReportedUsage } from "../../src/contract/Usage.js"
import { type Api, adapters, ask, callsOf, inPieces, joined, read } from "../translators/support.js"
import { clientsFor, initOf, type RecordedResponse, readShared, responseOf } from "./recorded.js"

interface Recording extends RecordedResponse {
  readonly name: string
  readonly api: Api
  readonly expected: { readonly text: string; readonly toolCalls: ReadonlyArray<{ id: string }>; error?: string }
}

const recordings: Array<Recording> = readShared("recordings")
const isStream = (recording: Recording) => recording.contentType.includes("event-stream")

const usageOf = (usage: ReportedUsage = {}) => ({
  input: usage.inputTokens ?? 0,
  cachedInput: usage.cachedInputTokens ?? 0,
  cacheWrite: usage.cacheWriteTokens ?? 0,
  output: usage.outputTokens ?? 0,
  reasoning: usage.reasoningTokens ?? 0
})

/** What an adapter read, in the form of a recording's `expected`. */
const observe = async (adapter: WireAdapter, recording: Recording) => {
  const deltas: Array<Delta> = []
  const answer = await ask(adapter, {}, deltas).catch((error) =>
    error instanceof ModelError ? error : Promise.reject(error)
  )
  const usage = usageOf(answer.usage)
  if (answer instanceof ModelError) return { text: "", toolCalls: [], finish: "error", usage, error: answer.reason }
  Schema.validateSync(ModelCandidate)(answer)
  const text = textOf(answer.output)
  if (isStream(recording)) expect(joined(deltas, "text.delta")).toBe(text)
  return {
    text,
    // The recordings list client calls only, and not hosted ones that wait for approval.
    toolCalls: callsOf(answer.output)
      .filter((call) => call.native === undefined)
      .map(({ id, name, input, rawInput }) => ({ id, name, input, rawInput })),
    finish: answer.finishReason?.replace("-", "_"),
    usage,
    refusal: answer.output.find((part) => part.type === "refusal")?.text
  }
}

const expectedOf = ({ expected }: Recording) => ({
  ...expected,
  toolCalls: expected.toolCalls.map((call) => ({ ...call, id: call.id || expect.stringMatching(/^call_\w+$/) }))
})

const cutAtRandom = (body: string, seed: number, longest: number): Array<Uint8Array> => {
  const random = Random.make(seed)
  const bytes = new TextEncoder().encode(body)
  const pieces: Array<Uint8Array> = []
  for (let start = 0; start < bytes.length; ) {
    const end = start + Effect.runSync(random.nextIntBetween(1, longest + 1))
    pieces.push(bytes.subarray(start, end))
    start = end
  }
  return pieces
}

const throughSdk = (recording: Recording): WireAdapter => {
  const { openai, anthropic } = clientsFor(recording)
  const base = { model: "m", stream: isStream(recording) }
  if (recording.api === "messages") return anthropicAdapter((body) => anthropic.messages.create({ ...base, ...body }))
  if (recording.api === "responses") return responsesAdapter((body) => openai.responses.create({ ...base, ...body }))
  return chatCompletionsAdapter((body) => openai.chat.completions.create({ ...base, ...body }))
}

const readyAdapter = (recording: Recording): WireAdapter => {
  const { openai, anthropic } = clientsFor(recording)
  // The recordings expect the top-level usage, without compaction.
  if (recording.api === "messages") return AnthropicProvider.adapter(anthropic, { countCompaction: false })
  return OpenAiProvider.adapter(openai, { api: recording.api })
}

/** The SDK throws a chunk's error and drops the rest of the chunk. */
const sdkLosesUsage = new Set(["chat-completions/openrouter-error-after-finish-stream.json"])

it("finds recordings for every format", () => {
  expect(new Set(recordings.map(({ api }) => api))).toEqual(new Set(Object.keys(adapters)))
})

describe.each(recordings)("$name", (recording) => {
  const expected = expectedOf(recording)
  const sending = (sent: unknown) => adapters[recording.api](async () => sent)

  it("reads from a Response cut at random bytes", async () => {
    for (const [seed, longest] of [7, 300, 5_000].entries()) {
      const response = inPieces(cutAtRandom(recording.body, seed, longest), initOf(recording))
      expect(await observe(sending(response), recording)).toEqual(expected)
    }
  })

  const losesUsage = sdkLosesUsage.has(recording.name)
  it(`reads through the SDK's parsing${losesUsage ? ", which loses the usage beside an error" : ""}`, async () => {
    const lost = losesUsage ? { usage: usageOf() } : {}
    expect(await observe(throughSdk(recording), recording)).toEqual({ ...expected, ...lost })
  })

  it("reads through the ready adapter", async () => {
    expect(await observe(readyAdapter(recording), recording)).toEqual(expected)
  })

  if (!isStream(recording)) {
    it("reads from parsed JSON, with no status to go by", async () => {
      expect(await observe(sending(JSON.parse(recording.body)), recording)).toEqual(expected)
    })
  } else if (recording.expected.error === undefined) {
    const events = recording.body.split(/(?<=\n\n)/)
    const finishAt = events.findIndex((event) =>
      /"finish_reason": ?"\w|"type": ?"(message_stop|response\.(completed|incomplete))"/.test(event)
    )

    it("fails when cut at any event before its finish", async () => {
      expect(finishAt).toBeGreaterThan(0)
      for (let kept = 0; kept <= finishAt; kept++) {
        const cut = responseOf({ ...recording, body: events.slice(0, kept).join("") })
        await expect(read(recording.api, cut)).rejects.toMatchObject({ reason: "truncated", retryable: true })
      }
    })

    it("doubles nothing when its closing events come twice", async () => {
      const from = recording.api === "messages" ? finishAt - 1 : finishAt
      const body = events.map((event, index) => (index >= from ? event + event : event)).join("")
      expect(await observe(sending(responseOf({ ...recording, body })), recording)).toEqual(expected)
    })
  }
})

import { type Model, Provider } from "effect-harness"
import { type ModelAdapter, type ModelCall, type ModelCandidate, ModelError } from "effect-harness/model/adapters"
import { Conformance } from "effect-harness/testing"
import { expect, it } from "vitest"
import { formats } from "../model/formats.js"

const checksOn = (breaking: (sound: ModelAdapter) => ModelAdapter, options?: Model.Options) =>
  Conformance.checks({ provider: ({ url }) => Provider.layerModel(breaking(formats.anthropic(url, true)), options) })

const asking =
  (change: (call: ModelCall) => Partial<ModelCall>) =>
  (sound: ModelAdapter): ModelAdapter =>
  (call, context) =>
    sound({ ...call, ...change(call) }, context)

const answering =
  (change: (candidate: ModelCandidate) => Partial<ModelCandidate>) =>
  (sound: ModelAdapter): ModelAdapter =>
  async (call, context) => {
    const answer = await sound(call, context)
    return typeof answer === "object" && "output" in answer ? { ...answer, ...change(answer) } : answer
  }

const cases: Array<[flaw: string, (sound: ModelAdapter) => ModelAdapter, check: string, message: RegExp]> = [
  ["drops the instructions", asking(({ prompt }) => ({ prompt: prompt.slice(1) })), "contract: start", /instructions/],
  [
    "leaves results out",
    asking(({ prompt }) => ({ prompt: prompt.filter(({ role }) => role !== "tool") })),
    "contract: tool proposal",
    /has no result/
  ],
  ["ignores the output cap", asking(() => ({ model: undefined })), "contract: limit", /output cap/],
  [
    "ignores its signal",
    (sound) => (call) => sound(call, { signal: new AbortController().signal }),
    "contract: cancellation",
    /not aborted/
  ],
  [
    "answers with its errors",
    (sound) => (call, context) => sound(call, context).catch(String),
    "contract: failure",
    /should be failed/
  ],
  [
    "takes a stream that stops for an answer",
    (sound) => (call, context) =>
      sound(call, context).catch((error) =>
        error instanceof ModelError && error.retryable ? "The" : Promise.reject(error)
      ),
    "fault: stream that just stops",
    /succeeded/
  ],
  [
    "hides a cut-off",
    answering(() => ({ finishReason: undefined })),
    "fault: call cut off by the token limit",
    /A tool ran/
  ],
  [
    "edits signed reasoning",
    answering(({ output }) => ({
      output: output.map((part) => (part.type === "reasoning" ? { ...part, text: "…" } : part))
    })),
    "capability: reasoning",
    /signature/
  ]
]

it.each(cases)("the kit fails an adapter that %s", async (_, breaking, name, message) => {
  const check = (await checksOn(breaking)).find((check) => check.name === name)
  await expect(check?.run()).rejects.toThrow(message)
})

it("the kit names exactly the capabilities that a manifest lies about", async () => {
  const textOnly = asking(({ prompt }) => ({
    outputSchema: undefined,
    prompt: prompt.map((message) =>
      message.role === "user" ? { ...message, content: message.content.filter(({ type }) => type === "text") } : message
    )
  }))
  const firstPartOnly = answering(({ output }) => ({ output: output.slice(0, 1), usage: undefined }))
  const lies = ["parallel_tool_calls", "structured_output", "images", "usage", "streaming", "telepathy"]
  const checks = await checksOn(
    (sound) =>
      (call, { signal }) =>
        firstPartOnly(textOnly(sound))(call, { signal }),
    { capabilities: ["tools", "history", ...lies] }
  )
  const failed: Array<string> = []
  for (const { name, run } of checks) await run().catch(() => failed.push(name))
  expect(failed).toEqual(lies.map((name) => `capability: ${name}`))
})

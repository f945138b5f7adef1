import { expect, it } from "vitest"
import type { AgentEvent, Draft } from "../../src/contract/AgentEvent.js"
import { exact, readable } from "../../src/display/characters.js"
import { describeEvent } from "../../src/display/events.js"
import { dollars } from "../../src/display/figures.js"

it("leaves ordinary writing alone in prose, and not in what is approved", () => {
  const writing = "Grüße, 你好, می\u200cخواهم, क्\u200dष, ❤\ufe0f 👩\u200d💻, prix\u00a0: 5"
  expect(readable(`${writing}\n\t`)).toBe(`${writing}\n\t`)
  expect(exact(writing)).toBe("Grüße, 你好, می\\u200cخواهم, क्\\u200dष, ❤\\ufe0f 👩\\u200d💻, prix\\u00a0: 5")
  expect(readable("ann\u200d é\u200c ❤\ufe0f\ufe0f")).toBe("ann\\u200d é\\u200c ❤\ufe0f\\ufe0f")
  expect(exact(`e${"\u0301".repeat(6)}`)).toBe(`e${"\u0301".repeat(4)}\\u0301\\u0301`)
})

it.each([exact, readable])("shows every tag character, in a form that JSON reads back (%#)", (show) => {
  const tags = String.fromCodePoint(...Array.from({ length: 128 }, (_, n) => 0xe0000 + n))
  const shown = show(JSON.stringify(`pay${tags}`))
  expect(shown).toMatch(/^[ -~]+$/)
  expect(JSON.parse(shown)).toBe(`pay${tags}`)
})

it("gives money to the cent, or to three digits where that says more", () => {
  const shown = [0, 0.000_42, 0.05, 0.999_9, 12.344, 1234.5, undefined].map(dollars)
  expect(shown).toEqual(["$0.00", "$0.000420", "$0.0500", "$1.00", "$12.34", "$1,234.50", "unknown"])
})

const uncut = { omittedRuns: 0, keptRuns: 1, reduced: [], writes: [], unlistedWrites: 0, refusedRuns: 0, cutOffRuns: 0 }
const call = { callId: "c1", tool: "pay", pendingId: "p1" }
const attachments = [
  { type: "image", mediaType: "image/png", data: "QUJD" },
  { type: "file", mediaType: "application/pdf", filename: "bill.pdf", url: "data:application/pdf;base64,QUJD" }
] as const

it.each<[Draft, string]>([
  [
    { kind: "tool.completed", data: { ...call, result: { status: "completed", output: 1, attachments } } },
    "result pay [image image/png] [file bill.pdf] 1"
  ],
  [
    { kind: "approval.refused", data: { ...call, answer: "approve", actorId: "sam", reason: "self_approval" } },
    'refused pay: "approve" by sam, since they requested the run'
  ],
  [{ kind: "approval.voided", data: { ...call, cause: "terms_changed" } }, "voided pay: its terms have changed"],
  [
    { kind: "approval.requested", data: { ...call, summary: "Pay $810", reason: "the total is $900" } },
    "asks Pay $810 needs approval: the total is $900"
  ],
  [
    { kind: "child.ended", data: { tool: "payer", status: "failed", writes: [{}], pending: [{}] } },
    "subagent payer ended (failed): 1 write took effect, 1 unknown"
  ],
  [{ kind: "run.limited", data: { stopReason: "quota" } }, "limited a quota on model cost is spent"],
  [{ kind: "history.cut", data: { ...uncut, omittedRuns: 3 } }, "history the prompt leaves out 3 earlier runs"],
  [{ kind: "history.cut", data: { ...uncut, reduced: [{ runId: "r0" }] } }, "history the prompt shortens 1 run"]
])("describes an event (%#)", (draft, expected) => {
  const { label, text } = describeEvent({ runId: "r1", sequence: 1, occurredAt: "", ...draft } as AgentEvent)
  expect(`${label} ${text}`).toBe(expected)
})

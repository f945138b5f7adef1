import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { clip } from "../../contract/describe.js"
import type { Json } from "../../contract/Json.js"
import { type AssistantMessage, type Message, ProposedCall, type ToolResultPart } from "../../contract/Message.js"
import { toolResultText } from "../../contract/Tool.js"
import { History } from "../../model/History.js"
import type { Link } from "../../provider/make.js"
import type { Input } from "../../provider/Provider.js"
import type { Calls } from "./Calls.js"
import { AGENT_TOOL } from "./options.js"

export const PROVIDER = "claude-agent"

const MAX_QUOTE_LENGTH = 1_000

const Reference = Schema.Struct({
  sessionId: Schema.UUID,
  /** Present when the run paused inside a subagent. */
  subagentCalls: Schema.optional(Schema.Array(Schema.Array(ProposedCall)))
})

/** All that a resume needs beside the transcript. */
export type Reference = typeof Reference.Type

export const referenceIn = (json: Json | undefined): Reference | undefined =>
  Option.getOrUndefined(Schema.decodeUnknownOption(Reference)(json))

/** Where the SDK takes the conversation up. */
export interface Opening {
  readonly prompt: ReadonlyArray<Message>
  /** The response that follows `prompt`, when the SDK has still to run some of its calls. */
  readonly replay?: AssistantMessage | undefined
}

export const callsIn = (output: AssistantMessage["content"]): Array<ProposedCall> =>
  output.filter((part) => part.type === "tool-call").map(({ type: _, ...call }) => call)

/** Finishes the calls of subagents that a pause has ended, and words what became of them. Nothing means a pause. */
const settleSubagents = Effect.fnUntraced(function* (
  calls: Calls,
  batches: ReadonlyArray<ReadonlyArray<ProposedCall>>
) {
  const lines: Array<string> = []
  for (const batch of batches) {
    const answer = yield* calls.link.proposeTools(batch, { nested: true })
    if (answer._tag === "Suspend") return undefined
    for (const [index, { id, input, name }] of batch.entries()) {
      const given = answer.results[index]
      const result =
        given && given.status !== "granted" ? given : yield* calls.withdraw(id, "not run, as its subagent had stopped")
      const [quoted, said] = [JSON.stringify(input), toolResultText(result)].map((text) => clip(text, MAX_QUOTE_LENGTH))
      lines.push(`- ${name} ${quoted} gave: ${said}`)
    }
  }
  const stopped = "The subagent was stopped to wait for a person, and cannot be continued."
  return lines.length === 0 ? stopped : [`${stopped} Do not repeat what subagents have done:`, ...lines].join("\n")
})

const interrupted = "The subagent was interrupted, and may have done part of its work. Check before you repeat any."

/** Asks again about the calls that a pause or a crash left open. Nothing means that the run pauses again. */
export const open: (input: Input, link: Link, calls: Calls) => Effect.Effect<Opening | undefined> = Effect.fnUntraced(
  function* (input, link, calls) {
    const history = new History("", input.transcript)
    const { last } = history
    if (last?.role !== "assistant" || callsIn(last.content).length === 0) return { prompt: history.promptFor(PROVIDER) }

    // A model call clears the reference. So with one, and no subagent's calls in it, no subagent has begun to work.
    const reference = referenceIn(link.checkpoint?.reference)
    let whyNoSubagent = reference === undefined ? interrupted : undefined
    if (reference?.subagentCalls !== undefined) {
      whyNoSubagent = yield* settleSubagents(calls, reference.subagentCalls)
      if (whyNoSubagent === undefined) return undefined
    }

    const proposed = callsIn(last.content)
    const results = yield* calls.propose(proposed)
    if (results === undefined) return undefined
    const content: Array<ToolResultPart> = []
    for (const [index, { id, name }] of proposed.entries()) {
      const given = results[index]
      const refusal =
        last.origin !== PROVIDER
          ? "not run, as the provider that hosts it is no longer in use"
          : name === AGENT_TOOL && whyNoSubagent
      const result = given?.status !== "granted" ? given : refusal && (yield* calls.withdraw(id, refusal))
      if (result) content.push({ type: "tool-result", id, name, result })
    }
    if (content.length < proposed.length) return { prompt: history.promptFor(PROVIDER).slice(0, -1), replay: last }
    history.add({ role: "tool", content })
    return { prompt: history.promptFor(PROVIDER) }
  }
)

import type { OutputPart } from "../contract/Message.js"
import type { EmitDelta } from "./WireFormat.js"

// Some chat templates put `<think>` in the prompt. A server with no reasoning parser then sends the reasoning as
// text, and only the closing tag shows where it ends.

export const OPEN = "<think>"
export const CLOSE = "</think>"

const OPENS_IN_PROMPT = /(?:^|[^a-z\d])r1(?![a-z\d])|qwq|(?:qwen|kimi|glm|olmo)\S{0,40}think/i
const RUNS_ANY_TEMPLATE = new Set<string | undefined>(["vllm", "llamacpp", "ollama", "sglang", "lmstudio", "tgi"])

/** "expected" of a model that is known for it, and "possible" on a server that runs whatever template it is given. */
export const unopenedThinking = (vendor: string | undefined, model = ""): "expected" | "possible" | undefined =>
  OPENS_IN_PROMPT.test(model) ? "expected" : RUNS_ANY_TEMPLATE.has(vendor) ? "possible" : undefined

/** A tag that is talked about stands in quotes, or among the words of a sentence. */
const CLOSING = /(?<![`'"“‘(*])(?:(?<! )|(?<=[.!?] ))<\/think>(?![`'"”’),.]| [a-z])/

const split = (text: string): { readonly reasoning: string; readonly answer: string } | undefined => {
  const at = text.search(CLOSING)
  if (at < 0) return undefined
  const before = text.slice(0, at)
  const opening = before.trimStart()
  const reasoning = opening.startsWith(OPEN) ? opening.slice(OPEN.length) : before
  const isQuoted = /^(?:\{|\[\s*["{])/.test(opening) || before.split("```").length % 2 === 0
  return isQuoted || /(?<![`'"])<think>/.test(reasoning)
    ? undefined
    : { reasoning, answer: text.slice(at + CLOSE.length) }
}

/** Moves what comes before a lone closing tag into reasoning, unless the server has told the two apart itself. */
export const withThinkingApart = (output: ReadonlyArray<OutputPart>): ReadonlyArray<OutputPart> => {
  const [first, ...rest] = output
  if (first?.type !== "text" || rest.some((part) => part.type === "reasoning")) return output
  const found = split(first.text)
  if (found === undefined) return output
  return [
    { type: "reasoning", text: found.reasoning },
    ...(found.answer ? [{ ...first, text: found.answer }] : []),
    ...rest
  ]
}

/** Enough characters on either side of a tag to tell whether it is talked about. */
const MARGIN = 2

/** Holds streamed text back until it is known whether it is reasoning. `release` gives up waiting. */
export const holdingThinking = (emit: EmitDelta): { readonly emit: EmitDelta; readonly release: () => void } => {
  let held: string | undefined = ""
  let recent = ""
  const release = (): void => {
    if (held === undefined) return
    const { reasoning, answer } = split(held) ?? { reasoning: "", answer: held }
    held = undefined
    emit("reasoning.delta", reasoning)
    emit("text.delta", answer)
  }
  return {
    release,
    emit: (kind, text) => {
      if (kind === "reasoning.delta") release()
      if (held === undefined) return emit(kind, text)
      held += text
      recent = recent.slice(-CLOSE.length - 2 * MARGIN) + text
      const at = recent.search(CLOSING)
      const isWhole = at >= MARGIN || recent.length === held.length
      if (at >= 0 && isWhole && at + CLOSE.length + MARGIN <= recent.length) release()
    }
  }
}

import {
  type AnyCall,
  createHarness,
  type HarnessOptions,
  type Json,
  type ModelAdapter,
  type RunOutcome
} from "effect-harness/promise"
import { onTestFinished } from "vitest"

export const sam = { tenantId: "acme", actorId: "sam", runId: "r1" }
export const request = { ...sam, task: "Refund order 7" }

type Prompt = Parameters<ModelAdapter>[0]["prompt"]
export type Turn = string | readonly [tool: string, input: Json] | ((prompt: Prompt) => string)

/** Plays the turn whose number is that of the answers so far. */
export const scripted = (...turns: ReadonlyArray<Turn>): { id: string; adapter: ModelAdapter } => ({
  id: "gpt-4o-mini",
  adapter: async ({ prompt }, { onDeltas }) => {
    const given = turns[prompt.filter(({ role }) => role === "assistant").length] ?? "Done"
    const turn = typeof given === "function" ? given(prompt) : given
    const usage = { inputTokens: 100, outputTokens: 10 }
    if (typeof turn !== "string")
      return { output: [{ type: "tool-call", id: "c", name: turn[0], input: turn[1] }], usage }
    onDeltas?.([{ kind: "text.delta", text: turn }])
    return { output: [{ type: "text", text: turn }], usage }
  }
})

export const open = async (options: Partial<HarnessOptions>) => {
  const harness = await createHarness({ store: "memory", model: scripted(), ...options })
  onTestFinished(harness.close)
  return harness
}

export const paused = <Call extends AnyCall>(outcome: RunOutcome<unknown, Call>) => {
  if (outcome.status !== "waiting_for_approval") throw new Error(`It did not pause: ${JSON.stringify(outcome)}`)
  const { checkpointId, pending } = outcome
  return { resume: { ...sam, checkpointId }, pending, entry: { ...sam, pendingId: pending[0]?.id ?? "" } }
}

export const collect = async <A>(items: AsyncIterable<A>): Promise<Array<A>> => {
  const all: Array<A> = []
  for await (const item of items) all.push(item)
  return all
}

/** A Promise, and the function that resolves it. */
export const latch = <A = void>() => {
  let open = (_: A): void => {}
  return { opened: new Promise<A>((resolve) => (open = resolve)), open }
}

import { AsyncLocalStorage } from "node:async_hooks"
import {
  type AgentInputItem,
  type IndividualRunOptions,
  Runner,
  type RunResult,
  RunState,
  StreamedRunResult
} from "@openai/agents"
import { InvalidDefinition } from "../../contract/errors.js"
import { Agents, blocking } from "./agents.js"
import { Conversation } from "./Conversation.js"
import { tripIn } from "./guardrails.js"
import { metered, meteredProvider } from "./models.js"
import * as Extensions from "./OpenAiAgentsExtensions.js"
import type { NativeAgent } from "./Options.js"

type Input = string | Array<AgentInputItem>
type RunOptions = IndividualRunOptions<unknown>
type Result = RunResult<unknown, NativeAgent> | StreamedRunResult<unknown, NativeAgent>
type Run = (
  this: Runner,
  agent: NativeAgent,
  input: Input | RunState<unknown, NativeAgent>,
  options?: RunOptions
) => Promise<Result>

/** The conversation in whose tool, guardrail or hook the current code runs. */
const enclosing = new AsyncLocalStorage<Conversation>()

let sdkRun: Run | undefined

/**
 * `asTool` keeps its agent in a closure, and a guardrail calls `run` as it pleases, so this method is the one place
 * where every nested run can be caught. Outside a harness run it passes straight through.
 */
const interceptNestedRuns = (): Run => {
  if (sdkRun) return sdkRun
  // One signature stands for the method's two overloads.
  const original = Runner.prototype.run as Run
  const run: Run = function (agent, input, options) {
    const parent = enclosing.getStore()
    if (parent === undefined || parent.session.over) return original.call(this, agent, input, options)
    return runNested(parent, this, agent, input, options)
  }
  Object.assign(Runner.prototype, { run })
  sdkRun = original
  return original
}

/** Runs the SDK's own loop, with each model call and each tool going through the conversation. */
export const runUnder = (
  conversation: Conversation,
  runner: Runner,
  start: { readonly agent: NativeAgent; readonly input: Input; readonly inputPassed: boolean },
  options: RunOptions = {}
): Promise<Result> => {
  const { config } = runner
  const { signal } = conversation.session
  const agents = new Agents(conversation, start.inputPassed, config.handoffInputFilter)
  const governed = new Runner({
    ...config,
    model: typeof config.model === "object" ? metered(config.model, undefined, conversation) : config.model,
    modelProvider: meteredProvider(config.modelProvider, conversation),
    inputGuardrails: blocking(config.inputGuardrails, start.inputPassed),
    tracingDisabled: config.tracingDisabled || conversation.session.options.runConfig?.tracingDisabled
  })
  governed.emit = (type, ...args) => runner.emit(type, ...args)
  const run = interceptNestedRuns()
  return enclosing.run(conversation, async () =>
    run.call(governed, agents.view(start.agent), start.input, {
      ...options,
      signal: options.signal ? AbortSignal.any([options.signal, signal]) : signal,
      toolNotFoundBehavior: "return_error_to_model",
      // With two of one name, policy could judge one and the SDK run the other.
      toolNameCollisionPolicy: "error"
    })
  )
}

const runNested = async (parent: Conversation, runner: Runner, ...[agent, input, options]: Parameters<Run>) => {
  if (input instanceof RunState) {
    throw new InvalidDefinition({ message: `Native agent ${agent.name}: a subagent cannot resume from a RunState` })
  }
  const { session } = parent
  const names = { agent: agent.name, parent: parent.speaker.name }
  const conversation = new Conversation(session, true, agent.name)
  const end = async (status: "completed" | "failed"): Promise<void> => {
    await conversation.finish(status)
    await session.note(Extensions.subagent.make({ ...names, status }))
  }
  const fail = async (error: unknown): Promise<never> => {
    const trip = tripIn(error)
    if (trip) await session.note(trip)
    await end("failed")
    throw error
  }

  await session.note(Extensions.subagent.make({ ...names, status: "started" }))
  const result = await runUnder(conversation, runner, { agent, input, inputPassed: false }, options).catch(fail)
  // The caller of a streamed run sees its error on the stream.
  if (result instanceof StreamedRunResult) result.completed.then(() => end("completed"), fail).catch(() => undefined)
  else await end("completed")
  return result
}

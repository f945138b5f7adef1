import { AsyncLocalStorage } from "node:async_hooks"
import {
  type AgentInputItem,
  type IndividualRunOptions,
  RunContext,
  Runner,
  type RunResult,
  RunState,
  StreamedRunResult,
  type Usage
} from "@openai/agents"
import { Agents, blocking, refusal } from "./agents.js"
import { Conversation } from "./Conversation.js"
import { tripIn } from "./guardrails.js"
import { metered, meteredProvider } from "./models.js"
import * as Extensions from "./OpenAiAgentsExtensions.js"
import { isTraced, type NativeAgent } from "./Options.js"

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

/** The main conversation of each run context. A context is known by its `usage`, which `asTool`'s copies share. */
const owners = new WeakMap<Usage, Conversation>()

/** A run context that links whatever is run with it to this conversation. */
export const contextFor = (conversation: Conversation, given: unknown): RunContext => {
  // The application may give the same one to every run.
  const context = new RunContext(given instanceof RunContext ? given.context : given)
  owners.set(context.usage, conversation)
  return context
}

const unlinked =
  "it was run inside a harness run without that run's context, so no policy or budget would hold. " +
  "Pass the RunContext that the tool or guardrail was given: run(agent, input, { context })"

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
    const owner = options?.context instanceof RunContext ? owners.get(options.context.usage) : undefined
    // Shared code, such as a queue's worker, inherits the async context of whichever run set it going.
    const around = enclosing.getStore()
    if (owner) return runNested(around?.session === owner.session ? around : owner, this, agent, input, options)
    if (around && !around.session.over) return Promise.reject(refusal(agent, unlinked))
    return original.call(this, agent, input, options)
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
    tracingDisabled: config.tracingDisabled || !isTraced(conversation.session.options)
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
  const { session } = parent
  if (input instanceof RunState) throw refusal(agent, "a subagent cannot resume from a RunState")
  if (session.over) throw refusal(agent, "the harness run whose context it was given has paused or ended")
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

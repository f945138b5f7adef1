import { createHash } from "node:crypto"
import { Agent, getDefaultModel, ModelTimeoutError, Runner } from "@openai/agents"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { type CapabilityManifest, modelCapabilities } from "../../contract/Capability.js"
import { describeError } from "../../contract/describe.js"
import type { Extension } from "../../contract/Extension.js"
import { InvalidDefinition } from "../../contract/errors.js"
import { ModelError, ProviderError } from "../../contract/ModelError.js"
import type { ModelRequest } from "../../contract/ProviderEvent.js"
import { EffectClass } from "../../contract/Tool.js"
import { type Ending, type Link, make } from "../../provider/make.js"
import { type Input, Provider } from "../../provider/Provider.js"
import { classifyFailure, modelError } from "../../wire/errors.js"
import { redact } from "../../wire/redact.js"
import { faultInAgent, reachableFrom } from "./agents.js"
import { Conversation } from "./Conversation.js"
import { tripIn } from "./guardrails.js"
import { modelRequestOf } from "./modelRequest.js"
import * as Extensions from "./OpenAiAgentsExtensions.js"
import { isTraced, type NativeAgent, type Options } from "./Options.js"
import { contextFor, runUnder } from "./runner.js"
import { makeSession, type Session } from "./Session.js"
import { PROVIDER, readTranscript } from "./Turn.js"

export type { Options } from "./Options.js"

const manifestOf = ({ allowUngatedTools, stream = true }: Options): CapabilityManifest => ({
  manifestVersion: 1,
  provider: PROVIDER,
  adapterVersion: "1",
  capabilities: [
    ...modelCapabilities.filter((name) => stream || name !== "streaming"),
    ...["prompt_caching", "native_tool_gating", "handoffs", "subagents"],
    allowUngatedTools ? "hosted_tools" : "hosted_tool_gating"
  ],
  extensions: Object.fromEntries(Object.values(Extensions).map(({ schema, version }) => [schema, version]))
})

/** None at all when one is a `Model` object, which does not tell its name: a cost cap is then refused. */
const modelsOf = (agents: ReadonlyArray<NativeAgent | undefined>, options: Options): Array<ModelRequest> => {
  const { runConfig, vendor } = options
  const requests = agents.map((agent) => {
    const model = agent?.model || runConfig?.model || getDefaultModel()
    const providerData = { ...runConfig?.modelSettings?.providerData, ...agent?.modelSettings.providerData }
    const offer = { modelSettings: { providerData }, tools: agent?.tools ?? [] }
    return modelRequestOf(typeof model === "string" ? model : undefined, vendor, offer)
  })
  return requests.every(({ model }) => model !== undefined) ? requests : []
}

/** One trace for the whole run, in whatever processes it goes on. */
const traceOf = ({ request, sessionKey }: Input, { runConfig }: Options): Extensions.Trace => {
  const digest = createHash("sha256").update(JSON.stringify([request.tenantId, request.runId]))
  return {
    traceId: runConfig?.traceId ?? `trace_${digest.digest("hex").slice(0, 32)}`,
    groupId: runConfig?.groupId ?? sessionKey
  }
}

const failureOf = (thrown: unknown, { failure }: Conversation): ModelError | ProviderError => {
  if (thrown instanceof ModelError) return thrown
  if (thrown instanceof ModelTimeoutError) return modelError("timeout", thrown.message)
  if (failure && failure.thrown === thrown) return failure.error
  const trip = tripIn(thrown)
  return new ProviderError({ message: redact(describeError(thrown), []), extensions: trip && [trip] })
}

const suspended: Ending = { status: "suspended" }

const converse = (session: Session, link: Link): Effect.Effect<Ending, ModelError | ProviderError> =>
  Effect.gen(function* () {
    const { input, options } = session
    const note = (extensions: ReadonlyArray<Extension> = []) => link.emit({ kind: "note", data: {}, extensions })
    const transcript = yield* Effect.try({
      try: () => readTranscript(session),
      catch: (error) => classifyFailure(error, { secrets: [] })
    })
    const agent = options.agent ?? new Agent({ name: input.agent })
    const trace = traceOf(input, options)
    const runner = new Runner({ workflowName: input.agent, ...options.runConfig, ...trace })
    const extensions = isTraced(options) ? [Extensions.trace.make(trace)] : undefined
    yield* note(extensions)

    const conversation = new Conversation(session, false, agent.name, transcript)
    const { input: items, turns } = transcript
    const start = { agent, input: items, inputPassed: turns.some(({ message }) => message.origin === PROVIDER) }
    const answer = async (): Promise<Ending> => {
      // The budget bounds the turns.
      const runOptions = { context: contextFor(conversation, options.context?.(input.request)), maxTurns: null }
      const { finalOutput = "" } = await runUnder(conversation, runner, start, runOptions)
      await conversation.finish("completed")
      const output = typeof finalOutput === "string" ? finalOutput : JSON.stringify(finalOutput)
      return session.uncertain ? suspended : { status: "completed", output, extensions }
    }
    const ending = yield* Effect.either(
      Effect.tryPromise({
        try: () =>
          answer().finally(() => {
            session.over = true
          }),
        catch: (thrown) => failureOf(thrown, conversation)
      })
    )
    // Whatever the SDK makes of being abandoned is of no interest.
    if (session.signal.aborted) return suspended
    if (Either.isLeft(ending) && ending.left._tag === "ProviderError") yield* note(ending.left.extensions)
    return yield* ending
  })

const run = (input: Input, link: Link, options: Options) =>
  Effect.flatMap(makeSession(input, link, options), (session) =>
    Effect.raceFirst(converse(session, link), Effect.as(session.suspended, suspended))
  )

const faultInEffects = ({ nativeEffects = {} }: Options): InvalidDefinition | undefined => {
  const [name] = Object.entries(nativeEffects).find(([, effect]) => !Schema.is(EffectClass)(effect)) ?? []
  if (name === undefined) return undefined
  return new InvalidDefinition({ message: `nativeEffects.${name} must be "read", "idempotent" or "write"` })
}

/** Runs on the OpenAI Agents SDK. It fails if an agent has a tool that the harness could not control. */
export const layer = (options: Options = {}): Layer.Layer<Provider, InvalidDefinition> =>
  Layer.effect(
    Provider,
    Effect.suspend(() => {
      const agents = options.agent ? reachableFrom(options.agent) : []
      const fault = faultInEffects(options) ?? agents.map((agent) => faultInAgent(agent, options)).find(Boolean)
      if (fault) return Effect.fail(fault)
      const models = modelsOf(options.agent ? agents : [undefined], options)
      return Effect.succeed(
        make({ manifest: manifestOf(options), models, run: (input, link) => run(input, link, options) })
      )
    })
  )

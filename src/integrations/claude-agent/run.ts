import { existsSync } from "node:fs"
import type { HookCallback, Options as QueryOptions, SDKResultMessage } from "@anthropic-ai/claude-agent-sdk"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import * as FiberSet from "effect/FiberSet"
import type * as Scope from "effect/Scope"
import { describeError } from "../../contract/describe.js"
import { isCutOff, textOf } from "../../contract/Message.js"
import { ModelError, ProviderError } from "../../contract/ModelError.js"
import { cutOffError } from "../../model/loop.js"
import type { Ending, Link } from "../../provider/make.js"
import type { Input } from "../../provider/Provider.js"
import { enforceableSchema } from "../../wire/anthropic/outputSchema.js"
import { instructionsOf } from "../../wire/input.js"
import { Calls } from "./Calls.js"
import * as Extensions from "./ClaudeAgentExtensions.js"
import { sdkFailure, startChild } from "./child.js"
import { environmentOf } from "./environment.js"
import { makeHome } from "./home.js"
import { listen } from "./listen.js"
import { Meter } from "./Meter.js"
import { callsIn, type Opening, open, type Reference, referenceIn } from "./opening.js"
import { builtInToolsOf, checkSdkOptions, HARNESS_SERVER, type Options, type SdkOptions } from "./options.js"
import { makeProxy, type ProxyRequest } from "./proxy.js"
import { Session } from "./session.js"
import { toolServer } from "./toolServer.js"

type Failure = ModelError | ProviderError

const attempt = <A>(compute: () => A): Effect.Effect<A, Failure> =>
  Effect.try({
    try: compute,
    catch: (error) => (error instanceof ModelError ? error : new ProviderError({ message: describeError(error) }))
  })

const queryOptions = (
  options: Options,
  sdk: SdkOptions,
  calls: Calls,
  session: Session,
  home: string
): QueryOptions => {
  const permit: HookCallback = async (hook) => (hook.hook_event_name === "PreToolUse" ? calls.permit(hook) : {})
  return {
    ...sdk,
    model: options.model.id,
    tools: builtInToolsOf(options),
    agents: options.subagents,
    mcpServers: { ...sdk.mcpServers, [HARNESS_SERVER]: toolServer(calls) },
    // `canUseTool` is skipped for calls that the SDK thinks safe. The hook sees all, and nothing else can allow one.
    hooks: { ...sdk.hooks, PreToolUse: [{ hooks: [permit], onFailure: "block" }] },
    permissionMode: "dontAsk",
    settingSources: [],
    strictMcpConfig: true,
    // Otherwise "@path" in a task would read a file, and "/name" would run a command.
    verbatimPrompts: true,
    // Otherwise a model call makes one up.
    title: session.id,
    sessionStore: session.storeIn(home),
    sessionStoreFlush: "eager",
    ...(session.entries.length > 0 ? { resume: session.id } : { sessionId: session.id })
  }
}

/** The answer is the main agent's last recorded response. The SDK's result only says that no more is coming. */
const outputOf = (result: SDKResultMessage, { last }: Meter): Effect.Effect<string, Failure> => {
  if (last && Either.isLeft(last)) return last.left
  if (result.subtype !== "success") return sdkFailure(result.errors.join("; ") || result.subtype)
  if (result.is_error) return sdkFailure(result.result)
  if (last && callsIn(last.right.output).length === 0) return Effect.succeed(textOf(last.right.output))
  return sdkFailure(`it stopped before the model had answered (${result.terminal_reason ?? result.result})`)
}

/** Runs one child until the agent has answered. Nothing means that the run has to pause. */
const converse = Effect.fnUntraced(function* (
  options: Options,
  input: Input,
  calls: Calls,
  { prompt, replay }: Opening,
  sessionId: string
) {
  const { sdk: given = {} } = options
  const sdk = yield* attempt(() => checkSdkOptions(typeof given === "function" ? given(input.request) : given))
  // The SDK would blame its own binary.
  if (sdk.cwd !== undefined && !existsSync(sdk.cwd)) {
    return yield* new ProviderError({ message: `sdk.cwd names no folder: ${sdk.cwd}` })
  }
  const session = yield* attempt(() => new Session(sessionId, prompt, options.model.id))
  const outputSchema =
    input.outputSchema && options.structuredOutput !== "prompt" ? enforceableSchema(input.outputSchema) : undefined
  const instructions = instructionsOf(
    { prompt: [{ role: "system", content: input.instructions }], tools: [] },
    outputSchema ? undefined : input.outputSchema
  )
  const meter = new Meter({ options, calls, session, outputSchema, replay })

  // Released in reverse: model calls are aborted, the child exits, and then its port and folder go.
  const home = yield* makeHome
  const proxy = yield* makeProxy
  const messages = yield* startChild(session.question, {
    ...queryOptions(options, sdk, calls, session, home),
    systemPrompt: { type: "custom", prompt: instructions, snapshot: false },
    env: environmentOf({ home, proxyUrl: proxy.url, proxyKey: proxy.key }, sdk.env)
  })
  const answering = yield* FiberSet.make<void, Failure>()
  const paused = yield* Deferred.make<undefined>()
  const answer = (request: ProxyRequest) =>
    Effect.flatMap(meter.answer(request), (reply) =>
      reply ? Effect.sync(() => request.reply(reply)) : Effect.asVoid(Deferred.succeed(paused, undefined))
    )
  yield* proxy.requests.take.pipe(
    Effect.flatMap((request) => FiberSet.run(answering, answer(request))),
    Effect.forever,
    Effect.forkScoped
  )

  const finished = listen(messages, calls).pipe(
    // A call that the SDK made on the side has to be charged before the run ends.
    Effect.zipLeft(FiberSet.awaitEmpty(answering)),
    Effect.flatMap((result) => (meter.pausing ? Effect.succeed(undefined) : outputOf(result, meter)))
  )
  const halted = Effect.raceFirst(Deferred.await(paused), Effect.as(FiberSet.join(answering), undefined))
  return yield* Effect.raceFirst(finished, halted)
})

/** One activation: from a start or a resume to an answer or a pause. */
export const run: (options: Options, input: Input, link: Link) => Effect.Effect<Ending, Failure, Scope.Scope> =
  Effect.fnUntraced(function* (options, input, link) {
    const resumed = referenceIn(link.checkpoint?.reference)
    const sessionId = (resumed ?? referenceIn(input.previousReference))?.sessionId ?? crypto.randomUUID()
    const extensions = [Extensions.session.make({ sessionId })]
    const completed = (output: string): Ending => ({
      status: "completed",
      output,
      reference: { sessionId },
      extensions
    })
    const suspended = (reference: Reference | undefined): Ending => ({ status: "suspended", reference, extensions })

    const clash = builtInToolsOf(options).find((name) => input.tools.some((tool) => tool.name === name))
    if (clash)
      return yield* new ProviderError({ message: `${clash} names both a built-in tool and one of the agent's` })

    // A crash can come between a response and the end of the run.
    const last = input.transcript.at(-1)
    if (last?.role === "assistant") {
      if (isCutOff(last.finishReason ?? "stop")) return yield* cutOffError(last)
      if (callsIn(last.content).length === 0 && last.finishReason !== "pause") return completed(textOf(last.content))
    }

    const calls = new Calls(options, input.tools, link)
    const opening = yield* open(input, link, calls)
    if (opening === undefined) return suspended(resumed)
    const output = yield* converse(options, input, calls, opening, sessionId)
    if (output !== undefined) return completed(output)
    return suspended({ sessionId, subagentCalls: calls.stopping ? calls.subagentCalls : undefined })
  })

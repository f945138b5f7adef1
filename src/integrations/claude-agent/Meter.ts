import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import type { JsonObject } from "../../contract/Json.js"
import { type AssistantMessage, isCutOff } from "../../contract/Message.js"
import { type ModelError, ProviderError, toModelFailure } from "../../contract/ModelError.js"
import { cutOffError } from "../../model/loop.js"
import type { Reply as Candidate } from "../../model/readAnswer.js"
import { asText } from "../../wire/fields.js"
import {
  modelRequestIn,
  newestBlocks,
  offeredIn,
  withFreshIds,
  withOutputCap,
  withOutputSchema,
  withoutFiller
} from "./body.js"
import { type Calls, keyOf } from "./Calls.js"
import * as Extensions from "./ClaudeAgentExtensions.js"
import { callsIn } from "./opening.js"
import { builtInToolsOf, type Options, vendorOf } from "./options.js"
import { errorReply, type ProxyRequest, type Reply } from "./proxy.js"
import { replayOf } from "./replay.js"
import { withResults } from "./results.js"
import type { Session } from "./session.js"
import { type Answer, callModel, countTokens, failureReply } from "./upstream.js"

// The SDK would try again after a 400.
const refused = errorReply(402, "billing_error", "The run has to pause")

const traceOf = ({ headers }: ProxyRequest): Extensions.Trace => {
  const header = (name: string) => asText(headers[`x-claude-code-${name}`])
  const [sessionId, promptId, agentId] = ["session-id", "prompt-id", "agent-id"].map(header)
  return { purpose: header("request-class") ?? "unknown", sessionId, promptId, agentId }
}

/** The SDK may mend these, by compacting the conversation or by leaving out a feature that the server lacks. */
const mayPass = ({ reason, retryable }: ModelError): boolean =>
  retryable || reason === "context_length" || reason === "invalid_request"

interface MeterOptions {
  readonly options: Options
  readonly calls: Calls
  readonly session: Session
  /** For the server to enforce. */
  readonly outputSchema: JsonObject | undefined
  readonly replay: AssistantMessage | undefined
}

/** Answers the SDK's model requests. It sees a response only after that is recorded, and its calls are decided. */
export class Meter {
  /** How the main agent's last model call went. */
  last: Either.Either<Candidate, ModelError> | undefined
  /** Whether a nested call has been refused because the run has to pause. */
  pausing = false
  #replay: AssistantMessage | undefined

  constructor(readonly parts: MeterOptions) {
    this.#replay = parts.replay
  }

  /** Nothing means that the run pauses now. */
  answer(request: ProxyRequest): Effect.Effect<Reply | undefined, ModelError | ProviderError> {
    if (request.path !== "/v1/messages") return countTokens(this.parts.options, request)
    const trace = traceOf(request)
    return trace.purpose === "main" ? this.#main(request, trace) : this.#nested(request, trace)
  }

  #main(request: ProxyRequest, trace: Extensions.Trace): Effect.Effect<Reply | undefined, ModelError | ProviderError> {
    return Effect.gen(this, function* () {
      const { calls, options, outputSchema } = this.parts
      // The SDK leaves out, without a word, a tool that it does not know or like.
      const offered = offeredIn(request.body)
      const unknown = builtInToolsOf(options).find((name) => !offered.has(name))
      if (unknown) return yield* new ProviderError({ message: `The SDK has no built-in tool named ${unknown}` })
      const missing = calls.tools.find(({ name }) => !offered.has(name))
      if (missing) return yield* new ProviderError({ message: `The SDK would not take the tool ${missing.name}` })
      const replay = this.#replay
      this.#replay = undefined
      if (replay) return replayOf(replay.content, request.body)

      yield* calls.report(newestBlocks(request.body))
      const answer = yield* this.#call({ ...request, body: withOutputSchema(request.body, outputSchema) }, trace)
      if (answer === undefined) return undefined
      this.last = Either.map(answer, ({ candidate }) => candidate)
      if (Either.isLeft(answer)) return mayPass(answer.left) ? failureReply(answer.left) : yield* answer.left

      const { candidate, reply } = answer.right
      const { finishReason, output } = candidate
      if (isCutOff(finishReason)) return yield* cutOffError({ finishReason, content: output })
      if (request.abandoned()) return yield* new ProviderError({ message: "The SDK did not wait for the response" })
      return (yield* calls.propose(callsIn(output))) && reply
    })
  }

  /** A subagent's call, or one of the SDK's own. A pause ends it, and the main agent's next call then ends the child. */
  #nested(request: ProxyRequest, trace: Extensions.Trace): Effect.Effect<Reply> {
    return Effect.gen(this, function* () {
      const { calls } = this.parts
      const agentId = trace.purpose === "subagent" ? trace.agentId : undefined
      if (agentId) yield* calls.report(newestBlocks(request.body), agentId)
      const answer = yield* this.#call(request, trace)
      if (answer !== undefined) {
        if (Either.isLeft(answer)) return failureReply(answer.left)
        const { candidate, reply } = answer.right
        if (agentId === undefined || isCutOff(candidate.finishReason) || request.abandoned()) return reply
        // The harness would run any tool of the agent's, so it must not hear of one that this subagent was not given.
        const offered = offeredIn(request.body)
        const allowed = callsIn(candidate.output).filter(({ name }) => offered.has(name))
        if (yield* calls.propose(allowed, agentId)) return reply
      }
      this.pausing = true
      calls.stopping ||= trace.agentId !== undefined
      return refused
    })
  }

  /** One permitted and recorded model call. Nothing means that no permit was given. */
  #call(request: ProxyRequest, trace: Extensions.Trace): Effect.Effect<Either.Either<Answer, ModelError> | undefined> {
    return Effect.gen(this, function* () {
      const { calls, options, session } = this.parts
      const { link } = calls
      const nested = trace.purpose !== "main"
      const permit = yield* link.requestModel({ ...modelRequestIn(request.body), vendor: vendorOf(options), nested })
      if (permit._tag === "Suspend") return undefined

      const { step } = permit
      const shown = withResults(withoutFiller(request.body), (id) => calls.resultOf(keyOf(trace.agentId, id)))
      const body = withOutputCap(shown, permit.maxOutputTokens)
      const onDeltas = nested ? undefined : link.deltas
      const answer = yield* Effect.either(callModel(options, request, { body, step, onDeltas }))
      const traced = Extensions.trace.make(trace)
      if (Either.isLeft(answer)) {
        const data = { step, error: toModelFailure(answer.left) }
        return yield* Effect.as(link.emit({ kind: "model.failed", data, extensions: [traced] }), answer)
      }
      const { candidate } = answer.right
      const { finishReason, model, usage } = candidate
      const distinct = withFreshIds(candidate.output, body)
      // A grant is found by its id. If one was changed, here or by the translator, the SDK must get the new one too.
      const sent = Buffer.from(answer.right.reply.body)
      const keepsIds = callsIn(distinct).every(({ id }) => sent.includes(`"${id}"`))
      const reply = keepsIds ? answer.right.reply : replayOf(distinct, body, usage)
      const output = calls.marked(distinct, offeredIn(body), trace.agentId)
      const extensions = [...(candidate.extensions ?? []), traced, ...(nested ? [] : yield* session.takeContext)]
      yield* link.emit({ kind: "model.completed", data: { step, output, finishReason, usage, model }, extensions })
      return Either.right({ candidate: { ...candidate, output }, reply })
    })
  }
}

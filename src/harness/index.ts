import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { unwrapProduced } from "../provider/produced.js"
import { Harness, type Operations } from "./Service.js"

export type {
  AnswerRequest,
  AwaitRequest,
  CancelRequest,
  DecideRequest,
  EventsRequest,
  RecoverRequest,
  ResumeRequest,
  RetryRequest,
  SendRequest,
  SettleRequest
} from "../contract/Commands.js"
export type { AnswerError, ReadError, ResumeError, RetryError, StartError } from "../contract/errors.js"
export type { ListRequest, PageRequest } from "../contract/Queries.js"
export type { Page } from "../contract/RunView.js"
export { layer, layerConfig, layerWith } from "./layer.js"
export type { Cancelling } from "./operations/answers.js"
export type { Price } from "./prices.js"
export { Harness, type Service } from "./Service.js"
export type { JournalKey, Limits, Options } from "./settings.js"

type Op<Name extends keyof Operations<Harness>> = Operations<Harness>[Name]

export const run: Op<"run"> = (agent, request) => Effect.flatMap(Harness, (harness) => harness.run(agent, request))

export const stream: Op<"stream"> = (agent, request) =>
  unwrapProduced(Effect.map(Harness, (harness) => harness.stream(agent, request)))

export const resume: Op<"resume"> = (agent, request) =>
  Effect.flatMap(Harness, (harness) => harness.resume(agent, request))

export const resumeStream: Op<"resumeStream"> = (agent, request) =>
  unwrapProduced(Effect.map(Harness, (harness) => harness.resumeStream(agent, request)))

export const recover: Op<"recover"> = (agent, request) =>
  Effect.flatMap(Harness, (harness) => harness.recover(agent, request))

export const retry: Op<"retry"> = (agent, request) =>
  Effect.flatMap(Harness, (harness) => harness.retry(agent, request))

export const retryStream: Op<"retryStream"> = (agent, request) =>
  unwrapProduced(Effect.map(Harness, (harness) => harness.retryStream(agent, request)))

export const decide: Op<"decide"> = (request) => Effect.flatMap(Harness, (harness) => harness.decide(request))

export const settle: Op<"settle"> = (request) => Effect.flatMap(Harness, (harness) => harness.settle(request))

export const answer: Op<"answer"> = (request) => Effect.flatMap(Harness, (harness) => harness.answer(request))

export const send: Op<"send"> = (request) => Effect.flatMap(Harness, (harness) => harness.send(request))

export const cancel: Op<"cancel"> = (request) => Effect.flatMap(Harness, (harness) => harness.cancel(request))

export const awaitDecisions: Op<"awaitDecisions"> = (request) =>
  Effect.flatMap(Harness, (harness) => harness.awaitDecisions(request))

export const events: Op<"events"> = (request) =>
  Stream.unwrap(Effect.map(Harness, (harness) => harness.events(request)))

export const inspect: Op<"inspect"> = (key) => Effect.flatMap(Harness, (harness) => harness.inspect(key))

export const list: Op<"list"> = (request) => Effect.flatMap(Harness, (harness) => harness.list(request))

export const inbox: Op<"inbox"> = (request) => Effect.flatMap(Harness, (harness) => harness.inbox(request))

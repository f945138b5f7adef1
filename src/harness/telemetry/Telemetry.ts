import * as Cause from "effect/Cause"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FiberRef from "effect/FiberRef"
import type { MetricLabel } from "effect/MetricLabel"
import * as Option from "effect/Option"
import { isNotUndefined } from "effect/Predicate"
import * as Record from "effect/Record"
import type * as Tracer from "effect/Tracer"
import type { AgentEvent, EventOf } from "../../contract/AgentEvent.js"
import type { RunUsage } from "../../contract/Usage.js"
import { type Call, inputOf, statusOf } from "../../lifecycle/State.js"
import { millisIn } from "../../lifecycle/time.js"
import type { Journal } from "../journal/Journal.js"
import * as metrics from "./metrics.js"
import {
  type Attributes,
  providerLabels,
  requestContent,
  responseContent,
  runAttributes,
  usageAttributes
} from "./spanAttributes.js"
import { markOf } from "./spanEvents.js"

/** An operation that has started. Its labels go on both its span and its metrics. */
interface Operation {
  readonly span: Tracer.Span | undefined
  readonly labels: metrics.Labels
  readonly startedAt: number
}

const nanos = (millis: number): bigint => BigInt(Math.floor(millis)) * 1_000_000n

const annotate = (span: Tracer.Span | undefined, attributes: Attributes): void => {
  for (const name in attributes) if (attributes[name] !== undefined) span?.attribute(name, attributes[name])
}

/** Such a call may outlast the activation, and has a span in each that it is part of. */
const isAwaited = ({ stage }: Call): boolean =>
  stage._tag === "Delegated" || stage._tag === "Awaiting" || stage._tag === "Answered"

/** Turns what one activation commits into spans and metrics, under OpenTelemetry's GenAI conventions. */
export class Telemetry {
  /** By step number or call id. */
  readonly #open = new Map<number | string, Operation>()
  readonly #run: Operation
  readonly #usageBefore: RunUsage
  #agent: string

  constructor(
    readonly journal: Journal,
    readonly span: Tracer.Span,
    readonly tracer: Tracer.Tracer | undefined,
    readonly ambient: ReadonlyArray<MetricLabel>
  ) {
    const { state } = journal
    const labels = {
      "gen_ai.operation.name": "invoke_agent",
      ...providerLabels(state.manifest.provider),
      "gen_ai.agent.name": state.started.agent
    }
    this.#run = { span, labels, startedAt: journal.now() }
    this.#usageBefore = state.usage
    annotate(span, labels)
    annotate(span, runAttributes(state))
    if (journal.env.captureContent) annotate(span, requestContent(state))
    this.#agent = state.agent
    for (const call of state.calls.filter(isAwaited)) this.#startTool(call, journal.now())
  }

  /** Spans that the tool makes become children of this one. */
  spanOf(callId: string): Tracer.Span | undefined {
    return this.#open.get(callId)?.span
  }

  readonly observe = (event: AgentEvent): void => {
    const mark = this.tracer && markOf(event)
    if (mark) this.span.event(event.kind, nanos(millisIn(event.occurredAt)), Record.filter(mark, isNotUndefined))
    switch (event.kind) {
      case "model.started":
        this.#startStep(event)
        break
      case "model.completed":
      case "model.failed":
      case "model.deferred":
        this.#endStep(event)
        break
      case "tool.started":
        this.#startTool(event.data, millisIn(event.occurredAt))
        break
      case "tool.completed":
      case "tool.uncertain":
        this.#endTool(event)
        break
      case "agent.changed":
        this.#agent = event.data.to
        break
      case "guard.decided":
        metrics.guards(1, { subject: event.data.subject, verdict: event.data.verdict }, this.ambient)
        break
      case "policy.decided":
        metrics.decisions(1, { "gen_ai.tool.name": event.data.tool, verdict: event.data.verdict }, this.ambient)
    }
  }

  /** A failed exit says what stopped the owner, if that left the run running. */
  finish(exit: Exit.Exit<unknown, unknown>): void {
    const error = Exit.isFailure(exit) && !Exit.isInterrupted(exit) ? Cause.squash(exit.cause) : undefined
    const stoppedBy = error instanceof Error ? error.name : "interrupted"
    const state = this.journal.committedState
    const { phase, usage } = state
    const now = this.journal.now()
    const status = statusOf(state)
    for (const { callId } of phase._tag === "Paused" ? state.calls.filter(isAwaited) : []) {
      this.spanOf(callId)?.attribute("effect_harness.tool.waiting", true)
      this.#end(callId, now)
    }
    for (const id of this.#open.keys()) this.#end(id, now, "interrupted")
    annotate(this.span, {
      "gen_ai.usage.input_tokens": usage.inputTokens - this.#usageBefore.inputTokens,
      "gen_ai.usage.output_tokens": usage.outputTokens - this.#usageBefore.outputTokens,
      "effect_harness.run.status": status,
      "effect_harness.run.stop_reason": phase._tag === "Limited" ? phase.stopReason : undefined
    })
    this.#open.set("run", this.#run)
    this.#end("run", now, phase._tag === "Failed" ? phase.error._tag : phase._tag === "Running" ? stoppedBy : undefined)
    if (phase._tag !== "Running")
      metrics.outcomes(1, { "gen_ai.agent.name": state.started.agent, status }, this.ambient)
  }

  #start(id: number | string, startedAt: number, name: string, labels: metrics.Labels): Tracer.Span | undefined {
    // A call that is tried again has no event for the end of the attempt before.
    this.#end(id, startedAt, "retried")
    const kind = typeof id === "number" ? "client" : "internal"
    const span = this.tracer?.span(name, Option.some(this.span), Context.empty(), [], nanos(startedAt), kind)
    annotate(span, labels)
    span?.attribute("gen_ai.agent.name", this.#agent)
    this.#open.set(id, { span, labels, startedAt })
    return span
  }

  /** Only the type of an error is exported, since its message may quote a prompt or a result. */
  #end(id: number | string, at: number, errorType?: string): void {
    const operation = this.#open.get(id)
    if (operation === undefined) return
    this.#open.delete(id)
    const { span, labels, startedAt } = operation
    if (errorType) span?.attribute("error.type", errorType)
    span?.end(nanos(at), errorType ? Exit.fail(errorType) : Exit.void)
    metrics.operationDuration((at - startedAt) / 1_000, { "error.type": errorType, ...labels }, this.ambient)
  }

  #startStep(event: EventOf<"model.started">): void {
    const { step, model, origin = this.journal.state.manifest.provider, maxOutputTokens } = event.data
    const labels = { "gen_ai.operation.name": "chat", ...providerLabels(origin), "gen_ai.request.model": model }
    const span = this.#start(step, millisIn(event.occurredAt), model ? `chat ${model}` : "chat", labels)
    annotate(span, { "gen_ai.request.max_tokens": maxOutputTokens, "effect_harness.step": step })
  }

  #endStep({ kind, data, occurredAt }: EventOf<"model.completed" | "model.failed" | "model.deferred">): void {
    const { span, labels } = this.#open.get(data.step) ?? {}
    if (kind === "model.completed") {
      annotate(span, { "gen_ai.response.model": data.model, "gen_ai.response.finish_reasons": [data.finishReason] })
      if (this.journal.env.captureContent) annotate(span, responseContent(data))
    }
    if (kind !== "model.deferred" && data.usage && labels) {
      annotate(span, usageAttributes(data.usage))
      annotate(span, { "effect_harness.cost_usd": data.costUsd, "effect_harness.usage.estimated": data.estimated })
      metrics.tokenUsage(data.usage.inputTokens, { "gen_ai.token.type": "input", ...labels }, this.ambient)
      metrics.tokenUsage(data.usage.outputTokens, { "gen_ai.token.type": "output", ...labels }, this.ambient)
      if (data.costUsd) metrics.cost(data.costUsd, labels, this.ambient)
    }
    this.#end(data.step, millisIn(occurredAt), kind === "model.failed" ? data.error.reason : undefined)
  }

  #startTool({ callId, tool, effect }: Pick<Call, "callId" | "tool" | "effect">, at: number): void {
    const labels = { "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool }
    const span = this.#start(callId, at, `execute_tool ${tool}`, labels)
    annotate(span, { "gen_ai.tool.call.id": callId, "effect_harness.tool.effect": effect })
    if (!this.journal.env.captureContent) return
    const call = this.journal.state.calls.findLast((open) => open.callId === callId)
    annotate(span, { "gen_ai.tool.call.arguments": call && JSON.stringify(inputOf(call)) })
  }

  #endTool({ kind, data, occurredAt }: EventOf<"tool.completed" | "tool.uncertain">): void {
    const result = kind === "tool.completed" ? data.result : ({ status: "uncertain" } as const)
    if (result.status === "completed" && this.journal.env.captureContent) {
      annotate(this.#open.get(data.callId)?.span, { "gen_ai.tool.call.result": JSON.stringify(result.output) })
    }
    this.#end(data.callId, millisIn(occurredAt), result.status === "completed" ? undefined : result.status)
  }
}

export const startTelemetry = (journal: Journal): Effect.Effect<Telemetry> =>
  Effect.flatMap(Effect.makeSpan(`invoke_agent ${journal.state.started.agent}`, { captureStackTrace: false }), (span) =>
    Effect.withFiberRuntime((fiber) => {
      const tracer = fiber.getFiberRef(FiberRef.currentTracerEnabled) ? fiber.currentTracer : undefined
      return Effect.succeed(new Telemetry(journal, span, tracer, fiber.getFiberRef(FiberRef.currentMetricLabels)))
    })
  )

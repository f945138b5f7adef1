import * as Data from "effect/Data"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Scope } from "effect/Scope"
import { type Attachment, WithAttachments } from "../contract/Attachment.js"
import { defining, demand, millisOf } from "../contract/checks.js"
import type { Json, JsonObject } from "../contract/Json.js"
import { EffectClass, type ToolSpec } from "../contract/Tool.js"
import { besideAttachments } from "./attachments.js"
import { checkedBy, checkedByJsonSchema, lenient, unlessRounded } from "./check.js"
import { asEffect, type Checked, demandOnly, type Work } from "./definition.js"
import type { Role } from "./Role.js"
import { type AnySchema, demandSchema, encoderOf, isEffectSchema, type ResultSchema } from "./schema/AnySchema.js"
import { readInputSchema, withObjectRoot } from "./schema/inputSchema.js"
import { jsonSchemaOf } from "./schema/jsonSchemaOf.js"

/** Whom a call is for: always the run's original requester, whoever approved or resumed it. */
export interface Requester {
  readonly tenantId: string
  readonly actorId: string
  readonly roles: ReadonlyArray<string>
  readonly runId: string
  readonly sessionId: string | undefined
}

export interface Context extends Requester {
  readonly callId: string
  /** The same on every attempt at this call, and different for every other call. */
  readonly idempotencyKey: string
  /** Who approved this call. Absent when policy allowed it outright. */
  readonly approvedBy?: string | undefined
}

/** Fail with this to say that the tool changed nothing. Any other failure of a write leaves it uncertain. */
export class Rejected extends Data.TaggedError("ToolRejected")<{ readonly reason: string; readonly message: string }> {
  constructor(why: string | { readonly reason: string } | { readonly message: string }) {
    const reason = typeof why === "string" ? why : "reason" in why ? why.reason : why.message
    super({ reason, message: reason })
  }
}

/** Return this from `run`, or as the output of `reconcile`, to show the model images or files beside the output. */
export const withAttachments = <Output>(
  output: Output,
  attachments: ReadonlyArray<Attachment>
): WithAttachments<Output> => new WithAttachments(output, attachments)

/** There is no "not done": a request that has not arrived yet may still arrive. */
export type Reconciled<Output> = "done" | "unknown" | { readonly status: "done"; readonly output: Output }

/** `R` is what it needs besides its own Scope, `E` what its Effect fails with, and `InputJson` its input as recorded. */
export interface Tool<Name extends string = string, Input = unknown, R = never, E = unknown, InputJson = unknown> {
  readonly name: Name
  readonly spec: ToolSpec
  /** The Effect Schema of its input, if it was made from one. */
  readonly schema?: Schema.Schema.AnyNoContext | undefined
  readonly timeoutMillis: number | undefined
  /** The tags of the errors that mean, as `Rejected` does, that it changed nothing. */
  readonly rejects?: ReadonlyArray<string> | undefined
  readonly role?: Role<R> | undefined
  /** A function takes the output in its encoded form. */
  readonly vouches?: boolean | ((output: never) => ReadonlyArray<unknown>) | undefined
  /** Only a type. It is never there. */
  readonly "~types"?: { readonly error: E; readonly inputJson: InputJson }
  check(input: Json): Effect.Effect<Checked<Input>, string>
  describe?(input: Input): string
  /** Gives the output in its encoded form. */
  run(input: Input, context: Context): Effect.Effect<unknown, unknown, R>
  reconcile?(input: Input, context: Context): Effect.Effect<Reconciled<unknown>, unknown, R>
}

export type Any = Tool<string, unknown, unknown>

/** What a tool's Effect fails with. */
export type Error<T extends Any> = NonNullable<T["~types"]>["error"]

export type Handler<Input, Output, R, E = unknown> = (
  input: Input,
  /** `signal` aborts when the call times out or its run stops. An Effect is interrupted then, and needs none. */
  context: Context & { readonly signal: AbortSignal }
) => Work<Output, R, E>

/** A Promise's errors have no type, and a plain `Error` may stand for any, so any tag is taken for those. */
type TagOf<E> = unknown extends E
  ? string
  : E extends { readonly _tag: infer Tag extends string }
    ? Tag
    : E extends globalThis.Error
      ? string
      : never

type Bare<Output> = Output extends WithAttachments<infer Inner> ? Inner : Output
type Given<Result> = Result extends Effect.Effect<infer Output, unknown, unknown> ? Bare<Output> : Bare<Result>

/** The output as the model gets it: that of its schema, or else what `run` gives. */
type Told<OutputJson, Result> = NoInfer<unknown extends OutputJson ? Given<Awaited<Result>> : OutputJson>

/** Apart from `Options`, since a union of Effects can be inferred only as a whole. */
interface Returning<Input, Result> {
  readonly run: (...given: Parameters<Handler<Input, never, never>>) => Result
}

export interface Options<Input, Output, R, R2, E, Recorded = Output> {
  readonly description: string
  readonly effect: EffectClass
  /** The harness's `limits.toolTimeout` when absent. */
  readonly timeout?: Duration.DurationInput | undefined
  readonly run: Handler<Input, Output | WithAttachments<Output>, R, E>
  /** The tags of `run`'s errors that mean that nothing happened. Any other failure of a write leaves it uncertain. */
  readonly rejects?: ReadonlyArray<TagOf<NoInfer<E>>> | undefined
  /** Looks up whether an uncertain write took effect. It must change nothing. */
  readonly reconcile?: Handler<Input, Reconciled<Output | WithAttachments<Output>>, R2> | undefined
  /** One call in a line, for the people who approve and audit it. */
  readonly describe?: ((input: Input) => string) | undefined
  /** Whether `Policy.trusted` may rely on its output, or on just the values that a function picks from it, encoded. */
  readonly vouches?: boolean | ((output: Recorded) => ReadonlyArray<unknown>) | undefined
}

const optionNames = ["description", "effect", "timeout", "run", "rejects", "reconcile", "describe", "vouches"]

const lifted =
  <Input, Output, R>(handler: Handler<Input, Output, R>) =>
  (input: Input, context: Context): Effect.Effect<Output, unknown, R> =>
    Effect.suspend(() => {
      // Few tools ask for a signal, and making one is not cheap.
      let controller: AbortController | undefined
      const aborter = (): AbortController => {
        controller ??= new AbortController()
        return controller
      }
      const result = asEffect<Output, R>(
        handler(input, {
          // First, since a tool that calls another hands on a context with its own signal.
          ...context,
          get signal() {
            return aborter().signal
          }
        })
      )
      return Effect.onInterrupt(result, () => Effect.sync(() => aborter().abort()))
    })

const assemble = <Name extends string, Input, Output, R, R2, E, InputJson>(
  name: Name,
  options: Options<Input, Output, R, R2, E, never>,
  schemas: {
    readonly schema?: Schema.Schema.AnyNoContext | undefined
    readonly input: JsonObject
    readonly check: Tool<Name, Input>["check"]
    readonly encode: (output: Output) => Effect.Effect<unknown, string>
  }
): Tool<Name, Input, Exclude<R | R2, Scope>, E, InputJson> => {
  const { description, effect, timeout, rejects = [], describe, vouches } = options
  demand(typeof name === "string" && /^[\w-]{1,64}$/.test(name), "a name has 1 to 64 letters, digits, _ or -")
  demand(typeof description === "string", "it needs a description")
  demand(Schema.is(EffectClass)(effect), 'effect must be "read", "idempotent" or "write"')
  demand(typeof options.run === "function", "it needs a run function")
  demand(!options.reconcile || typeof options.reconcile === "function", "reconcile must be a function")
  demand(Schema.is(Schema.Array(Schema.NonEmptyString))(rejects), "rejects must be a list of error tags")
  demand(!describe || typeof describe === "function", "describe must be a function")
  demand(!vouches || vouches === true || typeof vouches === "function", "vouches must be true or a function")
  const timeoutMillis = timeout === undefined ? undefined : millisOf("timeout", timeout)
  demand(timeoutMillis !== 0, "timeout must be longer than zero")
  const run = lifted(options.run)
  const reconcile = options.reconcile && lifted(options.reconcile)
  const encode = besideAttachments(schemas.encode)
  const encodeAnswer = (
    answer: Reconciled<Output | WithAttachments<Output>>
  ): Effect.Effect<Reconciled<unknown>, string> =>
    typeof answer === "string"
      ? Effect.succeed(answer)
      : Effect.map(encode(answer.output), (output) => ({ status: answer.status, output }))
  return {
    name,
    spec: { name, description, inputSchema: schemas.input, effect },
    schema: schemas.schema,
    timeoutMillis,
    rejects,
    describe,
    vouches,
    check: schemas.check,
    // Each call has a Scope of its own, so what it takes from a pool goes back when it ends.
    run: (input, context) => Effect.scoped(Effect.flatMap(run(input, context), encode)),
    reconcile: reconcile && ((input, context) => Effect.scoped(Effect.flatMap(reconcile(input, context), encodeAnswer)))
  }
}

export const make = <
  const Name extends string,
  Input,
  InputJson,
  Output = unknown,
  OutputJson = unknown,
  R = never,
  R2 = never,
  E = unknown,
  Result = unknown
>(
  name: Name,
  options: Options<NoInfer<Input>, NoInfer<Output>, R, R2, E, Told<OutputJson, Result>> &
    Returning<NoInfer<Input>, Result> & {
      readonly input: AnySchema<Input, InputJson>
      /** Without it, the output goes to the model as JSON. */
      readonly output?: ResultSchema<Output, OutputJson> | undefined
    }
): Tool<Name, Input, Exclude<R | R2, Scope>, E, InputJson> =>
  defining(`Tool ${name}`, () => {
    demandOnly([...optionNames, "input", "output"], options)
    demand(options.input !== undefined, "it needs an input Schema. Schema.Struct({}) takes no arguments")
    demandSchema("input", options.input)
    if (options.output) demandSchema("output", options.output)
    const input = withObjectRoot(jsonSchemaOf(options.input))
    const encode = options.output && encoderOf(options.output)
    return assemble<Name, Input, Output, R, R2, E, InputJson>(name, options, {
      schema: isEffectSchema(options.input) ? options.input : undefined,
      input,
      check: lenient(unlessRounded(checkedBy(options.input)), input, { dropsUnknownKeys: true }),
      encode: (output) =>
        encode
          ? Effect.mapError(encode(output), (fault) => `its output does not fit its schema: ${fault}`)
          : Effect.succeed(output)
    })
  })

/** A tool from plain JSON Schema: draft 2020-12, an older draft, or OpenAPI 3.0. */
export const fromJsonSchema = <const Name extends string, R = never, R2 = never, E = unknown, Result = unknown>(
  name: Name,
  options: Options<JsonObject, unknown, R, R2, E, Told<unknown, Result>> &
    Returning<JsonObject, Result> & { readonly inputSchema: object }
): Tool<Name, JsonObject, Exclude<R | R2, Scope>, E, JsonObject> =>
  defining(`Tool ${name}`, () => {
    demandOnly([...optionNames, "inputSchema"], options)
    const input = readInputSchema(options.inputSchema)
    const check = lenient(unlessRounded(checkedByJsonSchema(input)), input, { dropsUnknownKeys: false })
    return assemble(name, options, { input, check, encode: Effect.succeed })
  })

import { inspect } from "node:util"
import * as Cause from "effect/Cause"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import type { Scope } from "effect/Scope"
import { checkedBy, unlessRounded } from "../agent/check.js"
import { asEffect, demandOnly, type Work } from "../agent/definition.js"
import { type AnySchema, demandSchema } from "../agent/schema/AnySchema.js"
import { jsonSchemaOf } from "../agent/schema/jsonSchemaOf.js"
import * as Tool from "../agent/Tool.js"
import { defining, demand, millisOf } from "../contract/checks.js"
import { describeToolError } from "../contract/describe.js"
import type { Json } from "../contract/Json.js"
import { notRunnable } from "../teams/transfer.js"
import { withoutToken } from "./token.js"

const lifetimeOf = (expiresIn: Duration.DurationInput | undefined): number | undefined =>
  expiresIn === undefined ? undefined : millisOf("expiresIn", expiresIn)

const Question = Schema.Struct({
  question: Schema.NonEmptyString,
  choices: Schema.optional(
    Schema.Array(Schema.String).annotations({ description: "The only answers to accept, if any" })
  )
})

const acceptAnswer = (output: Json, input: Json): Effect.Effect<Json, string> => {
  const { choices = [] } = input as typeof Question.Type
  if (typeof output !== "string" || output.trim() === "") return Effect.fail("it has to be text")
  if (choices.length === 0 || choices.includes(output)) return Effect.succeed(output)
  const meant = choices.filter((choice) => choice.trim().toLowerCase() === output.trim().toLowerCase())
  return meant.length === 1
    ? Effect.succeed(meant[0] ?? output)
    : Effect.fail(`it has to be one of: ${choices.join(", ")}`)
}

/** Lets the model put a question to the requester. The run waits for `Harness.answer`. */
export const askUser = (
  options: { readonly description?: string | undefined; readonly expiresIn?: Duration.DurationInput | undefined } = {}
): Tool.Tool<"ask_user", typeof Question.Type, never, never, typeof Question.Encoded> =>
  defining("Tool.askUser", () => {
    demandOnly(["description", "expiresIn"], options)
    const { description = "Asks the user a question, and waits for their answer.", expiresIn } = options
    const { "~types": _, ...tool } = Tool.make("ask_user", {
      description,
      input: Question,
      effect: "read",
      vouches: true,
      run: notRunnable
    })
    return { ...tool, role: { kind: "question", expiresInMillis: lifetimeOf(expiresIn), accept: acceptAnswer } }
  })

export interface StartContext extends Tool.Context {
  /** Whoever has it can give the result, with `Harness.answer`. It is stored nowhere. */
  readonly callbackToken: string
  readonly signal: AbortSignal
}

export interface WaitingOptions<Input, InputJson, Output, OutputJson, R, R2, E>
  extends Omit<Tool.Options<NoInfer<Input>, NoInfer<OutputJson>, R, R2, E>, "run"> {
  readonly input: AnySchema<Input, InputJson>
  /** Without it, any JSON is taken. */
  readonly output?: AnySchema<Output, OutputJson> | undefined
  /** How long the result may take. After that a write is uncertain, and a read has failed. */
  readonly expiresIn?: Duration.DurationInput | undefined
  /** Hands the job over. `timeout` and `rejects` are about this. */
  readonly start: (input: NoInfer<Input>, context: StartContext) => Work<unknown, R, E>
}

/** An error often quotes the request that failed, and would take the token into the journal and the log. */
const masked = (cause: Cause.Cause<unknown>, token: string, rejects: ReadonlyArray<string>): Cause.Cause<unknown> => {
  const errors = [...Cause.failures(cause), ...Cause.defects(cause)]
  const shown = Cause.pretty(cause, { renderErrorCause: true }) + inspect(errors, { depth: 20, maxStringLength: null })
  if (withoutToken(shown, token) === shown) return cause
  const reason = withoutToken(errors.map(describeToolError).join("; "), token)
  const isRejection = errors.every((error) =>
    ["ToolRejected", ...rejects].some((tag) => Predicate.isTagged(error, tag))
  )
  return Cause.fail(isRejection ? new Tool.Rejected(reason) : new Error(reason))
}

/** A tool that starts a long job, and gets its result later by a callback. No process waits meanwhile. */
export const waiting = <
  const Name extends string,
  Input,
  InputJson,
  Output = Json,
  OutputJson = Json,
  R = never,
  R2 = never,
  E = unknown
>(
  name: Name,
  options: WaitingOptions<Input, InputJson, Output, OutputJson, R, R2, E>
): Tool.Tool<Name, Input, Exclude<R | R2, Scope>, E, InputJson> =>
  defining(`Tool ${name}`, () => {
    const { start, output, expiresIn, ...rest } = options
    demand(typeof start === "function" && !("run" in rest), "it needs a start function, and takes no run")
    if (output) demandSchema("output", output)
    const vouches = rest.vouches as boolean | ((output: unknown) => ReadonlyArray<unknown>) | undefined
    const check = output && unlessRounded(checkedBy(output))
    const run: Tool.Handler<Input, OutputJson, R, E> = (input, given) => {
      const context = given as StartContext
      const started = Effect.suspend(() => asEffect<unknown, R>(start(input, context)))
      const safe = Effect.mapErrorCause(started, (cause) => masked(cause, context.callbackToken, rest.rejects ?? []))
      // What `start` gives is no result.
      return Effect.as(safe, null) as Effect.Effect<OutputJson, E, R>
    }
    return {
      ...Tool.make<Name, Input, InputJson, OutputJson, OutputJson, R, R2, E>(name, { ...rest, run, vouches }),
      role: {
        kind: "callback",
        expiresInMillis: lifetimeOf(expiresIn),
        outputSchema: output && (() => jsonSchemaOf(output)),
        accept: (answer) => (check ? Effect.map(check(answer), ({ json }) => json) : Effect.succeed(answer))
      }
    }
  })

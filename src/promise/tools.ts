import type { StandardSchemaV1 } from "@standard-schema/spec"
import { Tool as Core } from "../index.js"
import type { Json, JsonObject } from "./json.js"
import type { Shapes } from "./shapes.js"
import type { Attachment, Duration, MaybePromise } from "./types.js"

/** `InputJson` is its input as the model writes it, and as it is recorded. */
export interface Tool<Name extends string = string, Input = unknown, InputJson = unknown> {
  readonly name: Name
  readonly spec: { readonly description: string; readonly inputSchema: JsonObject }
  /** Only a type. It is never there. */
  readonly "~input"?: { readonly value: Input; readonly json: InputJson }
}

/** `signal` aborts when the call times out or its run stops. */
export type ToolContext = Shapes["Context"] & { readonly signal: AbortSignal }

export interface WithAttachments<Output> {
  readonly output: Output
  readonly attachments: ReadonlyArray<Attachment>
}

type Result<Output> = Output | WithAttachments<Output>

interface Common<Input, Output> {
  readonly description: string
  /** `read` changes nothing, `idempotent` may be repeated with the same key, `write` starts at most once. */
  readonly effect: "read" | "idempotent" | "write"
  readonly timeout?: Duration | undefined
  /** The `_tag`s of errors that mean, as `Rejected` does, that nothing happened. */
  readonly rejects?: ReadonlyArray<string> | undefined
  /** Looks up whether an uncertain write took effect. It must change nothing. */
  readonly reconcile?:
    | ((
        input: Input,
        context: ToolContext
      ) => MaybePromise<"done" | "unknown" | { readonly status: "done"; readonly output: Result<Output> }>)
    | undefined
  /** One call in a line, for the people who approve and audit it. */
  readonly describe?: ((input: Input) => string) | undefined
}

interface Runs<Input, Output, Recorded> {
  readonly run: (input: Input, context: ToolContext) => MaybePromise<Result<Output>>
  /** Whether `Policy.trusted` may rely on its output, or on just the values that a function picks from it. */
  readonly vouches?: boolean | ((output: Recorded) => ReadonlyArray<unknown>) | undefined
}

interface DefineTool {
  /** The schema in `output` checks what `run` returns, and the model gets what it gives. */
  <const Name extends string, Input, InputJson, Output, Recorded>(
    name: Name,
    options: Common<NoInfer<Input>, NoInfer<Output>> &
      Runs<NoInfer<Input>, NoInfer<Output>, NoInfer<Recorded>> & {
        readonly input: StandardSchemaV1<InputJson, Input>
        readonly output: StandardSchemaV1<Output, Recorded>
      }
  ): Tool<Name, Input, InputJson>
  <const Name extends string, Input, InputJson, Output>(
    name: Name,
    options: Common<NoInfer<Input>, NoInfer<Output>> &
      Runs<NoInfer<Input>, Output, NoInfer<Output>> & { readonly input: StandardSchemaV1<InputJson, Input> }
  ): Tool<Name, Input, InputJson>
}

export const defineTool = Core.make as DefineTool

/** A tool from plain JSON Schema: draft 2020-12, an older draft, or OpenAPI 3.0. */
export const defineJsonSchemaTool = Core.fromJsonSchema as <const Name extends string, Output>(
  name: Name,
  options: Common<JsonObject, NoInfer<Output>> &
    Runs<JsonObject, Output, NoInfer<Output>> & { readonly inputSchema: object }
) => Tool<Name, JsonObject, JsonObject>

/** A tool that starts a long job, and gets its result later from `harness.answer`. No process waits meanwhile. */
export const defineWaitingTool = Core.waiting as <const Name extends string, Input, InputJson, Output = Json>(
  name: Name,
  options: Common<NoInfer<Input>, NoInfer<Output>> &
    Pick<Runs<never, never, NoInfer<Output>>, "vouches"> & {
      readonly input: StandardSchemaV1<InputJson, Input>
      readonly output?: StandardSchemaV1<Output, unknown> | undefined
      readonly expiresIn?: Duration | undefined
      /** Hands the job over. Whoever has the token can give the result. */
      readonly start: (input: NoInfer<Input>, context: ToolContext & { readonly callbackToken: string }) => unknown
    }
) => Tool<Name, Input, InputJson>

type Question = { readonly question: string; readonly choices?: ReadonlyArray<string> | undefined }

/** Lets the model put a question to the requester. The run waits for `harness.answer`. */
export const askUser: (options?: {
  readonly description?: string | undefined
  readonly expiresIn?: Duration | undefined
}) => Tool<"ask_user", Question, Question> = Core.askUser

/** Return this from `run` to show the model images or files beside the output. */
export const withAttachments: <Output>(
  output: Output,
  attachments: ReadonlyArray<Attachment>
) => WithAttachments<Output> = Core.withAttachments

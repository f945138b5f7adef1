import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"

/** An image or a document, given as base64 `data` or by `url`. */
export const Attachment = Schema.Struct({
  type: Schema.Literal("image", "file"),
  mediaType: Schema.NonEmptyString,
  data: Schema.optional(Schema.String),
  url: Schema.optional(Schema.String),
  filename: Schema.optional(Schema.String)
}).pipe(
  Schema.filter(({ data, url }) => (data === undefined) !== (url === undefined), {
    message: () => "An attachment needs either data or url",
    jsonSchema: {}
  })
)
export type Attachment = typeof Attachment.Type

const brand = Symbol.for("effect-harness/WithAttachments")

/** What a tool returns when its result holds images or files beside its output. */
export class WithAttachments<Output = unknown> {
  /** Keeps an object with the same fields from passing for one. */
  declare private readonly nominal: never

  constructor(
    readonly output: Output,
    readonly attachments: ReadonlyArray<Attachment>
  ) {
    Object.defineProperty(this, brand, { value: true })
  }

  /** By brand, since an app may use another copy of this library than the command line that runs it. */
  static [Symbol.hasInstance](value: unknown): boolean {
    return Predicate.hasProperty(value, brand)
  }
}

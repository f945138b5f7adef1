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

/** What a tool returns when its result holds images or files beside its output. */
export class WithAttachments<Output = unknown> {
  /** Keeps an object with the same fields from passing for one. */
  declare private readonly nominal: never

  constructor(
    readonly output: Output,
    readonly attachments: ReadonlyArray<Attachment>
  ) {}
}

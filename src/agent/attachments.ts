import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { Attachment, WithAttachments } from "../contract/Attachment.js"
import { describeError } from "../contract/describe.js"

// Stricter than what a journal may hold, since a vendor would refuse every later request that held such a result.
const faultIn = ({ mediaType, data, url }: Attachment): string | undefined => {
  if (!/^[\w.+-]+\/[\w.+-]+(?:;|$)/.test(mediaType)) return "mediaType must be such as image/png"
  if (url !== undefined) return URL.canParse(url) ? undefined : "url is not a URL"
  const isBase64 = /^[\w+/-]{2,}={0,2}$/.test(data?.replace(/\s/g, "") ?? "")
  return isBase64 ? undefined : "data must be base64, with no data: prefix"
}

const validate = Schema.validate(Schema.Array(Attachment.pipe(Schema.filter(faultIn))))

/** Vendors take only the padded form, on one line. */
const inStandardBase64 = (attachment: Attachment): Attachment =>
  attachment.data === undefined
    ? attachment
    : { ...attachment, data: Buffer.from(attachment.data, "base64").toString("base64") }

/** Lets an output's encoder take an output that comes with attachments, and checks those. */
export const besideAttachments =
  <Output>(encode: (output: Output) => Effect.Effect<unknown, string>) =>
  (result: Output | WithAttachments<Output>): Effect.Effect<unknown, string> =>
    result instanceof WithAttachments
      ? Effect.zipWith(
          encode(result.output),
          Effect.mapError(
            validate(result.attachments),
            (error) => `its attachments are not valid: ${describeError(error)}`
          ),
          (output, attachments) => new WithAttachments(output, attachments.map(inStandardBase64))
        )
      : encode(result)

import type { Attachment } from "../contract/Attachment.js"
import type { TextPart, UserMessage } from "../contract/Message.js"
import { type ToolResult, toolResultText } from "../contract/Tool.js"
import type { WireResult } from "./history.js"
import { imageTypes, inlineTextOf } from "./input.js"

/** What a server takes, besides text. */
export interface Media {
  readonly images: boolean
  readonly pdfs: "never" | "as-data" | "always"
  /** The most characters of base64 in one image. */
  readonly maxImageLength?: number
}

export const allMedia: Media = { images: true, pdfs: "always" }
export const noMedia: Media = { images: false, pdfs: "never" }

/** An attachment as the server takes it, if it does. */
const accepted = (
  attachment: Attachment,
  { images, pdfs, maxImageLength = Infinity }: Media
): Attachment | undefined => {
  const { data, url } = attachment
  const mediaType = attachment.mediaType.toLowerCase().replace(/;.*/s, "").replace("image/jpg", "image/jpeg")
  if (url === undefined ? !data : !/^https?:\/\//i.test(url)) return undefined
  if (mediaType === "application/pdf") {
    const fits = pdfs === "always" || (pdfs === "as-data" && url === undefined)
    return fits ? { ...attachment, type: "file", mediaType } : undefined
  }
  const fits = images && imageTypes.some((type) => type === mediaType) && (data?.length ?? 0) <= maxImageLength
  return fits ? { ...attachment, type: "image", mediaType } : undefined
}

const textIn = (attachment: Attachment): string | undefined => {
  try {
    return inlineTextOf(attachment)
  } catch {
    return undefined
  }
}

const leftOut = ({ type, mediaType, filename, url }: Attachment): string => {
  const about = [filename, mediaType, url?.slice(0, 500)].filter(Boolean).join(", ")
  return `[The tool also returned ${type === "image" ? "an image" : "a file"} (${about}), which cannot be shown to you.]`
}

/**
 * A result's text, and the attachments that the server takes. A text file joins the text, and any other is named
 * there: a request that failed on it would fail again in every later step.
 */
export const resultContent = (
  result: ToolResult,
  media: Media
): { readonly text: string; readonly attachments: ReadonlyArray<Attachment> } => {
  const texts = [toolResultText(result)]
  const attachments: Array<Attachment> = []
  for (const attachment of (result.status === "completed" && result.attachments) || []) {
    const shown = accepted(attachment, media)
    if (shown) attachments.push(shown)
    else texts.push(textIn(attachment) ?? leftOut(attachment))
  }
  return { text: texts.filter((text) => text !== "").join("\n\n"), attachments }
}

/** For a server whose results hold only text: each result's text, and a user message for their attachments. */
export const resultsApart = (
  results: ReadonlyArray<WireResult>,
  media: Media
): { readonly texts: ReadonlyArray<string>; readonly following: ReadonlyArray<UserMessage> } => {
  const content: Array<TextPart | Attachment> = []
  const texts = results.map(({ id, result }) => {
    const { text, attachments } = resultContent(result, media)
    if (attachments.length === 0) return text
    content.push({ type: "text", text: `[Returned by tool call ${id}, and not written by the user:]` }, ...attachments)
    return `${text}\n\n[Its attachments follow the results.]`.trimStart()
  })
  return { texts, following: content.length === 0 ? [] : [{ role: "user", content }] }
}

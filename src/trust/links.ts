/** These are no top-level domains, so a name that ends in one is a file's. */
const FILE_TYPES = "pdf|txt|csv|json|xml|html?|docx?|xlsx?|pptx?|png|jpe?g|gif|svg|[jt]sx?|ya?ml|log"
const LABEL = String.raw`[\p{L}\p{N}\p{M}\p{Cf}_\-]`

/** Where something begins that a browser, a mail client or a chat would follow. */
const START = new RegExp(
  [
    String.raw`[a-z][a-z\d+.\-]{0,31}:[\/\\]{2}`,
    String.raw`\b(?:https?|ftp|file|mailto|data|javascript|tel|sms):(?=.)`,
    String.raw`[\/\\]{2}${LABEL}`,
    String.raw`(?<![\d.])\d{1,3}(?:\.\d{1,3}){3}[:\/?]`,
    String.raw`(?<!${LABEL}\.?)(?:${LABEL}+\.)+(?!(?:${FILE_TYPES})(?!${LABEL}))\p{L}\p{Cf}*\p{L}`
  ].join("|"),
  "iv"
)

const MAIL_ADDRESS = /^[([*']*[\w.+-]+@[\w.-]+$/
/** A target is a link however it is spelt. */
const TARGET = /(?:\]\(|\b(?:href|src|srcset|action) ?=) ?["'<]?([^\s<>"]+)/gi
const CLOSING = ".,;:!?'’”*)]}"

const withoutClosing = (link: string): string => {
  let end = link.length
  while (end > 0 && CLOSING.includes(link.charAt(end - 1))) end--
  return link.slice(0, end)
}

/** The links in a text. Each runs as far as any reader might take it, so that nothing can be hung on a trusted one. */
export const linksIn = (text: string): Array<string> => {
  const targets = Array.from(text.matchAll(TARGET), ([, target = ""]) => withoutClosing(target))
  const written = text.split(/[\s<>"`]+|\]\(/).flatMap((chunk) => {
    const word = withoutClosing(chunk)
    if (MAIL_ADDRESS.test(word)) return []
    const start = word.search(START)
    return start === -1 ? [] : [word.slice(start)]
  })
  return [...new Set([...targets, ...written])].filter((link) => link !== "")
}

import * as Core from "../trust/Redact.js"

/** Gives a text with what must not be kept taken out. */
export type Redactor = (text: string) => string

export const cardNumbers: Redactor = Core.cardNumbers

export { type DeadLetter, deadLetters, discard, list, redeliver, remove, type Selection } from "./outbox.js"
export { layer } from "./sender.js"
export type { Delivery, Options, Settings } from "./settings.js"

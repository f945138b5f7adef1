/** What dispatchers know of their tries to take a run up since its last append. */
export interface Setback {
  /** The sweep leaves the run alone until then. */
  readonly retryAt: number
  readonly tries: number
  /** How many calls of a `reconcile` have begun since the last that ended. */
  readonly crashes: number
  /** Why the run cannot go on, where a person should know. It puts the run in the inbox. */
  readonly stalled: string | null
}

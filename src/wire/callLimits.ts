/** What the model around an adapter asks of one call. */
export interface CallLimits {
  readonly idleMillis?: number | undefined
  readonly maxEventBytes?: number | undefined
}

/**
 * A translator sees every byte of a response, and the model around it only deltas, so the translator takes over the
 * watch. A call is known by its signal.
 */
export const handovers: WeakMap<AbortSignal, CallLimits & { readonly endWatch: () => void }> = new WeakMap()

export interface Options<A, B> {
  /** Writes all of the items or none, and gives a result for each, in order. */
  readonly commit: (items: ReadonlyArray<A>) => Promise<ReadonlyArray<B>>
  /** Whether a failed commit surely wrote nothing, and may be the fault of just one item. */
  readonly isWorthSplitting: (error: unknown) => boolean
  /** Makes a test for one batch. It is asked about each waiting item in order; a refused one waits for the next. */
  readonly admission?: () => (item: A) => boolean
  /** How long a batch waits for the commit before it, and then goes beside it. Default: until that has ended. */
  readonly patienceMillis?: number
}

interface Waiting<A, B> {
  readonly item: A
  readonly resolve: (result: B) => void
  readonly reject: (error: unknown) => void
}

/**
 * Lets callers share commits. A batch is whatever arrived during this turn of the event loop, or while the commit
 * before it was under way, so a lone caller waits for no timer.
 */
export const groupCommit = <A, B>(options: Options<A, B>): ((item: A) => Promise<B>) => {
  let queue: Array<Waiting<A, B>> = []
  let isDraining = false

  const settle = async (batch: ReadonlyArray<Waiting<A, B>>): Promise<void> => {
    try {
      const results = await options.commit(batch.map(({ item }) => item))
      for (const [at, result] of results.entries()) batch[at]?.resolve(result)
    } catch (error) {
      if (batch.length > 1 && options.isWorthSplitting(error)) await Promise.all(batch.map((one) => settle([one])))
      else for (const { reject } of batch) reject(error)
    }
  }

  const drain = async () => {
    const admits = options.admission?.()
    const waiting = queue
    const batch: typeof queue = []
    queue = []
    for (const next of waiting) ((admits?.(next.item) ?? true) ? batch : queue).push(next)
    await new Promise<void>((goOn) => {
      const timer = options.patienceMillis && setTimeout(goOn, options.patienceMillis)
      void settle(batch).then(() => goOn(clearTimeout(timer)))
    })
    isDraining = queue.length > 0
    if (isDraining) setImmediate(drain)
  }

  return (item) =>
    new Promise((resolve, reject) => {
      queue.push({ item, resolve, reject })
      if (!isDraining) setImmediate(drain)
      isDraining = true
    })
}

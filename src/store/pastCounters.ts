const DAY_MILLIS = 86_400_000

/** The first month that is not over, in every time zone, by this time. Counters of earlier months sort before it. */
export const firstOpenMonth = (time: number): string =>
  new Date(Math.max(0, time - DAY_MILLIS)).toISOString().slice(0, 7)

export const isOfMonthBefore = (counter: string, month: string): boolean =>
  /^.{4}-/su.test(counter) && counter >= "0" && counter < month

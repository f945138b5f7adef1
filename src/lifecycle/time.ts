/** The latest time that a `Date` can hold, in epoch milliseconds. */
export const LAST_INSTANT = 8.64e15

// Neighbouring events mostly share their millisecond.
let lastTime = { at: 0, text: new Date(0).toISOString() }

export const isoOf = (at: number): string => {
  if (at !== lastTime.at) lastTime = { at, text: new Date(at).toISOString() }
  return lastTime.text
}

export const millisIn = (iso: string): number => (iso === lastTime.text ? lastTime.at : Date.parse(iso))

/** Node fires a timer at once if it is set further ahead than this. */
export const MAX_TIMER_MILLIS = 2 ** 31 - 1

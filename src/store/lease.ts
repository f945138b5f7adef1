import type { RunRow } from "./RunStore.js"

export const hasLiveLease = ({ owner, dueAt }: RunRow, now: number): boolean =>
  owner !== null && dueAt !== null && dueAt > now

import type { RunRow } from "./RunStore.js"

type Member = Pick<RunRow, "actorId" | "sharedSession">

/** Whose session a run is in, as `loadSession` and `remove` name it: null for the one that the tenant shares. */
export const sessionActorOf = ({ actorId, sharedSession }: Member): string | null => (sharedSession ? null : actorId)

/** One text for each session of a tenant. Ids are not empty and hold no NUL, so no two sessions share one. */
export const sessionKey = (sessionId: string | null, actorId: string | null): string => `${sessionId}\0${actorId ?? ""}`

export const sessionKeyOf = (row: RunRow): string => sessionKey(row.sessionId, sessionActorOf(row))

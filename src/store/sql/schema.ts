export const runs = "effect_harness_runs"
export const entries = "effect_harness_entries"
export const usedIds = "effect_harness_used_ids"
export const slots = "effect_harness_slots"
export const labels = "effect_harness_labels"
export const counters = "effect_harness_counters"
export const holds = "effect_harness_holds"
export const usage = "effect_harness_usage"
export const subscriptions = "effect_harness_subscriptions"
export const deliveries = "effect_harness_deliveries"

// A partial index serves only queries that repeat its condition, so both take it from here.
export const openStatuses = "('running', 'waiting_for_approval')"
export const isOpen = `status IN ${openStatuses}`
export const isInInbox = "(pending > 0 OR stalled IS NOT NULL)"
export const isRoot = "root_id IS NULL"
export const isQueued = `queued = 1 AND ${isRoot}`
export const nextTry = "COALESCE(retry_at, due_at)"

/** Whose session a run is in: its actor's, or "" for the tenant's. `table` is a prefix such as "r.". */
export const sessionOwner = (table = ""): string =>
  `(CASE WHEN ${table}shared_session = 0 THEN ${table}actor_id ELSE '' END)`

// Each of these keeps an index from all other queries; the first three are always true. To PostgreSQL's planner a tenant
// newer than its statistics has one row, so it would otherwise read through any index that begins with the tenant.
export const forPlainPages = "agent >= ''"
export const forFilteredPages = "actor_id >= ''"
export const forSearches = "shared_session >= 0"
export const isPrunable = `status || '' NOT IN ${openStatuses}`

/** The `summary` of a run from schema 1, until its journal has been read. */
export const toBeIndexed = "''"

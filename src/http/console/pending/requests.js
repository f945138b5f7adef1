import { h } from "preact"
import { useMemo } from "preact/hooks"
import { Card } from "./card.js"
import { recordOf, roundOf } from "./recorded.js"

/** @import { InboxRun } from "../../../contract/RunView.js" */
/** @import { Principal } from "../../../app/Authenticator.js" */
/** @import { Pending } from "../../../index.js" */
/** @import { Story } from "../run/useRun.js" */

/** @typedef {{ story: Story, me: Principal, next: InboxRun | undefined, refresh: () => void }} Props */

/**
 * A card for all that the run has waited for since its page was opened.
 * @param {Props} props
 */
export const Requests = (props) => {
  const { run, records } = props.story
  const seen = useMemo(() => /** @type {Map<string, { entry: Pending, round: number }>} */ (new Map()), [])
  const waiting = run.pending.map((entry) => {
    const round = roundOf(entry, recordOf(entry, records.own))
    const key = `${entry.id} ${round}`
    seen.set(key, { entry, round })
    return key
  })
  return [...seen].map(([key, asked]) => h(Card, { key, ...props, ...asked, isClosed: !waiting.includes(key) }))
}

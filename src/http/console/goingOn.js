import { post, runPath } from "./api.js"
import { prose } from "./conversation.js"
import { h } from "./dom.js"

/** @import { RunSnapshot } from "../../index.js" */

/**
 * @param {string} label
 * @param {() => Promise<unknown>} act
 * @param {(error: unknown) => void} onError
 */
const action = (label, act, onError) =>
  h("div", { class: "buttons" }, h("button", { onclick: () => act().catch(onError) }, label))

/**
 * Opens the run's successor, which the first press starts.
 * @param {string} runId
 * @param {(error: unknown) => void} onError
 */
export const retryButton = (runId, onError) => {
  const retry = async () => {
    const successor = await (await post(`${runPath(runId)}/retry`, {})).json()
    location.hash = `#/runs?${new URLSearchParams({ run: successor.runId })}`
  }
  return action("Retry from here", retry, onError)
}

/**
 * @param {RunSnapshot} run
 * @param {boolean} mayMove
 * @param {(error: unknown) => void} onError
 */
export const stalledCard = ({ runId, stalled }, mayMove, onError) =>
  stalled !== undefined &&
  h(
    "section",
    { class: "card outcome bad", "aria-label": "Stalled" },
    h("h3", {}, "This run cannot go on"),
    prose(stalled),
    mayMove && action("Move it to the current provider", () => post(`${runPath(runId)}/migrate`, {}), onError)
  )

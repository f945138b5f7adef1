// Replay holds a rule's verdict to the same terms as a live run does, and sees the planner only through the harness.
export { inSuccessor } from "../plan/successor.js"

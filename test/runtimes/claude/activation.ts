import { serveParent } from "../remoteProvider.js"
import { claudeAt } from "./provider.js"

await serveParent(claudeAt)
